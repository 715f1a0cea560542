/* `ptxloom tune`: a search for the best schedule for each of some launches.
 *
 * It starts from the schedule that the launch takes now. Each round tries the neighbours of the
 * best schedule that still has untried ones: one setting changed by one step, or a tile and the
 * warps changed together. A candidate is compiled as the first schedule of a kernel of its own,
 * must give right results on a small case, and is then timed; or, with no GPU, estimated by the
 * timing model.
 */
#include "generator/cli/schedule_edit.h"
#include "generator/cli/shapes.h"
#include "generator/cli/workload.h"
#include "generator/perf/timing.h"
#include "generator/program/trees.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { USUAL_CANDIDATES = 40, SCHEDULES_SHOWN = 5, MOST_WARPS = 32, MOST_STAGES = 8 };

static const Option candidates_option = {"--candidates", "N",
                                         .help = "try at most this many schedules; 40 by default"};
static const Option write_option = {"--write", .help = "put the best schedules into the spec"};

typedef struct Candidate {
    Schedule schedule;   /* its tiles, warps and stages */
    double seconds;      /* INFINITY if it was refused */
    const char *refusal; /* or NULL */
    bool is_present, is_wrong, is_expanded;
    bool is_rewritten; /* the compiler's own, in a form that no spec can write */
} Candidate;

typedef struct Tuner {
    Invocation *invocation;
    ptxloom_device_info device;
    bool estimates;
    int limit;
    Text json;
    const Spec *spec;
    int variant; /* whose best schedules these are: */
    ScheduleEdits edits;
    bool has_gain;
    /* Of the shape and the variant in hand: */
    const Shape *shape;
    Arena *arena;
    const Workload *workload;
    bool has_stages;
    VEC(Candidate) tried;
} Tuner;

static const char *schedule_text(Arena *arena, const Schedule *schedule) {
    const char *tiles = tiles_text(arena, schedule);
    return string_format(arena, "%s%swarps: %d%s", tiles, *tiles ? ", " : "", schedule->warps,
                         schedule->stages ? string_format(arena, ", stages: %d", schedule->stages)
                                          : "");
}

/* ---- One candidate ---- */

/* The schedule that the launch takes now, under the candidate's knobs, and then a schedule for the
 * rest. General code comes from the last schedule, so for that the candidate is the only one. */
static const Compiled *compile_candidate(const Tuner *tuner, Arena *arena, const Schedule *knobs,
                                         Diagnostics *diagnostics) {
    const Workload *workload = tuner->workload;
    TileSizes tiles = {knobs->tiles.items, knobs->tiles.count, knobs->tiles.count};
    const Kernel *retiled =
        spec_kernel(arena, workload->spec, workload->variant, &tiles, diagnostics);
    if (!retiled)
        return NULL;
    Kernel *kernel = arena_copy(arena, retiled, sizeof *retiled);
    Schedule first = VEC_LAST(retiled->schedules), last = first;
    FOR_EACH (const Schedule, schedule, retiled->schedules)
        if (schedule->location.line == knobs->location.line &&
            schedule->location.column == knobs->location.column)
            first = *schedule;
    first.target = workload->plan->general ? NULL : workload->target->name;
    first.warps = last.warps = knobs->warps;
    first.stages = knobs->stages;
    first.splits = knobs->splits;
    last.stages = 0;
    kernel->schedules.count = kernel->schedules.capacity = 0;
    VEC_PUSH(arena, &kernel->schedules, first);
    if (!workload->plan->general)
        VEC_PUSH(arena, &kernel->schedules, last);
    CompileOptions options = {0};
    VEC_PUSH(arena, &options.targets, workload->target);
    return compile_kernel(arena, kernel, &options, diagnostics);
}

/* Runs a small case on the plan that the launch takes. Gives NULL, or why it is not trusted. */
static const char *check_results(const Tuner *tuner, Arena *arena, const Runnable *runnable,
                                 int plan, Candidate *candidate) {
    const Workload *workload = tuner->workload;
    const Kernel *written = workload->runnable.compiled->kernel;
    Cases cases = {0};
    add_cases(arena, runnable, &workload->written, true, &cases);
    FOR_EACH (const TestCase, source, workload->written)
        VEC_PUSH(arena, &cases, written_case(arena, runnable, source));
    VEC_PUSH(arena, &cases, (Case){.purpose = "tuning", .arguments = workload->test.arguments});
    FOR_EACH (const Case, test, cases) {
        if (test->forced || runnable_plan(arena, runnable, test->arguments) != plan)
            continue;
        Trial trial = run_trial(arena, runnable, written, test, 1);
        candidate->is_wrong = trial.verdict == VERDICT_FAILED;
        if (trial.verdict != VERDICT_SKIPPED)
            return candidate->is_wrong ? trial.message : NULL;
    }
    return "no case that the host can check reaches it";
}

static const char *measure(const Tuner *tuner, Arena *arena, const Runnable *runnable,
                           Candidate *candidate) {
    int plan = runnable_plan(arena, runnable, tuner->workload->test.arguments);
    if (plan < 0 || runnable->compiled->plans.items[plan].general != tuner->workload->plan->general)
        return "this launch would not take it";
    const char *error =
        candidate->is_rewritten ? NULL : check_results(tuner, arena, runnable, plan, candidate);
    if (error)
        return error;
    Timing timing = {0};
    if (!tuner->estimates || option_value(tuner->invocation, &rehearse_option)) {
        Launch launch;
        error = upload_workload(arena, tuner->workload, runnable, !tuner->estimates, &launch);
        error = error ? error : time_launch(&launch, &tuner->workload->work, &timing);
        launch_release(&launch);
    }
    const Compiled *compiled = runnable->compiled;
    candidate->seconds = tuner->estimates
                             ? forecast_workload(arena, tuner->workload,
                                                 &compiled->plans.items[plan], compiled->kernel)
                                   .seconds
                             : timing.median;
    return error;
}

static void show_progress(const Tuner *tuner, Arena *arena, const Schedule *schedule) {
    bool is_terminal = isatty(STDERR_FILENO);
    fprintf(stderr, "%s[%d/%d] %s%s", is_terminal ? "\r\033[K" : "", tuner->tried.count + 1,
            tuner->limit, schedule_text(arena, schedule), is_terminal ? "" : "\n");
}

static void try_candidate(Tuner *tuner, const Schedule *schedule) {
    const char *name = schedule_text(tuner->arena, schedule);
    FOR_EACH (const Candidate, earlier, tuner->tried)
        if (!earlier->is_rewritten &&
            !strcmp(schedule_text(tuner->arena, &earlier->schedule), name))
            return;
    if (tuner->tried.count == tuner->limit)
        return;
    Arena arena = {0};
    show_progress(tuner, &arena, schedule);
    Diagnostics diagnostics = {.text.arena = &arena};
    Candidate candidate = {.schedule = *schedule, .is_present = !tuner->tried.count};
    const Compiled *compiled = compile_candidate(tuner, &arena, schedule, &diagnostics);
    Runnable runnable = {compiled,
                         compiled ? build_launch_table(&arena, compiled, &diagnostics) : NULL,
                         .device = &tuner->device};
    const char *refusal = runnable.table ? measure(tuner, &arena, &runnable, &candidate)
                                         : text_string(&diagnostics.text);
    if (refusal) {
        candidate.seconds = INFINITY;
        candidate.refusal = string_slice(tuner->arena, refusal, strcspn(refusal, "\n"));
    }
    VEC_PUSH(tuner->arena, &tuner->tried, candidate);
    if (runnable.table)
        ptxloom_unload(runnable.table);
    arena_release(&arena);
}

/* ---- The search ---- */

/* Doubles or halves a tile, unless `tile` is -1, and perhaps the warps. */
static void try_scaled(Tuner *tuner, Schedule schedule, int tile, bool with_warps, bool up) {
    if (with_warps)
        schedule.warps = up ? schedule.warps * 2 : schedule.warps / 2;
    if (tile >= 0) {
        schedule.tiles.items = arena_copy(tuner->arena, schedule.tiles.items,
                                          sizeof(TileSize) * (size_t)schedule.tiles.count);
        int64_t *size = &schedule.tiles.items[tile].size;
        *size = up ? *size * 2 : *size / 2;
        if (!*size)
            return;
    }
    if (schedule.warps >= 1 && schedule.warps <= MOST_WARPS)
        try_candidate(tuner, &schedule);
}

static void try_neighbours(Tuner *tuner, Schedule schedule) {
    for (int up = 1; up >= 0; up--) {
        for (int tile = -1; tile < schedule.tiles.count; tile++)
            try_scaled(tuner, schedule, tile, tile < 0, up);
        Schedule restaged = schedule;
        restaged.stages = schedule.stages ? schedule.stages + (up ? 1 : -1) : 2 + up;
        if (tuner->has_stages && restaged.stages >= 1 && restaged.stages <= MOST_STAGES)
            try_candidate(tuner, &restaged);
    }
    for (int up = 1; up >= 0; up--)
        for (int tile = 0; tile < schedule.tiles.count; tile++)
            try_scaled(tuner, schedule, tile, true, up);
}

/* What a spec could write of a chosen split: this launch's number of parts, for grids that are no
 * larger. It cannot leave some tiles whole. */
static void fix_splits(const Tuner *tuner, Schedule *schedule) {
    const Argument *arguments = tuner->workload->test.arguments;
    Maker maker = {tuner->arena, schedule->location};
    if (schedule->whole_tiles && evaluate_constant(schedule->whole_tiles, arguments).integer) {
        schedule->splits = NULL;
        return;
    }
    schedule->splits = make_integer(&maker, evaluate_constant(schedule->splits, arguments).integer);
    schedule->splits_text = expr_text(tuner->arena, schedule->splits);
    FOR_EACH (const Axis *const, axis, VEC_LAST(schedule->unsplit->passes)->grid) {
        const Expr *high = (*axis)->high;
        if (high->kind != EXPR_CONSTANT)
            schedule->when = make_both(
                &maker, schedule->when,
                make_with(&maker, OP_LE, high, evaluate_constant(high, arguments).integer));
    }
    schedule->when_text = schedule->when ? expr_text(tuner->arena, schedule->when) : NULL;
}

/* Rows that share a block or a cluster, and a split of the last wave alone, are measured as they
 * are, so that nothing slower takes their place. */
static void try_rewritten(Tuner *tuner, const Schedule *start) {
    const Plan *plan = tuner->workload->plan;
    if (!plan->entries.items->pass->spread && (!plan->schedule->unsplit || start->splits))
        return;
    Candidate own = {*start, .is_present = true, .is_expanded = true, .is_rewritten = true};
    if (!measure(tuner, tuner->arena, &tuner->workload->runnable, &own))
        VEC_PUSH(tuner->arena, &tuner->tried, own);
}

static void search(Tuner *tuner) {
    const Plan *plan = tuner->workload->plan;
    Schedule start = *plan->schedule;
    if (start.chosen && start.splits)
        fix_splits(tuner, &start);
    start.cluster = start.chosen ? 0 : start.cluster;
    start.warps = start.warps ? start.warps : plan->entries.items[0].threads / 32;
    if (!start.stages && plan->entries.count == 1 && plan->entries.items[0].tiling.stages > 1)
        start.stages = plan->entries.items[0].tiling.stages;
    tuner->has_stages = start.stages;
    FOR_EACH (const Entry, entry, plan->entries)
        FOR_EACH (const Remark, remark, entry->remarks)
            tuner->has_stages |= !strcmp(remark->topic, "stages");
    try_rewritten(tuner, &start);
    try_candidate(tuner, &start);
    while (tuner->tried.count < tuner->limit) {
        Candidate *best = NULL;
        FOR_EACH (Candidate, candidate, tuner->tried)
            if (!candidate->is_expanded && !candidate->refusal &&
                (!best || candidate->seconds < best->seconds))
                best = candidate;
        if (!best)
            break;
        best->is_expanded = true;
        try_neighbours(tuner, best->schedule);
    }
    fputs(isatty(STDERR_FILENO) ? "\r\033[K" : "", stderr);
}

/* ---- The report ---- */

/* Among several shapes, a schedule serves those that are no larger than its own. */
static const char *when_text(const Tuner *tuner, const Schedule *schedule) {
    Arena *arena = tuner->invocation->arena;
    const char *own =
        schedule->when && !tuner->workload->plan->general ? schedule->when_text : NULL;
    const char *bounds = tuner->workload->plan->general ? NULL : tuner->shape->bounds;
    if (own && bounds && !strstr(own, bounds))
        return string_format(arena, strstr(own, " or ") ? "(%s) and %s" : "%s and %s", own, bounds);
    return own ? own : bounds;
}

/* An entry of `schedules`, for this device and the dims that --for gave. */
static const char *schedule_entry(const Tuner *tuner, const Schedule *schedule) {
    static const char *const engines[] = {"", "direct", "fma", "wmma", "mma", "wgmma", "tcgen05"};
    Text text = {.arena = tuner->arena};
    text_append(&text, "{");
    if (!tuner->workload->plan->general)
        text_printf(&text, "target: %s, ", tuner->workload->target->name);
    const char *when = when_text(tuner, schedule);
    if (when) {
        text_append(&text, "when: ");
        text_append_json(&text, when);
        text_append(&text, ", ");
    }
    text_append(&text, schedule_text(tuner->arena, schedule));
    if (schedule->engine)
        text_printf(&text, ", engine: %s", engines[schedule->engine]);
    if (schedule->band)
        text_printf(&text, ", band: %d", schedule->band);
    if (schedule->cluster)
        text_printf(&text, ", cluster: %d", schedule->cluster);
    if (schedule->registers)
        text_printf(&text, ", registers: %d", schedule->registers);
    if (schedule->splits) {
        text_append(&text, ", splits: ");
        if (schedule->splits->kind == EXPR_CONSTANT)
            text_append(&text, schedule->splits_text);
        else
            text_append_json(&text, schedule->splits_text);
    }
    if (schedule->persistent)
        text_printf(&text, ", persistent: %s", schedule->persistent > 0 ? "true" : "false");
    if (schedule->pingpong)
        text_printf(&text, ", pingpong: %s", schedule->pingpong > 0 ? "true" : "false");
    text_append(&text, schedule->fast_fp8 ? ", fast_fp8: true" : "");
    text_append(&text,
                schedule->automatic && tuner->workload->plan->general ? ", auto: true}" : "}");
    return text.data;
}

static const char *candidate_entry(const Tuner *tuner, const Candidate *candidate) {
    return candidate->is_rewritten ? "{auto: true}" : schedule_entry(tuner, &candidate->schedule);
}

/* A gain within the noise is no reason to change a schedule. */
static double merit(const Candidate *candidate) {
    return candidate->is_present ? 0.99 * candidate->seconds : candidate->seconds;
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = *(Candidate *const *)left, *b = *(Candidate *const *)right;
    return merit(a) != merit(b) ? (merit(a) < merit(b) ? -1 : 1) : (a > b) - (a < b);
}

static void print_schedules(const Tuner *tuner, Candidate *const *ranked) {
    const Workload *workload = tuner->workload;
    const Kernel *kernel = workload->runnable.compiled->kernel;
    const Candidate *present = tuner->tried.items;
    bool has_schedules = edit_at(workload->plan->schedule).file;
    printf("# %s for %s: the best of %d schedules,\n# %s.\n", kernel->name,
           case_arguments_text(tuner->arena, kernel, &workload->test), tuner->tried.count,
           tuner->estimates
               ? "by the timing model's estimates. There is no GPU, so nothing was timed"
               : string_format(tuner->arena, "timed on %s", tuner->device.name));
    if (ranked[0]->is_rewritten)
        puts("# The compiler's own schedule is the best, so there is nothing to add.");
    else if (has_schedules && !option_value(tuner->invocation, &write_option))
        puts(workload->plan->general ? "# This launch takes the general code, so put the schedule "
                                       "in place of the last one."
                                     : "# Put the schedule above the present one.");
    for (int i = 0; i < tuner->tried.count && i < SCHEDULES_SHOWN && !ranked[i]->refusal; i++) {
        printf("%s- %s  # %s%s, ", i || !has_schedules || ranked[i]->is_rewritten ? "# " : "",
               candidate_entry(tuner, ranked[i]), tuner->estimates ? "an estimated " : "",
               quantity_text(tuner->arena, ranked[i]->seconds, "s"));
        if (ranked[i] == present || present->refusal)
            puts(ranked[i] == present ? "the present schedule"
                                      : "the present schedule was refused");
        else
            printf("%.2f of the present schedule's time\n", ranked[i]->seconds / present->seconds);
    }
}

/* Only the first variant's are kept, since a schedule serves them all. The general code's comes
 * from the last schedule, which one shape alone can decide. */
static void keep_best(Tuner *tuner, const Candidate *best) {
    const Workload *workload = tuner->workload;
    const Schedule *schedule = workload->plan->schedule;
    Arena *arena = tuner->invocation->arena;
    tuner->spec = tuner->spec ? tuner->spec : workload->spec;
    tuner->variant = tuner->edits.count ? tuner->variant : workload->variant;
    if (workload->variant != tuner->variant || best->is_rewritten)
        return;
    ScheduleEdit edit = edit_at(schedule);
    const char *when = when_text(tuner, schedule);
    edit.text = string_copy(arena, schedule_entry(tuner, &best->schedule));
    edit.replaces = workload->plan->general ||
                    (!schedule->chosen && schedule->target &&
                     !strcmp(schedule->target, workload->target->name) &&
                     !strcmp(when ? when : "", schedule->when ? schedule->when_text : ""));
    tuner->has_gain |= !best->is_present;
    VEC_PUSH(arena, &tuner->edits, edit);
    /* At one location, a replacement comes last and stands alone. */
    for (ScheduleEdit *at = &VEC_LAST(tuner->edits); at > tuner->edits.items; at--) {
        ScheduleEdit *before = at - 1;
        if (!before->replaces || before->line != edit.line || before->column != edit.column)
            continue;
        if (edit.replaces) {
            *before = edit;
        } else {
            memmove(at, before, sizeof edit * (size_t)(&VEC_LAST(tuner->edits) - before));
            *before = edit;
        }
        tuner->edits.count -= edit.replaces;
        break;
    }
}

static void append_candidates(Tuner *tuner, Candidate *const *ranked) {
    Text *json = &tuner->json;
    open_workload_json(json, tuner->workload);
    text_append(json, ", \"candidates\": [");
    for (int i = 0; i < tuner->tried.count; i++) {
        text_printf(json, "%s\n    {\"present\": %s", i ? "," : "",
                    ranked[i]->is_present ? "true" : "false");
        append_member(json, "row", candidate_entry(tuner, ranked[i]));
        append_member(json, "refusal", ranked[i]->refusal);
        if (isfinite(ranked[i]->seconds))
            text_printf(json, ", \"%sseconds\": %.5g", tuner->estimates ? "estimated_" : "",
                        ranked[i]->seconds);
        text_append(json, "}");
    }
    text_append(json, "]}");
}

static ExitStatus tune_workload(Invocation *invocation, Arena *arena, const Workload *workload,
                                void *context) {
    Tuner *tuner = context;
    if (option_value(invocation, &write_option) && tuner->edits.count &&
        workload->variant != tuner->variant)
        return STATUS_SUCCESS;
    tuner->arena = arena;
    tuner->workload = workload;
    tuner->tried.count = tuner->tried.capacity = 0;
    search(tuner);
    ExitStatus status = STATUS_SUCCESS;
    Candidate **ranked = NEW_ARRAY(arena, Candidate *, tuner->tried.count);
    for (int i = 0; i < tuner->tried.count; i++) {
        ranked[i] = &tuner->tried.items[i];
        if (ranked[i]->is_wrong || (!i && ranked[i]->refusal))
            status =
                command_error(invocation, "{%s} %s: %s", schedule_text(arena, &ranked[i]->schedule),
                              ranked[i]->is_wrong ? "gives wrong results" : "cannot be tuned",
                              ranked[i]->refusal);
    }
    qsort(ranked, (size_t)tuner->tried.count, sizeof *ranked, compare_candidates);
    append_candidates(tuner, ranked);
    if (!option_value(invocation, &json_option) && !ranked[0]->refusal)
        print_schedules(tuner, ranked);
    if (!ranked[0]->refusal)
        keep_best(tuner, ranked[0]);
    return status;
}

static ExitStatus tune_shapes(Tuner *tuner) {
    Invocation *invocation = tuner->invocation;
    Shapes shapes = list_shapes(invocation);
    FOR_EACH (const Shape, shape, shapes) {
        tuner->shape = shape;
        choose_shape(invocation, shape);
        ExitStatus status =
            study_variants(invocation, target_for_device(invocation, &tuner->device),
                           &tuner->device, tune_workload, tuner);
        if (status)
            return status;
    }
    return STATUS_SUCCESS;
}

static ExitStatus finish_tuning(const Tuner *tuner) {
    Invocation *invocation = tuner->invocation;
    const char *path = invocation->operands.items[0];
    if (!option_value(invocation, &write_option)) {
        if (!tuner->edits.count || tuner->edits.items[0].file ||
            option_value(invocation, &json_option))
            return STATUS_SUCCESS;
        puts("schedules:");
        FOR_EACH (const ScheduleEdit, edit, tuner->edits)
            printf("  - %s\n", edit->text);
        fputs(VEC_LAST(tuner->edits).replaces ? "" : "  - {auto: true}\n", stdout);
        return STATUS_SUCCESS;
    }
    ExitStatus status =
        tuner->has_gain ? write_schedules(invocation, tuner->spec, &tuner->edits) : STATUS_SUCCESS;
    const char *variant = tuner->spec->variants.items[tuner->variant];
    if (!status && tuner->has_gain)
        fprintf(stderr, "Wrote %d schedule%s to %s%s%s.\n", tuner->edits.count,
                tuner->edits.count == 1 ? "" : "s", path, variant ? ", as tuned for " : "",
                variant ? variant : "");
    else if (!status)
        fprintf(stderr, "No schedule is better than the present one, so %s is left as it is.\n",
                path);
    return status;
}

static ExitStatus run_tune(Invocation *invocation) {
    Tuner tuner = {invocation, .json.arena = invocation->arena};
    if (!read_count(invocation, &candidates_option, 1, &tuner.limit))
        return STATUS_USAGE;
    tuner.limit = tuner.limit ? tuner.limit : USUAL_CANDIDATES;
    if (!device_open(invocation->target, false, &tuner.device))
        return command_error(invocation, "%s", ptxloom_last_error());
    tuner.estimates = tuner.device.emulated;
    ExitStatus status = tune_shapes(&tuner);
    if (option_value(invocation, &json_option) && tuner.json.length)
        printf("{\"estimates\": %s, \"kernels\": [%s]}\n", tuner.estimates ? "true" : "false",
               tuner.json.data);
    return status ? status : finish_tuning(&tuner);
}

const Command tune_command = {
    .name = "tune",
    .usage = "SPEC --for M=4096,N=4096 [--for M=16]... [--write]",
    .summary = "search for the best schedule",
    .details =
        "Searches tiles, warps and stages, from the schedule that such a launch takes now. Checks\n"
        "each candidate's results, times it, and prints schedules to paste under `schedules`.\n"
        "With no GPU it ranks by the timing model's estimates, and says so. A --for that gives a\n"
        "dim again starts another shape, and each shape gets a schedule of its own.",
    .least_operands = 1,
    .most_operands = 1,
    .options = (const Option *const[]){&for_option, &write_option, &candidates_option, &data_option,
                                       &rehearse_option, &json_option, SPEC_OPTIONS, NULL},
    .run = run_tune,
};
