/* Each limit refuses by name, and below the limits memory grows in step with the job. */
#include "tests/frontend/support.h"

#define BODY "\nbody:\n  - y[i] = "

static const struct {
    const char *form, *piece;
    int count;
    const char *words;
} excesses[] = {
    {"doc: $", "x", 1 << 20, "limit of 1048576 bytes"},
    {"tests: $", "[", 100000, "nest deeper than the limit of 128"},
    {"tests: $", "{a: ", 100000, "nest deeper than the limit of 128"},
    {"body:\n  $", "- ", 100000, "nest deeper than the limit of 128"},
    {"body: $", "[{if: true, then: ", 70, "nest deeper than the limit of 128"},
    {BODY "$", "(", 100000, "deeper than the limit of 500"},
    {BODY "$1", "-", 100000, "deeper than the limit of 500"},
    {BODY "$1", "x[", 100000, "deeper than the limit of 500"},
    {BODY "1$", "+alpha", 100000, "deeper than the limit of 500"},
    {BODY "w[i]$", ".d", 100000, "deeper than the limit of 500"},
    {BODY "x[0$]", ", 0", 100000, "longer than the limit of 32"},
    {BODY "$", "x", 129, "longer than the limit of 128"},
    {"define:\n$  a5000: 1" BODY "a0", "  a#: a@\n", 5000, "deeper than the limit of 500"},
    {"define:\n$  f10(p): p + 1" BODY "f0(alpha)", "  f#(p): f@(f@(p))\n", 10,
     "deeper than the limit of 500"},
    {"define:\n$  a60: alpha" BODY "a0", "  a#: a@ + a@\n", 60, "limit of 1000000 terms"},
    {"define:\n$  a70: 1" BODY "a0", "  a#: sum[k in N](a@)\n", 70, "limit of 64 axes"},
    {"types:\n$  t5000: {p: u8}", "  t#: {p: t@}\n", 5000, "limit"},
    {"types:\n$  t30: {p: u8}", "  t#: {p: t@, q: t@}\n", 30, "limit of 16777216 bytes"},
    {"variants:\n$", "  - {a: {}, b: {}}\n", 64, "limit of 1024 variants"},
    {"schedules:\n$", "  - {}\n", 65, "limit of 64 schedules"},
    {"params:\n$", "  p#: dim\n", 257, "limit of 256 names"},
    {"tiles: {WIDTH: 1$}", " * 2", 19, "limit of 262144"},
    {"axes: {d: 1$}", "0", 9, "limit of 262144"},
    {"tiles: {WIDTH: 1$}\nbody:\n  - y[i + d] = 1", " * 2", 16, "524288 positions at once"},
    {BODY "sum[j in N by 1024, k in N by 1$](i + j + k)", " * 2", 10,
     "268435456 positions at once"},
};

TEST(what_is_past_a_limit_is_refused_in_bounded_memory) {
    for (int i = 0; i < COUNT_OF(excesses); i++) {
        size_t bytes;
        assert_refused(try_repeated(excesses[i].form, excesses[i].piece, excesses[i].count, &bytes),
                       excesses[i].words);
        assert_in_range(bytes, 0, 256 << 20);
        arena_release(&arena);
    }
}

TEST(a_flood_of_mistakes_is_cut_short) {
    const char *const floods[][2] = {
        {"body:\n$", "  - y[i] = u#\n"}, {"body:\n$", "  - y[i] = ** #\n"}, {"$", "k#: 1\n"}};
    for (int i = 0; i < COUNT_OF(floods); i++) {
        size_t bytes;
        assert_int_equal(try_repeated(floods[i][0], floods[i][1], 5000, &bytes).diagnostics.errors,
                         50);
    }
}

TEST(what_is_just_within_the_limits_is_accepted) {
    size_t bytes;
    assert_true(try_repeated(BODY "alpha$", " + alpha", 490, &bytes).accepted);
    const char *nest = string_format(&arena, "body: $['y[i] = 1']%s", repeat("}]", 63));
    assert_true(try_repeated(nest, "[{for: j# in N, do: ", 63, &bytes).accepted);
    assert_true(try_repeated("variants:\n$", "  - {a: {}, b: {}}\n", 6, &bytes).accepted);

    /* The tree has 41 nodes, and its text would have 2^40 terms. */
    const char *form = string_format(&arena, "define:\n  twice(p): p + p\nrequire:\n  - $N%s > 0",
                                     repeat(")", 40));
    const Kernel *kernel = try_repeated(form, "twice(", 40, &bytes).kernels.items[0];
    const Expr *sum = kernel->requirements.items[0].condition->operands[1];
    assert_in_range(strlen(expr_text(&arena, sum)), 100, 500);
    Constant params[32] = {[13] = {3}}, value;
    assert_true(expr_evaluate(&arena, sum, params, &value));
    assert_int_equal(value.integer, (int64_t)3 << 40);
}

TEST(ten_times_the_job_takes_about_ten_times_the_memory) {
    const char *const jobs[][2] = {
        {"grid: {i: N by 8}\nbody:\n$", "  - t#[i] = x[i] * alpha + #\n  - y[i] += t#[i]\n"},
        {"define:\n$", "  g#(p): p + #\n"},
        {BODY "x[i] * C\nvariants:\n$", "  v#: {C: #}\n"},
        {"tests:\n$", "  - {M: #, N: 1, alpha: 1, x: [1]}\n"},
    };
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        size_t small, large;
        assert_true(try_repeated(jobs[i][0], jobs[i][1], 50, &small).accepted);
        assert_true(try_repeated(jobs[i][0], jobs[i][1], 500, &large).accepted);
        assert_in_range(large, small, 12 * small);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(what_is_past_a_limit_is_refused_in_bounded_memory),
        SPEC_TEST(a_flood_of_mistakes_is_cut_short),
        SPEC_TEST(what_is_just_within_the_limits_is_accepted),
        SPEC_TEST(ten_times_the_job_takes_about_ten_times_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
