/* A batched kernel against its unbatched reference, by running both. */
#ifndef PTXLOOM_GENERATOR_TESTING_HARNESS_ROWS_H
#define PTXLOOM_GENERATOR_TESTING_HARNESS_ROWS_H

#include "generator/testing/harness/trial.h"

/* NULL if the kernel has none of that name. */
const Param *param_named(const Kernel *kernel, const char *name);

/* The dimension of a tensor whose extent is the batch count, or -1. */
int batch_axis(const Param *tensor, const Param *batch);

/* Runs a case on the batched kernel, and each of its rows on the single one, whose params must be
 * among the batched kernel's. The results may differ only as far as rounding lets the single
 * kernel's own spec differ from itself. */
Trial run_rows(Arena *arena, const Runnable *batched, const Runnable *single, const Param *batch,
               const Case *test, uint64_t seed);

#endif
