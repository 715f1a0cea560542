/* The descriptors by which wgmma and tcgen05 find an operand in shared memory. */
#ifndef PTXLOOM_GENERATOR_ENGINES_MMA_DESCRIPTORS_H
#define PTXLOOM_GENERATOR_ENGINES_MMA_DESCRIPTORS_H

#include "generator/codegen/lowerer.h"

typedef struct SharedOperand {
    const Buffer *buffer;
    Value *start; /* the low word of the descriptor of its first block and slice */
    Renumbering by_block, by_slice;
} SharedOperand;

/* The part of a dot's operand that this warpgroup has in a layout. An instruction takes one slice
 * of k, for one setting of the bits of `blocks`. */
SharedOperand find_shared_operand(Lowerer *lowerer, const Value *dot, int side,
                                  const Layout *layout, const Bits *blocks);

/* `flags` are set in the high word. */
Value *descriptor(Lowerer *lowerer, const SharedOperand *operand, uint32_t block, uint32_t slice,
                  unsigned flags);

#endif
