/* The timing model: an estimate of one kernel launch's time, from a plain description of it.
 *
 * A block's life has three phases. It runs so many iterations of a loop whose loads are pipelined,
 * so many of a plain loop, and the prologue and epilogue of so many tiles. One unit of each phase
 * makes a Demand on the SM. For a 128x256x64 bf16 iteration on an H100 that is 4.2 million
 * operations (1,108 cycles), 80 KiB read from shared memory (640) and 48 KiB loaded (about 800), so
 * the tensor cores set its pace.
 *
 *  1. A unit takes the longest of its demands, softened, and the load latency over the stages in
 *     flight. Barriers and loads that are waited for are added to that.
 *  2. Blocks that share an SM fill each other's waits, until one of its units is saturated.
 *  3. Blocks are dealt to SMs in launch order, and the launch ends with the busiest SM.
 *  4. The clock falls to fit the power limit, and DRAM's bandwidth caps the whole. The L2's
 *     is shared out in step 1.
 *
 * It knows nothing of specs, IR or PTX, allocates nothing, and takes about a microsecond for a
 * launch of equal blocks. Inputs are taken to start in DRAM. Whatever it gives is an estimate. */
#ifndef PTXLOOM_GENERATOR_TIMING_MODEL_H
#define PTXLOOM_GENERATOR_TIMING_MODEL_H

#include "generator/timing/machine.h"

#include <stdint.h>

/* What all the warps of one block do. Instructions are counted once for each warp. */
typedef struct Demand {
    double operations[PIPE_COUNT]; /* two for each multiply-add */
    double instructions;           /* of every kind */
    double special_instructions;   /* ex2, rcp and the like, at 16 lanes a cycle */
    double shared_bytes;           /* through shared memory and the L1, but for TMA's writes */
    double loaded_bytes;           /* that enter the SM */
    double fetched_bytes;          /* that it asks of the L2: fewer, where loads are multicast */
    double stored_bytes;           /* by its own threads; a TMA store holds nothing up */
    double waits;                  /* for a load from global memory, one after another */
    double prefetches; /* latencies that run beside the rest, as of the next one's loads */
    double barriers;
} Demand;

typedef enum Phase { PHASE_PIPELINE, PHASE_LOOP, PHASE_TILE, PHASE_COUNT } Phase;

/* How many units of each phase one block runs. */
typedef struct BlockWork {
    double units[PHASE_COUNT];
} BlockWork;

/* For a matrix product, whose tiles share their operands through the L2. Tiles run down `band` rows
 * and then across. Each reads its row's panel and its column's. */
typedef struct Panels {
    double rows, columns, band;
    double row_bytes, column_bytes;
} Panels;

typedef struct LaunchShape {
    int64_t blocks; /* as launched, so for a persistent kernel no more than run at once */
    /* Block b does work[b % work_count]. One stands for equal blocks, and a short period for a grid
     * whose work varies only along its first axis. */
    const BlockWork *work;
    int work_count;
    Demand demands[PHASE_COUNT];
    int threads, shared_bytes, registers, cluster; /* the last two may be 0 */
    int stages;                                    /* of the pipelined loop's buffers */
    bool has_async_mma;                            /* wgmma or tcgen05, and not mma.sync */
    bool overlaps_vector_work; /* in the pipelined loop, as a softmax beside an MMA */
    bool overlaps_epilogue;    /* with the next tile's loop */
    bool is_dependent;         /* it starts while the launch before it drains */
    double unique_bytes;       /* that must come from or go to DRAM */
    double revisited_bytes;    /* of those, what a block loads again in a later loop */
    Panels panels;             /* or zeros, if the L2 catches every second use */
} LaunchShape;

/* The first six are an SM's units, in cycles of which a Demand is costed. */
typedef enum Limit {
    LIMIT_TENSOR_CORES,
    LIMIT_ALU,
    LIMIT_SPECIAL_FUNCTIONS,
    LIMIT_SHARED_MEMORY,
    LIMIT_SM_BANDWIDTH,
    LIMIT_L2,
    LIMIT_LATENCY,
    LIMIT_DRAM,
    LIMIT_LAUNCH,
    LIMIT_COUNT,
    UNIT_COUNT = LIMIT_LATENCY
} Limit;

/* Such as "tensor cores". */
const char *limit_name(Limit limit);

enum { MOST_MULTIPROCESSORS = 256 };

/* One unit of a phase, for a block that has its SM to itself, in cycles. */
typedef struct PhaseCost {
    double busy[UNIT_COUNT];
    double cycles;
} PhaseCost;

typedef struct Estimate {
    double seconds; /* INFINITY if a block does not fit on an SM */
    Limit limit;
    double dram_bytes;
    double balance;      /* the mean SM's load over the busiest one's */
    double slowdown;     /* of the clock, to stay within the power limit */
    int resident_blocks; /* the most that share an SM */
    PhaseCost phases[PHASE_COUNT];
} Estimate;

/* `loads` is NULL, or gets the seconds for which each of the machine's SMs has work. To estimate
 * for another number of SMs, up to MOST_MULTIPROCESSORS, pass a copy of the machine that says so.
 */
Estimate estimate_launch(const Machine *machine, const LaunchShape *launch, double *loads);

/* How many of the launch's blocks the machine runs at once, in whole clusters. */
int64_t concurrent_blocks(const Machine *machine, const LaunchShape *launch);

/* Adds `scale` times a demand to another. */
void demand_add(Demand *sum, const Demand *demand, double scale);

#endif
