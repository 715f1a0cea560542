/* How wide an access to a tensor can be. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_VECTOR_H
#define PTXLOOM_GENERATOR_ANALYSIS_VECTOR_H

#include "generator/ir/unit.h"

typedef struct Vector {
    Bits bits;       /* they count consecutive, aligned elements that share one mask... */
    ValueList needs; /* ...provided that these conditions hold for the block */
    bool of_divisor; /* one of them is that a dim which divides an index is a multiple */
    Bits repeats;    /* lower bits, along which a load of a quotient gives one element again */
    bool of_end;     /* one of them is only that a range ends on a multiple */
    bool unaligned, ragged; /* see Transfer */
} Vector;

/* The widest vector, of at most `most_bits` bits that `layout` keeps in registers. The general
 * entry gets one that needs nothing. */
Vector widest_vector(Unit *unit, const Value *access, const Layout *layout, int most_bits);

/* The last stride of a tensor that has none of 1 written, or NULL. It is 1 in most launches. */
Value *likely_unit_stride(const Value *access);

#endif
