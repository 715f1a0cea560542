/* Indices as sums of terms.
 *
 * With m = 128 * block + iota and k = counter + iota, the index (m + 1) * K + k is
 *
 *     block * (128 * K)  +  iota[m] * K  +  1 * K  +  counter * 1  +  iota[k] * 1
 *
 * Each coefficient is launch-invariant, and an atom is whatever cannot be opened further. The sum
 * equals the index exactly, since integers wrap. Addresses and their masks, the corners of TMA's
 * boxes, the owners of elements and the splitting of loops all start from this form. */
#ifndef PTXLOOM_GENERATOR_ANALYSIS_AFFINE_H
#define PTXLOOM_GENERATOR_ANALYSIS_AFFINE_H

#include "generator/ir/ir.h"

typedef struct AffineTerm {
    Value *atom, *coefficient;
} AffineTerm;

typedef VEC(AffineTerm) Affine;

/* Of an i64. */
Affine affine_of(Graph *graph, Value *index);
void affine_add(Graph *graph, Affine *sum, Value *index, Value *factor);

/* The sum, added up from the outermost loop inward so that what a loop does not change is one
 * value.
 */
Value *affine_value(Graph *graph, Affine sum);

/* Takes the terms of `index` out of a sum. False, having changed nothing, if it lacks one. */
bool affine_remove(Graph *graph, Affine *sum, Value *index);

/* Divides each term by a launch-invariant value. False unless that is a factor of all. */
bool affine_divide(Graph *graph, Affine *sum, Value *divisor);

/* The same for one product of launch-invariant values; NULL if the divisor is no factor of it. */
Value *exact_quotient(Graph *graph, Value *product, Value *divisor);

/* The bits of some tile axes, in the order in which an index counts them, as `s * 32 + k` counts
 * those of k and then those of s. Any that it does not count so come last. */
Bits index_bits(Graph *graph, Value *index, AxisSet axes);

/* The scalar that an index adds to the positions that those bits number; NULL if it is no such sum.
 */
Value *tile_origin(Graph *graph, Value *index, AxisSet axes);

/* The greatest that an index can be at any position, as `slope * counter + rest` with a scalar
 * `rest` that the loop does not change. NULL unless it has that form, and is far from wrapping. */
Value *affine_maximum(Graph *graph, Value *index, const Control *loop, int64_t *slope);

#endif
