/* Arithmetic on whole words of narrow elements. The simplifier asks for it as elements are packed.
 */
#ifndef PTXLOOM_GENERATOR_IR_PACKED_H
#define PTXLOOM_GENERATOR_IR_PACKED_H

#include "generator/ir/ir.h"

/* Each gives the word, or NULL if it is no cheaper than its elements one at a time. */
Value *packed_halves(Graph *graph, Value *low, Value *high);
Value *packed_bytes(Graph *graph, Value *const *bytes);

/* A permute with two constants, of which one is to stay in a register; else NULL. */
Value *permute_with_constants(Graph *graph, Value *const *operands);

/* One of a word's fp8 elements as an f16, by way of the pair that it belongs to. */
Value *widened_in_pair(Graph *graph, const Value *extract);

#endif
