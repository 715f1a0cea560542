/* The host evaluates a case before the device runs it. A loop whose length comes from random data
 * is then seen to be endless while it can still be stopped. */
#include "generator/testing/harness/trial.h"

#define WRITTEN_CASE_BYTES ((int64_t)1 << 28)

/* About a quarter of an hour, and half a second. */
#define WRITTEN_CASE_WORK ((int64_t)1 << 36)
#define ADDED_CASE_WORK ((int64_t)1 << 25)

const char *evaluation_obstacle(Arena *arena, const Evaluation *evaluation) {
    return string_format(arena,
                         evaluation->status == EVALUATION_TOO_LARGE
                             ? "line %d is too much work for the host"
                             : "what line %d does depends on rounding, on another block's stores "
                               "or on unwritten scratch",
                         evaluation->location.line);
}

static bool is_shifted(const Launch *launch, Shift shift, const Param *tensor, bool first) {
    switch (shift) {
    case SHIFT_NONE: return false;
    case SHIFT_WRITTEN: return tensor->kind != PARAM_IN;
    case SHIFT_FIRST: return first;
    case SHIFT_UNGUARDED:
        return runnable_takes_shifted(launch->arena, launch->runnable, launch->arguments, tensor);
    default: return true;
    }
}

static void place_tensors(Launch *launch, const Case *test) {
    bool first = true;
    for (int i = 0; i < launch->count; i++) {
        Operand *operand = &launch->operands[i];
        const Param *param = operand->tensor.param;
        if (!param)
            continue;
        operand->shifted = is_shifted(launch, test->shift, param, first);
        first = false;
        if (param == test->left_out)
            launch_leave_out(launch, param, test->leaves_out_entries);
        if (test->aliased && param->aliases)
            launch_alias(launch, param);
    }
}

static const char *run_and_judge(Launch *launch, const Kernel *written, const Case *test,
                                 Trial *trial) {
    const Schedule *schedule = launch->plan->schedule;
    EvaluationOptions options = {.counts_loads = test->typical,
                                 .fast_fp8 = schedule->fast_fp8,
                                 .work_limit = test->purpose ? ADDED_CASE_WORK : WRITTEN_CASE_WORK};
    const Evaluation *body = evaluate(launch->arena, launch->runnable->compiled->kernel,
                                      &schedule->program, launch->arguments, &options);
    trial->plan = launch->plan;
    trial->body = body;
    if (body->status == EVALUATION_TOO_LARGE ||
        (body->status != EVALUATION_DONE && test->purpose)) {
        trial->verdict = VERDICT_SKIPPED;
        trial->message = evaluation_obstacle(launch->arena, body);
        return NULL;
    }
    const Assertion *assertion = &body->assertion;
    if (assertion->text && !test->typical) { /* these data or sizes are not what the spec is for */
        trial->verdict = VERDICT_SKIPPED;
        trial->message = assertion->text;
        return NULL;
    }
    const char *error = launch_run(launch, true);
    if (assertion->text && (error || assertion->certain)) {
        trial->cause = assertion->location;
        trial->hint = error ? NULL : "the kernel did not stop there, which is a fault in ptxloom";
        return assertion->text;
    }
    if (!error)
        judge_launch(launch, written, test, body, &options, trial);
    return error;
}

Trial run_trial(Arena *arena, const Runnable *runnable, const Kernel *written, const Case *test,
                uint64_t seed) {
    Trial trial = {0};
    Launch launch;
    if (test->forced)
        runnable = runnable_from_plan(arena, runnable, test->first_plan);
    const char *error =
        launch_prepare(&launch, arena, runnable, test->arguments, WRITTEN_CASE_BYTES);
    error = error ? error : fill_tensors(&launch, test, seed);
    if (!error)
        place_tensors(&launch, test);
    error = error ? error : launch_upload(&launch);
    error = error ? error : run_and_judge(&launch, written, test, &trial);
    launch_release(&launch);
    if (test->forced)
        ptxloom_unload(runnable->table);
    if (error) {
        trial.verdict = VERDICT_FAILED;
        trial.message = error;
    }
    return trial;
}
