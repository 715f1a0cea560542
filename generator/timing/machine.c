#include "generator/timing/machine.h"

#include "base/arena.h"

enum { REGISTER_FILE = 65536, SCHEDULERS = 4, RESERVED_SHARED_BYTES = 1024 };

/* Tensor-core figures are for sums in 32 bits. The f64 ones of the A10, L40S and RTX 5090 are a
 * 64th of their f32 ones, and the T4's a 32nd. The T4 does tf32 on its ordinary cores. The last
 * line of a row is its Behaviour, as `fit_timing --fit` prints it.
 */
/* clang-format off */
static const Machine machines[] = {
    {"T4", 75, 40, 1024, 16, 64, 4, 1.59e9,
     {320e9, {130e12, 65e12, 8.1e12, 8.1e12, 0.25e12}, false}, false,
     {3, 0.8, 0.95, 800, 0.8, 32, 600, 600, 25, 0.97, 1, 0.4, 0.15, 0.7, 0.5, 0.6, 6, 12, 1.1, 5}},
    {"A100 SXM 80 GB", 80, 108, 2048, 32, 164, 40, 1.41e9,
     {2039e9, {624e12, 312e12, 156e12, 19.5e12, 19.5e12}, false}, true,
     {2.49, 0.832, 0.912, 4695, 0.979, 35.9, 587, 1399, 17, 1, 1, 0.97, 0.15, 0.714, 0.4, 0.6, 12.4, 12, 1.02, 2.66}},
    {"A10", 86, 72, 1536, 16, 100, 6, 1.695e9,
     {600e9, {250e12, 125e12, 62.5e12, 31.2e12, 0.49e12}, false}, false,
     {2, 0.82, 0.97, 1100, 0.8, 40, 700, 600, 25, 0.97, 1, 0.5, 0.15, 0.7, 0.5, 0.6, 6, 12, 1.1, 5}},
    {"L40S", 89, 142, 1536, 24, 100, 96, 2.52e9,
     {864e9, {733e12, 362e12, 183e12, 91.6e12, 1.43e12}, false}, true,
     {0.993, 0.816, 0.961, 1788, 1, 42.1, 1064, 520, 23.7, 1, 1, 0.355, 0.149, 0.746, 0.784, 0.625, 5.76, 12, 1.01, 4.49}},
    {"H100 SXM", 90, 132, 2048, 32, 228, 50, 1.98e9,
     {3350e9, {1979e12, 989e12, 495e12, 67e12, 67e12}, false}, true,
     {2.57, 0.887, 0.949, 4497, 0.472, 71.9, 1144, 435, 19.5, 0.504, 0.981, 0.748, 0.11, 3.66, 0.349, 0.679, 4.98, 21.1, 2.06, 4.4}},
    {"HGX B200", 100, 148, 2048, 32, 228, 126, 1.965e9,
     {7700e9, {4500e12, 2250e12, 1100e12, 75e12, 37e12}, true}, true,
     {1.94, 0.888, 0.895, 9177, 0.506, 123, 1513, 192, 20.3, 0.208, 0.853, 0.565, 0.129, 0.819, 0.422, 0.6, 6.7, 28.3, 1.01, 3.28}},
    {"RTX 5090", 120, 170, 1536, 24, 100, 96, 2.41e9,
     {1792e9, {838e12, 210e12, 105e12, 105e12, 1.64e12}, true}, false,
     {1.5, 0.88, 0.97, 2400, 0.8, 45, 950, 550, 25, 0.97, 1, 1.1, 0.15, 0.7, 0.5, 0.6, 6, 12, 1.1, 5}},
};
/* clang-format on */

const Machine *machine_for(int capability) {
    const Machine *machine = &machines[COUNT_OF(machines) - 1];
    while (machine > machines && machine->capability > capability)
        machine--;
    return machine;
}

static void limit_to(Occupancy *result, int blocks, const char *limit) {
    if (blocks < result->blocks)
        *result = (Occupancy){blocks, .limit = limit};
}

Occupancy occupancy(const Machine *machine, int threads, int shared_bytes, int registers) {
    int warps = (threads + 31) / 32;
    Occupancy result = {machine->threads / 32 / warps, .limit = "threads"};
    limit_to(&result, machine->blocks, "blocks");
    int taken =
        (shared_bytes + 127) / 128 * 128 + (machine->capability >= 80 ? RESERVED_SHARED_BYTES : 0);
    if (taken)
        limit_to(&result, machine->shared_kib * 1024 / taken, "shared memory");
    /* Each scheduler has its own quarter of the registers, and hands them out 8 at a time. */
    int warp_registers = (registers + 7) / 8 * 8 * 32;
    if (registers)
        limit_to(&result, REGISTER_FILE / SCHEDULERS / warp_registers * SCHEDULERS / warps,
                 "registers");
    result.fraction = (double)(result.blocks * warps * 32) / machine->threads;
    return result;
}
