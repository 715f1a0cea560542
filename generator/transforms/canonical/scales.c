#include "generator/transforms/canonical/scales.h"

/* All that a value can be: a multiple of 2^`least` below 2^`most`, with so many digits. */
typedef struct Precision {
    int digits, least, most;
} Precision;

static const Precision UNBOUNDED = {64, -1024, 1024};

static Precision precision_of_type(ScalarType type) {
    if (type_bits(type) > 16)
        return UNBOUNDED;
    NarrowFormat format = type_narrow_format(type);
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    return (Precision){type_table[type].digits, 1 - bias - format.fraction_bits,
                       bias + 1 + (type == TYPE_E4M3)};
}

static Precision precision_of(const Value *value) {
    if (is_operation(value, OP_WHERE) && is_number(value->operands[2], 0))
        return precision_of(value->operands[1]);
    if (is_operation(value, OP_CAST) && type_bits(value->type) >= 32 && type_is_float(value->type))
        return precision_of(value->operands[0]);
    if (is_operation(value, OP_DECODE_E2M1))
        return (Precision){type_table[TYPE_E2M1].digits, -1, 3};
    if (is_operation(value, OP_DECODE_E8M0)) /* a power of two adds no digit to a product */
        return (Precision){0, UNBOUNDED.least, UNBOUNDED.most};
    if (type_is_float(value->type))
        return precision_of_type(value->type);
    if (value->type == TYPE_U64 || !known_within(value, INT16_MIN, INT16_MAX))
        return UNBOUNDED;
    int64_t below = -value->known.low - 1, high = value->known.high;
    int digits = log2_of((uint64_t)(below > high ? below : high)) + 1;
    return (Precision){digits, 0, digits + (below >= 0)};
}

/* bf16 and tf32, for which TYPE_F32 stands, have the range of the f32 that the factors multiply in.
 */
static bool holds(ScalarType type, Precision precision) {
    Precision half = precision_of_type(TYPE_F16);
    return precision.digits <= type_table[type == TYPE_F32 ? TYPE_F16 : type].digits &&
           (type != TYPE_F16 || (precision.least >= half.least && precision.most <= half.most));
}

ValueList group_factors(Unit *unit, ValueList factors, AxisSet summed) {
    static const ScalarType types[] = {TYPE_F16, TYPE_BF16, TYPE_F32};
    Graph *graph = unit->graph;
    AxisSet first = 0;
    FOR_EACH (Value *, factor, factors) {
        if ((*factor)->type != TYPE_F32)
            return factors;
        first = (((*factor)->axes & ~summed) | first) == ((*factor)->axes & ~summed)
                    ? (*factor)->axes & ~summed
                    : first;
    }
    Value *sides[2] = {NULL, NULL};
    Precision precisions[2] = {{0}};
    FOR_EACH (Value *, factor, factors) {
        int side = ((*factor)->axes & ~summed & ~first) != 0;
        Precision own = precision_of(*factor), *all = &precisions[side];
        *all = (Precision){all->digits + own.digits, all->least + own.least, all->most + own.most};
        sides[side] = sides[side] ? binary(graph, OP_MUL, sides[side], *factor) : *factor;
    }
    for (int i = 0; sides[0] && sides[1] && i < COUNT_OF(types); i++) {
        if (!holds(types[i], precisions[0]) || !holds(types[i], precisions[1]))
            continue;
        ValueList grouped = {0};
        for (int side = 0; side < 2; side++) {
            Value *narrow = types[i] == TYPE_F32
                                ? unary(graph, OP_TF32, sides[side])
                                : cast(graph, TYPE_F32, cast(graph, types[i], sides[side]));
            VEC_PUSH(graph->arena, &grouped, narrow);
        }
        return grouped;
    }
    return factors;
}
