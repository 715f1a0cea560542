/* `ptxloom explain`: which code a launch takes and why, what the compiler decided, and what it
 * costs. Every part is written twice as it is found, as text and as JSON, and one is printed. */
#include "base/system.h"
#include "generator/cli/explain_page.h"
#include "generator/cli/findings.h"

#include <stdio.h>
#include <stdlib.h>

enum { WIDEST_EXCERPT = 44 };

static const Option no_run_option = {
    "--no-run", .help = "leave out the emulator and ptxas, and answer at once"};
static const Option html_option = {
    "--html", .help = "draw a page, on standard output or in a FILE.html that follows"};

/* What the kernels of one command add to. */
typedef struct Outputs {
    Text json, page;
    bool runs;
} Outputs;

typedef struct Report {
    Arena *arena;
    const Workload *workload;
    Text *text, *json;
    bool runs;
} Report;

static const char *location_text(Arena *arena, Location location) {
    return location.source ? string_format(arena, "%s:%d", location.source->name, location.line)
                           : "";
}

static const char *plan_text(const Report *report, const Plan *plan) {
    const Kernel *kernel = report->workload->runnable.compiled->kernel;
    return string_format(report->arena, "schedule %d (%s), %s code",
                         (int)(plan->schedule - kernel->schedules.items) + 1,
                         location_text(report->arena, plan->schedule->location),
                         plan->general ? "general" : "fast");
}

static void give_reason(const Report *report, bool *first, const char *reason) {
    text_printf(report->text, "  %s\n", reason);
    text_append(report->json, *first ? "" : ", ");
    text_append_json(report->json, reason);
    *first = false;
}

/* Most guards only keep some index within 32 bits, and are too many to read. */
static const char *guards_text(Arena *arena, const Plan *plan) {
    Text text = {.arena = arena};
    int bounds = 0;
    FOR_EACH (const Guard, guard, plan->guards) {
        const Expr *limit = guard->condition->operands[1];
        if (guard->condition->operation == OP_LE && limit && limit->kind == EXPR_CONSTANT &&
            limit->constant.integer >= 1 << 30)
            bounds++;
        else
            text_printf(&text, "%s%s", text.length ? "; " : "", guard->text);
    }
    if (bounds)
        text_printf(&text, "%sits indices fit in 32 bits", text.length ? "; " : "");
    return string_format(arena, "its guards hold: %s", text.data);
}

static void explain_choice(const Report *report) {
    Arena *arena = report->arena;
    const Workload *workload = report->workload;
    const Compiled *compiled = workload->runnable.compiled;
    const Plan *plan = workload->plan;
    const Schedule *schedules = compiled->kernel->schedules.items;
    const char *tiles = tiles_text(arena, plan->schedule);
    text_printf(report->text, "\nIt takes %s%s%s.\n", plan_text(report, plan),
                *tiles ? ", with " : "", tiles);
    text_printf(report->json, ", \"row\": %d, \"general\": %s, \"reasons\": [",
                (int)(plan->schedule - schedules) + 1, plan->general ? "true" : "false");
    bool first = true;
    for (const Schedule *schedule = schedules; schedule < plan->schedule; schedule++)
        if (!schedule->chosen && schedule->target &&
            !target_implies(workload->target, target_find(schedule->target)))
            give_reason(report, &first,
                        string_format(arena, "not schedule %d (%s): it is for %s",
                                      (int)(schedule - schedules) + 1,
                                      location_text(arena, schedule->location), schedule->target));
    const char *previous = "", *last_guard = "";
    for (const Plan *earlier = compiled->plans.items; earlier < plan; earlier++) {
        const char *failed = workload->passed_over[earlier - compiled->plans.items];
        /* Of the compiler's own schedules, only one whose guard failed is news. */
        if (earlier->schedule->chosen &&
            (!failed || failed == earlier->schedule->preference_text ||
             failed == earlier->schedule->when_text || !strcmp(failed, last_guard)))
            continue;
        last_guard = failed ? failed : "";
        const char *reason = string_format(arena, "not %s: %s", plan_text(report, earlier),
                                           failed ? string_format(arena, "`%s` is false", failed)
                                                  : "this device cannot run it");
        if (strcmp(reason, previous) != 0) /* a schedule may have several plans */
            give_reason(report, &first, reason);
        previous = reason;
    }
    if (plan->schedule->when && !plan->general)
        give_reason(report, &first,
                    string_format(arena, "its `when` holds: %s", plan->schedule->when_text));
    if (plan->schedule->chosen)
        give_reason(report, &first,
                    plan->schedule->preference
                        ? string_format(arena, "the compiler chose it, and %s",
                                        plan->schedule->preference_text)
                        : "the compiler chose it");
    if (plan->guards.count)
        give_reason(report, &first, guards_text(arena, plan));
    text_append(report->json, "]");
}

static void explain_resources(const Report *report, const Entry *entry, const EntryCosts *costs,
                              Resources resources) {
    const long long x = costs->grid[0], y = costs->grid[1], z = costs->grid[2];
    text_printf(report->text,
                "\n%s\n  %lld x %lld x %lld blocks of %d threads, each with %d bytes "
                "of shared memory\n",
                entry->name, x, y, z, entry->threads, entry->shared_bytes);
    text_printf(report->json,
                "{\"name\": \"%s\", \"grid\": [%lld, %lld, %lld], \"threads\": %d, "
                "\"shared_bytes\": %d",
                entry->name, x, y, z, entry->threads, entry->shared_bytes);
    if (entry->persistent)
        text_append(report->text,
                    "  persistent: only as many are launched as run at once, and they loop\n");
    if (entry->cluster)
        text_printf(report->text, "  in clusters of %d\n", entry->cluster);
    if (!resources.registers) {
        if (report->runs)
            text_append(report->text, "  registers, spills and occupancy need ptxas on PATH\n");
        text_append(report->json,
                    ", \"registers\": null, \"spill_bytes\": null, \"occupancy\": null");
        return;
    }
    Occupancy held = occupancy(machine_for(report->workload->target->capability), entry->threads,
                               entry->shared_bytes, resources.registers);
    text_printf(report->text,
                "  %d registers, %s; occupancy %.0f%%: %d block%s on a multiprocessor, "
                "limited by %s\n",
                resources.registers,
                resources.spill_stores
                    ? string_format(report->arena, "spills of %d bytes stored and %d loaded",
                                    resources.spill_stores, resources.spill_loads)
                    : "no spills",
                100 * held.fraction, held.blocks, held.blocks == 1 ? "" : "s", held.limit);
    text_printf(report->json, ", \"registers\": %d, \"spill_bytes\": %d, \"occupancy\": %.4g",
                resources.registers, resources.spill_stores, held.fraction);
}

static void explain_entry_time(const Report *report, const Entry *entry,
                               const EntryForecast *forecast) {
    const Tiling *tiling = &entry->tiling;
    const Estimate *estimate = &forecast->estimate;
    if (tiling->m) {
        text_printf(
            report->text, "  tiles of %d x %d x %d in %d stage%s%s\n", tiling->m, tiling->n,
            tiling->k, tiling->stages, tiling->stages == 1 ? "" : "s",
            forecast->k_splits >= 1.005
                ? string_format(report->arena, ", with each sum in %.3g parts", forecast->k_splits)
                : "");
        text_printf(report->json,
                    ", \"tile\": [%d, %d, %d], \"stages\": %d, \"k_splits\": %.4g, \"cluster\": %d",
                    tiling->m, tiling->n, tiling->k, tiling->stages, forecast->k_splits,
                    entry->cluster ? entry->cluster : 1);
    }
    text_printf(
        report->text,
        "  an estimated %s, limited by %s; the mean SM has %.2f of the busiest one's load\n",
        quantity_text(report->arena, estimate->seconds, "s"), limit_name(estimate->limit),
        estimate->balance);
    text_printf(report->json, ", \"estimate_us\": %.5g, \"limit\": \"%s\", \"balance\": %.3g",
                estimate->seconds * 1e6, limit_name(estimate->limit), estimate->balance);
}

static void explain_remarks(const Report *report, const Entry *entry) {
    text_append(report->json, ", \"remarks\": [");
    FOR_EACH (const Remark, remark, entry->remarks) {
        const char *location = location_text(report->arena, remark->location);
        text_printf(report->text, "  %-9s %s%s%s\n", remark->topic, location, *location ? ": " : "",
                    remark->text);
        text_printf(report->json, "%s{\"line\": %d", remark == entry->remarks.items ? "" : ", ",
                    remark->location.line);
        append_member(report->json, "topic", remark->topic);
        append_member(report->json, "text", remark->text);
        text_append(report->json, "}");
    }
    text_append(report->json, "]");
}

/* The start of a line of the spec. */
static const char *excerpt(const Report *report, const LineCosts *costs) {
    Location location = location_in_spec(report->workload->spec, costs->file, costs->line, 1);
    if (!costs->line || location.line != costs->line)
        return "set-up";
    const char *at = location.source->text;
    for (int line = 1; line < location.line && strchr(at, '\n'); line++)
        at = strchr(at, '\n') + 1;
    at += strspn(at, " -");
    int length = 0;
    while (at[length] >= ' ' && at[length] < 0x7f && length < WIDEST_EXCERPT)
        length++;
    return string_format(report->arena, "%s  %.*s%s", location_text(report->arena, location),
                         length, at, at[length] >= ' ' ? "..." : "");
}

static void explain_counts(const Report *report, const Counts *counts, const char *label) {
    static const char *const names[] = {"instructions", "sectors", "least_sectors", "wavefronts",
                                        "bank_conflicts"};
    const double values[] = {counts->instructions, counts->sectors, counts->least_sectors,
                             counts->wavefronts, counts->bank_conflicts};
    for (int i = 0; i < COUNT_OF(values); i++) {
        text_printf(report->text, "%*s", (int)strlen(names[i]) + 2,
                    quantity_text(report->arena, round(values[i]), ""));
        text_printf(report->json, ", \"%s\": %.0f", names[i], values[i]);
    }
    text_printf(report->text, "  %s\n", label);
}

static void explain_costs(const Report *report, const EntryCosts *costs) {
    const Counts *total = &costs->total;
    text_printf(report->text,
                "\n  Counted on the emulator, %s. Instructions are PTX's, by warp.\n"
                "  instructions  sectors  least sectors  wavefronts  bank conflicts\n",
                !costs->is_sampled
                    ? "over the whole grid"
                    : string_format(report->arena, "in %lld blocks and scaled to the grid",
                                    (long long)costs->blocks_run));
    text_printf(report->json, ", \"blocks_run\": %lld, \"lines\": [", (long long)costs->blocks_run);
    FOR_EACH (const LineCosts, line, costs->lines) {
        text_printf(report->json, "%s{\"line\": %d", line == costs->lines.items ? "" : ", ",
                    line->line);
        append_member(report->json, "file", line->file);
        explain_counts(report, &line->counts, excerpt(report, line));
        text_append(report->json, "}");
    }
    text_append(report->json, "]");
    explain_counts(report, total, "in all");
    double wasted = total->sectors - total->least_sectors;
    text_printf(report->text, "  %s, and %s.\n",
                wasted > 0 ? string_format(report->arena, "%.3g%% of the sectors are wasted",
                                           100 * wasted / total->sectors)
                           : "No sectors are wasted",
                total->bank_conflicts > 0
                    ? string_format(report->arena, "%.3g%% of the wavefronts are bank conflicts",
                                    100 * total->bank_conflicts / total->wavefronts)
                    : "there are no bank conflicts");
}

static void explain_roofline(const Report *report, Work work) {
    Arena *arena = report->arena;
    const Machine *machine = machine_for(report->workload->target->capability);
    Roofline bound = roofline(&machine->peaks, &work);
    const char *limit = bound.arithmetic_seconds > bound.memory_seconds ? "arithmetic" : "memory";
    text_printf(report->text, "\nRoofline for the %s, from its published peaks:\n", machine->name);
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++)
        if (work.operations[pipe] > 0)
            text_printf(report->text, "  %s in %s products, at %s\n",
                        quantity_text(arena, work.operations[pipe], "FLOP"), pipe_name(pipe),
                        quantity_text(arena, machine->peaks.operations[pipe], "FLOP/s"));
    if (work.depends_on_data)
        text_append(report->text, "  work that turns on values found as it runs is left out\n");
    text_printf(report->text,
                "  %s of memory traffic, at %s\n"
                "  at least %s, limited by %s. This is a bound, not a measurement.\n",
                quantity_text(arena, work.bytes, "B"),
                quantity_text(arena, machine->peaks.bandwidth, "B/s"),
                quantity_text(arena, bound.seconds, "s"), limit);
    text_printf(report->json,
                ", \"roofline\": {\"kind\": \"bound\", \"machine\": \"%s\", "
                "\"seconds\": %.4g, \"limit\": \"%s\"}, \"bound_us\": %.5g",
                machine->name, bound.seconds, limit, bound.seconds * 1e6);
}

static void explain_time(const Report *report, const Forecast *forecast) {
    const Machine *machine = forecast->machine;
    text_printf(
        report->text,
        "\nThe timing model estimates %s, limited by %s. This is an estimate, not a measurement.\n",
        quantity_text(report->arena, forecast->seconds, "s"), limit_name(forecast->limit));
    if (!machine->is_fitted)
        text_printf(report->text, "  It was not fitted to any times from the %s.\n", machine->name);
    if (forecast->is_uncertain)
        text_append(report->text,
                    "  A loop whose length is found as it runs is counted as one iteration.\n");
    text_printf(report->json,
                ", \"estimate_us\": %.5g, \"limit\": \"%s\", \"estimate_is_partial\": %s}",
                forecast->seconds * 1e6, limit_name(forecast->limit),
                forecast->is_uncertain ? "true" : "false");
}

/* Gives NULL, or why there are no counts. */
static const char *run_on_emulator(const Report *report, EntryCosts *costs) {
    const Workload *workload = report->workload;
    ptxloom_device_info emulated;
    if (!device_open(workload->target, false, &emulated))
        return string_copy(report->arena, ptxloom_last_error());
    Launch launch;
    const char *error =
        upload_workload(report->arena, workload, &workload->runnable, false, &launch);
    error = error ? error : count_costs(&launch, costs);
    launch_release(&launch);
    return error;
}

static ExitStatus explain_workload(Invocation *invocation, Arena *arena, const Workload *workload,
                                   void *context) {
    Outputs *outputs = context;
    Text *json = &outputs->json;
    const Kernel *kernel = workload->runnable.compiled->kernel;
    const Plan *plan = workload->plan;
    Text text = {.arena = arena};
    Report report = {arena, workload, &text, json, outputs->runs};
    text_printf(&text, "%s%s on %s, for %s\n", report.json->length ? "\n\n" : "", kernel->name,
                workload->target->name, case_arguments_text(arena, kernel, &workload->test));
    if (workload->lent)
        text_printf(&text, "(--for left out %s, so the spec's tests stand in)\n", workload->lent);
    if (workload->guessed)
        text_printf(&text, "(--data left out %s, so small random indices stand in)\n",
                    workload->guessed);
    open_workload_json(json, workload);
    explain_choice(&report);

    EntryCosts *costs = find_grids(arena, plan, workload->test.arguments);
    const char *obstacle = report.runs ? run_on_emulator(&report, costs) : NULL;
    const Resources *resources = report.runs
                                     ? find_resources(invocation, arena, plan, workload->target)
                                     : NEW_ARRAY(arena, Resources, plan->entries.count);
    Forecast forecast = forecast_workload(arena, workload, plan, kernel);
    text_append(json, ", \"entries\": [");
    for (int i = 0; i < plan->entries.count; i++) {
        text_append(json, i ? ",\n    " : "\n    ");
        explain_resources(&report, &plan->entries.items[i], &costs[i], resources[i]);
        explain_entry_time(&report, &plan->entries.items[i], &forecast.entries[i]);
        explain_remarks(&report, &plan->entries.items[i]);
        if (report.runs && !obstacle)
            explain_costs(&report, &costs[i]);
        text_append(json, "}");
    }
    text_append(json, "]");
    explain_roofline(&report, workload->work);
    explain_time(&report, &forecast);
    if (option_value(invocation, &html_option))
        draw_workload(&outputs->page, arena, workload, &forecast,
                      text.data + strspn(text.data, "\n"));
    else if (!option_value(invocation, &json_option))
        fputs(text.data, stdout);
    return obstacle ? command_error(invocation, "nothing was counted: %s", obstacle)
                    : STATUS_SUCCESS;
}

static ExitStatus run_explain(Invocation *invocation) {
    const Target *target = invocation->target ? invocation->target : target_baseline();
    ptxloom_device_info device = device_for_target(target);
    StringList *operands = &invocation->operands;
    const char *html = option_value(invocation, &html_option);
    const char *path = operands->count > 1 ? operands->items[1] : NULL;
    if (path && html && strstr(operands->items[0], ".htm") && !strstr(path, ".htm")) {
        path = operands->items[0];
        operands->items[0] = operands->items[1];
    }
    if (path && !html)
        return usage_error(invocation, "explain takes one spec, and `%s` is a second", path);
    if (html && !path && option_value(invocation, &json_option))
        return usage_error(invocation, "--html and --json cannot both go to standard output");
    Outputs outputs = {.json.arena = invocation->arena,
                       .page.arena = invocation->arena,
                       .runs = !html && !option_value(invocation, &no_run_option)};
    system_set_environment("PTXLOOM_DRIVER", "emulator", true);
    /* A sample of blocks leaves scratch unwritten. */
    system_set_environment("PTXLOOM_EMULATOR_SANITIZE", "0", true);
    ExitStatus status = study_variants(invocation, target, &device, explain_workload, &outputs);
    if (option_value(invocation, &json_option) && outputs.json.length)
        printf("{\"kernels\": [%s]}\n", outputs.json.data);
    if (status || !html)
        return status;
    const char *page = whole_page(invocation->arena, operands->items[0], outputs.page.data);
    if (path)
        return write_outputs(
            invocation, &(OutputFile){path, page, strlen(page), .is_generated = is_generated_page},
            1);
    fputs(page, stdout);
    return STATUS_SUCCESS;
}

const Command explain_command = {
    .name = "explain",
    .usage = "SPEC [--for M=4096,N=4096] [--html [FILE]]",
    .summary = "show what the compiler chose, and what it costs",
    .details =
        "Shows the schedule and code that a launch takes on sm_80 or --target, and why; the "
        "compiler's\n"
        "decisions; registers and occupancy, if ptxas is on PATH; and from an emulated run, the\n"
        "sectors, bank conflicts and instructions of each line. It ends with a roofline bound\n"
        "and the timing model's estimate. Dims that --for leaves out come from the spec's tests.",
    .least_operands = 1,
    .most_operands = 2,
    .options = (const Option *const[]){&for_option, &no_run_option, &html_option, &data_option,
                                       &json_option, SPEC_OPTIONS, NULL},
    .run = run_explain,
};
