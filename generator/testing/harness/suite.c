/* A variant's cases in order, each in an arena of its own, and the warnings that only running them
 * can give. */
#include "generator/testing/harness/suite.h"

#include "generator/testing/harness/invariance.h"
#include "generator/testing/harness/rows.h"

enum { MOST_ADDED_ROWS = 9 };

typedef struct Suite {
    Arena *arena;
    const Kernel *written;
    TestCases sources;
    const SuiteOptions *options;
    Diagnostics *diagnostics;
    int cases;
    Runnable unbatched;
    const Param *batch;
    bool *reached;                 /* by schedule */
    VEC(const Statement *) warned; /* of dropping a store */
} Suite;

static const char *code_text(Arena *arena, const Kernel *kernel, const Plan *plan, bool forced) {
    Text text = {.arena = arena};
    if (kernel->schedules.count > 1)
        text_printf(&text, "schedule %d, ", (int)(plan->schedule - kernel->schedules.items) + 1);
    text_printf(&text, "%s %s code", plan->general ? "general" : "fast", plan->target->name);
    if (forced)
        text_append(&text, " by force");
    FOR_EACH (const TileSize, tile, plan->schedule->tiles)
        text_printf(&text, ", %s=%lld", tile->name, (long long)tile->size);
    return text_string(&text);
}

static void warn_of_dropped_store(Suite *suite, const DroppedStore *dropped, Location location) {
    FOR_EACH (const Statement *, statement, suite->warned)
        if (*statement == dropped->statement)
            return;
    VEC_PUSH(suite->arena, &suite->warned, dropped->statement);
    report_warning(
        suite->diagnostics, dropped->statement->location,
        "the case on line %d stores to %s, which is out of range, so the store is dropped",
        location.line, dropped->element);
    report_hint(suite->diagnostics, "if that is meant, say so with `if` after the store");
}

static void warn_of_written_case(Suite *suite, const CaseReport *report) {
    const Trial *trial = report->trial;
    if (!trial->body)
        return;
    FOR_EACH (const DroppedStore, dropped, trial->body->dropped)
        warn_of_dropped_store(suite, dropped, report->location);
    if (trial->verdict == VERDICT_PASSED && trial->all_nan && trial->nans < trial->floats) {
        report_warning(suite->diagnostics, report->location,
                       "in this case every value that is stored to `%s` is NaN", trial->all_nan);
        report_hint(suite->diagnostics,
                    "give the inputs data that suit it, such as `x: \"random(1, 2)\"`");
    }
    if (trial->verdict == VERDICT_PASSED && 2 * trial->unchecked > trial->compared) {
        report_warning(suite->diagnostics, report->location,
                       "in this case %lld of the %lld values that `body` stores could be anything",
                       (long long)trial->unchecked, (long long)trial->compared);
        report_hint(suite->diagnostics,
                    "they come from unwritten scratch, or from rounding near a pole");
    }
}

static Trial run_any_case(Suite *suite, Arena *arena, const Runnable *runnable, const Case *test) {
    uint64_t seed = suite->options->seed << 20 | (uint64_t)suite->cases;
    if (test->by_rows)
        return run_rows(arena, runnable, &suite->unbatched, suite->batch, test, seed);
    return test->grown ? run_grown(arena, runnable, test, seed)
                       : run_trial(arena, runnable, suite->written, test, seed);
}

/* The runtime asks for the device's multiprocessors as it loads a kernel. */
static void change_device(const Runnable *runnable, int from, int to) {
    if (from != to && device_set_multiprocessors(to))
        ptxloom_unload(runnable->table);
}

/* One variant takes all the cases of other tile sizes, since most of their cost is to compile. */
static bool is_in_share(const Suite *suite, const Kernel *kernel, const Case *test) {
    const SuiteOptions *options = suite->options;
    return !options->shares || !test->purpose || test->typical || kernel != suite->written ||
           suite->cases % options->shares == options->share;
}

static void run_case(Suite *suite, const Runnable *runnable, const Case *test) {
    const SuiteOptions *options = suite->options;
    const Kernel *kernel = runnable->compiled->kernel;
    suite->cases++;
    if (options->only_case ? options->only_case != suite->cases : !is_in_share(suite, kernel, test))
        return;
    Arena arena = {0};
    int usual = runnable->device->multiprocessors;
    int wanted = (int)test->arguments[kernel->params.count].value.integer;
    change_device(runnable, usual, wanted);
    Trial trial = run_any_case(suite, &arena, runnable, test);
    change_device(runnable, wanted, usual);
    vet_trial(&arena, kernel, test, &trial);
    CaseReport report = {suite->cases,
                         test->source ? test->source->location : kernel->location,
                         test->purpose,
                         case_arguments_text(&arena, kernel, test),
                         trial.plan ? code_text(&arena, kernel, trial.plan, test->forced) : "",
                         &trial};
    if (trial.plan && trial.verdict != VERDICT_SKIPPED && kernel == suite->written && !test->forced)
        suite->reached[trial.plan->schedule - kernel->schedules.items] = true;
    if (!test->purpose)
        warn_of_written_case(suite, &report);
    options->report(options->context, &report);
    arena_release(&arena);
}

/* The written cases again, and the first added one with each small number of rows. */
static void add_row_cases(const Suite *suite, Arena *arena, Cases *cases) {
    bool seen[MOST_ADDED_ROWS + 1] = {true};
    for (int i = 0, count = cases->count; i < count; i++) {
        Case test = cases->items[i];
        int64_t schedules = test.arguments[suite->batch->index].value.integer;
        if (test.purpose &&
            (test.forced || test.grown || schedules > MOST_ADDED_ROWS || seen[schedules]))
            continue;
        seen[schedules > MOST_ADDED_ROWS ? 0 : schedules] = true;
        VEC_PUSH(arena, cases, (Case){test.source, "parity", test.arguments, .by_rows = true});
    }
}

static bool run_kernel(Suite *suite, Arena *arena, const Compiled *compiled,
                       Diagnostics *diagnostics) {
    bool retiled = compiled->kernel != suite->written;
    Runnable runnable = runnable_for_testing(arena, compiled, suite->options->device, diagnostics);
    if (!runnable.table)
        return false;
    Cases cases = {0};
    for (int i = 0; !retiled && i < suite->sources.count; i++)
        VEC_PUSH(arena, &cases, written_case(arena, &runnable, &suite->sources.items[i]));
    if (!suite->options->only_written)
        add_cases(arena, &runnable, &suite->sources, retiled, &cases);
    if (cases.count && !suite->sources.count && !retiled)
        cases.items[0].typical = true;
    if (!retiled)
        add_invariance_cases(arena, &runnable, &cases);
    if (suite->unbatched.table && !retiled)
        add_row_cases(suite, arena, &cases);
    FOR_EACH (Case, test, cases) {
        test->purpose = retiled ? "other tile sizes" : test->purpose;
        run_case(suite, &runnable, test);
    }
    ptxloom_unload(runnable.table);
    return true;
}

/* The first round halves every tile, and the second doubles every other one. Sizes that the spec or
 * the device cannot take are no fault of the spec's, and are passed over. */
static void run_other_tiles(Suite *suite, Spec *spec, int variant, int round) {
    Arena arena = {0};
    Diagnostics ignored = {.text.arena = &arena};
    TileSizes tiles = {0};
    FOR_EACH (const TileSize, tile, VEC_LAST(suite->written->schedules).tiles) {
        bool doubles = tile->size == 1 || (round && tiles.count % 2 == 0);
        VEC_PUSH(&arena, &tiles, (TileSize){tile->name, doubles ? tile->size * 2 : tile->size / 2});
    }
    const Kernel *kernel =
        tiles.count ? spec_kernel(&arena, spec, variant, &tiles, &ignored) : NULL;
    const Compiled *compiled =
        kernel ? compile_kernel(&arena, kernel, &suite->options->compile, &ignored) : NULL;
    if (compiled)
        run_kernel(suite, &arena, compiled, &ignored);
    arena_release(&arena);
}

/* A schedule for a target is another device's business, as is one after one that takes all here. */
static void warn_of_unreached_schedules(const Suite *suite) {
    for (int i = 0; i < suite->written->schedules.count; i++) {
        const Schedule *schedule = &suite->written->schedules.items[i];
        if (schedule->chosen || (suite->reached[i] && !schedule->when))
            return;
        if (suite->reached[i] || schedule->target)
            continue;
        report_warning(suite->diagnostics, schedule->location, "no case reached this schedule");
        report_hint(suite->diagnostics, "write a case for it under `tests`");
    }
}

bool run_suite(Arena *arena, Spec *spec, int variant, const Compiled *compiled,
               const SuiteOptions *options, Diagnostics *diagnostics) {
    const Kernel *kernel = compiled->kernel;
    Suite suite = {arena, kernel, .options = options, .diagnostics = diagnostics,
                   .reached = NEW_ARRAY(arena, bool, kernel->schedules.count)};
    if (options->unbatched) {
        suite.batch = param_named(kernel, spec->parity.batch);
        suite.unbatched =
            runnable_for_testing(arena, options->unbatched, options->device, diagnostics);
        if (!suite.unbatched.table)
            return false;
    }
    bool ran = spec_tests(arena, spec, variant, &suite.sources, diagnostics) &&
               run_kernel(&suite, arena, compiled, diagnostics);
    if (suite.unbatched.table)
        ptxloom_unload(suite.unbatched.table);
    if (!ran)
        return false;
    if (!suite.cases) {
        report_error(diagnostics, kernel->location, "%s has no cases, and %s", kernel->name,
                     options->only_written ? "only written ones were asked for"
                                           : "no small dims were found that it accepts");
        report_hint(diagnostics, "write one under `tests`");
        return false;
    }
    for (int round = 0; round < 2 && !options->only_written && !options->share; round++)
        run_other_tiles(&suite, spec, variant, round);
    bool ran_all = !options->only_written && !options->only_case && options->shares <= 1;
    if (ran_all && kernel->schedules.count > 1)
        warn_of_unreached_schedules(&suite);
    return true;
}
