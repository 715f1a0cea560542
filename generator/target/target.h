/* The devices that PTX is written for. Passes ask what a target can do, never what it is called. */
#ifndef PTXLOOM_GENERATOR_TARGET_TARGET_H
#define PTXLOOM_GENERATOR_TARGET_TARGET_H

#include <stdbool.h>

/* What not every target has. All have ldmatrix, and mma.sync on f16 and 8-bit integers. */
typedef enum Feature {
    HAS_CP_ASYNC = 1 << 0,
    HAS_LONG_MMA = 1 << 1, /* mma.sync with 32 bytes along k, and on bf16, tf32 and f64 */
    HAS_BF16 = 1 << 2,     /* conversions and fma */
    HAS_PAIR_CVT = 1 << 3, /* two f32 round to one word in one instruction */
    HAS_MAX_NAN = 1 << 4,
    HAS_REDUX = 1 << 5,
    HAS_FP8 = 1 << 6,               /* conversions, and some engine's products */
    HAS_FP8_MMA_SYNC = 1 << 7,      /* which needs a later PTX than fp8 wgmma does */
    HAS_BF16_ATOMICS = 1 << 8,      /* red.add.noftz.bf16 */
    HAS_VECTOR_ATOMICS = 1 << 9,    /* red.add of up to 16 bytes of floats */
    HAS_DEPENDENT_LAUNCH = 1 << 10, /* griddepcontrol */
    HAS_STMATRIX = 1 << 11,
    HAS_TMA = 1 << 12,
    HAS_CLUSTERS = 1 << 13,
    HAS_TALL_F64_MMA = 1 << 14, /* m16n8k4, which has twice the rate of m8n8k4 */
    HAS_WGMMA = 1 << 15,
    HAS_SETMAXNREG = 1 << 16,
    HAS_LOCAL_TMA = 1 << 17, /* TMA loads to .shared::cta, which sm_120 needs to be fast */
    HAS_F32X2 = 1 << 18,     /* arithmetic on two f32 in one instruction */
    HAS_TCGEN05 = 1 << 19,
    HAS_TCGEN05_INTEGERS = 1 << 20,
    HAS_LAUNCH_CONTROL = 1 << 21,  /* clusterlaunchcontrol, with its multicast */
    HAS_SCALED_MMA_SYNC = 1 << 22, /* with block scales */
    HAS_FP4 = 1 << 23,             /* conversions */
    HAS_MULTICAST = 1 << 24,       /* TMA's, at full speed */
    HAS_REMOTE_STORES = 1 << 25,   /* st.async */
} Feature;

typedef struct Target {
    const char *name;
    int capability;      /* 86 for compute capability 8.6 */
    int last_capability; /* on which its PTX runs; 0 if it runs on every later one */
    int ptx_version;     /* the oldest PTX that we write for it: 80 for 8.0 */
    int shared_kib;      /* for one block */
    unsigned features;
    bool is_default; /* a build that names no targets gets code for it, where that would differ */
} Target;

enum {
    PORTABLE_SHARED_KIB = 99,
    STATIC_SHARED_KIB = 48,
    BLOCK_REGISTERS = 65536,
    FEWEST_REGISTERS = 24, /* of a thread */
    MOST_REGISTERS = 255,
    REGISTER_STEP = 8,    /* they are handed out in multiples of this */
    WARPGROUP_BITS = 7,   /* four warps */
    TENSOR_LANE_BITS = 7, /* tensor memory has a lane for each thread of a warpgroup */
    TENSOR_COLUMNS = 512,
    COLUMN_BYTES = 4
};

/* In order of capability. */
extern const Target targets[];
extern const int target_count;

/* NULL if there is none of that name. */
const Target *target_find(const char *name);

/* The oldest of the default targets, which is what a command that takes one target assumes. */
const Target *target_baseline(void);

static inline bool target_runs_on(const Target *target, int capability) {
    return capability >= target->capability &&
           (!target->last_capability || capability <= target->last_capability);
}

/* Whether every device that runs `newer`'s PTX also runs `older`'s. */
bool target_implies(const Target *newer, const Target *older);

/* The oldest PTX version in which a target can use these features. */
int target_ptx_version(const Target *target, unsigned features);

/* A block's threads and registers, where it has a producer and perhaps an MMA warp. A producer that
 * `gathers` is a warpgroup, and any other one warp. Beyond two warpgroups in all, registers run
 * short: then the roles come in whole warpgroups, which give the consumers what they can spare. */
typedef struct RegisterShares {
    int threads;
    int initial; /* of each thread, or 0 if none change hands */
    int producer, issuer, consumer;
} RegisterShares;

RegisterShares share_registers(int consumer_bits, bool gathers, bool has_issuer);

#endif
