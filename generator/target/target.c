#include "generator/target/target.h"

#include "base/arena.h"

#include <string.h>

#define SINCE_SM_89 (HAS_FP8 | HAS_FP8_MMA_SYNC)
#define SINCE_SM_90 \
    (SINCE_SM_89 | HAS_BF16_ATOMICS | HAS_DEPENDENT_LAUNCH | HAS_STMATRIX | HAS_TMA | HAS_CLUSTERS)

const Target targets[] = {
    {"sm_80", .capability = 80, .ptx_version = 80, .shared_kib = 163},
    {"sm_86", .capability = 86, .ptx_version = 80, .shared_kib = 99},
    {"sm_89", .capability = 89, .ptx_version = 80, .shared_kib = 99, .features = SINCE_SM_89},
    {"sm_90", .capability = 90, .ptx_version = 80, .shared_kib = 227, .features = SINCE_SM_90},
    {"sm_90a", .capability = 90, .exact = true, .ptx_version = 80, .shared_kib = 227,
     .features = SINCE_SM_90 | HAS_WGMMA | HAS_SETMAXNREG},
    {"sm_100", .capability = 100, .ptx_version = 86, .shared_kib = 227, .features = SINCE_SM_90},
    {"sm_120", .capability = 120, .ptx_version = 87, .shared_kib = 99, .features = SINCE_SM_90},
};

const int target_count = COUNT_OF(targets);

const Target *target_find(const char *name) {
    for (int i = 0; i < target_count; i++) {
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    }
    return NULL;
}

bool target_implies(const Target *newer, const Target *older) {
    return older->exact ? newer == older : newer->capability >= older->capability;
}

int target_ptx_version(const Target *target, unsigned features) {
    int needed = features & HAS_FP8_MMA_SYNC                     ? 84
                 : features & HAS_FP8 && target->capability < 90 ? 81
                                                                 : 80;
    return needed > target->ptx_version ? needed : target->ptx_version;
}

RegisterShares share_registers(int consumer_bits) {
    enum { PRODUCER_REGISTERS = 40 };
    int consumers = 1 << consumer_bits, warpgroup = 1 << WARPGROUP_BITS;
    if (consumers <= warpgroup)
        return (RegisterShares){consumers + warpgroup / 4, .consumer = MOST_REGISTERS};
    RegisterShares shares = {.threads = consumers + warpgroup};
    shares.initial = BLOCK_REGISTERS / shares.threads / REGISTER_STEP * REGISTER_STEP;
    shares.producer = consumers > 2 * warpgroup ? FEWEST_REGISTERS : PRODUCER_REGISTERS;
    shares.consumer = (shares.initial * shares.threads - shares.producer * warpgroup) / consumers /
                      REGISTER_STEP * REGISTER_STEP;
    return shares;
}
