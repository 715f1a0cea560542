#include "generator/support/types.h"

#include <assert.h>
#include <math.h>

const TypeInfo type_table[TYPE_COUNT] = {
#define X(type, name, bits, family, digits, promoted, number) \
    {name, bits, FAMILY_##family, digits, TYPE_##promoted, number},
    SCALAR_TYPES(X)
#undef X
};

const char *type_name(ScalarType type) {
    return type_table[type].name;
}

bool type_holds(ScalarType wide, ScalarType narrow) {
    const TypeInfo *to = &type_table[wide], *from = &type_table[narrow];
    if (wide == TYPE_E8M0) /* it has no zero */
        return narrow == TYPE_E8M0;
    if (to->digits < from->digits)
        return false;
    if (type_is_float(narrow)) /* the bits that are not digits are the exponent's */
        return type_is_float(wide) && to->bits - to->digits >= from->bits - from->digits;
    return type_is_float(wide) || type_is_signed(wide) || !type_is_signed(narrow);
}

ScalarType type_find(const char *name) {
    int type = 0;
    while (type < TYPE_COUNT && strcmp(type_name((ScalarType)type), name) != 0)
        type++;
    return (ScalarType)type;
}

NarrowFormat type_narrow_format(ScalarType type) {
    switch (type) {
    case TYPE_E4M3: return NARROW_E4M3;
    case TYPE_E5M2: return NARROW_E5M2;
    case TYPE_BF16: return NARROW_BF16;
    default: assert(type == TYPE_F16); return NARROW_F16;
    }
}

static uint64_t all_ones(ScalarType type) {
    return UINT64_MAX >> (64 - type_bits(type));
}

static const double e2m1_magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

/* To nearest even, saturating. NaN gives 6, as the hardware's conversion does. */
static uint64_t encode_e2m1(double real) {
    uint64_t code = 0;
    for (; code < 7; code++) {
        double middle = (e2m1_magnitudes[code] + e2m1_magnitudes[code + 1]) / 2;
        if (fabs(real) < middle || (fabs(real) == middle && code % 2 == 0))
            break;
    }
    return code | (signbit(real) && !isnan(real) ? 8 : 0);
}

/* The magnitude, rounded up and saturating. */
static uint64_t encode_e8m0(double real) {
    if (isnan(real))
        return 0xff;
    int exponent;
    double fraction = frexp(fmin(fmax(fabs(real), 0x1p-127), 0x1p127), &exponent);
    int biased = exponent + 127 - (fraction == 0.5);
    return (uint64_t)biased;
}

uint64_t constant_to_bits(ScalarType type, Constant constant) {
    if (type == TYPE_E2M1)
        return encode_e2m1(constant.real);
    if (type == TYPE_E8M0)
        return encode_e8m0(constant.real);
    if (type == TYPE_F64)
        return f64_to_bits(constant.real);
    if (type == TYPE_F32)
        return f32_to_bits((float)constant.real);
    if (type_is_float(type))
        return narrow_encode(type_narrow_format(type), constant.real);
    return (uint64_t)constant.integer & all_ones(type);
}

Constant constant_from_bits(ScalarType type, uint64_t bits) {
    bits &= all_ones(type);
    if (type == TYPE_E2M1)
        return (Constant){.real = (bits & 8 ? -1 : 1) * e2m1_magnitudes[bits & 7]};
    if (type == TYPE_E8M0)
        return (Constant){.real = bits == 0xff ? NAN : ldexp(1, (int)bits - 127)};
    if (type == TYPE_F64)
        return (Constant){.real = f64_from_bits(bits)};
    if (type == TYPE_F32)
        return (Constant){.real = f32_from_bits((uint32_t)bits)};
    if (type_is_float(type))
        return (Constant){.real = narrow_decode(type_narrow_format(type), (uint32_t)bits)};
    if (type == TYPE_BOOL)
        return (Constant){.integer = bits != 0};
    if (type_is_signed(type) && bits > all_ones(type) / 2)
        bits |= ~all_ones(type);
    return (Constant){.integer = (int64_t)bits};
}

Constant type_lowest(ScalarType type) {
    if (type_is_float(type))
        return (Constant){.real = -INFINITY};
    return (Constant){.integer = type_is_signed(type) ? -type_highest(type).integer - 1 : 0};
}

Constant type_highest(ScalarType type) {
    if (type_is_float(type))
        return (Constant){.real = INFINITY};
    return constant_from_bits(type, all_ones(type) >> (type_is_signed(type) ? 1 : 0));
}

static Constant float_to_integer(ScalarType to, double real) {
    double beyond = ldexp(1, type_table[to].digits);
    if (isnan(real))
        return (Constant){.integer = 0};
    if (real >= beyond)
        return type_highest(to);
    if (real <= (double)type_lowest(to).integer)
        return type_lowest(to);
    return (Constant){.integer = real < 0 ? (int64_t)real : (int64_t)(uint64_t)real};
}

/* An integer as a double. Unless that is the end, low bits that a double cannot hold are gathered
 * into one that it can, so that the rounding to come is the only one. */
static double integer_to_real(ScalarType to, ScalarType from, int64_t integer) {
    bool negative = from != TYPE_U64 && integer < 0;
    uint64_t magnitude = negative ? 0 - (uint64_t)integer : (uint64_t)integer;
    if (to != TYPE_F64 && magnitude >> 53 && magnitude & 0xfff)
        magnitude = (magnitude & ~(uint64_t)0xfff) | 0x800;
    return negative ? -(double)magnitude : (double)magnitude;
}

Constant constant_convert(ScalarType to, ScalarType from, Constant constant) {
    if (to == TYPE_BOOL)
        return (Constant){.integer = type_is_float(from) ? constant.real != 0 : !!constant.integer};
    if (!type_is_float(to))
        return type_is_float(from) ? float_to_integer(to, constant.real)
                                   : constant_from_bits(to, (uint64_t)constant.integer);
    if (!type_is_float(from))
        constant.real = integer_to_real(to, from, constant.integer);
    return constant_from_bits(to, constant_to_bits(to, constant));
}
