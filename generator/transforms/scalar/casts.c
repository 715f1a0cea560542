#include "generator/transforms/scalar/casts.h"

#include <math.h>

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127 };

static int bias_of(NarrowFormat format) {
    return (1 << (format.exponent_bits - 1)) - 1;
}

/* ---- fp8 where there are no instructions for it ---- */

static Value *encode_fp8(Graph *graph, ScalarType type, Value *value) {
    NarrowFormat format = type_narrow_format(type);
    int dropped = F32_FRACTION_BITS - format.fraction_bits, bias = bias_of(format);
    Value *size = with_real(graph, OP_MIN, unary(graph, OP_ABS, value),
                            narrow_decode(format, narrow_encode(format, INFINITY)));
    Value *bits = reinterpret(graph, TYPE_U32, size);
    Value *odd = with_integer(graph, OP_AND, with_integer(graph, OP_SHR, bits, dropped), 1);
    Value *rounded =
        with_integer(graph, OP_ADD, binary(graph, OP_ADD, bits, odd), (1 << (dropped - 1)) - 1);
    Value *normal = with_integer(graph, OP_SUB, with_integer(graph, OP_SHR, rounded, dropped),
                                 (F32_BIAS - bias) << format.fraction_bits);
    /* Adding a number whose last place is the least subnormal rounds to a count of those. */
    Value *lifted = with_real(graph, OP_ADD, size, ldexp(1, 1 - bias + dropped));
    Value *subnormal = with_integer(graph, OP_AND, reinterpret(graph, TYPE_U32, lifted), 0x7f);
    Value *code =
        where(graph, with_real(graph, OP_LT, size, ldexp(1, 1 - bias)), subnormal, normal);
    Value *sign = with_integer(
        graph, OP_AND, with_integer(graph, OP_SHR, reinterpret(graph, TYPE_U32, value), 24), 0x80);
    code = where(graph, binary(graph, OP_EQ, value, value), binary(graph, OP_OR, code, sign),
                 integer(graph, TYPE_U32, 0x7f));
    return reinterpret(graph, type, cast(graph, TYPE_U8, code));
}

/* ---- bf16 likewise: it is the top half of an f32 ---- */

static Value *decode_bf16(Graph *graph, Value *value) {
    Value *bits = cast(graph, TYPE_U32, reinterpret(graph, TYPE_U16, value));
    return reinterpret(graph, TYPE_F32, with_integer(graph, OP_SHL, bits, 16));
}

static Value *encode_bf16(Graph *graph, Value *value) {
    Value *bits = reinterpret(graph, TYPE_U32, value);
    Value *odd = with_integer(graph, OP_AND, with_integer(graph, OP_SHR, bits, 16), 1);
    Value *rounded = with_integer(graph, OP_ADD, binary(graph, OP_ADD, bits, odd), 0x7fff);
    Value *code = where(graph, binary(graph, OP_EQ, value, value),
                        with_integer(graph, OP_SHR, rounded, 16), integer(graph, TYPE_U32, 0x7fff));
    return reinterpret(graph, TYPE_BF16, cast(graph, TYPE_U16, code));
}

/* ---- By way of f32 ---- */

static Value *widen_narrow_float(Unit *unit, Value *value) {
    Graph *graph = unit->graph;
    if (value->type == TYPE_BF16 && !unit_has(unit, HAS_BF16))
        return decode_bf16(graph, value);
    if (!type_is_fp8(value->type))
        return cast(graph, TYPE_F32, value);
    return cast(graph, TYPE_F32, cast(graph, TYPE_F16, value));
}

/* An f32 that rounds to a narrower type just as the value would. Rounding to nearest twice would
 * not do, so this truncates and keeps a last bit set if anything was lost. */
static Value *round_to_odd(Graph *graph, Value *value) {
    if (value->type == TYPE_F32 ||
        (value->type != TYPE_U64 && known_within(value, -(1 << 24), 1 << 24)))
        return cast(graph, TYPE_F32, value);
    Value *truncated = operate(graph, OP_CAST_TOWARD_ZERO, TYPE_F32, (Value *[4]){value});
    Value *bits = reinterpret(graph, TYPE_U32, truncated);
    Value *exact = binary(graph, OP_EQ, cast(graph, value->type, truncated), value);
    return reinterpret(graph, TYPE_F32,
                       where(graph, exact, bits, with_integer(graph, OP_OR, bits, 1)));
}

static Value *to_narrow_float(Unit *unit, ScalarType type, Value *value) {
    Graph *graph = unit->graph;
    if (type == TYPE_F16 && value->type == TYPE_F64)
        return cast(graph, type, value);
    /* An integer that f32 rounds is beyond the range of all but bf16. */
    bool exact_enough = type_is_integer(value->type) && type != TYPE_BF16;
    value = exact_enough ? cast(graph, TYPE_F32, value) : round_to_odd(graph, value);
    if (type == TYPE_BF16 && !unit_has(unit, HAS_BF16))
        return encode_bf16(graph, value);
    return type_is_fp8(type) && !unit_has(unit, HAS_FP8) ? encode_fp8(graph, type, value)
                                                         : cast(graph, type, value);
}

static Value *float_to_integer(Graph *graph, ScalarType type, Value *value) {
    Value *result = cast(graph, type_promoted(type), value);
    if (value->type == TYPE_F64 || type_bytes(type) == 8) /* these do not turn NaN into 0 */
        result = where(graph, binary(graph, OP_EQ, value, value), result,
                       integer(graph, result->type, 0));
    if (type_bytes(type) < 4)
        result = with_integer(graph, OP_MIN,
                              with_integer(graph, OP_MAX, result, type_lowest(type).integer),
                              type_highest(type).integer);
    return cast(graph, type, result);
}

Value *expand_cast(Unit *unit, ScalarType type, Value *value) {
    Graph *graph = unit->graph;
    if (value->type == type || (type_is_integer(type) && type_is_integer(value->type)))
        return cast(graph, type, value);
    if (value->type == TYPE_BOOL)
        return where(graph, value, integer(graph, type, 1), integer(graph, type, 0));
    if (type_is_fp8(value->type) && type == TYPE_F16)
        return cast(graph, type, value);
    if (type_bytes(value->type) < 4)
        value = type_is_float(value->type) ? widen_narrow_float(unit, value)
                                           : cast(graph, TYPE_I32, value);
    if (type == TYPE_BOOL)
        return with_integer(graph, OP_NE, value, 0);
    if (type_is_integer(type))
        return float_to_integer(graph, type, value);
    return type_bytes(type) < 4 ? to_narrow_float(unit, type, value) : cast(graph, type, value);
}

/* ---- e2m1 and e8m0 ---- */

/* The codes of 0, 0.5, 1, 1.5, 2, 3, 4 and 6 lie on three lines, and the lowest line holds. Adding
 * 2^23 rounds each to a whole number, in the low bits. */
static Value *encode_e2m1(Graph *graph, Value *value) {
    static const double lines[][2] = {{2, 0}, {1, 2}, {0.5, 4}};
    Value *size = unary(graph, OP_ABS, value);
    Value *code = reinterpret(graph, TYPE_U32, real(graph, TYPE_F32, 0x1p23 + 7));
    for (int i = 0; i < COUNT_OF(lines); i++) {
        Value *rounded = ternary(graph, OP_FMA, size, real(graph, TYPE_F32, lines[i][0]),
                                 real(graph, TYPE_F32, 0x1p23 + lines[i][1]));
        code = binary(graph, OP_MIN, code, reinterpret(graph, TYPE_U32, rounded));
    }
    code = with_integer(graph, OP_AND, code, 7);
    return where(graph, with_real(graph, OP_LT, value, 0), with_integer(graph, OP_OR, code, 8),
                 code);
}

/* Any fraction carries into the exponent. The least value, 2^-127, is a subnormal in f32. */
static Value *encode_e8m0(Graph *graph, Value *value) {
    enum { FRACTION = (1 << F32_FRACTION_BITS) - 1, HIGHEST = 254 };
    Value *bits = with_integer(graph, OP_AND, reinterpret(graph, TYPE_U32, value), INT32_MAX);
    Value *code =
        with_integer(graph, OP_SHR, with_integer(graph, OP_ADD, bits, FRACTION), F32_FRACTION_BITS);
    code = where(graph, with_integer(graph, OP_LE, bits, 1 << (F32_FRACTION_BITS - 1)),
                 integer(graph, TYPE_U32, 0), with_integer(graph, OP_MIN, code, HIGHEST));
    return where(graph, binary(graph, OP_EQ, value, value), code,
                 integer(graph, TYPE_U32, HIGHEST + 1));
}

/* It is the exponent of a bf16. One bit of fraction makes 2^-127 of the lowest, and NaN of the
 * highest. */
static Value *decode_e8m0(Graph *graph, Value *code) {
    Value *bits = with_integer(graph, OP_SHL, code, 7);
    Value *is_normal = with_integer(graph, OP_LT, with_integer(graph, OP_SUB, code, 1), 254);
    return where(graph, is_normal, bits, with_integer(graph, OP_OR, bits, 0x40));
}

Value *expand_code(Unit *unit, Operation operation, Value *value) {
    Graph *graph = unit->graph;
    if (operation == OP_ENCODE_E2M1 && unit_has(unit, HAS_FP4))
        return operate(graph, operation, TYPE_U8, (Value *[4]){round_to_odd(graph, value)});
    if (operation == OP_ENCODE_E2M1 || operation == OP_ENCODE_E8M0) {
        value = round_to_odd(graph, value);
        return cast(graph, TYPE_U8,
                    (operation == OP_ENCODE_E2M1 ? encode_e2m1 : encode_e8m0)(graph, value));
    }
    value = decode_e8m0(graph, cast(graph, TYPE_U32, value));
    return reinterpret(graph, TYPE_BF16, cast(graph, TYPE_U16, value));
}
