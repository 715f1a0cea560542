/* `ptxloom bench`: a kernel's time on a GPU, against what that GPU is measured to manage. */
#include "generator/cli/workload.h"

#include "generator/perf/timing.h"

#include <stdio.h>

typedef struct Bench {
    ptxloom_device_info device;
    Peaks peaks;
    Text json;
} Bench;

static void print_speed(Arena *arena, const Bench *bench, const Work *work, const Timing *timing) {
    Roofline bound = roofline(&bench->peaks, work);
    printf("  %s, the median of %d batches of %d (from %s to %s), on %d set%s of buffers\n",
           quantity_text(arena, timing->median, "s"), timing->batches, timing->batch_size,
           quantity_text(arena, timing->fastest, "s"), quantity_text(arena, timing->slowest, "s"),
           timing->buffers, timing->buffers == 1 ? "" : "s");
    if (timing->cached)
        puts("  it touches so little that its data may have stayed in the L2");
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
        double rate = work->operations[pipe] / timing->median, peak = bench->peaks.operations[pipe];
        if (rate > 0)
            printf("  %.4g TFLOP/s in %s products: %.0f%% of the %.4g that %s alone reaches\n",
                   rate / 1e12, pipe_name(pipe), 100 * rate / peak, peak / 1e12,
                   pipe_instruction(&bench->device, pipe));
    }
    printf("  %.4g GB/s: %.0f%% of the %.4g that a copy reaches\n  %s sets the ceiling\n",
           work->bytes / timing->median / 1e9, 100 * bound.memory_seconds / timing->median,
           bench->peaks.bandwidth / 1e9,
           bound.arithmetic_seconds > bound.memory_seconds ? "arithmetic" : "memory");
    if (work->depends_on_data)
        puts("  work that turns on values found as it runs is left out");
}

static ExitStatus bench_workload(Invocation *invocation, Arena *arena, const Workload *workload,
                                 void *context) {
    Bench *bench = context;
    const Kernel *kernel = workload->runnable.compiled->kernel;
    const Work *work = &workload->work;
    Launch launch;
    Timing timing;
    const char *error = upload_workload(arena, workload, &workload->runnable, true, &launch);
    error = error ? error : time_launch(&launch, work, &timing);
    launch_release(&launch);
    error = error ? error : measure_peaks(arena, &bench->device, work, &bench->peaks);
    if (error)
        return command_error(invocation, "cannot time %s: %s", kernel->name, error);
    Forecast forecast = forecast_workload(arena, workload, workload->plan, kernel);
    open_workload_json(&bench->json, workload);
    text_printf(&bench->json, ", \"estimate_us\": %.5g", forecast.seconds * 1e6);
    if (bench->device.emulated)
        text_append(&bench->json, ", \"seconds\": null}");
    else
        text_printf(&bench->json,
                    ", \"seconds\": %.6g, \"fastest\": %.6g, \"slowest\": %.6g, \"tflops\": %.5g, "
                    "\"gigabytes_per_second\": %.5g, \"copy_gigabytes_per_second\": %.5g, "
                    "\"fraction_of_ceiling\": %.4g, \"buffers\": %d, \"may_be_cached\": %s}",
                    timing.median, timing.fastest, timing.slowest,
                    work_operations(work) / timing.median / 1e12, work->bytes / timing.median / 1e9,
                    bench->peaks.bandwidth / 1e9,
                    roofline(&bench->peaks, work).seconds / timing.median, timing.buffers,
                    timing.cached ? "true" : "false");
    if (option_value(invocation, &json_option))
        return STATUS_SUCCESS;
    printf("%s on %s, for %s%s\n", kernel->name, bench->device.name,
           case_arguments_text(arena, kernel, &workload->test),
           workload->plan->general ? " (general code)" : "");
    if (workload->lent)
        printf("  --for left out %s, so the spec's tests stand in\n", workload->lent);
    if (bench->device.emulated) {
        puts("  rehearsed on the emulator, so there is no time to show");
        return STATUS_SUCCESS;
    }
    print_speed(arena, bench, work, &timing);
    printf("  the timing model's estimate for the %s is %s\n", forecast.machine->name,
           quantity_text(arena, forecast.seconds, "s"));
    return STATUS_SUCCESS;
}

static ExitStatus run_bench(Invocation *invocation) {
    Bench bench = {.json.arena = invocation->arena};
    if (!device_open(invocation->target, false, &bench.device))
        return command_error(invocation, "there is no GPU to time on: %s", ptxloom_last_error());
    if (bench.device.emulated && !option_value(invocation, &rehearse_option))
        return command_error(invocation,
                             "there is no GPU to time on, and the emulator's time says "
                             "nothing of a kernel's speed; `ptxloom explain` needs none");
    ExitStatus status = study_variants(invocation, target_for_device(invocation, &bench.device),
                                       &bench.device, bench_workload, &bench);
    if (option_value(invocation, &json_option) && bench.json.length) {
        Text head = {.arena = invocation->arena};
        append_member(&head, "device", bench.device.name);
        printf("{\"emulated\": %s%s, \"kernels\": [%s]}\n",
               bench.device.emulated ? "true" : "false", head.data, bench.json.data);
    }
    return status;
}

const Command bench_command = {
    .name = "bench",
    .usage = "SPEC [--for M=4096,N=4096]",
    .summary = "time a kernel on a GPU",
    .details =
        "Times each variant between events, after a warm-up, on random data and on buffers that\n"
        "rotate so that none stays in the L2. Gives the median as TFLOP/s and GB/s, against\n"
        "ceilings that it measures on the same GPU. Without a GPU it says so, and fails.",
    .least_operands = 1,
    .most_operands = 1,
    .options = (const Option *const[]){&for_option, &data_option, &rehearse_option, &json_option,
                                       SPEC_OPTIONS, NULL},
    .run = run_bench,
};
