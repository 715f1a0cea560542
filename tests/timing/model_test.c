/* What the timing model must say whatever its constants are. `timing.measured` tests those. */
#include "generator/timing/product.h"
#include "tests/unit.h"

#include <math.h>

#define ASSERT_BETWEEN(value, low, high) assert_between(#value, value, low, high)

static void assert_between(const char *name, double value, double low, double high) {
    if (!(value >= low && value <= high))
        fail_msg("%s is %g, and not from %g to %g", name, value, low, high);
}

static const ProductSchedule wide = {
    128, 256, 64, 4, 8, 1, .cluster_m = 2, .band = 8, .has_async_mma = true, .is_persistent = true};

static Estimate on_h100(int64_t m, int64_t n, int64_t k, ProductSchedule schedule) {
    ProductProblem problem = {m, n, k, PIPE_16_BIT, .operand_bytes = 2, .result_bytes = 2};
    return estimate_product(machine_for(90), &problem, &schedule);
}

TEST(no_estimate_beats_the_roofline) {
    static const int capabilities[] = {80, 86, 89, 90, 100, 120};
    for (int i = 0; i < 6; i++)
        for (int64_t m = 1; m <= 65536; m *= 4)
            for (int64_t k = 64; k <= 65536; k *= 8) {
                const Machine *machine = machine_for(capabilities[i]);
                ProductProblem problem = {
                    m, 4096, k, PIPE_16_BIT, .operand_bytes = 2, .result_bytes = 2};
                ProductSchedule schedule = {128, 128, 32, 4, 2, 2, .band = 8};
                double arithmetic =
                    2.0 * (double)(m * 4096 * k) / machine->peaks.operations[PIPE_16_BIT];
                double memory =
                    2.0 * (double)((m + 4096) * k + m * 4096) / machine->peaks.bandwidth;
                ASSERT_BETWEEN(estimate_product(machine, &problem, &schedule).seconds,
                               fmax(arithmetic, memory), 10);
            }
}

TEST(idle_sms_cost_time_and_a_split_wins_it_back) {
    Estimate half = on_h100(512, 4096, 4096, wide);
    ASSERT_BETWEEN(half.balance, 64 / 132.0 - 1e-9, 64 / 132.0 + 1e-9);
    ASSERT_BETWEEN(half.seconds, 33e-6, 50e-6);
    assert_int_equal(half.limit, LIMIT_TENSOR_CORES);
    ProductSchedule narrow = wide, split = wide;
    narrow.n = 128;
    ASSERT_BETWEEN(on_h100(512, 4096, 4096, narrow).seconds / half.seconds, 0.5, 0.85);
    split.splits = 32;
    ASSERT_BETWEEN(on_h100(256, 256, 65536, split).seconds / on_h100(256, 256, 65536, wide).seconds,
                   0.03, 0.1);
    /* 136 tiles take two waves, unless the second is shared out. */
    ProductSchedule streamed = wide;
    streamed.is_stream_k = true;
    ASSERT_BETWEEN(on_h100(1024, 4352, 8192, streamed).seconds /
                       on_h100(1024, 4352, 8192, wide).seconds,
                   0.5, 0.85);
}

TEST(stages_hide_latency_until_they_do_not_fit) {
    ProductSchedule schedule = {64, 64, 64, 1, 4, 1, .has_async_mma = true};
    assert_int_equal(on_h100(256, 256, 16384, schedule).limit, LIMIT_LATENCY);
    for (double before = INFINITY; schedule.stages <= 4; schedule.stages++) {
        double seconds = on_h100(256, 256, 16384, schedule).seconds;
        ASSERT_BETWEEN(seconds, 0, 0.9 * before);
        before = seconds;
    }
    schedule.stages = 15;
    assert_true(isinf(on_h100(256, 256, 16384, schedule).seconds));
}

TEST(an_epilogue_costs_less_when_it_overlaps) {
    ProductProblem gelu = {16384, 3072, 768, PIPE_16_BIT, 2, 2, 20, 2};
    ProductSchedule overlapped = wide;
    overlapped.overlaps_epilogue = true;
    ASSERT_BETWEEN(estimate_product(machine_for(90), &gelu, &overlapped).seconds /
                       estimate_product(machine_for(90), &gelu, &wide).seconds,
                   0.55, 0.92);
}

TEST(tiles_in_bands_read_less_from_dram) {
    ProductSchedule by_rows = wide;
    by_rows.band = 1;
    double unique = 3 * 2 * 0x1p28;
    ASSERT_BETWEEN(on_h100(16384, 16384, 16384, wide).dram_bytes / unique, 2, 10);
    ASSERT_BETWEEN(on_h100(16384, 16384, 16384, by_rows).dram_bytes / unique, 15, 50);
    ASSERT_BETWEEN(on_h100(1024, 1024, 1024, by_rows).dram_bytes, 6 * 0x1p20, 6 * 0x1p20);
}

TEST(the_longest_blocks_should_go_first) {
    enum { BLOCKS = 264 };
    BlockWork rising[BLOCKS], falling[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        rising[i] = falling[BLOCKS - 1 - i] = (BlockWork){.units[PHASE_PIPELINE] = i + 1};
    LaunchShape launch = {BLOCKS,
                          rising,
                          BLOCKS,
                          .demands[PHASE_PIPELINE].operations[PIPE_16_BIT] = 1e8,
                          .threads = 256,
                          .shared_bytes = 200 * 1024,
                          .has_async_mma = true};
    double loads[MOST_MULTIPROCESSORS];
    /* The SM that began with the 132nd block ends with the 264th, and the mean is 265. */
    ASSERT_BETWEEN(estimate_launch(machine_for(90), &launch, NULL).balance, 0.665, 0.675);
    launch.work = falling;
    ASSERT_BETWEEN(estimate_launch(machine_for(90), &launch, loads).balance, 0.999, 1.001);
    ASSERT_BETWEEN(loads[131] / loads[0], 0.999, 1.001);
    launch.blocks = 0;
    ASSERT_BETWEEN(estimate_launch(machine_for(90), &launch, NULL).seconds, 0, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_estimate_beats_the_roofline),
        cmocka_unit_test(idle_sms_cost_time_and_a_split_wins_it_back),
        cmocka_unit_test(stages_hide_latency_until_they_do_not_fit),
        cmocka_unit_test(an_epilogue_costs_less_when_it_overlaps),
        cmocka_unit_test(tiles_in_bands_read_less_from_dram),
        cmocka_unit_test(the_longest_blocks_should_go_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
