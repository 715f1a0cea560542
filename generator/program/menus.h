/* The schedules that a product may get on each family of devices, with what they cost. */
#ifndef PTXLOOM_GENERATOR_PROGRAM_MENUS_H
#define PTXLOOM_GENERATOR_PROGRAM_MENUS_H

#include <stdbool.h>

/* The axis along which two blocks make a cluster, and share the other axis's operand. */
typedef enum Pairing { UNPAIRED, ALONG_ROWS, ALONG_COLUMNS } Pairing;

/* Which tiles have their sums shared among blocks: see split.c and tail.c. */
typedef enum Splitting { UNSPLIT, SPLIT_ALL, SPLIT_TAIL } Splitting;

typedef struct MenuItem {
    int rows, columns, depth; /* the last in bytes */
    int warps, stages;
    int resident; /* blocks that an SM must hold to be busy */
    Pairing pairing;
    Splitting splitting;
    bool hides_epilogue; /* behind another tile's loop */
    /* In nanoseconds. The busiest SM takes `iteration` for each of its iterations, with `row` more
     * for each 16 rows that are there to load, and `tile` for each of its tiles. `latency` is added
     * for each iteration of one block, and `fixed` once. */
    int iteration, row, tile, latency, fixed;
} MenuItem;

typedef struct Menu {
    const char *target; /* NULL for any device that has no menu of its own */
    bool on_tensor_cores;
    bool moves_fp8_sums;   /* which then need their registers twice */
    int staged_kib;        /* of shared memory, for a block's stages */
    int bandwidth;         /* of DRAM, in bytes a nanosecond */
    int join_bandwidth;    /* at which parts are stored and then loaded */
    const MenuItem *items; /* the last that suits a product takes the launches that no other does */
    int count;
} Menu;

/* From the newest target. */
extern const Menu menus[];
extern const int menu_count;

#endif
