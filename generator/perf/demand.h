/* What an entry's PTX asks of an SM, instruction by instruction. */
#ifndef PTXLOOM_GENERATOR_PERF_DEMAND_H
#define PTXLOOM_GENERATOR_PERF_DEMAND_H

#include "generator/perf/trace.h"
#include "generator/timing/model.h"

/* What one block does at an instruction that reaches global memory, each time that it gets there.
 */
typedef struct Traffic {
    double bytes;     /* in whole sectors, less those that the block has touched already */
    double receivers; /* the blocks that get each byte: more than 1 for a multicast */
    double misses;    /* the share that the L1 does not hold */
    int tensor;       /* its number, or 0 */
} Traffic;

/* The bytes that one thread moves by such an instruction, unless a tensor map says. */
int bytes_per_thread(const PtxInstruction *instruction);

/* The demand of each basic block, by index, when `warps[index]` of a block's warps run it once.
 * `traffic` is by instruction. */
Demand *find_demands(Arena *arena, const Cfg *cfg, const double *warps, const Traffic *traffic);

typedef struct RegisterUse {
    int registers; /* that a thread is likely to be given */
    int spilled;   /* those that a loop carries and that cannot fit */
} RegisterUse;

/* A guess from the live ranges in the PTX, since ptxas takes a hundred times as long to say. */
RegisterUse guess_registers(Arena *arena, const Cfg *cfg, int threads);

/* What a chain of moves put in a register, or else the operand itself. */
const PtxOperand *moved_operand(const PtxFunction *function, const PtxOperand *operand);

static inline bool is_tensor_mma(const PtxInstruction *instruction) {
    return ptx_is(instruction, "tcgen05") && ptx_has_modifier(instruction, "mma");
}

#endif
