/* The launch that `explain`, `bench` and `tune` study, and what they share in reporting on it. */
#ifndef PTXLOOM_GENERATOR_CLI_WORKLOAD_H
#define PTXLOOM_GENERATOR_CLI_WORKLOAD_H

#include "generator/cli/cli.h"
#include "generator/perf/costs.h"
#include "generator/perf/forecast.h"
#include "generator/testing/harness/trial.h"

extern const Option data_option, rehearse_option;

typedef struct Workload {
    Spec *spec;
    int variant;
    const Target *target;
    Runnable runnable;
    TestCases written;
    Case test;        /* its dims and scalars, and the written case that lends it data, if any */
    const char *lent; /* the dims that --for left to a written case, or NULL */
    const Plan *plan;
    const char **passed_over; /* see ptxloom_choose_plan */
    /* Those of `test`, with the contents of the tensors that hold indices or that --data gives. */
    const Argument *arguments;
    const char *guessed; /* the names of those whose contents are random, or NULL */
    Work work;
} Workload;

typedef ExitStatus Study(Invocation *invocation, Arena *arena, const Workload *workload,
                         void *context);

/* The target whose code a device would best run: --target, or else the newest that it takes. */
const Target *target_for_device(const Invocation *invocation, const ptxloom_device_info *device);

/* Calls `study` for each variant of the spec that the command line names. */
ExitStatus study_variants(Invocation *invocation, const Target *target,
                          const ptxloom_device_info *device, Study *study, void *context);

/* Puts the tensors on the device. Those that the workload gives no contents are random if that is
 * asked for, and otherwise unfilled. Gives NULL or what went wrong; either way, call
 * launch_release. */
const char *upload_workload(Arena *arena, const Workload *workload, const Runnable *runnable,
                            bool random, Launch *launch);

/* By the timing model, for the machine that stands for the workload's target. */
Forecast forecast_workload(Arena *arena, const Workload *workload, const Plan *plan,
                           const Kernel *kernel);

/* What ptxas makes of an entry. All 0 where there is no ptxas. */
typedef struct Resources {
    int registers;
    int spill_stores, spill_loads; /* in bytes */
} Resources;

/* One for each of the plan's entries. */
Resources *find_resources(Invocation *invocation, Arena *arena, const Plan *plan,
                          const Target *target);

/* `1.25 ms`, `340 M`: three figures, and a prefix on the unit. */
const char *quantity_text(Arena *arena, double value, const char *unit);

/* `BM: 128, BN: 64` */
const char *tiles_text(Arena *arena, const Schedule *schedule);

/* Opens a JSON object, as one more item of a list, with the kernel, the target and the dims. */
void open_workload_json(Text *json, const Workload *workload);

#endif
