/* The emulated device while it runs a grid.
 *
 * Each host thread has one Cluster, which it fills with one cluster of blocks after another; a
 * launch without clusters has clusters of one block. Inside it there is no concurrency: each warp
 * runs until it must wait, and then the next does. That is as far from lockstep as a schedule can
 * be, so code that relies on warps keeping pace fails here even without the sanitizer. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_MACHINE_MACHINE_H
#define PTXLOOM_VERIFIER_EMULATOR_MACHINE_MACHINE_H

#include "base/text.h"
#include "verifier/emulator/machine/heap.h"
#include "verifier/emulator/machine/model.h"
#include "verifier/emulator/machine/program.h"
#include "verifier/emulator/result.h"

#include <setjmp.h>

enum {
    BARRIERS_PER_BLOCK = 16,
    WARPS_PER_GROUP = 4,
    MAX_WARPS = 32,
    RESERVED_SHARED_BYTES = 1024, /* for each block, which cooperative groups use */
    RANK_SHIFT = 24, /* a shared address is its block's rank in the cluster, and then an offset */
    SHARED_OFFSET_MASK = (1 << RANK_SHIFT) - 1
};

/* What one op has cost. */
typedef struct Cost {
    uint64_t executions, sectors, least_sectors, wavefronts, bank_conflicts;
} Cost;

/* Rules that other compilers do not keep, and that the sanitizer may waive. */
enum { WAIVE_TCGEN05_FENCES = 1, WAIVE_TCGEN05_PIPELINE = 2, WAIVE_LAST_WAITS = 4 };

typedef struct Launch {
    const Program *program;
    const Model *model;
    const Heap *heap;
    uint32_t grid[3], block[3], cluster[3];
    bool has_clusters;
    uint32_t dynamic_shared_bytes;
    uint8_t *parameters;
    int device;
    uint64_t context;
    uint64_t peer_devices; /* a bit for each other device whose memory it may use */
    bool sanitize;
    unsigned waivers;
    int host_threads;
    uint64_t sample_step;    /* only every so many clusters run, and the last */
    Cost *costs;             /* one for each op, to add to; or NULL */
    struct History *history; /* the sanitizer's, of global memory */
    bool is_replay;          /* of a launch that has run already, and printed what it prints */
} Launch;

/* An agent's work at one time. Agents are warps, and the units that work behind their backs. */
typedef struct Stamp {
    int agent;
    uint32_t time;
} Stamp;

/* A vector clock: how far each agent's work is known to be done; see sanitizer/races.c. */
typedef struct Tick {
    uint32_t seen;
    uint32_t fenced; /* how much of that the async proxy has seen too */
} Tick;
typedef VEC(Tick) Clock;

/* An agent that works in the background, in groups that are committed and then waited for. */
typedef struct AsyncQueue {
    int agent, writing_agent; /* that read shared memory and write global; 0 until first used */
    uint32_t committed;
    LaneMask issuers;
} AsyncQueue;

typedef struct PendingCopy {
    uint32_t address, group;
    int lane, bytes;
    const Op *op;
    uint8_t *source_data;
    uint64_t source;
    int source_bytes;
} PendingCopy;

/* What carries out a warp's asynchronous tcgen05: the tensor core does both mma and cp. */
typedef enum TensorUnit { UNIT_CORE, UNIT_LOAD, UNIT_STORE, TENSOR_UNITS } TensorUnit;

struct Warp {
    Lanes *registers;
    struct Block *block;
    struct Cluster *cluster;
    int index; /* in its block */

    /* The path that is running: `active` lanes at op `pc`, until they come to op `stop`. Each other
     * living lane is at its `lane_pc`, in one of the sets that follow. */
    int pc, stop;
    LaneMask alive, active;
    LaneMask ready;
    LaneMask gathering;  /* waiting for more lanes to come to the same op */
    LaneMask yielded;    /* until the other warps have had a turn */
    LaneMask at_barrier; /* after an op of the block's barrier `barrier` */
    LaneMask syncing;    /* after a bar.warp.sync */
    int lane_pc[WARP_SIZE];
    int iterations_left; /* of loops, before it yields */
    int barrier;         /* where it has arrived and waits, or -1 */
    uint64_t ticks;      /* what %clock reads */

    uint8_t *local;         /* each lane's stack, and then the shadows of them all */
    uint32_t cluster_phase; /* how often it has arrived at the cluster's barrier */
    int register_limit;     /* as setmaxnreg has left it */
    uint32_t wgmma_committed;
    bool awaits_peer; /* in a pair's tcgen05.alloc or dealloc */

    /* The rest is the sanitizer's. `tainted` is NULL without it. */
    LaneMask *tainted; /* for each slot, the lanes that hold uninitialised bits */
    Lanes *poison;     /* those bits, in the tainted lanes only */
    int *origin;       /* for each slot, the op that loaded them, or -1 */
    int agent;
    uint32_t now;
    Clock clock;
    VEC(PendingCopy) copies;
    uint32_t copy_groups[WARP_SIZE];
    struct { /* the latest copy that an mbarrier counts, until its group is waited for */
        Stamp stamp;
        uint32_t group;
        int lane;
    } counted_copy;
    AsyncQueue bulk_stores;
    struct WgmmaUse *wgmma_uses; /* for each slot */
    uint32_t wgmma_completed, wgmma_fences;
    bool wgmma_is_fenced; /* since its last commit */
    AsyncQueue tensor_units[TENSOR_UNITS];
    int tensor_fence_agent; /* whose time is the warp's at its last
                               tcgen05.fence::before_thread_sync */
    Clock tensor_clock;     /* its clock at its last tcgen05.fence::after_thread_sync */
};

typedef struct Barrier {
    int arrived, expected; /* in warps; `expected` is 0 for the whole block */
    int votes, voters;     /* for bar.red */
    uint32_t warps;        /* those that have arrived */
    const Op *first;
    Clock clock;
} Barrier;

typedef struct Mbarrier {
    uint32_t address, phase;
    int expected, pending;
    int64_t pending_bytes;
    bool unseen;         /* no wait has yet found the last phase complete */
    int agent;           /* of the copies that it tracks */
    uint32_t first_time; /* that agent's, in phase 0 */
    Clock current, completed;
} Mbarrier;

typedef struct Block {
    uint32_t id[3];
    int rank;
    Warp *warps;
    int living_warps;
    bool lost_threads; /* some have exited */
    uint8_t *shared;   /* from address 0, and then its shadow */
    Barrier barriers[BARRIERS_PER_BLOCK];
    VEC(Mbarrier *) mbarriers;
    int spare_registers;                /* for each lane, summed over warps: setmaxnreg's pool */
    struct TensorMemory *tensor_memory; /* NULL if the kernel has no use for it */
    bool has_failed_to_cancel;

    struct Grain *grains;
    int wgmma_agents[MAX_WARPS / WARPS_PER_GROUP];
    VEC(struct Obligation) obligations;
    Clock departed; /* what its exited warps had seen */
} Block;

typedef struct Cluster {
    const Launch *launch;
    const Op *ops;
    Block *blocks;
    int block_count, warps_per_block;
    uint64_t number; /* in the grid */
    /* Those that wait for its multiprocessors, and that it may cancel: `waiting` of them, each
     * `stride` after the one before. */
    uint64_t waiting, stride;
    uint32_t id[3];
    uint32_t shared_start, shared_end, shared_shadow;
    uint32_t reserved_start; /* of the system's shared memory, well after the kernel's; or 0 */
    bool moved;              /* something has happened that a waiting warp might care about */

    int arrived; /* warps, at barrier.cluster */
    uint32_t phase;
    Clock arrivals, last_phase;

    Arena arena; /* for this cluster of blocks alone */
    int agent_count;
    Clock fences; /* what has been published through fences and atomics */
    Cost *costs;
    jmp_buf on_fault;
    Report report;
} Cluster;

/* ---- Lanes and registers */

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Runs its body with `lane` set to each lane of a mask, from the lowest. */
#define FOR_LANES(lane, mask)                                                  \
    for (LaneMask lane##_rest = (mask), lane;                                  \
         lane##_rest && ((lane) = (LaneMask)__builtin_ctz(lane##_rest), true); \
         lane##_rest &= lane##_rest - 1)

#define FOR_ALL_LANES(lane) for (unsigned lane = 0; (lane) < WARP_SIZE; (lane)++)

static const uint32_t lane_bit[WARP_SIZE] = {
#define FOUR(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
    FOUR(0),  FOUR(4),  FOUR(8), FOUR(12), FOUR(16),
    FOUR(20), FOUR(24), FOUR(28)
#undef FOUR
};

ALWAYS_INLINE unsigned first_lane(LaneMask mask) {
    return (unsigned)__builtin_ctz(mask);
}

ALWAYS_INLINE uint64_t low_bits(int count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

ALWAYS_INLINE uint64_t extend(uint64_t value, int bits, bool is_signed) {
    int spare = 64 - bits;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

/* These four work on the registers and on their poison alike. */
ALWAYS_INLINE uint64_t read_lane(const Lanes *file, const Operand *operand, unsigned lane) {
    uint64_t value = file[operand->low].at[lane] | (uint64_t)file[operand->high].at[lane] << 32;
    return extend(value, operand->bits, operand->is_signed);
}

ALWAYS_INLINE void write_lane(Lanes *file, const Operand *operand, unsigned lane, uint64_t value) {
    file[operand->high].at[lane] = (uint32_t)(value >> 32);
    file[operand->low].at[lane] = (uint32_t)value;
}

ALWAYS_INLINE void write_lanes(Lanes *restrict to, const Lanes *restrict from, LaneMask mask) {
    if (mask == ALL_LANES)
        FOR_ALL_LANES (lane)
            to->at[lane] = from->at[lane];
    else
        FOR_ALL_LANES (lane)
            to->at[lane] ^= (to->at[lane] ^ from->at[lane]) & -(uint32_t) !!(mask & lane_bit[lane]);
}

ALWAYS_INLINE LaneMask true_lanes(const Lanes *predicate) {
    LaneMask mask = 0;
    FOR_ALL_LANES (lane)
        mask |= -(predicate->at[lane] & 1) & lane_bit[lane];
    return mask;
}

ALWAYS_INLINE uint64_t input(const Warp *warp, const Op *op, int index, unsigned lane) {
    return read_lane(warp->registers, &op->in[index], lane);
}

ALWAYS_INLINE void output(Warp *warp, const Op *op, int index, unsigned lane, uint64_t value) {
    write_lane(warp->registers, &op->out[index], lane, value);
}

/* ---- Code that is worth compiling for each width of the host's vectors
 *
 *     VECTORISED(name, (int a, int b), (a, b)) { ... }
 *
 * defines an array of functions, of which `name[host_level()]` is the best that the host can run.
 * It does by hand what target_clones does, which neither clang nor ThreadSanitizer gets right. */
#if defined(__x86_64__)
#define FOR_AVX2 __attribute__((target("avx2,fma,bmi,bmi2")))
#define FOR_AVX512 __attribute__((target("avx2,fma,bmi,bmi2,avx512f,avx512vl,avx512bw,avx512dq")))
#else
#define FOR_AVX2
#define FOR_AVX512
#endif

#define VECTORISED(name, parameters, arguments)                                                 \
    ALWAYS_INLINE void name##_body parameters;                                                  \
    static void name##_plain parameters {                                                       \
        name##_body arguments;                                                                  \
    }                                                                                           \
    FOR_AVX2 static void name##_avx2 parameters {                                               \
        name##_body arguments;                                                                  \
    }                                                                                           \
    FOR_AVX512 static void name##_avx512 parameters {                                           \
        name##_body arguments;                                                                  \
    }                                                                                           \
    static __typeof__(name##_plain) *const name[] = {name##_plain, name##_avx2, name##_avx512}; \
    ALWAYS_INLINE void name##_body parameters

#define VECTORISED_HANDLER(name) \
    VECTORISED(name, (Warp * warp, const Op *op, LaneMask mask), (warp, op, mask))

ALWAYS_INLINE int host_level(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return 2;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("bmi2");
#else
    return 0;
#endif
}

/* ---- warp.c */

/* Takes active lanes off the running path, into one of the warp's sets, to go on from op `pc`. */
void warp_park(Warp *warp, LaneMask lanes, int pc, LaneMask *set);

/* Lets the other warps run, and then goes on from the next op, or tries this one again. */
void warp_yield(Warp *warp);
void warp_retry(Warp *warp, const Op *op);

/* ---- special.c */

/* Where a cluster lies in the grid, in clusters. */
void cluster_position(const Launch *launch, uint64_t number, uint32_t position[3]);

/* Finds a special register by its name. */
bool special_register_named(const char *name, SpecialRegister *special);
void special_register_fill(Warp *warp, const SpecialRegister *special);

/* ---- fault.c */

/* Ends the launch with a report that starts with the given words, and goes on to say where. */
_Noreturn void fault(const Warp *warp, const Op *op, unsigned lane, CUresult code,
                     const char *format, ...) PRINTF_LIKE(5, 6);
_Noreturn void fault_deadlock(Cluster *cluster);

/* "thread (1, 0, 0)", and "PTX line 12 (ld.shared.f32; sum.yaml:7)", in the cluster's arena. */
const char *describe_thread(const Warp *warp, unsigned lane);
const char *describe_op(Cluster *cluster, const Op *op);

/* The same where no cluster is running, and a report's words from those parts. */
const char *thread_words(Arena *arena, const Launch *launch, uint32_t thread);
const char *op_words(Arena *arena, const Op *op);
void write_report(Report *report, const char *problem, const Launch *launch,
                  const uint32_t block[3], const char *thread, const char *op);

#endif
