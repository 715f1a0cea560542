/* Runs every schedule that the compiler chooses for some specs, on the target that is named, and
 * holds the launcher to the choices that real shapes need. */
#include "generator/perf/forecast.h"
#include "generator/testing/harness/trial.h"
#include "tests/unit.h"

#include <math.h>

static const Target *target;
static ptxloom_device_info device;
static Arena arena;

static Runnable compile(const char *name, int variant, TestCases *cases) {
    Diagnostics diagnostics = {.text.arena = &arena};
    CompileOptions options = {.verify = true};
    VEC_PUSH(&arena, &options.targets, target);
    Spec *spec = spec_load(&arena, string_format(&arena, FOLDER "/%s", name), NULL, &diagnostics);
    const Kernel *kernel = spec ? schedule_kernel(&arena, spec, variant, &diagnostics) : NULL;
    const Compiled *compiled = kernel && spec_tests(&arena, spec, variant, cases, &diagnostics)
                                   ? compile_kernel(&arena, kernel, &options, &diagnostics)
                                   : NULL;
    Runnable runnable = runnable_for_testing(&arena, compiled, &device, &diagnostics);
    if (!runnable.table || diagnostics.warnings)
        fail_msg("%s", text_string(&diagnostics.text));
    return runnable;
}

typedef struct Tally {
    int chosen, split, tails, packed, spread;
} Tally;

/* Each chosen plan runs every written case that it can take, which must be at least one. The
 * harness compares a rewritten program's results with those of the spec's own. */
static Tally run_chosen(const char *name, int variant) {
    TestCases cases = {0};
    Runnable runnable = compile(name, variant, &cases);
    Tally tally = {0};
    for (int i = 0; runnable.compiled->plans.items[i].schedule->chosen; i++) {
        const Plan *plan = &runnable.compiled->plans.items[i];
        int ran = 0;
        FOR_EACH (const TestCase, source, cases) {
            Arena own = {0};
            Case test = written_case(&own, &runnable, source);
            test.forced = true;
            test.first_plan = i;
            if (runnable_plan(&own, runnable_from_plan(&own, &runnable, i), test.arguments) == 0) {
                Trial trial = run_trial(&own, &runnable, runnable.compiled->kernel, &test, 1);
                if (trial.verdict != VERDICT_PASSED)
                    fail_msg("%s: %s", plan->entries.items->name, trial.message);
                ran += trial.plan == plan;
            }
            arena_release(&own);
        }
        if (!ran && !plan->entries.items->cluster)
            fail_msg("no case suits %s", plan->entries.items->name);
        tally.chosen += ran > 0;
        tally.split += plan->entries.count > 1;
        tally.tails += plan->schedule->whole_tiles != NULL;
        tally.spread += ran && plan->entries.items->pass->spread;
        tally.packed += plan->schedule->unsplit && plan->entries.count == 1;
    }
    ptxloom_unload(runnable.table);
    return tally;
}

TEST(a_product_with_an_epilogue_is_right_under_each_schedule) {
    Tally tally = run_chosen("linear.yaml", 0);
    assert_true(tally.chosen >= 7 && tally.tails >= 1 && tally.split > tally.tails);
}

TEST(so_are_two_accumulators_in_a_loop) {
    Tally tally = run_chosen("gated.yaml", 0);
    assert_true(tally.chosen >= 3 && tally.split >= 1);
}

TEST(so_are_two_sums_that_are_merged_across_a_store) {
    Tally tally = run_chosen("two_sums.yaml", 0);
    assert_true(tally.chosen >= 3 && tally.split >= 1);
}

TEST(so_is_a_sum_with_several_binders) {
    for (int variant = 0; variant < 2; variant++) {
        Tally tally = run_chosen("taps.yaml", variant);
        assert_true(tally.chosen >= 4 && tally.split >= 1);
    }
}

TEST(rows_are_packed_or_split) {
    Tally tally = run_chosen("rows.yaml", 0);
    assert_true(tally.packed == 4 && tally.split == 1);
}

TEST(a_row_that_is_stored_under_a_branch_is_split_or_spread) {
    int clusters = target->features & HAS_CLUSTERS ? 5 : 0;
    Tally plain = run_chosen("norm.yaml", 0), picking = run_chosen("norm.yaml", 1);
    assert_true(plain.split == 1 && plain.spread == clusters);
    assert_true(picking.split == 0 && picking.spread == clusters);
}

/* On the card that stands for the target. The dims come last. */
static const Argument *arguments_for(const Kernel *kernel, const int64_t *dims, int count) {
    Argument *arguments = NEW_ARRAY(&arena, Argument, argument_count(kernel));
    for (int i = 0; i < count; i++)
        arguments[kernel->params.count - count + i].value.integer = dims[i];
    if (kernel->sms)
        arguments[kernel->sms->index].value.integer = device_for_target(target).multiprocessors;
    return arguments;
}

static const Plan *plan_for(Runnable runnable, const int64_t *dims, int count) {
    ptxloom_device_info card = device_for_target(target);
    const Argument *arguments = arguments_for(runnable.compiled->kernel, dims, count);
    runnable.device = &card;
    int plan = runnable_plan(&arena, &runnable, arguments);
    assert_true(plan >= 0);
    return &runnable.compiled->plans.items[plan];
}

TEST(the_launcher_picks_by_how_the_tiles_fill_the_device) {
    Runnable runnable = compile("linear.yaml", 0, &(TestCases){0});
    const Plan *large = plan_for(runnable, (int64_t[]){8192, 8192, 8192}, 3);
    assert_true(large->entries.items->tiling.m * large->entries.items->tiling.n >= 128 * 128);
    const Plan *skinny = plan_for(runnable, (int64_t[]){1, 4096, 4096}, 3);
    assert_true(skinny->entries.items->tiling.m <= 64);
    const Plan *deep = plan_for(runnable, (int64_t[]){128, 128, 65536}, 3);
    assert_true(deep->entries.count == 2 && deep->schedule->optional_scratch);
}

TEST(an_odd_count_of_tiles_pairs_the_other_way) {
    Runnable runnable = compile("linear.yaml", 0, &(TestCases){0});
    const Entry *entry = plan_for(runnable, (int64_t[]){65 * 128, 8192, 8192}, 3)->entries.items;
    assert_true(entry->tiling.m == 128 && entry->tiling.n == 256);
    assert_int_equal(entry->cluster, target->features & HAS_CLUSTERS ? 2 : 0);
}

/* The menus' times were fitted to the timing model's, and must be fitted again if those move. */
TEST(the_launcher_agrees_with_the_timing_model) {
    static const int64_t shapes[][3] = {
        {8, 2048, 8192}, {256, 4096, 4096}, {1280, 3072, 8192}, {4096, 4096, 1024}};
    Runnable runnable = compile("../../bench/ten_lines.yaml", 0, &(TestCases){0});
    const Kernel *kernel = runnable.compiled->kernel;
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const Argument *arguments = arguments_for(kernel, shapes[i], 3);
        const Plan *taken = plan_for(runnable, shapes[i], 3);
        double least = INFINITY, own = INFINITY;
        FOR_EACH (const Plan, plan, runnable.compiled->plans) {
            if (!plan->schedule->chosen || (plan->entries.items->cluster && shapes[i][0] < 256))
                continue;
            double seconds =
                forecast_plan(&arena, machine_for(target->capability), kernel, plan, arguments)
                    .seconds;
            least = fmin(least, seconds);
            own = plan == taken ? seconds : own;
        }
        if (own > 1.1 * least)
            fail_msg("shape %d takes %g s, where another plan takes %g", i, own, least);
    }
}

TEST(an_invariant_dim_has_no_say) {
    Runnable runnable = compile("invariant.yaml", 0, &(TestCases){0});
    const Schedule *first = plan_for(runnable, (int64_t[]){1, 128, 65536}, 3)->schedule;
    assert_true(first->chosen && !first->splits);
    for (int64_t rows = 2; rows < 20000; rows = 3 * rows + 1)
        assert_ptr_equal(plan_for(runnable, (int64_t[]){rows, 128, 65536}, 3)->schedule, first);
}

int main(int count, char **words) {
    target = count == 2 ? target_find(words[1]) : NULL;
    if (!target || !device_open(target, true, &device))
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_with_an_epilogue_is_right_under_each_schedule),
        cmocka_unit_test(so_are_two_accumulators_in_a_loop),
        cmocka_unit_test(so_are_two_sums_that_are_merged_across_a_store),
        cmocka_unit_test(so_is_a_sum_with_several_binders),
        cmocka_unit_test(rows_are_packed_or_split),
        cmocka_unit_test(a_row_that_is_stored_under_a_branch_is_split_or_spread),
        cmocka_unit_test(the_launcher_picks_by_how_the_tiles_fill_the_device),
        cmocka_unit_test(an_odd_count_of_tiles_pairs_the_other_way),
        cmocka_unit_test(the_launcher_agrees_with_the_timing_model),
        cmocka_unit_test(an_invariant_dim_has_no_say),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failures;
}
