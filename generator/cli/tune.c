/* `ptxloom tune`: a search for the best schedule row for one launch.
 *
 * It starts from the row that the launch takes now. Each round tries the neighbours of the best
 * schedule that still has untried ones: one knob turned by one step, or a tile and the warps turned
 * together. A candidate is compiled as the first row of a kernel of its own, must give right
 * results on a small case, and is then timed; or, with no GPU, estimated from its emulated counts.
 */
#include "generator/cli/workload.h"

#include "generator/perf/timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { USUAL_CANDIDATES = 40, ROWS_SHOWN = 5, MOST_WARPS = 32, MOST_STAGES = 8 };

static const Option candidates_option = {"--candidates", "N",
                                         .help = "try at most this many schedules; 40 by default"};

typedef struct Candidate {
    Row row;             /* its tiles, warps and stages */
    double seconds;      /* INFINITY if it was refused */
    const char *refusal; /* or NULL */
    bool is_present, is_wrong, is_expanded;
} Candidate;

typedef struct Tuner {
    Invocation *invocation;
    ptxloom_device_info device;
    bool estimates;
    int limit;
    Text json;
    /* Of the variant in hand: */
    Arena *arena;
    const Workload *workload;
    bool has_stages;
    VEC(Candidate) tried;
} Tuner;

static const char *schedule_text(Arena *arena, const Row *row) {
    const char *tiles = tiles_text(arena, row);
    return string_format(arena, "%s%swarps: %d%s", tiles, *tiles ? ", " : "", row->warps,
                         row->stages ? string_format(arena, ", stages: %d", row->stages) : "");
}

/* ---- One candidate ---- */

/* The row that the launch takes now, under the candidate's knobs, and then a row for the rest.
 * General code comes from the last row, so for that the candidate is the only one. */
static const Compiled *compile_candidate(const Tuner *tuner, Arena *arena, const Row *knobs,
                                         Diagnostics *diagnostics) {
    const Workload *workload = tuner->workload;
    TileSizes tiles = {knobs->tiles.items, knobs->tiles.count, knobs->tiles.count};
    const Kernel *retiled =
        spec_kernel(arena, workload->spec, workload->variant, &tiles, diagnostics);
    if (!retiled)
        return NULL;
    Kernel *kernel = arena_copy(arena, retiled, sizeof *retiled);
    Row first = VEC_LAST(retiled->rows), last = first;
    FOR_EACH (const Row, row, retiled->rows)
        if (row->place.line == knobs->place.line && row->place.column == knobs->place.column)
            first = *row;
    first.target = workload->plan->general ? NULL : workload->target->name;
    first.warps = last.warps = knobs->warps;
    first.stages = knobs->stages;
    last.stages = 0;
    kernel->rows.count = kernel->rows.capacity = 0;
    VEC_PUSH(arena, &kernel->rows, first);
    if (!workload->plan->general)
        VEC_PUSH(arena, &kernel->rows, last);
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
        VEC_PUSH(arena, &cases, written_case(arena, written, source));
    VEC_PUSH(arena, &cases, (Case){.purpose = "tuning", .arguments = workload->test.arguments});
    FOR_EACH (const Case, test, cases) {
        if (test->first_plan || runnable_plan(arena, runnable, test->arguments) != plan)
            continue;
        Trial trial = run_trial(arena, runnable, written, test, 1);
        candidate->is_wrong = trial.verdict == VERDICT_FAILED;
        if (trial.verdict != VERDICT_SKIPPED)
            return candidate->is_wrong ? trial.message : NULL;
    }
    return "no case that the host can check reaches it";
}

static const char *estimate(const Tuner *tuner, Launch *launch, double *seconds) {
    const Workload *workload = tuner->workload;
    const Plan *plan = launch->plan;
    EntryCosts *costs = find_grids(launch->arena, plan, launch->arguments);
    const char *error = count_costs(launch, costs);
    const Resources *resources =
        find_resources(tuner->invocation, launch->arena, plan, workload->target);
    int busiest = 0;
    for (int i = 0; i < plan->entries.count; i++)
        busiest = costs[i].total.instructions > costs[busiest].total.instructions ? i : busiest;
    *seconds = 0;
    for (int i = 0; !error && i < plan->entries.count; i++) {
        const Entry *entry = &plan->entries.items[i];
        Occupancy held = occupancy(workload->target, entry->threads, entry->shared_bytes,
                                   resources[i].registers);
        *seconds += estimate_seconds(machine_for(workload->target), &costs[i],
                                     i == busiest ? &workload->work : &(Work){0}, held,
                                     entry->threads, resources[i].spill_stores);
    }
    return error;
}

static const char *measure(const Tuner *tuner, Arena *arena, const Runnable *runnable,
                           Candidate *candidate) {
    int plan = runnable_plan(arena, runnable, tuner->workload->test.arguments);
    if (plan < 0 || runnable->compiled->plans.items[plan].general != tuner->workload->plan->general)
        return "this launch would not take it";
    const char *error = check_results(tuner, arena, runnable, plan, candidate);
    if (error)
        return error;
    Launch launch;
    Timing timing = {0};
    error = upload_workload(tuner->invocation, arena, tuner->workload, runnable, !tuner->estimates,
                            &launch);
    if (!error && (!tuner->estimates || option_value(tuner->invocation, &rehearse_option)))
        error = time_launch(&launch, &tuner->workload->work, &timing);
    candidate->seconds = timing.median;
    if (!error && tuner->estimates)
        error = estimate(tuner, &launch, &candidate->seconds);
    launch_release(&launch);
    return error;
}

static void show_progress(const Tuner *tuner, Arena *arena, const Row *row) {
    bool is_terminal = isatty(STDERR_FILENO);
    fprintf(stderr, "%s[%d/%d] %s%s", is_terminal ? "\r\033[K" : "", tuner->tried.count + 1,
            tuner->limit, schedule_text(arena, row), is_terminal ? "" : "\n");
}

static void try_candidate(Tuner *tuner, const Row *row) {
    const char *name = schedule_text(tuner->arena, row);
    FOR_EACH (const Candidate, earlier, tuner->tried)
        if (!strcmp(schedule_text(tuner->arena, &earlier->row), name))
            return;
    if (tuner->tried.count == tuner->limit)
        return;
    Arena arena = {0};
    show_progress(tuner, &arena, row);
    Diagnostics diagnostics = {.text.arena = &arena};
    Candidate candidate = {.row = *row, .is_present = !tuner->tried.count};
    const Compiled *compiled = compile_candidate(tuner, &arena, row, &diagnostics);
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
static void try_scaled(Tuner *tuner, Row row, int tile, bool with_warps, bool up) {
    if (with_warps)
        row.warps = up ? row.warps * 2 : row.warps / 2;
    if (tile >= 0) {
        row.tiles.items =
            arena_copy(tuner->arena, row.tiles.items, sizeof(TileSize) * (size_t)row.tiles.count);
        int64_t *size = &row.tiles.items[tile].size;
        *size = up ? *size * 2 : *size / 2;
        if (!*size)
            return;
    }
    if (row.warps >= 1 && row.warps <= MOST_WARPS)
        try_candidate(tuner, &row);
}

static void try_neighbours(Tuner *tuner, Row row) {
    for (int up = 1; up >= 0; up--) {
        for (int tile = -1; tile < row.tiles.count; tile++)
            try_scaled(tuner, row, tile, tile < 0, up);
        Row restaged = row;
        restaged.stages = row.stages ? row.stages + (up ? 1 : -1) : 2 + up;
        if (tuner->has_stages && restaged.stages >= 1 && restaged.stages <= MOST_STAGES)
            try_candidate(tuner, &restaged);
    }
    for (int up = 1; up >= 0; up--)
        for (int tile = 0; tile < row.tiles.count; tile++)
            try_scaled(tuner, row, tile, true, up);
}

static void search(Tuner *tuner) {
    const Plan *plan = tuner->workload->plan;
    Row start = *plan->row;
    start.warps = start.warps ? start.warps : plan->entries.items[0].threads / 32;
    tuner->has_stages = start.stages;
    FOR_EACH (const Entry, entry, plan->entries)
        FOR_EACH (const Remark, remark, entry->remarks)
            tuner->has_stages |= !strcmp(remark->topic, "stages");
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
        try_neighbours(tuner, best->row);
    }
    fputs(isatty(STDERR_FILENO) ? "\r\033[K" : "", stderr);
}

/* ---- The report ---- */

/* A row of `schedules`, for this device and the dims that --for gave. */
static const char *row_text(const Tuner *tuner, const Row *row) {
    static const char *const engines[] = {"", "direct", "fma", "wmma", "mma", "wgmma"};
    Text text = {.arena = tuner->arena};
    text_append(&text, "{");
    if (!tuner->workload->plan->general)
        text_printf(&text, "target: %s, ", tuner->workload->target->name);
    if (row->when) {
        text_append(&text, "when: ");
        text_append_json(&text, row->when_text);
        text_append(&text, ", ");
    }
    text_append(&text, schedule_text(tuner->arena, row));
    if (row->engine)
        text_printf(&text, ", engine: %s", engines[row->engine]);
    if (row->band)
        text_printf(&text, ", band: %d", row->band);
    if (row->cluster)
        text_printf(&text, ", cluster: %d", row->cluster);
    if (row->registers)
        text_printf(&text, ", registers: %d", row->registers);
    if (row->persistent)
        text_printf(&text, ", persistent: %s", row->persistent > 0 ? "true" : "false");
    text_append(&text, row->fast_fp8 ? ", fast_fp8: true}" : "}");
    return text.data;
}

/* A gain within the noise is no reason to change a row. */
static double merit(const Candidate *candidate) {
    return candidate->is_present ? 0.99 * candidate->seconds : candidate->seconds;
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = *(Candidate *const *)left, *b = *(Candidate *const *)right;
    return merit(a) != merit(b) ? (merit(a) < merit(b) ? -1 : 1) : (a > b) - (a < b);
}

static void print_rows(const Tuner *tuner, Candidate *const *ranked) {
    const Workload *workload = tuner->workload;
    const Kernel *kernel = workload->runnable.compiled->kernel;
    const Candidate *present = tuner->tried.items;
    printf("# %s for %s: the best of %d schedules,\n# %s.\n", kernel->name,
           case_arguments_text(tuner->arena, kernel, &workload->test), tuner->tried.count,
           tuner->estimates
               ? "by estimates from emulated counts. There is no GPU, so nothing was timed"
               : string_format(tuner->arena, "timed on %s", tuner->device.name));
    puts(workload->plan->general
             ? "# This launch takes the general code, so put the row in place of the last one."
             : "# Put the row above the present one.");
    for (int i = 0; i < tuner->tried.count && i < ROWS_SHOWN && !ranked[i]->refusal; i++) {
        printf("%s- %s  # ", i ? "# " : "", row_text(tuner, &ranked[i]->row));
        if (!tuner->estimates)
            printf("%s, ", quantity_text(tuner->arena, ranked[i]->seconds, "s"));
        if (ranked[i] == present || present->refusal)
            puts(ranked[i] == present ? "the present row" : "the present row was refused");
        else
            printf("%s%.2f of the present row's time\n", tuner->estimates ? "an estimated " : "",
                   ranked[i]->seconds / present->seconds);
    }
}

static void append_candidates(Tuner *tuner, Candidate *const *ranked) {
    Text *json = &tuner->json;
    open_workload_json(json, tuner->workload);
    text_append(json, ", \"candidates\": [");
    for (int i = 0; i < tuner->tried.count; i++) {
        text_printf(json, "%s\n    {\"present\": %s", i ? "," : "",
                    ranked[i]->is_present ? "true" : "false");
        append_member(json, "row", row_text(tuner, &ranked[i]->row));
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
    tuner->arena = arena;
    tuner->workload = workload;
    tuner->tried.count = tuner->tried.capacity = 0;
    search(tuner);
    ExitStatus status = STATUS_SUCCESS;
    Candidate **ranked = NEW_ARRAY(arena, Candidate *, tuner->tried.count);
    for (int i = 0; i < tuner->tried.count; i++) {
        ranked[i] = &tuner->tried.items[i];
        if (ranked[i]->is_wrong || (!i && ranked[i]->refusal))
            status = command_error(invocation, "{%s} %s: %s", schedule_text(arena, &ranked[i]->row),
                                   ranked[i]->is_wrong ? "gives wrong results" : "cannot be tuned",
                                   ranked[i]->refusal);
    }
    qsort(ranked, (size_t)tuner->tried.count, sizeof *ranked, compare_candidates);
    append_candidates(tuner, ranked);
    if (!option_value(invocation, &json_option) && !ranked[0]->refusal)
        print_rows(tuner, ranked);
    return status;
}

static ExitStatus run_tune(Invocation *invocation) {
    Tuner tuner = {invocation, .json.arena = invocation->arena};
    if (!read_count(invocation, &candidates_option, 1, &tuner.limit))
        return STATUS_USAGE;
    tuner.limit = tuner.limit ? tuner.limit : USUAL_CANDIDATES;
    setenv("PTXLOOM_EMULATOR_SANITIZE", "0", 1); /* a sample of blocks leaves scratch unwritten */
    if (!device_open(invocation->target, false, &tuner.device))
        return command_error(invocation, "%s", ptxloom_last_error());
    tuner.estimates = tuner.device.emulated;
    ExitStatus status = study_variants(invocation, target_for_device(invocation, &tuner.device),
                                       &tuner.device, tune_workload, &tuner);
    if (option_value(invocation, &json_option) && tuner.json.length)
        printf("{\"estimates\": %s, \"kernels\": [%s]}\n", tuner.estimates ? "true" : "false",
               tuner.json.data);
    return status;
}

const Command tune_command = {
    .name = "tune",
    .usage = "SPEC --for M=4096,N=4096",
    .summary = "search for the best schedule row",
    .details =
        "Searches tiles, warps and stages, from the row that such a launch takes now. Checks each\n"
        "candidate's results, times it, and prints rows to paste under `schedules`. With no GPU "
        "it\n"
        "ranks by estimates from the counts that `explain` shows, and says so.",
    .least_operands = 1,
    .most_operands = 1,
    .options = (const Option *const[]){&for_option, &candidates_option, &data_option,
                                       &rehearse_option, &json_option, SPEC_OPTIONS, NULL},
    .run = run_tune,
};
