/* The evaluator alone: its values against ones worked out by hand, and its intervals against real
 * f32 arithmetic. An interval must hold every right result, and no result with a term missing. */
#include "generator/frontend/spec.h"
#include "generator/testing/eval/eval.h"
#include "generator/testing/harness/random.h"
#include "tests/unit.h"

#include <float.h>

enum { N = 4096 };

/* Every test's kernel has these params. */
static const char header[] = "kernel: probe\n"
                             "params:\n"
                             "  x, z: in f32[4096]\n"
                             "  y: inout f32[8]\n"
                             "  n: inout i64[8]\n";

static Arena arena;
static float x[N], z[N], y[8];
static int64_t n[8];
static const Kernel *kernel;
static const Evaluation *evaluation;

static int reset(void **state) {
    (void)state;
    arena_release(&arena);
    Random random = {1};
    for (int i = 0; i < N; i++) {
        x[i] = (float)(2 * random_fraction(&random) - 1);
        z[i] = (float)(2 * random_fraction(&random) - 1);
    }
    for (int i = 0; i < 8; i++)
        y[i] = (float)(n[i] = 100 + i);
    return 0;
}

static void run(const char *rest) {
    Diagnostics diagnostics = {.text.arena = &arena};
    const char *text = string_format(&arena, "%s%s", header, rest);
    Spec *spec = spec_load_text(&arena, "probe.yaml", text, strlen(text), NULL, &diagnostics);
    kernel = spec ? spec_kernel(&arena, spec, 0, NULL, &diagnostics) : NULL;
    if (!kernel)
        fail_msg("%s", text_string(&diagnostics.text));
    Argument arguments[] = {{.bytes = (uint8_t *)x, .size = sizeof x},
                            {.bytes = (uint8_t *)z, .size = sizeof z},
                            {.bytes = (uint8_t *)y, .size = sizeof y},
                            {.bytes = (uint8_t *)n, .size = sizeof n}};
    evaluation = evaluate(&arena, kernel, &kernel->schedules.items[0].program, arguments,
                          &(EvaluationOptions){.work_limit = 1 << 20});
}

static Outcome outcome_at(int param, int64_t index) {
    const Param *tensor = kernel->params.items[param];
    Outcome outcome;
    assert_int_equal(evaluation->status, EVALUATION_DONE);
    evaluation_outcome(evaluation, tensor, index * tensor->type.bytes, tensor->type.scalar,
                       &outcome);
    return outcome;
}

static bool may_be(int index, double value) {
    Outcome first = outcome_at(2, index);
    Number number = real_exact(value);
    for (const Outcome *outcome = &first; outcome; outcome = outcome->next)
        if (numbers_overlap(TYPE_F32, &outcome->number, &number))
            return true;
    return false;
}

static Number integer_of(const char *expression) {
    run(string_format(&arena, "body:\n  - n[0] = %s\n", expression));
    return outcome_at(3, 0).number;
}

/* ---- Values ---- */

TEST(integers_follow_the_format) {
    static const struct {
        const char *expression;
        int64_t value;
    } rows[] = {
        {"-n[1] / 2", -51},
        {"-n[1] % 8", 3},
        {"n[1] % -8", -3},
        {"ceil_div(-n[1], 2)", -50},
        {"n[1] / (n[0] - 100) + n[1] % (n[0] - 100) + ceil_div(n[1], n[0] - 100)", 0},
        {"(n[1] << 63) / (n[0] - n[1])", INT64_MIN},
        {"i32(n[1]) << 31", INT32_MIN},
        {"i32(n[1]) << (n[0] - 68)", 0},
        {"i32(-n[1]) >> -n[0]", -1},
        {"u32(-n[1]) >> 28", 15},
        {"i8(n[0] * 2)", -56},
        {"u64(-n[0]) > u64(n[0])", 1},
        {"i8(y[0] * 2)", 127},
        {"u8(-y[0])", 0},
        {"i32(sqrt(-y[0]))", 0},
        {"byte_perm(0x03020100, 0x07060504, 0x1f4a + n[0] - 100)", 0x01070402},
        {"dot4(i32(-n[0]), u32(n[1] + 256))", -100 * 101 - 1},
        {"bits(u32, y[0])", 0x42c80000},
        {"n[i64(-1)] + n[i64(8)]", 0},
        {"sum[i in 1..6 by 4](n[i] + 1)", 520},
        {"sum[i in 3, j in i by 2](1)", 3},
        {"max[i in 3 by 4](-n[i])", -100},
        {"max[i in n[0] - 100](i32(n[i]))", INT32_MIN},
        {"argmax[i in 2..8 by 4](n[i] % 2)", 3},
        {"argmin[i in 8 by 4](sqrt(102.5 - y[i]))", 3},
        {"argmin[i in n[0] - 100](y[i])", -1},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Number number = integer_of(rows[i].expression);
        if (!integer_is_exact(&number) || number.value.integer != rows[i].value)
            fail_msg("%s is %lld to %lld", rows[i].expression, (long long)number.low.integer,
                     (long long)number.high.integer);
    }
}

TEST(a_statement_reads_before_it_writes) {
    run("axes: {i: 5}\nbody:\n  - y[i + 1] = y[i] if i != 2\n");
    static const float wanted[] = {100, 100, 101, 103, 103, 104, 106, 107};
    for (int i = 0; i < 8; i++)
        assert_true(may_be(i, wanted[i]) && !may_be(i, wanted[i] + 1) && !may_be(i, wanted[i] - 1));
}

TEST(a_dropped_store_is_named) {
    run("axes: {i: 4}\nbody:\n  - y[3 * i] = 0\n  - y[3 * i] = 0 if i < 3\n");
    assert_int_equal(evaluation->dropped.count, 1);
    assert_string_equal(evaluation->dropped.items[0].element, "y[9]");
}

TEST(an_endless_loop_is_stopped) {
    run("body:\n  - n[0] = sum[i in n[0] << 40](i)\n");
    assert_int_equal(evaluation->status, EVALUATION_TOO_LARGE);
}

/* ---- Tolerances ---- */

static float dot_in_lanes(int lanes, int left_out) {
    float partial[N] = {0};
    for (int i = 0; i < N; i++)
        partial[i % lanes] += i == left_out ? 0 : x[i] * z[i];
    for (; lanes > 1; lanes /= 2)
        for (int i = 0; i < lanes / 2; i++)
            partial[i] += partial[i + lanes / 2];
    return partial[0];
}

static void check_dot(void) {
    run("body:\n  - y[0] = sum[i in 4096 by 128](x[i] * z[i])\n");
    for (int lanes = 1; lanes <= N; lanes *= 2)
        assert_true(may_be(0, dot_in_lanes(lanes, -1)));
    for (int i = 0; i < N; i += 7)
        if (fabsf(x[i] * z[i]) > 0.025F)
            assert_false(may_be(0, dot_in_lanes(32, i)));
}

TEST(a_sum_may_be_reordered_but_not_lose_a_term) {
    check_dot();
    memcpy(z, x, sizeof x); /* all of one sign, so that the running sum grows */
    check_dot();
}

TEST(tensor_cores_may_truncate) {
    run("body:\n  - y[0] = sum[i in 4096 by 32](f16(x[i]) * f16(x[i]))\n");
    double total = 0;
    for (int i = 0; i < N; i++) {
        double term = real_round(TYPE_F16, x[i]) * real_round(TYPE_F16, x[i]);
        double grain = ldexp(1, ilogb(fmax(total, term) + 0x1p-40) - 24);
        total += trunc(term / grain) * grain;
    }
    assert_true(may_be(0, total));
    assert_false(may_be(0, total - 0.5));
}

TEST(an_expression_holds_its_f32_result_and_little_else) {
    for (int i = 0; i < 100; i++) {
        run(string_format(&arena,
                          "define: {a: 'x[%d]', b: 'z[%d]'}\nbody:\n"
                          "  - y[0] = a / (1 + exp(-b)) - sqrt(abs(a * b)) + 3\n",
                          i, i));
        float value = x[i] / (1 + expf(-z[i])) - sqrtf(fabsf(x[i] * z[i])) + 3;
        assert_true(may_be(0, value));
        assert_false(may_be(0, value + 4e-6) || may_be(0, value - 4e-6));
    }
}

TEST(a_narrow_cast_is_exact_except_near_a_tie) {
    y[0] = 2049;
    y[1] = 2049.5F;
    run("axes: {i: 2}\nbody:\n  - y[i] = f16(y[i] / 3 * 3)\n  - y[2] = f16(y[2] + 1947)\n");
    assert_true(may_be(0, 2048) && may_be(0, 2050));
    assert_true(may_be(1, 2050) && !may_be(1, 2048));
    assert_true(may_be(2, 2048) && !may_be(2, 2050));
}

TEST(f32_overflows_where_f64_would_not) {
    x[0] = 3e38F;
    run("body:\n  - y[0] = x[0] * 3 / 8\n  - y[1] = (-x[0] - x[0]) / 8\n  - y[2] = x[0] * 3 - 1\n"
        "  - y[3] = x[0] * inf - inf\n  - y[4] = sum[i in 4 by 4](x[i] * x[i])\n");
    assert_true(may_be(0, INFINITY) && !may_be(0, x[0] * 0.375));
    assert_true(may_be(1, -INFINITY) && !may_be(1, x[0] * -0.25));
    assert_true(may_be(2, INFINITY) && !may_be(2, FLT_MAX));
    assert_true(may_be(3, NAN) && !may_be(3, INFINITY));
    assert_true(may_be(4, INFINITY) && !may_be(4, FLT_MAX));
}

TEST(a_fused_product_need_not_overflow) {
    x[0] = x[1] = z[0] = 3e38F;
    z[1] = -3e38F;
    run("body:\n  - y[0] = x[0] * 2 - z[0]\n  - y[1] = x[0] * x[0] - z[0] * z[0]\n"
        "  - y[2] = sum[i in 2](x[i] * z[i])\n");
    assert_true(may_be(0, INFINITY) && may_be(0, x[0]));
    assert_true(may_be(1, NAN) && may_be(1, -INFINITY));
    assert_true(may_be(2, NAN) && may_be(2, INFINITY));
}

TEST(an_infinite_factor_may_move_out_of_a_product) {
    y[7] = INFINITY;
    run("body:\n  - y[0] = sum[i in 32 by 32](y[7] * f16(x[i]) * f16(z[i]))\n"
        "  - y[1] = sum[i in 32 by 32](f16(y[7] + i) * f16(z[i]))\n");
    assert_true(may_be(0, NAN) && may_be(0, INFINITY));
    assert_true(may_be(1, NAN) && !may_be(1, INFINITY));
}

TEST(a_stand_in_for_minus_infinity_cancels_exactly) {
    x[0] = x[1] = -3e38F;
    run("body:\n  - y[0] = exp(x[0] - max(x[0], x[1]))\n");
    assert_true(may_be(0, 1) && !may_be(0, 1.001) && !may_be(0, 0));
}

TEST(a_remainder_is_exact_however_large_the_quotient) {
    run("body:\n  - y[0] = y[0] % 1e-30\n");
    assert_true(may_be(0, fmodf(100, 1e-30F)) && !may_be(0, 0));
}

TEST(a_close_call_goes_either_way) {
    Number number = integer_of("n[i32(y[0] / 25)]");
    assert_true(number.low.integer == 103 && number.high.integer == 104);
    number = integer_of("argmax[i in 4](where(i < 2, y[0] / 3, y[0] / 4))");
    assert_true(number.low.integer == 0 && number.high.integer == 1);
    run("body:\n  - if: y[0] / 3 * 3 < 100\n    then:\n      - y[1] = 5\n    else:\n      - y[2] = "
        "6\n");
    assert_true(may_be(1, 5) && may_be(1, 101) && may_be(2, 6) && may_be(2, 102) && !may_be(1, 50));
    run("body:\n  - n[0] = sum[i in i32(y[0] / 25)](1)\n");
    assert_int_equal(evaluation->status, EVALUATION_UNDECIDED);
}

/* ---- Competing stores ---- */

TEST(any_rival_may_win_but_not_a_store_that_was_replaced) {
    run("grid: {b: 2}\naxes: {i: 2}\nbody:\n  - y[0] = 50 + b\n  - y[i - i] = 10 * b + 2 * i\n");
    assert_true(may_be(0, 0) && may_be(0, 2) && may_be(0, 10) && may_be(0, 12));
    assert_false(may_be(0, 1) || may_be(0, 50) || may_be(0, 51) || may_be(0, 100));
}

TEST(a_load_races_with_another_blocks_store) {
    run("grid: {b: 2}\nbody:\n  - y[b] = y[b + 1]\n");
    assert_true(may_be(0, 101) && may_be(0, 102));
    assert_true(may_be(1, 102) && !may_be(1, 101));
    assert_string_equal(evaluation->race.element, "y[1]");
    run("grid: {b: 2}\nbody:\n  - y[b] = where(b == 1, y[b + 1], 7)\n");
    assert_null(evaluation->race.element);
}

TEST(atomics_add_once_for_each_position) {
    run("grid: {i: 7 by 4, b: 3}\nbody:\n  - atomic n[0] += 1\n  - atomic y[0] += i\n");
    assert_int_equal(outcome_at(3, 0).number.value.integer, 106);
    assert_true(may_be(0, 163) && !may_be(0, 163.001));
}

TEST(unwritten_scratch_is_anything) {
    run("scratch:\n  s: f32[2]\nbody:\n  - s[0] = 4\n  - y[0] = s[0]\n  - y[1] = s[1]\n");
    assert_true(may_be(0, 4) && !may_be(0, 0));
    assert_true(may_be(1, 0) && may_be(1, NAN));
}

#define CASE(name) cmocka_unit_test_setup(name, reset)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(integers_follow_the_format),
        CASE(a_statement_reads_before_it_writes),
        CASE(a_dropped_store_is_named),
        CASE(an_endless_loop_is_stopped),
        CASE(a_sum_may_be_reordered_but_not_lose_a_term),
        CASE(tensor_cores_may_truncate),
        CASE(an_expression_holds_its_f32_result_and_little_else),
        CASE(a_narrow_cast_is_exact_except_near_a_tie),
        CASE(f32_overflows_where_f64_would_not),
        CASE(a_fused_product_need_not_overflow),
        CASE(an_infinite_factor_may_move_out_of_a_product),
        CASE(a_stand_in_for_minus_infinity_cancels_exactly),
        CASE(a_remainder_is_exact_however_large_the_quotient),
        CASE(a_close_call_goes_either_way),
        CASE(any_rival_may_win_but_not_a_store_that_was_replaced),
        CASE(a_load_races_with_another_blocks_store),
        CASE(atomics_add_once_for_each_position),
        CASE(unwritten_scratch_is_anything),
    };
    return cmocka_run_group_tests(tests, NULL, reset);
}
