/* The runtime's steps know only 64-bit integers and doubles. A narrower integer is worked out in 64
 * bits and cut down. A narrower float is decoded, worked out as a double and encoded, which rounds
 * once for every operation here.
 *
 * Each launch runs these steps, so none is made twice, division by a power of two becomes a shift,
 * and a comparison that is tested becomes one step. */
#include "generator/host/steps.h"

#define STEP(name) PTXLOOM_OP_##name

static const uint64_t sign_bit = (uint64_t)1 << 63;

void steps_begin(Steps *steps, bool constants_known) {
    int room = constants_known ? steps->constants.count : UINT16_MAX / 4;
    steps->scratch_base = (Slot)(steps->param_count + room);
    steps->slot_count = steps->next_slot = steps->scratch_base + 2; /* after SMS */
    steps->list.count = 0;
    steps->checks = steps->plan = (Map){.arena = steps->arena};
    steps->current = &steps->checks;
    steps->exact = true;
}

void steps_begin_plan(Steps *steps, int kept_slots) {
    if (steps->current == &steps->checks)
        steps->first_plan_slot = steps->next_slot;
    steps->next_slot = steps->first_plan_slot + kept_slots;
    steps->plan = (Map){.arena = steps->arena};
    steps->current = &steps->plan;
    steps->exact = true;
}

Slot steps_constant(Steps *steps, uint64_t bits) {
    int index = 0;
    while (index < steps->constants.count && steps->constants.items[index] != bits)
        index++;
    if (index == steps->constants.count)
        VEC_PUSH(steps->arena, &steps->constants, bits);
    steps->too_many |= steps->param_count + index >= steps->scratch_base;
    return (Slot)(steps->param_count + index);
}

static bool is_constant(const Steps *steps, Slot slot, uint64_t *bits) {
    int index = slot - steps->param_count;
    if (index < 0 || index >= steps->constants.count)
        return false;
    *bits = steps->constants.items[index];
    return true;
}

static bool holds(const Steps *steps, Slot slot, uint64_t wanted) {
    uint64_t bits = 0;
    return is_constant(steps, slot, &bits) && bits == wanted;
}

/* Its logarithm if the slot holds a positive power of two, else -1. */
static int power_of_two(const Steps *steps, Slot slot) {
    for (int shift = 0; shift < 63; shift++) {
        if (holds(steps, slot, (uint64_t)1 << shift))
            return shift;
    }
    return -1;
}

static const Slot *recall(const Steps *steps, const void *key, size_t length) {
    const Slot *slot = map_get_bytes(&steps->checks, key, length);
    return slot ? slot : map_get_bytes(&steps->plan, key, length);
}

static Slot remember(Steps *steps, const void *key, size_t length, Slot slot) {
    map_put_bytes(steps->current, key, length, arena_copy(steps->arena, &slot, sizeof slot));
    return slot;
}

/* The operation that differs only in stopping on overflow, or the same one. */
static int exact_form(int operation) {
    switch (operation) {
    case STEP(ADD): return STEP(ADD_EXACT);
    case STEP(SUB): return STEP(SUB_EXACT);
    case STEP(MUL): return STEP(MUL_EXACT);
    case STEP(SHL): return STEP(SHL_EXACT);
    default: return operation;
    }
}

static Slot add_step(Steps *steps, int operation, Slot a, Slot b, Slot c) {
    ptxloom_step step = {(uint16_t)operation, 0, a, b, c};
    ptxloom_step checked = {(uint16_t)exact_form(operation), 0, a, b, c};
    const Slot *known = recall(steps, &step, sizeof step);
    known = known ? known : recall(steps, &checked, sizeof checked);
    if (known)
        return *known;
    Slot result = operation <= STEP(TEST_LE) ? 0 : (Slot)steps->next_slot++;
    steps->slot_count = steps->next_slot > steps->slot_count ? steps->next_slot : steps->slot_count;
    steps->too_many |= steps->next_slot > UINT16_MAX;
    step.result = remember(steps, &step, sizeof step, result);
    VEC_PUSH(steps->arena, &steps->list, step);
    return result;
}

Slot steps_apply(Steps *steps, int operation, Slot a, Slot b) {
    int exact = exact_form(operation);
    uint64_t bits;
    if (exact == STEP(SUB_EXACT) && is_constant(steps, b, &bits) && bits != sign_bit)
        return steps_apply(steps, operation == exact ? STEP(ADD_EXACT) : STEP(ADD), a,
                           steps_constant(steps, 0 - bits));
    if (exact == STEP(ADD_EXACT) || exact == STEP(MUL_EXACT) || operation == STEP(OR)) {
        uint64_t identity = exact == STEP(MUL_EXACT);
        if (holds(steps, a, identity) || holds(steps, b, identity))
            return holds(steps, a, identity) ? b : a;
        return add_step(steps, operation, a < b ? a : b, a < b ? b : a, a < b ? a : b);
    }
    return add_step(steps, operation, a, b, a);
}

static Slot with_constant(Steps *steps, int operation, Slot a, uint64_t b) {
    return steps_apply(steps, operation, a, steps_constant(steps, b));
}

static Slot select_slot(Steps *steps, Slot condition, Slot a, Slot b) {
    return add_step(steps, STEP(WHERE), condition, a, b);
}

/* ---- Integers ---- */

static Slot cut_to(Steps *steps, ScalarType type, Slot slot) {
    unsigned bits = (unsigned)type_bits(type);
    if (bits == 64)
        return slot;
    if (type_is_signed(type))
        return with_constant(steps, STEP(EXTEND), slot, bits);
    return with_constant(steps, STEP(AND), slot, ((uint64_t)1 << bits) - 1);
}

static Slot wrapping(Steps *steps, ScalarType type, int operation, Slot a, Slot b) {
    bool exact = steps->exact && type == TYPE_I64;
    return cut_to(steps, type, steps_apply(steps, exact ? exact_form(operation) : operation, a, b));
}

static Slot divide(Steps *steps, Operation operation, ScalarType type, Slot a, Slot b) {
    bool is_unsigned = type == TYPE_U64;
    int shift = power_of_two(steps, b);
    if (operation == OP_MOD && shift >= 0)
        return with_constant(steps, STEP(AND), a, ((uint64_t)1 << shift) - 1);
    if (operation == OP_MOD)
        return steps_apply(steps, is_unsigned ? STEP(MOD_U) : STEP(MOD), a, b);
    if (shift == 0)
        return a;
    if (operation == OP_DIV && shift > 0)
        return with_constant(steps, is_unsigned ? STEP(SHR_U) : STEP(SHR), a, (uint64_t)shift);
    if (!is_unsigned && shift > 0)
        return with_constant(steps, STEP(CEIL_SHIFT), a, (uint64_t)shift);
    if (!is_unsigned)
        return cut_to(steps, type,
                      steps_apply(steps, operation == OP_DIV ? STEP(DIV) : STEP(CEIL_DIV), a, b));
    Slot quotient = steps_apply(steps, STEP(DIV_U), a, b);
    if (operation == OP_DIV)
        return quotient;
    Slot inexact = with_constant(steps, STEP(NE), steps_apply(steps, STEP(MOD_U), a, b), 0);
    return steps_apply(steps, STEP(ADD), quotient, inexact);
}

static Slot report_unsupported(Steps *steps, const Expr *expr) {
    bool is_operation = expr->kind == EXPR_OPERATION;
    report_error(steps->diagnostics, expr->location, "a launcher cannot work out `%s` on %s",
                 is_operation ? operation_spelling(expr->operation) : "this",
                 type_name(expr->type));
    report_hint(steps->diagnostics, "work it out in the calling program, and pass it as a param");
    steps->failed = true;
    return 0;
}

/* `type` is that of the first operand. */
static Slot integer_operation(Steps *steps, const Expr *expr, ScalarType type, Slot a, Slot b) {
    bool is_unsigned = type == TYPE_U64;
    switch (expr->operation) {
    case OP_ADD: return wrapping(steps, type, STEP(ADD), a, b);
    case OP_SUB: return wrapping(steps, type, STEP(SUB), a, b);
    case OP_MUL: return wrapping(steps, type, STEP(MUL), a, b);
    case OP_SHL: return wrapping(steps, type, STEP(SHL), a, b);
    case OP_NEG: return wrapping(steps, type, STEP(SUB), steps_constant(steps, 0), a);
    case OP_DIV:
    case OP_MOD:
    case OP_CEIL_DIV: return divide(steps, expr->operation, type, a, b);
    case OP_AND: return steps_apply(steps, STEP(AND), a, b);
    case OP_OR: return steps_apply(steps, STEP(OR), a, b);
    case OP_XOR: return steps_apply(steps, STEP(XOR), a, b);
    case OP_NOT:
        return with_constant(steps, STEP(XOR), a,
                             type_is_signed(type) ? UINT64_MAX
                                                  : (uint64_t)type_highest(type).integer);
    case OP_SHR: return steps_apply(steps, is_unsigned ? STEP(SHR_U) : STEP(SHR), a, b);
    case OP_EQ: return steps_apply(steps, STEP(EQ), a, b);
    case OP_NE: return steps_apply(steps, STEP(NE), a, b);
    case OP_LT: return steps_apply(steps, is_unsigned ? STEP(LT_U) : STEP(LT), a, b);
    case OP_LE: return steps_apply(steps, is_unsigned ? STEP(LE_U) : STEP(LE), a, b);
    case OP_MIN:
        return is_unsigned ? select_slot(steps, steps_apply(steps, STEP(LT_U), b, a), b, a)
                           : steps_apply(steps, STEP(MIN), a, b);
    case OP_MAX:
        return is_unsigned ? select_slot(steps, steps_apply(steps, STEP(LT_U), a, b), b, a)
                           : steps_apply(steps, STEP(MAX), a, b);
    case OP_ABS:
        if (!type_is_signed(type))
            return a;
        return steps_apply(steps, STEP(MAX), a,
                           wrapping(steps, type, STEP(SUB), steps_constant(steps, 0), a));
    case OP_BIT_LENGTH: return steps_apply(steps, STEP(BIT_LENGTH), a, a);
    default: return report_unsupported(steps, expr);
    }
}

/* ---- Floats ---- */

static uint64_t type_number(Steps *steps, ScalarType type) {
    steps->needs_version_2 |= type_table[type].table_number > PTXLOOM_TYPE_RECORD;
    return type_table[type].table_number;
}

static Slot to_double(Steps *steps, ScalarType type, Slot slot) {
    uint64_t bits;
    if (type == TYPE_F64)
        return slot;
    if (is_constant(steps, slot, &bits))
        return steps_constant(steps, f64_to_bits(constant_from_bits(type, bits).real));
    return with_constant(steps, STEP(DECODE_F), slot, type_number(steps, type));
}

static Slot from_double(Steps *steps, ScalarType type, Slot slot) {
    return type == TYPE_F64 ? slot
                            : with_constant(steps, STEP(ENCODE_F), slot, type_number(steps, type));
}

static Slot negate(Steps *steps, Slot value) {
    return with_constant(steps, STEP(XOR), value, sign_bit);
}

static Slot float_operation(Steps *steps, const Expr *expr, ScalarType type, Slot a, Slot b) {
    static const uint8_t direct[OP_COUNT] = {
        [OP_ADD] = STEP(ADD_F), [OP_SUB] = STEP(SUB_F),     [OP_MUL] = STEP(MUL_F),
        [OP_DIV] = STEP(DIV_F), [OP_DIVIDE] = STEP(DIV_F),  [OP_MIN] = STEP(MIN_F),
        [OP_MAX] = STEP(MAX_F), [OP_FLOOR] = STEP(FLOOR_F), [OP_ROUND] = STEP(ROUND_F),
        [OP_EQ] = STEP(EQ_F),   [OP_LT] = STEP(LT_F),       [OP_LE] = STEP(LE_F),
    };
    a = to_double(steps, type, a);
    b = to_double(steps, type, b);
    Slot result;
    switch (expr->operation) {
    case OP_NE:
        result = with_constant(steps, STEP(XOR), steps_apply(steps, STEP(EQ_F), a, b), 1);
        break;
    case OP_NEG: result = negate(steps, a); break;
    case OP_ABS: result = with_constant(steps, STEP(AND), a, ~sign_bit); break;
    case OP_CEIL:
        a = negate(steps, a);
        result = negate(steps, steps_apply(steps, STEP(FLOOR_F), a, a));
        break;
    default:
        if (!direct[expr->operation])
            return report_unsupported(steps, expr);
        result = steps_apply(steps, direct[expr->operation], a, b);
    }
    return expr->type == TYPE_BOOL ? result : from_double(steps, type, result);
}

/* ---- Casts ---- */

static Slot float_to_integer(Steps *steps, ScalarType to, Slot value) {
    Slot whole =
        steps_apply(steps, to == TYPE_U64 ? STEP(F_TO_UNSIGNED) : STEP(F_TO_SIGNED), value, value);
    if (type_bytes(to) == 8)
        return whole;
    whole = with_constant(steps, STEP(MAX), whole, (uint64_t)type_lowest(to).integer);
    return with_constant(steps, STEP(MIN), whole, (uint64_t)type_highest(to).integer);
}

static Slot cast(Steps *steps, ScalarType to, ScalarType from, Slot value) {
    if (to == from)
        return value;
    if (type_is_float(from)) {
        value = to_double(steps, from, value);
        if (to == TYPE_BOOL)
            return with_constant(steps, STEP(XOR), with_constant(steps, STEP(EQ_F), value, 0), 1);
        return type_is_float(to) ? from_double(steps, to, value)
                                 : float_to_integer(steps, to, value);
    }
    if (to == TYPE_BOOL)
        return with_constant(steps, STEP(NE), value, 0);
    if (!type_is_float(to))
        return from == TYPE_BOOL ? value : cut_to(steps, to, value);
    int operation = from == TYPE_U64 ? STEP(UNSIGNED_TO_F) : STEP(SIGNED_TO_F);
    return from_double(steps, to, with_constant(steps, operation, value, to != TYPE_F64));
}

/* Only signed integers differ in a slot from their bits in memory. */
static Slot reinterpret(Steps *steps, ScalarType to, ScalarType from, Slot value) {
    if (to == TYPE_BOOL)
        return with_constant(steps, STEP(NE), value, 0);
    return type_is_signed(to) == type_is_signed(from) ? value : cut_to(steps, to, value);
}

/* ---- Expressions ---- */

static Slot operation_value(Steps *steps, const Expr *expr) {
    Slot operands[3] = {0};
    int count = operation_operands(expr->operation);
    for (int i = 0; i < 3; i++)
        operands[i] = i < count ? steps_value(steps, expr->operands[i]) : operands[0];
    ScalarType type = expr->operands[0]->type;
    switch (expr->operation) {
    case OP_WHERE: return select_slot(steps, operands[0], operands[1], operands[2]);
    case OP_CAST: return cast(steps, expr->type, type, operands[0]);
    case OP_BITS: return reinterpret(steps, expr->type, type, operands[0]);
    default:
        return type_is_float(type) ? float_operation(steps, expr, type, operands[0], operands[1])
                                   : integer_operation(steps, expr, type, operands[0], operands[1]);
    }
}

Slot steps_address(Steps *steps, const Param *tensor) {
    if (tensor->kind != PARAM_SCRATCH)
        return (Slot)tensor->index;
    Slot offset = steps->scratch_offsets[tensor->index];
    return steps->exact ? offset : steps_apply(steps, STEP(ADD), steps->scratch_base, offset);
}

Slot steps_value(Steps *steps, const Expr *expr) {
    switch (expr->kind) {
    case EXPR_CONSTANT:
        return steps_constant(steps, type_is_float(expr->type)
                                         ? constant_to_bits(expr->type, expr->constant)
                                         : (uint64_t)expr->constant.integer);
    case EXPR_PARAM: return (Slot)expr->param->index;
    case EXPR_ADDRESS: return steps_address(steps, expr->param);
    case EXPR_SMS: steps->needs_version_2 = true; return (Slot)(steps->scratch_base + 1);
    case EXPR_OPERATION: break;
    default: return report_unsupported(steps, expr);
    }
    const uintptr_t key[2] = {(uintptr_t)expr, steps->exact};
    const Slot *known = recall(steps, key, sizeof key);
    return known ? *known : remember(steps, key, sizeof key, operation_value(steps, expr));
}

Slot steps_argument(Steps *steps, const Expr *expr) {
    while (expr_is(expr, OP_CAST) && type_is_integer(expr->type) &&
           !type_is_float(expr->operands[0]->type) && type_bytes(expr->type) == 4)
        expr = expr->operands[0];
    return steps_value(steps, expr);
}

/* Tests `(a & b) == 0` or `a % 16 == 0` in one step; false if the value has neither form. */
static bool test_low_bits(Steps *steps, const Expr *value) {
    if (!expr_is(value, OP_AND) && !expr_is(value, OP_MOD))
        return false;
    Slot a = steps_value(steps, value->operands[0]);
    const Expr *right = value->operands[1];
    uint64_t mask = (uint64_t)right->constant.integer - 1;
    if (value->operation == OP_AND)
        steps_apply(steps, STEP(TEST_CLEAR), a, steps_value(steps, right));
    else if (right->kind == EXPR_CONSTANT && right->constant.integer > 0 && !(mask & (mask + 1)))
        with_constant(steps, STEP(TEST_CLEAR), a, mask);
    else
        return false;
    return true;
}

static bool test_comparison(Steps *steps, const Expr *condition) {
    if (condition->kind != EXPR_OPERATION || !operation_is_comparison(condition->operation))
        return false;
    const Expr *left = condition->operands[0], *right = condition->operands[1];
    Operation operation = condition->operation;
    if (type_is_float(left->type) || operation == OP_NE ||
        (left->type == TYPE_U64 && operation != OP_EQ))
        return false;
    if (operation == OP_EQ && right->kind == EXPR_CONSTANT && right->constant.integer == 0 &&
        test_low_bits(steps, left))
        return true;
    Slot a = steps_value(steps, left), b = steps_value(steps, right);
    int test = operation == OP_LT ? STEP(TEST_LT) : STEP(TEST_LE);
    steps_apply(steps, operation == OP_EQ ? STEP(TEST_EQ) : test, a, b);
    return true;
}

void steps_test(Steps *steps, const Expr *condition) {
    const uintptr_t key = (uintptr_t)condition;
    if (recall(steps, &key, sizeof key))
        return;
    remember(steps, &key, sizeof key, 0);
    if (expr_is(condition, OP_AND)) {
        steps_test(steps, condition->operands[0]);
        steps_test(steps, condition->operands[1]);
    } else if (!test_comparison(steps, condition)) {
        Slot value = steps_value(steps, condition);
        if (!holds(steps, value, 1))
            steps_apply(steps, STEP(TEST), value, value);
    }
}
