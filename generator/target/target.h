/* The devices that PTX is written for. Passes ask what a target can do, never what it is called. */
#ifndef PTXLOOM_GENERATOR_TARGET_TARGET_H
#define PTXLOOM_GENERATOR_TARGET_TARGET_H

#include <stdbool.h>

/* What not every target has. All have mma.sync, ldmatrix and cp.async. */
typedef enum Feature {
    HAS_FP8 = 1 << 0,              /* conversions, and some engine's products */
    HAS_FP8_MMA_SYNC = 1 << 1,     /* which needs a later PTX than fp8 wgmma does */
    HAS_BF16_ATOMICS = 1 << 2,     /* red.add.noftz.bf16 */
    HAS_DEPENDENT_LAUNCH = 1 << 3, /* griddepcontrol */
    HAS_STMATRIX = 1 << 4,
    HAS_TMA = 1 << 5,
    HAS_CLUSTERS = 1 << 6,
    HAS_WGMMA = 1 << 7,
    HAS_SETMAXNREG = 1 << 8,
} Feature;

typedef struct Target {
    const char *name;
    int capability;  /* 86 for compute capability 8.6 */
    bool exact;      /* its PTX runs on that capability alone, not on later ones */
    int ptx_version; /* the oldest PTX that we write for it: 80 for 8.0 */
    int shared_kib;  /* for one block */
    unsigned features;
} Target;

enum {
    PORTABLE_SHARED_KIB = 99,
    STATIC_SHARED_KIB = 48,
    BLOCK_REGISTERS = 65536,
    FEWEST_REGISTERS = 24, /* of a thread */
    MOST_REGISTERS = 255,
    REGISTER_STEP = 8, /* they are handed out in multiples of this */
    WARPGROUP_BITS = 7 /* four warps */
};

/* In order of capability. */
extern const Target targets[];
extern const int target_count;

/* NULL if there is none of that name. */
const Target *target_find(const char *name);

/* Whether every device that runs `newer`'s PTX also runs `older`'s. */
bool target_implies(const Target *newer, const Target *older);

/* The oldest PTX version in which a target can use these features. */
int target_ptx_version(const Target *target, unsigned features);

/* A block with a producer. Beside one warpgroup, one warp is all that is added. Beside more,
 * registers run short: then it comes in a whole warpgroup, which gives most of its own away. */
typedef struct RegisterShares {
    int threads;
    int initial; /* of each thread, or 0 if none change hands */
    int producer, consumer;
} RegisterShares;

RegisterShares share_registers(int consumer_bits);

#endif
