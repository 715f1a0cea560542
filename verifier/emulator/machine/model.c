/* One row for each device: a T4, an A100, an RTX 3090, an RTX 4090, an H100, a B200, a B300, an
 * RTX 5090 and a GB10.
 * Results recorded on hardware back the sum rules of sm_80, sm_89 and sm_90, and those of sm_100's
 * mma.sync. The rest are the nearest of those, or those of published models (MMA-Sim). */
#include "verifier/emulator/machine/model.h"

#include "base/arena.h"

#include <string.h>

/* clang-format off */
#define AMPERE_SUMS    {8, 24, 23}, {4, 24, 23}, {16, 13, 13}
#define HOPPER_SUMS    {16, 25, 23}, {8, 25, 23}, {32, 13, 13}
#define BLACKWELL_SUMS {16, 25, 23}, {8, 25, 23}, {32, 25, 23}
/* clang-format on */

static const Model models[] = {
    {"sm_75", 75, 40, 1024, 16, 64, 0, 16, 4, 256, 5001, 1590, AMPERE_SUMS, false},
    {"sm_80", 80, 108, 2048, 32, 163, 0, 80, 40, 5120, 1593, 1410, AMPERE_SUMS, false},
    {"sm_86", 86, 82, 1536, 16, 99, 0, 24, 6, 384, 9751, 1695, AMPERE_SUMS, false},
    {"sm_89", 89, 128, 1536, 24, 99, 0, 24, 72, 384, 10501, 2520, AMPERE_SUMS, false},
    {"sm_90", 90, 132, 2048, 32, 227, 1024, 80, 50, 5120, 2619, 1980, HOPPER_SUMS, true},
    {"sm_100", 100, 148, 2048, 32, 227, 1024, 180, 126, 7680, 3996, 1965, BLACKWELL_SUMS, true},
    {"sm_103", 103, 148, 2048, 32, 227, 1024, 288, 126, 7680, 3996, 2032, BLACKWELL_SUMS, true},
    {"sm_120", 120, 170, 1536, 24, 99, 1024, 32, 96, 512, 14001, 2407, BLACKWELL_SUMS, false},
    {"sm_121", 121, 48, 1536, 24, 99, 1024, 128, 24, 256, 8533, 2418, BLACKWELL_SUMS, false},
};

const Model *model_named(const char *name) {
    for (int i = 0; i < COUNT_OF(models); i++)
        if (!strcmp(models[i].name, name))
            return &models[i];
    return NULL;
}
