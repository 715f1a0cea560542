/* Which accesses TMA can do: those to a box of a tensor, with two sides. Several tile axes may
 * spell one side, as in `a[m, s * 32 + k]`. A tile of pages, such as
 * `k[table[n / 16], n % 16, d]`, is a box for each. TMA clips at the tensor's edges, and knows
 * nothing of ranges. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_BOXES_H
#define PTXLOOM_GENERATOR_ANALYSIS_BOXES_H

#include "generator/ir/unit.h"

typedef struct BoxAccess {
    const Value *access;
    Bits sides[2]; /* the inner one, and the outer */
    int page_bits; /* those at the top of the outer side that number its boxes */
    int rank;
    int dimensions[MOST_MAP_RANK]; /* the tensor's, in the order of a tensor map's */
    ValueList corners;             /* i32 coordinates in that order, for one box after another */
    Value *mask;                   /* the part of its mask that TMA does not apply */
    Value *whole;                  /* whether that is true at every position */
    ValueList needs;               /* launch-invariant conditions, for the tensor map to be valid */
} BoxAccess;

/* NULL, or why it is no box. The access must have its vector. */
const char *find_box_access(Graph *graph, const Value *access, BoxAccess *found);

/* The order in which TMA lays a tile out, in rows of some bytes along the inner side. */
Swizzle box_rows(const BoxAccess *found, int width);

/* Those rows, swizzled, and as long as the hardware's swizzles allow. It has no bits if the tile
 * is too small for any of them. */
Swizzle box_swizzle(const BoxAccess *found, int *width);

/* The most bits of such a buffer that one box covers. */
int largest_box_bits(const BoxAccess *found, int width);

/* Guards its needs. The top `parts_bits` of the buffer are kept out of the box. */
Box *make_box(Unit *unit, const BoxAccess *found, const Buffer *buffer, int parts_bits);

/* A new op like the pattern, whose operands are `first` and then the corner's coordinates. */
Value *with_corner(Graph *graph, Value pattern, Value *first, ValueList corner);

#endif
