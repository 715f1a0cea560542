/* The runtime's steps against the front end's constant folder, which shares no code with them:
 * every operation and cast, on every type, over values at the edges. */
#include "generator/host/steps.h"
#include "runtime/steps.h"
#include "tests/unit.h"

#include <math.h>

static const int64_t integers[] = {0,
                                   1,
                                   2,
                                   3,
                                   7,
                                   8,
                                   31,
                                   32,
                                   63,
                                   64,
                                   255,
                                   256,
                                   -1,
                                   -2,
                                   -7,
                                   -8,
                                   65504,
                                   65520,
                                   16777217,
                                   INT32_MAX,
                                   INT32_MIN,
                                   UINT32_MAX,
                                   3037000500,
                                   (1LL << 62) + (1LL << 38) + 1,
                                   -(1LL << 62) - (1LL << 38) - 1,
                                   INT64_MAX,
                                   INT64_MIN};
static const double reals[] = {
    0,      0.5,     -0.5,   1,    1.5,   2.5,      -2.5,      -1,   0.1,
    1e-7,   1e-40,   255.9,  448,  465,   65519,    3e9,       -3e9, 0x1p52 - 0.5,
    0x1p63, -0x1p63, 1.5e19, 1e30, 1e300, INFINITY, -INFINITY, NAN};

static int value_count(ScalarType type) {
    return type_is_float(type) ? COUNT_OF(reals) : COUNT_OF(integers);
}

static Constant value_of(ScalarType type, int index) {
    return type_is_float(type)
               ? constant_convert(type, TYPE_F64, (Constant){.real = reals[index]})
               : constant_convert(type, TYPE_I64, (Constant){.integer = integers[index]});
}

static uint64_t slot_bits(ScalarType type, Constant value) {
    return type_is_float(type) ? constant_to_bits(type, value) : (uint64_t)value.integer;
}

typedef struct Trial {
    Operation operation;
    ScalarType type, operand_type;
    Constant values[3];
    bool constant_right, exact, tested;
} Trial;

/* Whether the steps ran to their end. */
static bool run_trial(const Trial *trial, uint64_t *result) {
    Arena arena = {0};
    Diagnostics diagnostics = {.text.arena = &arena};
    const Param params[2] = {{.index = 0}, {.index = 1}};
    const Expr left = {EXPR_PARAM, trial->operand_type, .param = &params[0]};
    const Expr right = {trial->constant_right ? EXPR_CONSTANT : EXPR_PARAM, trial->operand_type,
                        .constant = trial->values[1], .param = &params[1]};
    const Expr expr = {EXPR_OPERATION, trial->type, .operation = trial->operation,
                       .operands = {&left, &right}};
    Steps steps = {.arena = &arena, .diagnostics = &diagnostics, .param_count = 2};
    Slot slot = 0;
    for (int known = 0; known < 2; known++) {
        steps_begin(&steps, known);
        steps.exact = trial->exact;
        if (trial->tested)
            steps_test(&steps, &expr);
        else
            slot = steps_value(&steps, &expr);
    }
    assert_false(steps.failed);
    uint64_t *slots = NEW_ARRAY(&arena, uint64_t, steps.slot_count);
    for (int i = 0; i < 2 + steps.constants.count; i++)
        slots[i] =
            i < 2 ? slot_bits(trial->operand_type, trial->values[i]) : steps.constants.items[i - 2];
    uint32_t end = (uint32_t)steps.list.count;
    bool finished = !end || ptxloom_run_steps(steps.list.items, 0, end, slots) == end;
    *result = slots[slot];
    arena_release(&arena);
    return finished;
}

static void check_trial(Trial trial) {
    const ScalarType types[3] = {trial.operand_type, trial.operand_type};
    Constant expected;
    assert_true(operation_fold(trial.operation, trial.type, types, trial.values, &expected));
    uint64_t bits;
    assert_true(run_trial(&trial, &bits));
    double real = type_is_float(trial.type) ? constant_from_bits(trial.type, bits).real : 0;
    if (type_is_float(trial.type) ? real != expected.real && !(isnan(real) && isnan(expected.real))
                                  : bits != (uint64_t)expected.integer)
        fail_msg("`%s` from %s to %s on %#llx and %#llx gave %#llx",
                 operation_spelling(trial.operation), type_name(trial.operand_type),
                 type_name(trial.type), (long long)trial.values[0].integer,
                 (long long)trial.values[1].integer, (long long)bits);
    trial.tested = true;
    if (trial.type == TYPE_BOOL)
        assert_int_equal(run_trial(&trial, &bits), expected.integer);
}

static void check_operations(ScalarType type, const Operation *operations, int count) {
    for (const Operation *operation = operations; operation < operations + count; operation++) {
        int rights = operation_operands(*operation) == 2 ? value_count(type) : 1;
        for (int i = 0; i < value_count(type) * rights; i++) {
            check_trial((Trial){*operation,
                                operation_is_comparison(*operation) ? TYPE_BOOL : type,
                                type,
                                {value_of(type, i / rights), value_of(type, i % rights)},
                                .constant_right = i / rights % 2});
        }
    }
}

TEST(integer_operations_agree) {
    static const Operation operations[] = {
        OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MOD, OP_NEG, OP_AND, OP_OR,  OP_XOR, OP_NOT,
        OP_SHL, OP_SHR, OP_EQ,  OP_NE,  OP_LT,  OP_LE,  OP_MIN, OP_MAX, OP_ABS, OP_CEIL_DIV};
    for (ScalarType type = TYPE_I32; type <= TYPE_U64; type++)
        check_operations(type, operations, COUNT_OF(operations));
    check_operations(TYPE_I64, (Operation[]){OP_BIT_LENGTH}, 1);
    check_operations(TYPE_BOOL, (Operation[]){OP_OR, OP_XOR, OP_NOT, OP_EQ}, 4);
}

TEST(float_operations_agree) {
    static const Operation operations[] = {OP_ADD,    OP_SUB,   OP_MUL,  OP_DIV,  OP_NEG, OP_EQ,
                                           OP_NE,     OP_LT,    OP_LE,   OP_MIN,  OP_MAX, OP_ABS,
                                           OP_DIVIDE, OP_FLOOR, OP_CEIL, OP_ROUND};
    check_operations(TYPE_F32, operations, COUNT_OF(operations));
    check_operations(TYPE_F64, operations, COUNT_OF(operations));
}

TEST(casts_agree) {
    for (ScalarType from = 0; from < TYPE_COUNT; from++) {
        for (ScalarType to = 0; to < TYPE_COUNT; to++) {
            for (int i = 0; i < value_count(from); i++) {
                check_trial((Trial){OP_CAST, to, from, .values = {value_of(from, i)}});
                if (type_bits(to) == type_bits(from))
                    check_trial((Trial){OP_BITS, to, from, .values = {value_of(from, i)}});
            }
        }
    }
}

TEST(exact_steps_stop_just_when_they_overflow) {
    for (int i = 0; i < COUNT_OF(integers) * COUNT_OF(integers); i++) {
        int64_t a = integers[i / COUNT_OF(integers)], b = integers[i % COUNT_OF(integers)], ignored;
        const bool overflows[] = {[OP_ADD] = __builtin_add_overflow(a, b, &ignored),
                                  [OP_SUB] = __builtin_sub_overflow(a, b, &ignored),
                                  [OP_MUL] = __builtin_mul_overflow(a, b, &ignored)};
        uint64_t bits;
        Trial trial = {OP_ADD, TYPE_I64, TYPE_I64, {{a}, {b}}, .exact = true};
        for (; trial.operation <= OP_MUL; trial.operation++)
            assert_int_equal(run_trial(&trial, &bits), !overflows[trial.operation]);
        trial.operation = OP_SHL;
        if (b >= 0 && b < 63)
            assert_int_equal(run_trial(&trial, &bits),
                             !__builtin_mul_overflow(a, (int64_t)1 << b, &ignored));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_operations_agree),
        cmocka_unit_test(float_operations_agree),
        cmocka_unit_test(casts_agree),
        cmocka_unit_test(exact_steps_stop_just_when_they_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
