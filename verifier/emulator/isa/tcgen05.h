/* What the tcgen05 instructions have in common. All of them do their work when they are issued; the
 * sanitizer covers the other schedules, by the rules in sanitizer/tensor_races.h. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_TCGEN05_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_TCGEN05_H

#include "verifier/emulator/isa/shared_matrix.h"
#include "verifier/emulator/sanitizer/tensor_races.h"

/* One instruction, as one thread issues it. */
typedef struct Issue {
    Warp *warp;
    const Op *op;
    unsigned lane;
    TensorAccess access; /* under the sanitizer */
    Block *blocks[2];    /* that it works on, from the even one */
    int block_count;
} Issue;

Issue begin_issue(Warp *warp, const Op *op, unsigned lane, TensorUnit unit);
_Noreturn void reject_issue(const Issue *issue, const char *words);

/* An input that must be the same in every lane of the warp. */
uint32_t uniform_input(const Warp *warp, const Op *op, int index);

/* The region that starts at an address. The top bits, in which CuTe keeps a scale's byte, are no
 * part of that. */
ALWAYS_INLINE TensorRegion region_at(Block *block, uint32_t address, int lanes, int columns) {
    return (TensorRegion){block, (int)(address >> 16 & 0x3fff), lanes, (int)(address & 0xffff),
                          columns};
}

/* Checks a region's bounds, and under the sanitizer the order of the access to it. */
void claim_region(const Issue *issue, TensorRegion region, bool writes);

/* The matrix in one block's shared memory for which an input holds the descriptor. */
SharedMatrix described_matrix(const Issue *issue, const Block *block, int index);

void take_cta_group(Decoder *decoder);
void add_tensor_address(Decoder *decoder, const PtxOperand *given);

Family decode_tensor_mma, decode_tensor_copy;
void decode_tensor_move(Decoder *decoder, bool is_store);

#endif
