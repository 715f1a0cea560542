/* The check of `invariant`: the same data give the same bits when such a dim is larger. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_INVARIANCE_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_INVARIANCE_H

#include "generator/testing/harness/trial.h"

/* Adds cases that grow each invariant dim, from the sizes of some of those that are there. */
void add_invariance_cases(Arena *arena, const Runnable *runnable, Cases *cases);

/* Launches a case as it is, and again with its `grown` arguments. */
Trial run_grown(Arena *arena, const Runnable *runnable, const Case *test, uint64_t seed);

#endif
