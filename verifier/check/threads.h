/* What a value is in each thread of one block.
 *
 * Addresses in shared memory, and the conditions that pick threads out, are mostly integer
 * arithmetic on the thread's index. So they are simply worked out, on demand, for every thread,
 * which sees through any swizzle. Where an input is not known a plausible one stands in, and the
 * result says how far it can be trusted. Loops are on their first iteration, but for the one that
 * an Iteration names. */
#ifndef PTXLOOM_VERIFIER_CHECK_THREADS_H
#define PTXLOOM_VERIFIER_CHECK_THREADS_H

#include "base/map.h"
#include "verifier/check/flow.h"

enum { WARP_THREADS = 32, MOST_THREADS = 1024 };

typedef enum Trust {
    TRUST_EXACT,
    TRUST_LAUNCH, /* in block 0, with every parameter equal to the number of threads */
    TRUST_DATA,   /* and with every load giving 0 */
    TRUST_NONE
} Trust;

/* A predicate is false, true or this in each thread, whatever its trust. */
enum { EITHER = 2 };

typedef struct Sample {
    Trust trust;
    uint32_t varying_loops; /* bit d: it changes as the enclosing loop at depth d + 1 iterates */
    int stride;             /* 0 if the threads share one number, and otherwise 1 */
    const uint64_t *numbers;
} Sample;

typedef struct Iteration {
    const CfgLoop *loop; /* or NULL */
    int number;          /* from 0 */
} Iteration;

typedef struct Threads {
    Arena *arena;
    const Flow *flow;
    int shape[3], count;
    bool shape_is_known;
    Map samples;
    int depth;
} Threads;

Threads *threads_new(Arena *arena, const Flow *flow, const int shape[3], bool shape_is_known);

static inline uint64_t sample_at(Sample sample, int thread) {
    return sample.numbers[thread * sample.stride];
}

/* A value, as the code of `user` sees it. */
Sample sample_value(Threads *threads, const Value *value, const CfgBlock *user,
                    Iteration iteration);

/* An operand of an op. An address gives the place that it names, its offset included. */
Sample sample_operand(Threads *threads, const Op *op, const PtxOperand *operand,
                      Iteration iteration);

/* Predicates: the threads that may take an edge if they reach its start, that may reach a block,
 * and that may carry out an op. */
Sample sample_edge(Threads *threads, const CfgBlock *from, const CfgBlock *to, Iteration iteration);
Sample sample_block(Threads *threads, const CfgBlock *block, Iteration iteration);
Sample sample_op(Threads *threads, const Op *op, Iteration iteration);

/* Whether a predicate is false in every thread. */
bool sample_is_never(const Threads *threads, Sample predicate);

/* Where a variable is taken to lie. Arrays that the launch sizes all start at one place. */
uint64_t variable_address(const PtxVariable *variable);

/* ---- arithmetic.c ---- */

/* An integer or predicate instruction with one result, decoded. */
typedef struct Arithmetic {
    Opcode opcode;
    int inputs;            /* the operands after the first */
    int bits, result_bits; /* of its operands, and of its result */
    bool is_signed, is_wide, is_high, is_left;
    int outcomes; /* for setp: 1 if less, 2 if equal and 4 if greater make it true */
} Arithmetic;

/* False if it is not one that is modelled. */
bool arithmetic_decode(const Op *op, Arithmetic *arithmetic);
uint64_t arithmetic_apply(const Arithmetic *arithmetic, const uint64_t inputs[4]);

#endif
