/* The GPUs that the timing model knows: one for each target, with all of the model's constants. */
#ifndef PTXLOOM_GENERATOR_TIMING_MACHINE_H
#define PTXLOOM_GENERATOR_TIMING_MACHINE_H

#include <stdbool.h>

/* The fastest hardware that may sum a product of such operands. The first three are tensor cores.
 */
typedef enum Pipe { PIPE_8_BIT, PIPE_16_BIT, PIPE_TF32, PIPE_F32, PIPE_F64, PIPE_COUNT } Pipe;

/* Bytes a second, and operations a second without sparsity. */
typedef struct Peaks {
    double bandwidth;
    double operations[PIPE_COUNT];
    bool has_fp4; /* at twice the rate of 8 bits */
} Peaks;

/* What no data sheet gives. `fit_timing --fit` finds these from measured times. */
typedef struct Behaviour {
    double launch_us;       /* from one kernel's end to the next one's start */
    double dram_share;      /* of the peak bandwidth, which a stream reaches */
    double tiled_share;     /* of that, which a product's tiles reach with their short runs */
    double l2_bytes;        /* in a cycle, to all SMs together */
    double l2_share;        /* of the L2's size, which holds data that is used again */
    double sm_bytes;        /* in a cycle, into one SM */
    double latency;         /* of a load that misses the L1, in cycles */
    double tile_cycles;     /* to start and drain a tile, beyond its instructions */
    double barrier_cycles;  /* that a block loses at a barrier */
    double warp_mma_share;  /* of the tensor cores' peak, which mma.sync reaches */
    double async_mma_share; /* and which wgmma or tcgen05 does */
    double power_share;   /* of that peak, which takes all the power allowed at the highest clock */
    double traffic_power; /* the share of the power limit that a saturated L2 takes */
    double issue_power;   /* and that an instruction in every cycle takes */
    double burst_power;   /* by which a launch far shorter than a millisecond may pass the limit */
    double shared_fetch;  /* the cost of a byte that neighbouring blocks ask the L2 for together */
    /* Demands that overlap take the p-norm of their times: 1 adds them, and a large p takes the
     * longest. These are p for the units of an SM under mma.sync and under asynchronous MMAs; for
     * vector work beside mma.sync; and for the SMs and DRAM. */
    double warp_overlap, async_overlap, warp_vector_overlap, device_overlap;
} Behaviour;

typedef struct Machine {
    const char *name;
    int capability;
    int multiprocessors;
    int threads, blocks, shared_kib; /* that one multiprocessor holds */
    int l2_mib;
    double clock;   /* the highest, in hertz */
    Peaks peaks;    /* as published */
    bool is_fitted; /* if not, its behaviour is that of a similar GPU, scaled */
    Behaviour behaviour;
} Machine;

/* The newest that is no newer than this compute capability, such as 90. */
const Machine *machine_for(int capability);

typedef struct Occupancy {
    int blocks;        /* on one multiprocessor */
    double fraction;   /* of its threads */
    const char *limit; /* "registers", "shared memory", "threads" or "blocks" */
} Occupancy;

/* `registers` is 0 if it is not known. */
Occupancy occupancy(const Machine *machine, int threads, int shared_bytes, int registers);

#endif
