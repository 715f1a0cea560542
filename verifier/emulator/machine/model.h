/* The devices that can be emulated. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_MACHINE_MODEL_H
#define PTXLOOM_VERIFIER_EMULATOR_MACHINE_MODEL_H

#include <stdbool.h>

/* How a tensor core sums. It takes `group` exact products at a time with the running sum, truncates
 * each to `aligned_bits` fraction bits below the largest exponent among them, adds them exactly,
 * and truncates the result to `kept_bits` fraction bits. */
typedef struct SumRule {
    int group, aligned_bits, kept_bits;
} SumRule;

typedef struct Model {
    const char *name;
    int capability; /* 90 for 9.0 */
    int multiprocessors, threads_per_multiprocessor, blocks_per_multiprocessor;
    int shared_kib;   /* the most that one block can ask for */
    int shared_start; /* the address of a block's first byte of shared memory */
    int memory_gib, l2_mib, bus_bits, memory_mhz, clock_mhz;
    SumRule sum_16_bit, sum_tf32, sum_fp8;
    bool widens_fp8_mma; /* ptxas turns mma.sync on fp8 into two products of f16, and an add */
} Model;

/* The shared memory that the system takes from a multiprocessor for each block. */
static inline int reserved_shared_bytes(const Model *model) {
    return model->capability >= 80 ? 1024 : 0;
}

/* NULL if there is none. */
const Model *model_named(const char *name);

#endif
