/* Rewrites operations into those that are one PTX instruction each. What is launch-invariant is
 * left alone, since the host does that, unless it would have too many results to pass. */
#include "generator/transforms/passes.h"
#include "generator/transforms/scalar/casts.h"
#include "generator/transforms/scalar/math.h"

typedef struct Legalizer {
    Unit *unit;
    Graph *graph;
    ValueMap done;
    bool on_device; /* the launcher passes only params, and each thread derives the rest */
} Legalizer;

/* ---- Integer division ---- */

/* For 0 <= n < 2^31 and 1 <= d < 2^31, with 2^s the least power of two that is at least d, n / d is
 * n * ceil(2^(31 + s) / d) >> (31 + s). The launcher works out both constants. */
static Value *divide_by_multiplying(Graph *graph, Value *dividend, Value *divisor) {
    Value *wide = cast(graph, TYPE_I64, divisor);
    Value *shift = with_integer(
        graph, OP_ADD, unary(graph, OP_BIT_LENGTH, with_integer(graph, OP_SUB, wide, 1)), 31);
    Value *factor =
        binary(graph, OP_CEIL_DIV, binary(graph, OP_SHL, integer(graph, TYPE_I64, 1), shift), wide);
    Value *product =
        operate(graph, OP_MUL_WIDE, TYPE_U64,
                (Value *[4]){cast(graph, TYPE_U32, dividend), cast(graph, TYPE_U32, factor)});
    return cast(graph, dividend->type,
                binary(graph, OP_SHR, product, cast(graph, TYPE_I32, shift)));
}

/* Of a dividend that is not negative, by a positive divisor. */
static Value *divide_non_negative(Graph *graph, Value *a, Value *b) {
    if (type_bytes(a->type) == 4 && b->launch_invariant && b->known.high <= INT32_MAX &&
        a->known.high <= INT32_MAX)
        return divide_by_multiplying(graph, a, b);
    ScalarType type = type_bytes(a->type) == 4 ? TYPE_U32 : TYPE_U64;
    return cast(graph, a->type,
                binary(graph, OP_QUOTIENT, cast(graph, type, a), cast(graph, type, b)));
}

/* By a divisor that is not 0. */
static Value *floor_divide(Graph *graph, Value *a, Value *b) {
    if (!type_is_signed(a->type) || (known_non_negative(a) && known_non_negative(b)))
        return divide_non_negative(graph, a, b);
    if (known_non_negative(b)) { /* for a negative a, a / b is ~(~a / b) */
        Value *sign = with_integer(graph, OP_SHR, a, type_bytes(a->type) * 8 - 1);
        return binary(graph, OP_XOR, divide_non_negative(graph, binary(graph, OP_XOR, a, sign), b),
                      sign);
    }
    /* The lowest integer over -1 overflows, which PTX leaves undefined. */
    Value *negates = with_integer(graph, OP_EQ, b, -1);
    Value *quotient =
        binary(graph, OP_QUOTIENT, a, where(graph, negates, integer(graph, b->type, 1), b));
    quotient = where(graph, negates, unary(graph, OP_NEG, a), quotient);
    Value *inexact = binary(graph, OP_NE, binary(graph, OP_MUL, quotient, b), a);
    Value *negative = with_integer(graph, OP_LT, binary(graph, OP_XOR, a, b), 0);
    return where(graph, binary(graph, OP_AND, inexact, negative),
                 with_integer(graph, OP_SUB, quotient, 1), quotient);
}

static Value *expand_division(Graph *graph, Operation operation, Value *a, Value *b) {
    Value *zero = integer(graph, b->type, 0), *by_zero = binary(graph, OP_EQ, b, zero);
    Value *divisor = where(graph, by_zero, integer(graph, b->type, 1), b);
    bool shifts = is_constant(b) && is_power_of_two(b->constant.integer);
    Value *result = shifts ? binary(graph, OP_DIV, a, b) : floor_divide(graph, a, divisor);
    Value *remainder = binary(graph, OP_SUB, a, binary(graph, OP_MUL, result, divisor));
    if (operation == OP_MOD)
        return remainder;
    if (operation == OP_CEIL_DIV)
        result = where(graph, binary(graph, OP_EQ, remainder, zero), result,
                       with_integer(graph, OP_ADD, result, 1));
    return where(graph, by_zero, zero, result);
}

/* ---- The rest ---- */

/* PTX takes a count of 32 bits, and shifts everything out when that is too large as a u32. */
static Value *shift_count(Graph *graph, Value *count) {
    if (type_bytes(count->type) == 8 && !known_within(count, INT32_MIN, INT32_MAX))
        count = with_integer(graph, OP_MIN, cast(graph, TYPE_U64, count), 64);
    return cast(graph, TYPE_I32, count);
}

static Value *expand_bits(Legalizer *legalizer, ScalarType type, Value *value) {
    if (value->type == TYPE_BOOL)
        value = expand_cast(legalizer->unit, TYPE_U8, value);
    if (type == TYPE_BOOL)
        return expand_cast(legalizer->unit, type, reinterpret(legalizer->graph, TYPE_U8, value));
    return reinterpret(legalizer->graph, type, value);
}

/* A zero and a NaN are their own signs. */
static Value *expand_sign(Graph *graph, Value *value) {
    Value *zero = integer(graph, value->type, 0);
    if (type_is_float(value->type))
        return where(graph, binary(graph, OP_LT, zero, unary(graph, OP_ABS, value)),
                     binary(graph, OP_COPYSIGN, integer(graph, value->type, 1), value), value);
    value = with_integer(graph, OP_MIN, value, 1);
    return type_is_signed(value->type) ? with_integer(graph, OP_MAX, value, -1) : value;
}

static Value *expand(Legalizer *legalizer, const Value *value, Value *const *operands) {
    Graph *graph = legalizer->graph;
    Operation operation = value->operation;
    Value *a = operands[0], *b = operands[value->count - 1];
    bool on_bools = b->type == TYPE_BOOL;
    switch (operation) {
    case OP_DIV:
    case OP_MOD:
    case OP_CEIL_DIV:
        if (type_is_float(value->type))
            break;
        return expand_division(graph, operation, a, b);
    case OP_SHL:
    case OP_SHR: return binary(graph, operation, a, shift_count(graph, b));
    case OP_CAST: return expand_cast(legalizer->unit, value->type, a);
    case OP_BITS: return expand_bits(legalizer, value->type, a);
    case OP_ENCODE_E2M1:
    case OP_ENCODE_E8M0:
    case OP_DECODE_E8M0: return expand_code(legalizer->unit, operation, a);
    case OP_SIGN: return expand_sign(graph, a);
    case OP_TF32:
        return reinterpret(graph, TYPE_F32,
                           with_integer(graph, OP_AND, reinterpret(graph, TYPE_U32, a), -8192));
    case OP_WHERE:
        if (!on_bools)
            break;
        return binary(graph, OP_OR, binary(graph, OP_AND, a, operands[1]),
                      binary(graph, OP_AND, unary(graph, OP_NOT, a), b));
    default: break;
    }
    return type_is_float(value->type) ? expand_math(graph, operation, operands) : NULL;
}

static Value *as_argument(Graph *graph, Value *value) {
    Value *argument = pure_value(graph, (Value){VALUE_ARGUMENT, value->type, .argument = value});
    refine_known(argument, value->known);
    return argument;
}

static Value *legalized(Legalizer *legalizer, Value *value) {
    Value *result = value_map_get(&legalizer->done, value), *operands[4] = {0};
    if (result || value->pinned || is_constant(value) ||
        (value->launch_invariant && !legalizer->on_device))
        return result ? result : value;
    if (value->kind == VALUE_PARAM ||
        value->kind == VALUE_HOST) /* so that nothing made from it is launch-invariant */
        return as_argument(legalizer->graph, value);
    for (int i = 0; i < value->count; i++)
        operands[i] = legalized(legalizer, value->operands[i]);
    if (value->kind == VALUE_OPERATION)
        result = expand(legalizer, value, operands);
    if (!result)
        result = rebuild(legalizer->graph, value, operands);
    if (!is_constant(result))
        refine_known(result, value->known);
    value_map_set(&legalizer->done, value, result);
    return result;
}

static Value *legalized_operand(void *context, Value *user, int index) {
    return legalized(context, user->operands[index]);
}

/* At most this many launch-invariant values would be passed. An operation of many instructions,
 * such as a division, may derive a few more from its operand. */
static int count_arguments(Graph *graph) {
    enum { MOST_DERIVED = 6 };
    ValueList ops = pinned_values(graph, graph->body), users = values_used_by(graph, ops);
    ValueMap passed = {.arena = graph->arena}, derived = passed;
    FOR_EACH (Value *, op, ops)
        VEC_PUSH(graph->arena, &users, *op);
    FOR_EACH (Value *, item, users) {
        const Value *user = *item;
        bool derives = user->kind == VALUE_OPERATION && operation_table[user->operation].cost > 1;
        for (int i = 0; i < user->count && !user->launch_invariant; i++) {
            Value *operand = user->operands[i];
            if (operand->launch_invariant && !is_constant(operand))
                value_map_set(derives ? &derived : &passed, operand, operand);
        }
    }
    return passed.count + MOST_DERIVED * derived.count;
}

void legalize_operations(Unit *unit) {
    Graph *graph = unit->graph;
    enum { KEPT_FOR_LOWERING = 16 };
    Legalizer legalizer = {unit,
                           graph,
                           {.arena = graph->arena},
                           count_arguments(graph) > MOST_ARGUMENTS - KEPT_FOR_LOWERING};
    rewrite_graph(graph, &(Rewriter){.operand = legalized_operand, .context = &legalizer});
}
