/* Follows one thread through an entry's PTX, to learn how often it runs each basic block.
 *
 * Only the integer instructions that decide a branch are worked out, and a loop whose registers all
 * move by constant steps is skipped to its end. So a GEMM's block takes a few hundred steps,
 * whatever K is. Since it reads only the PTX and the launch's arguments, it follows whatever the
 * compiler has made of a spec: peeled loops, warp roles, persistent blocks and the order of their
 * tiles. */
#ifndef PTXLOOM_GENERATOR_PERF_TRACE_H
#define PTXLOOM_GENERATOR_PERF_TRACE_H

#include "verifier/ptx/cfg.h"

/* Tensor number n, from 1, is taken to start at n << TENSOR_SHIFT. */
enum { TENSOR_SHIFT = 48 };

typedef struct TracedTensor {
    const uint8_t *bytes; /* NULL if its contents are not known */
    double size;
} TracedTensor;

typedef struct TracedLaunch {
    const Cfg *cfg;
    const uint64_t *params;    /* for each of the function's */
    VEC(TracedTensor) tensors; /* by number; the first stands for none */
    int64_t grid[3];           /* as launched */
    int threads, cluster;
} TracedLaunch;

/* One thread's use of an instruction that reaches global memory. */
typedef struct TracedAccess {
    int instruction;
    bool is_known;
    uint64_t address;
} TracedAccess;

typedef struct Trace {
    double *counts;    /* by CfgBlock.index */
    int64_t steps;     /* that it took to find them */
    bool is_uncertain; /* a loop's end depends on what it cannot know, so it left after one pass */
    VEC(TracedAccess) accesses; /* in a survey, those whose guards held */
} Trace;

typedef struct Tracer Tracer;

/* A survey also works out addresses, and leaves every loop after one iteration. */
Tracer *make_tracer(Arena *arena, const TracedLaunch *launch, bool is_survey);

/* `block` counts along x first. The result lasts until the tracer's next trace. */
const Trace *trace_thread(Tracer *tracer, int64_t block, int thread);

/* The operand with an instruction's address in global memory, or NULL. */
const PtxOperand *global_operand(const PtxInstruction *instruction);

/* Whether all that the loop does is wait, for an mbarrier or a flag. */
bool is_spin_loop(const Cfg *cfg, const CfgLoop *loop);

#endif
