/* A compiled plan's launches in the timing model's terms, found without running them. */
#ifndef PTXLOOM_GENERATOR_PERF_SHAPE_H
#define PTXLOOM_GENERATOR_PERF_SHAPE_H

#include "generator/driver/compile.h"
#include "generator/perf/work.h"
#include "generator/timing/model.h"

typedef struct EntryShape {
    LaunchShape launch;
    double tiles;       /* that its blocks work on in all */
    double moved_bytes; /* between the SMs and the L2 */
    bool has_producer;  /* some warps only load */
    bool is_uncertain;  /* a loop's length could not be known, and was taken to be one iteration */
} EntryShape;

/* All but the launch's unique bytes and panels. Of the arguments' tensors it reads those that have
 * `bytes`. An entry that is skipped has no blocks. */
EntryShape describe_entry_shape(Arena *arena, const Machine *machine, const Kernel *kernel,
                                const Plan *plan, const Entry *entry, const Argument *arguments);

#endif
