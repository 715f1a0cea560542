/* A load whose subscripts only take a quotient of a tile axis reads far fewer elements than its
 * tile has. With k over 128 positions from k0, a multiple of 8,
 *
 *     codes[n, k / 8]    is    codes[n, k0 / 8 + j]    for a new axis j of 16
 *
 * where bits 3 to 6 of k go by the names of bits 0 to 3 of j. That is a plain box, for any copy
 * engine. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_COMPACT_H
#define PTXLOOM_GENERATOR_ANALYSIS_COMPACT_H

#include "generator/ir/ir.h"

typedef struct Compact {
    Value *load; /* the given one, if it has no compact form */
    Bits renamed, names;
} Compact;

Compact compact_load(Graph *graph, Value *load);
Compact compact_along(Graph *graph, Value *load, int axis);

/* How a shared load reads the compact tile, to give the whole one in a layout. */
Reader compact_reader(const Compact *compact, const Layout *layout, const Bits *fragment);

#endif
