/* Finding dims that the launcher accepts, near to those that a test would like. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_SEARCH_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_SEARCH_H

#include "generator/testing/harness/launch.h"

enum { ANY_PLAN = -1 };

/* No tensor of an added case is larger. */
#define ADDED_CASE_BYTES ((int64_t)1 << 23)

/* A copy of `wish` in which only `free` params have changed, and as little as could be found, so
 * that the launch is accepted and takes the plan. NULL if none was found. */
Argument *nearest_arguments(Arena *arena, const Runnable *runnable, const Argument *wish,
                            const bool *free, int plan);

/* The same, for tensors of up to `most_bytes` each. */
Argument *nearest_within(Arena *arena, const Runnable *runnable, const Argument *wish,
                         const bool *free, int plan, int64_t most_bytes);

#endif
