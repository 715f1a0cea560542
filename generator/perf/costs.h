/* What a launch costs in things that can be counted, from a run on the emulator. */
#ifndef PTXLOOM_GENERATOR_PERF_COSTS_H
#define PTXLOOM_GENERATOR_PERF_COSTS_H

#include "generator/testing/harness/launch.h"

/* Each is for the whole grid; see EmulatorProfileLine. */
typedef struct Counts {
    double instructions; /* of PTX, each done by one warp */
    double sectors, least_sectors;
    double wavefronts, bank_conflicts;
} Counts;

typedef struct LineCosts {
    const char *file;
    int line; /* 0 for what belongs to no line of the spec */
    Counts counts;
} LineCosts;

typedef struct EntryCosts {
    int64_t grid[3];
    int64_t blocks, blocks_run;
    bool is_sampled; /* not all were run, so the counts have been scaled up */
    Counts total;
    VEC(LineCosts) lines; /* in order */
} EntryCosts;

/* The grids of a plan's entries, with no counts yet. */
EntryCosts *find_grids(Arena *arena, const Plan *plan, const Argument *arguments);

/* Runs an uploaded launch, and fills in the counts. Gives NULL, or else what went wrong. */
const char *count_costs(Launch *launch, EntryCosts *entries);

#endif
