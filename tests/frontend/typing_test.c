/* What valid specs mean: the types, constants and shape of the tree. */
#include "tests/frontend/support.h"

#include <math.h>

#define ON_DEFINES "kernel: k\ninclude: [base.yaml, defines.yaml]\n"

static const StatementList *body_of(const Kernel *kernel) {
    return &kernel->schedules.items[0].program.passes.items[0]->body;
}

static const Expr *typed(const char *expression) {
    const char *text = string_format(
        &arena, ON_DEFINES "body:\n  - t[i, d] = %s\n  - y[i + r] = sum[d](f32(t[i, d]))\n",
        expression);
    return body_of(accept_text(text))->items[0]->value;
}

static const char *typed_body(const char *statements) {
    return statements_text(body_of(accept_text(string_format(&arena, ON_BASE "%s", statements))));
}

/* Each expression with its type and, unless that is as written, how it prints. */
static const char *const expressions[][3] = {
    /* Precedence */
    {"1 + 2 * 3 - 4 % 3", "i64", "6"},
    {"1 | 2 ^ 7 & 1 << 1 + 1", "i64", "7"},
    {"-2 * -3 - ~0", "i64", "7"},
    {"100 / 10 / 5 - 1 - 1", "i64", "0"},
    {"3 & 1 == 1", "bool", "true"},
    {"not 1 > 2 and 2 >= 3 or 1 != 1", "bool", "false"},
    {"(M + N) * (M - (N - 1))", "i64"},
    {"not (M < 2 or N >= 3) and flags[i]", "bool"},
    {"M > N", "bool", "N < M"},
    /* Promotion */
    {"halves[i]", "f16"},
    {"halves[i] * halves[i]", "f32"},
    {"-bytes[i]", "i32"},
    {"flags[i] + flags[i]", "i32"},
    {"ints[i] + uints[i]", "u32", "u32(ints[i]) + uints[i]"},
    {"uints[i] + N", "i64"},
    {"N + wide[i]", "u64", "u64(N) + wide[i]"},
    {"wide[i] + halves[i]", "f32", "f32(wide[i]) + halves[i]"},
    {"x[i] + doubles[i]", "f64"},
    {"bytes[i] << N", "i32"},
    {"1 << uints[i]", "u32"},
    {"uints[i] >> -1", "u32"},
    {"sqrt(N)", "f32", "sqrt(f32(N))"},
    {"pow(doubles[i], 2)", "f64", "pow(doubles[i], 2.0)"},
    {"tf32(doubles[i])", "f32", "tf32(f32(doubles[i]))"},
    {"where(flags[i], halves[i], a[r, i])", "f16"},
    {"where(flags[i], halves[i], 0)", "f32", "where(flags[i], halves[i], 0.0)"},
    {"where(flags[i], 1, 0)", "i64"},
    {"where(flags[i], 1, 0.5)", "f32", "where(flags[i], 1.0, 0.5)"},
    {"dot4(ints[i], uints[i])", "i32"},
    {"dot4(uints[i], 0x80808080)", "i32", "dot4(uints[i], 2155905152)"},
    {"bits(u16, halves[i])", "u16"},
    {"sum[d](bytes[d])", "i32"},
    {"max[j in M, k in j..N by 8](halves[k])", "f32"},
    {"argmin[d](halves[d])", "i64"},
    {"last(i) - first(d)", "i64"},
    {"w[i].inner[r, d].b", "i32"},
    /* Literals, which stay so through defines and among themselves */
    {"0.5", "f32"},
    {"-inf", "f32"},
    {"ints[i] * 0.5", "f32", "f32(ints[i]) * 0.5"},
    {"ints[i] + D", "i32", "ints[i] + 128"},
    {"ints[i] + twice(-WIDTH)", "i32", "ints[i] + -512"},
    {"uints[i] & (1 << 4) - 1", "u32", "uints[i] & 15"},
    {"uints[i] & ~15", "u32", "uints[i] & 4294967280"},
    {"ints[i] & 0xffffffff", "i32", "ints[i] & -1"},
    {"ints[i] > -2147483648", "bool"},
    {"ints[i] * (1 << 40)", "i64", "ints[i] * 1099511627776"},
    {"wide[i] * 18446744073709551615", "u64"},
    {"-9223372036854775808", "i64"},
    {"0xffffffffffffffff", "i64", "-1"},
    {"doubles[i] * EPS", "f64", "doubles[i] * 1e-06"},
    {"doubles[i] * (2 * 0.05)", "f64", "doubles[i] * 0.1"},
    {"f64(0.1)", "f64", "0.1"},
    {"x[i] * 100000000000000000000", "f32", "x[i] * 1e+20"},
    {"bits(f32, 0x3f800000)", "f32", "1.0"},
    {"bits(u32, -2.0)", "u32", "3221225472"},
    {"1. + .5", "f32", "1.5"},
    /* Folding */
    {"-7 / 2", "i64", "-4"},
    {"-7 % 2 * 10 + 7 % -2", "i64", "9"},
    {"5 / 0 + 5 % 0 + ceil_div(5, 0)", "i64", "0"},
    {"ceil_div(-7, 2) * 10 + ceil_div(7, 2)", "i64", "-26"},
    {"-9223372036854775808 / -1", "i64", "-9223372036854775808"},
    {"i32(1) << 32", "i32", "0"},
    {"i32(-8) >> 40", "i32", "-1"},
    {"u32(8) >> -1", "u32", "0"},
    {"u32(0) - 1", "u32", "4294967295"},
    {"u64(-1) / 2 > 5", "bool", "true"},
    {"i8(200)", "i8", "-56"},
    {"u8(300.7) + u8(-1.0) + i32(nan) + i32(-2.9)", "i32", "253"},
    {"i64(inf)", "i64", "9223372036854775807"},
    {"f32(9007199791611905)", "f32", "9.0072e+15"},
    {"f16(2049.0)", "f16", "2048.0"},
    {"e4m3(1000.0)", "e4m3", "448.0"},
    {"round(2.5) + round(3.5)", "f32", "6.0"},
    {"-7.5 % 2", "f32", "0.5"},
    {"max(1, nan)", "f32", "nan"},
    {"min(nan, 1)", "f32", "nan"},
    {"nan != nan and not nan <= nan", "bool", "true"},
    {"dot4(i32(0x000002ff), u32(0x000003ff))", "i32", "-249"},
    {"exp(1)", "f32", "exp(1.0)"},
    {"x[i] * 0 + 0", "f32", "x[i] * 0.0 + 0.0"},
    {"where(D > 1, x[i], alpha)", "f32", "x[i]"},
    {"where(D > 1, alpha, x[i])", "f32", "where(true, alpha, x[i])"},
    {"T == f32 and N > 1", "bool", "false"},
    {"T != f32 and N > 1", "bool", "N > 1"},
    {"T == f16 or i > 1", "bool", "true or i > 1"},
    /* Defines */
    {"T(x[i])", "f16", "f16(x[i])"},
    {"ACC(1)", "f32", "1.0"},
    {"row", "f16", "a[r, i]"},
    {"twice(N + 1) * 2", "i64", "(N + 1 + (N + 1)) * 2"},
    {"apply(act, at(x, i))", "f32", "tanh(x[i])"},
    {"apply(twice, 4)", "i64", "8"},
    {"total(x[d], d)", "f32", "sum[d](x[d])"},
    {"shadow(i, 2)", "i64", "i + 2 + sum[i in 4](i)"},
    {"scale(w[i])", "f16", "w[i].d"},
};

TEST(expressions_have_the_types_and_values_that_the_format_gives) {
    for (int i = 0; i < COUNT_OF(expressions); i++) {
        const char *const *schedule = expressions[i];
        const Expr *expr = typed(schedule[0]);
        assert_string_equal(string_format(&arena, "%s is %s %s", schedule[0], type_name(expr->type),
                                          expr_text(&arena, expr)),
                            string_format(&arena, "%s is %s %s", schedule[0], schedule[1],
                                          schedule[2] ? schedule[2] : schedule[0]));
    }
}

TEST(every_function_in_the_table_of_operations_can_be_called) {
    for (Operation operation = OP_MIN; operation <= OP_ROUND; operation++) {
        if (operation == OP_CAST || operation == OP_BITS)
            continue;
        const char *arguments = operation_operands(operation) == 1 ? "ints[i]" : "ints[i], ints[d]";
        const Expr *expr =
            typed(string_format(&arena, "%s(%s)", operation_spelling(operation), arguments));
        assert_int_equal(expr->operation, operation);
        assert_int_equal(expr->type, operation >= OP_TF32 ? TYPE_F32 : TYPE_I32);
    }
}

TEST(an_integer_is_rounded_to_a_float_only_once) {
    /* Just above a tie in f32, by less than a double can see. */
    int64_t above_tie = ((int64_t)1 << 60) + ((int64_t)1 << 36) + 1;
    assert_true(constant_convert(TYPE_F32, TYPE_I64, (Constant){above_tie}).real == 0x1.000002p60);
    assert_true(constant_convert(TYPE_F32, TYPE_I64, (Constant){1 - above_tie}).real == -0x1p60);
    assert_true(constant_convert(TYPE_F64, TYPE_U64, (Constant){-1}).real == 0x1p64);
}

TEST(every_type_keeps_its_ends_and_its_name) {
    for (ScalarType type = TYPE_BOOL; type < TYPE_COUNT; type++) {
        assert_int_equal(type_find(type_name(type)), type);
        if (!type_is_integer(type))
            continue;
        Constant low = type_lowest(type), high = type_highest(type);
        assert_int_equal(constant_from_bits(type, constant_to_bits(type, high) + 1).integer,
                         low.integer);
        assert_int_equal(constant_convert(type, TYPE_F64, (Constant){.real = INFINITY}).integer,
                         high.integer);
        assert_int_equal(constant_convert(type, TYPE_F64, (Constant){.real = -1e30}).integer,
                         low.integer);
    }
}

TEST(a_narrow_product_keeps_its_casts_and_order) {
    const Expr *sum = typed("sum[k in N by 32](a[d, k] * a[i, k])"), *product = sum->operands[0];
    assert_int_equal(product->operation, OP_MUL);
    for (int side = 0; side < 2; side++) {
        const Expr *cast = product->operands[side];
        assert_int_equal(cast->operation, OP_CAST);
        assert_int_equal(cast->operands[0]->type, TYPE_F16);
        assert_string_equal(cast->varies.items[0]->name, side ? "i" : "d");
    }
    assert_int_equal(product->varies.count, 3);
    assert_int_equal(sum->varies.count, 2);
    assert_true(sum->binders.items[0].fresh);
    assert_false(typed("sum[d](x[d])")->binders.items[0].fresh);
}

TEST(an_argument_is_one_node) {
    const Expr *sum = typed("twice(x[i])");
    assert_ptr_equal(sum->operands[0], sum->operands[1]);
}

TEST(statements_are_spelt_out) {
    assert_string_equal(typed_body("grid: {i: N by 8, r: 1}\n"
                                   "body:\n"
                                   "  - t[r, i] = bytes[i]\n"
                                   "  - t[r, i] = 7 if i > 2\n"
                                   "  - halves[i + r] *= t[r, i] + 1\n"
                                   "  - doubles[i] = 0.1\n"
                                   "  - for: j in 1..M\n"
                                   "    do:\n"
                                   "      - if: j == r\n"
                                   "        then:\n"
                                   "          - atomic ints[0] += i\n"
                                   "        else:\n"
                                   "          - v[j + M * i].qs[d] -= 1\n"),
                        "t[i] := bytes[i]; t[i] = 7 if i > 2; "
                        "halves[i + r] = f16(halves[i + r] * f32(t[i] + 1)); doubles[i] = 0.1; "
                        "for j in 1..M by 0 {if j == r {ints[0] += i32(i)} "
                        "else {v[j + M * i].qs[d] = u8(v[j + M * i].qs[d] - 1)}}");
    assert_string_equal(typed_body("define:\n  Y(j): y[2 * j + r]\nbody:\n  - Y(i) += 1\n"),
                        "y[2 * i + r] = y[2 * i + r] + 1.0");
}

TEST(an_atomic_varies_along_all_that_it_mentions) {
    const Kernel *kernel = accept_text(ON_BASE "body:\n  - atomic y[0] += x[i] if d > 1\n");
    assert_int_equal(body_of(kernel)->items[0]->varies.count, 2);
    const Axis *whole = kernel->schedules.items[0].program.passes.items[0]->axes.items[0];
    assert_int_equal(whole->tile, 8);
    assert_int_equal(whole->high->constant.integer, 6);
}

TEST(a_record_is_laid_out_as_c_does) {
    typedef struct {
        uint16_t a;
        int32_t b;
    } Pair;
    typedef struct {
        uint16_t d;
        uint8_t qs[6];
        Pair inner[2][3];
    } Block;
    const Access *access = typed("w[i].inner[1, d].b")->access;
    assert_int_equal(access->tensor->type.bytes, sizeof(Block));
    assert_int_equal(access->tensor->type.alignment, _Alignof(Block));
    assert_int_equal(access->field_offset, offsetof(Block, inner) + offsetof(Pair, b));
    assert_int_equal(access->field_indices.items[0].stride_bytes, sizeof(Pair[3]));
    assert_int_equal(access->field_indices.items[1].stride_bytes, sizeof(Pair));
    assert_int_equal(access->field_indices.items[1].extent, 3);
    const Kernel *kernel = accept_text(ON_BASE);
    assert_int_equal(kernel->records.count, 2);
    assert_string_equal(kernel->records.items[0]->name, "pair");
}

TEST(a_copy_of_a_record_reads_its_subscripts_first) {
    assert_string_equal(typed_body("body:\n  - v[v[i].qs[0]] = w[i]\n"),
                        "index[i] := v[i].qs[0]; v[index[i]].d = w[i].d; "
                        "for qs in 0..6 by 0 {v[index[i]].qs[qs] = w[i].qs[qs]}; "
                        "for inner in 0..2 by 0 {for inner in 0..3 by 0 {"
                        "v[index[i]].inner[inner, inner].a = w[i].inner[inner, inner].a; "
                        "v[index[i]].inner[inner, inner].b = w[i].inner[inner, inner].b}}");
}

TEST(a_specs_own_name_wins) {
    assert_string_equal(typed_body("define:\n  exp(p): p + 1\nbody:\n"
                                   "  - max = exp(alpha)\n  - sum[i] = max(max, x[i])\n"
                                   "  - y[i] = sum[d](sum[i])\n"),
                        "max := alpha + 1.0; sum[i] := max(max, x[i]); y[i] = sum[d](sum[i])");
    const Schedule *schedule =
        accept_text(ON_BASE "tiles: {warps: 2}\nschedules: [{warps: 64}]\n")->schedules.items;
    assert_int_equal(schedule->warps, 0);
    assert_int_equal(schedule->tiles.items[1].size, 64);
    assert_mentions(
        kernel_text(accept_text("kernel: k\nparams:\n  n, on, dim: dim\n  out: out i32[n]\n"
                                "body:\n  - out[on] = dim\n")),
        "out[on] = i32(dim)");
}

TEST(sound_reductions_and_divisions_draw_no_warning) {
    const Kernel *kernel = accept_text(ON_BASE "body:\n"
                                               "  - y[first(i) / WIDTH] = sum[i](x[i])\n"
                                               "  - y[i] = x[i] - max[i](x[i])\n"
                                               "  - atomic y[0] += sum[i](x[i])\n"
                                               "  - y[0] = sum[i](x[i]) if first(i) == 0\n"
                                               "  - y[i] = x[i] * (i / 2) * (4 / 2) + x[1 / 2]\n");
    assert_int_equal(body_of(kernel)->count, 5);
    assert_string_equal(typed_body("grid: {i: 200 by WIDTH}\nbody:\n  - y[0] = sum[i](x[i])\n"),
                        "y[0] = sum[i](x[i])");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(expressions_have_the_types_and_values_that_the_format_gives),
        SPEC_TEST(every_function_in_the_table_of_operations_can_be_called),
        SPEC_TEST(an_integer_is_rounded_to_a_float_only_once),
        SPEC_TEST(every_type_keeps_its_ends_and_its_name),
        SPEC_TEST(a_narrow_product_keeps_its_casts_and_order),
        SPEC_TEST(an_argument_is_one_node),
        SPEC_TEST(statements_are_spelt_out),
        SPEC_TEST(an_atomic_varies_along_all_that_it_mentions),
        SPEC_TEST(a_record_is_laid_out_as_c_does),
        SPEC_TEST(a_copy_of_a_record_reads_its_subscripts_first),
        SPEC_TEST(a_specs_own_name_wins),
        SPEC_TEST(sound_reductions_and_divisions_draw_no_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
