/* A matrix product's time from its schedule alone. It describes the launch that such a schedule
 * usually compiles to, and so stands for the measured kernels, whose code is not at hand. */
#ifndef PTXLOOM_GENERATOR_TIMING_PRODUCT_H
#define PTXLOOM_GENERATOR_TIMING_PRODUCT_H

#include "generator/timing/model.h"

typedef struct ProductProblem {
    int64_t m, n, k;
    Pipe pipe; /* one of the tensor cores' */
    int operand_bytes, result_bytes;
    double epilogue_instructions, epilogue_specials; /* for each element, beyond storing it */
} ProductProblem;

/* How the blocks that share a tile's sum bring their parts together. */
typedef enum Join {
    JOIN_BY_PASS,   /* they store f32 parts, and a second launch adds them up */
    JOIN_IN_ORDER,  /* each waits for the one before it, and adds to that one's stored part */
    JOIN_IN_CLUSTER /* through a cluster's shared memory */
} Join;

typedef struct ProductSchedule {
    int m, n, k, stages;
    int warps_m, warps_n;     /* that multiply; for asynchronous MMAs, warps_m is a multiple of 4 */
    int cluster_m, cluster_n; /* tiles that share loads by multicast; 0 for 1 */
    int band;                 /* the rows of tiles that run together; 0 for all */
    int splits;               /* of K; 0 for 1 */
    Join join;
    bool is_stream_k; /* the last two waves' iterations are shared out evenly, and join in order */
    bool has_async_mma; /* and with it TMA and a producer */
    bool is_persistent, overlaps_epilogue;
} ProductSchedule;

/* Its seconds are those of every launch that it takes, and the rest is of the first. */
Estimate estimate_product(const Machine *machine, const ProductProblem *problem,
                          const ProductSchedule *schedule);

/* The seconds of a launch that reads and writes so many bytes, in blocks that each wait once. */
double estimate_streaming(const Machine *machine, double loaded_bytes, double stored_bytes,
                          double dram_bytes, bool is_dependent);

#endif
