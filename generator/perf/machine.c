#include "generator/perf/machine.h"

enum { REGISTER_FILE = 65536, SCHEDULERS = 4, RESERVED_SHARED_BYTES = 1024 };

/* Tensor-core figures are for sums in 32 bits. The f64 ones of the A10, L40S and RTX 5090 are a
 * 64th of their f32 ones. */
static const Machine machines[] = {
    {"A100 SXM 80 GB",
     80,
     108,
     2048,
     32,
     1.41e9,
     {2039e9, {624e12, 312e12, 156e12, 19.5e12, 19.5e12}}},
    {"A10", 86, 72, 1536, 16, 1.695e9, {600e9, {250e12, 125e12, 62.5e12, 31.2e12, 0.49e12}}},
    {"L40S", 89, 142, 1536, 24, 2.52e9, {864e9, {733e12, 362e12, 183e12, 91.6e12, 1.43e12}}},
    {"H100 SXM", 90, 132, 2048, 32, 1.98e9, {3350e9, {1979e12, 989e12, 495e12, 67e12, 67e12}}},
    {"HGX B200", 100, 148, 2048, 32, 1.965e9, {7700e9, {4500e12, 2250e12, 1100e12, 75e12, 37e12}}},
    {"RTX 5090", 120, 170, 1536, 24, 2.41e9, {1792e9, {838e12, 210e12, 105e12, 105e12, 1.64e12}}},
};

const Machine *machine_for(const Target *target) {
    const Machine *machine = &machines[COUNT_OF(machines) - 1];
    while (machine > machines && machine->capability > target->capability)
        machine--;
    return machine;
}

Roofline roofline(const Peaks *peaks, const Work *work) {
    Roofline bound = {.memory_seconds = work->bytes / peaks->bandwidth};
    /* The pipes may all be busy at once. */
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++)
        if (work->operations[pipe] > 0)
            bound.arithmetic_seconds =
                fmax(bound.arithmetic_seconds, work->operations[pipe] / peaks->operations[pipe]);
    bound.seconds = fmax(bound.arithmetic_seconds, bound.memory_seconds);
    return bound;
}

static void limit_to(Occupancy *result, int blocks, const char *limit) {
    if (blocks < result->blocks)
        *result = (Occupancy){blocks, .limit = limit};
}

Occupancy occupancy(const Target *target, int threads, int shared_bytes, int registers) {
    const Machine *machine = machine_for(target);
    int warps = (threads + 31) / 32;
    Occupancy result = {machine->threads / 32 / warps, .limit = "threads"};
    limit_to(&result, machine->blocks, "blocks");
    limit_to(&result,
             (target->shared_kib * 1024 + RESERVED_SHARED_BYTES) /
                 ((shared_bytes + 127) / 128 * 128 + RESERVED_SHARED_BYTES),
             "shared memory");
    /* Each scheduler has its own quarter of the registers, and hands them out 8 at a time. */
    int warp_registers = (registers + 7) / 8 * 8 * 32;
    if (registers)
        limit_to(&result, REGISTER_FILE / SCHEDULERS / warp_registers * SCHEDULERS / warps,
                 "registers");
    result.fraction = (double)(result.blocks * warps * 32) / machine->threads;
    return result;
}
