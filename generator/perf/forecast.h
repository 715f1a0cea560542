/* What a launch should take on a machine, by the timing model, and the least that it could. */
#ifndef PTXLOOM_GENERATOR_PERF_FORECAST_H
#define PTXLOOM_GENERATOR_PERF_FORECAST_H

#include "generator/perf/shape.h"

typedef struct EntryForecast {
    EntryShape shape;
    Estimate estimate;
    double *loads;   /* the seconds for which each SM has work */
    double k_splits; /* the blocks that share one tile's sum, on average */
} EntryForecast;

typedef struct Forecast {
    const Machine *machine;
    EntryForecast *entries; /* for each of the plan's */
    double seconds;         /* an estimate */
    Limit limit;            /* of the entry that takes longest */
    bool is_uncertain;      /* see EntryShape */
} Forecast;

Forecast forecast_plan(Arena *arena, const Machine *machine, const Kernel *kernel, const Plan *plan,
                       const Argument *arguments);

#endif
