#include "generator/target/target.h"

#include "base/arena.h"

#include <string.h>

enum {
    SM_80 = HAS_CP_ASYNC | HAS_LONG_MMA | HAS_BF16 | HAS_PAIR_CVT | HAS_MAX_NAN | HAS_REDUX,
    SM_89 = SM_80 | HAS_FP8 | HAS_FP8_MMA_SYNC,
    SM_90 = SM_89 | HAS_BF16_ATOMICS | HAS_VECTOR_ATOMICS | HAS_DEPENDENT_LAUNCH | HAS_STMATRIX |
            HAS_TMA | HAS_CLUSTERS | HAS_REMOTE_STORES | HAS_TALL_F64_MMA,
    SM_100 = SM_90 | HAS_LOCAL_TMA | HAS_F32X2,
    SM_100F = SM_100 | HAS_FP4 | HAS_SETMAXNREG | HAS_MULTICAST | HAS_TCGEN05 | HAS_LAUNCH_CONTROL,
    SM_120 = SM_90 | HAS_LOCAL_TMA
};

/* clang-format off */
const Target targets[] = {
    /*          capabilities  PTX  KiB */
    {"sm_75",    75,   0,     80,   64, 0, false},
    {"sm_80",    80,   0,     80,  163, SM_80, true},
    {"sm_86",    86,   0,     80,   99, SM_80, false},
    {"sm_89",    89,   0,     80,   99, SM_89, true},
    {"sm_90",    90,   0,     80,  227, SM_90, false},
    {"sm_90a",   90,  90,     80,  227, SM_90 | HAS_WGMMA | HAS_SETMAXNREG | HAS_MULTICAST, true},
    {"sm_100",  100,   0,     86,  227, SM_100, false},
    {"sm_100f", 100, 109,     88,  227, SM_100F, true},
    {"sm_100a", 100, 100,     88,  227, SM_100F | HAS_TCGEN05_INTEGERS, true},
    {"sm_120",  120,   0,     87,   99, SM_120, false},
    {"sm_120f", 120, 129,     88,   99, SM_120 | HAS_FP4 | HAS_SETMAXNREG | HAS_SCALED_MMA_SYNC, true},
};
/* clang-format on */

const int target_count = COUNT_OF(targets);

const Target *target_find(const char *name) {
    for (int i = 0; i < target_count; i++) {
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    }
    return NULL;
}

const Target *target_baseline(void) {
    const Target *target = targets;
    while (!target->is_default)
        target++;
    return target;
}

bool target_implies(const Target *newer, const Target *older) {
    return target_runs_on(older, newer->capability) &&
           (newer->last_capability ? target_runs_on(older, newer->last_capability)
                                   : !older->last_capability);
}

int target_ptx_version(const Target *target, unsigned features) {
    int needed = features & HAS_FP8_MMA_SYNC ? 84
                 : features & (HAS_VECTOR_ATOMICS | HAS_REMOTE_STORES) ||
                         (features & HAS_FP8 && target->capability < 90)
                     ? 81
                     : 80;
    return needed > target->ptx_version ? needed : target->ptx_version;
}

static int whole_steps(int registers) {
    return registers / REGISTER_STEP * REGISTER_STEP;
}

RegisterShares share_registers(int consumer_bits, bool gathers, bool has_issuer) {
    enum { PRODUCER_REGISTERS = 40, GATHERING_REGISTERS = 80, ISSUER_REGISTERS = 32 };
    int consumers = 1 << consumer_bits, warpgroup = 1 << WARPGROUP_BITS, warp = warpgroup / 4;
    bool apart = gathers && has_issuer;
    if (consumers <= warpgroup && !apart)
        return (RegisterShares){consumers + (gathers ? warpgroup : warp) + has_issuer * warp,
                                .consumer = MOST_REGISTERS};
    RegisterShares shares = {consumers + (1 + apart) * warpgroup,
                             .issuer = apart ? ISSUER_REGISTERS : 0};
    shares.initial = whole_steps(BLOCK_REGISTERS / shares.threads);
    shares.producer = gathers                     ? GATHERING_REGISTERS
                      : consumers > 2 * warpgroup ? FEWEST_REGISTERS
                                                  : PRODUCER_REGISTERS;
    int left = shares.initial * shares.threads - (shares.producer + shares.issuer) * warpgroup;
    shares.consumer =
        whole_steps(left / consumers < MOST_REGISTERS ? left / consumers : MOST_REGISTERS);
    if (gathers)
        shares.producer += whole_steps((left - shares.consumer * consumers) / warpgroup);
    return shares;
}
