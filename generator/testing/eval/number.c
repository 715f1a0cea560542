/* What numbers of every type share: intervals, memory, conversions, and the choice of operator. */
#include "generator/testing/eval/number.h"

#include "base/vec.h"

#include <float.h>

/* ---- Intervals ---- */

Number number_anything(ScalarType type, Constant value) {
    if (type_is_float(type))
        return real_between(value.real, -INFINITY, INFINITY);
    if (type == TYPE_BOOL)
        return (Number){value, {.integer = 0}, {.integer = 1}};
    uint64_t lowest = type_is_signed(type) ? (uint64_t)1 << (type_bits(type) - 1) : 0;
    return (Number){value,
                    {.integer = integer_wrap(type, lowest)},
                    {.integer = integer_wrap(type, lowest - 1)}};
}

bool number_is_anything(ScalarType type, const Number *number) {
    Number anything = number_anything(type, number->value);
    return number->low.integer == anything.low.integer &&
           number->high.integer == anything.high.integer;
}

Number number_either(ScalarType type, const Number *first, const Number *second) {
    Number either = *first;
    if (!type_is_float(type)) {
        if (integer_less(type, second->low.integer, first->low.integer))
            either.low = second->low;
        if (integer_less(type, first->high.integer, second->high.integer))
            either.high = second->high;
        return either;
    }
    if (!isnan(first->low.real) != !isnan(second->low.real))
        return number_anything(type, first->value);
    either.low.real = fmin(first->low.real, second->low.real);
    either.high.real = fmax(first->high.real, second->high.real);
    return either;
}

bool numbers_overlap(ScalarType type, const Number *a, const Number *b) {
    if (!type_is_float(type))
        return !integer_less(type, a->high.integer, b->low.integer) &&
               !integer_less(type, b->high.integer, a->low.integer);
    if (real_is_anything(a) || real_is_anything(b) || (isnan(a->low.real) && isnan(b->low.real)))
        return true;
    return a->low.real <= b->high.real && b->low.real <= a->high.real;
}

/* ---- Float types ---- */

static const struct {
    double epsilon, tiniest;
} float_types[TYPE_COUNT] = {
    [TYPE_E2M1] = {0.5, 0.5},         [TYPE_E8M0] = {1, 0x1p-127},
    [TYPE_E4M3] = {0x1p-3, 0x1p-9},   [TYPE_E5M2] = {0x1p-2, 0x1p-16},
    [TYPE_BF16] = {0x1p-7, 0x1p-133}, [TYPE_F16] = {0x1p-10, 0x1p-24},
    [TYPE_F32] = {0x1p-23, 0x1p-149}, [TYPE_F64] = {0x1p-52, 0x1p-1074},
};

double real_epsilon(ScalarType type) {
    return float_types[type].epsilon;
}

double real_tiniest(ScalarType type) {
    return float_types[type].tiniest;
}

static inline double round_to(NarrowFormat format, double value) {
    return narrow_decode(format, narrow_encode(format, value));
}

/* gcc 12 drops a cast to float and back when it vectorises two of them. */
static double round_to_single(double value) {
    volatile float rounded = (float)value;
    return rounded;
}

static double round_to_e2m1(double value) {
    double size = isnan(value) ? 6 : fmin(fabs(value), 6), step = size < 2 ? 0.5 : size < 4 ? 1 : 2;
    return (value < 0 ? -step : step) * nearbyint(size / step);
}

static double round_to_e8m0(double value) {
    double size = fmax(fmin(fabs(value), 0x1p127), 0x1p-127), below = ldexp(1, ilogb(size));
    return isnan(value) ? value : below == size ? size : 2 * below;
}

double real_round(ScalarType type, double value) {
    switch (type) {
    case TYPE_E2M1: return round_to_e2m1(value);
    case TYPE_E8M0: return round_to_e8m0(value);
    case TYPE_E4M3: return round_to(NARROW_E4M3, value);
    case TYPE_E5M2: return round_to(NARROW_E5M2, value);
    case TYPE_BF16: return round_to(NARROW_BF16, value);
    case TYPE_F16: return round_to(NARROW_F16, value);
    case TYPE_F32: return round_to_single(value);
    default: return value;
    }
}

Number real_widen(ScalarType type, Number number, double error) {
    if (!(error < INFINITY))
        return real_is_exact(&number) && !isfinite(number.low.real)
                   ? number
                   : number_anything(type, number.value);
    number.low.real -= error;
    number.high.real += error;
    if (type == TYPE_F32 && (number.high.real > FLT_MAX || number.low.real < -FLT_MAX))
        return real_between(round_to_single(number.value.real), round_to_single(number.low.real),
                            round_to_single(number.high.real));
    return number;
}

/* ---- Memory ---- */

/* Each case has its size and format as constants, which makes it several times as fast. */
static inline uint64_t get(const void *bytes, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    return bits;
}

static inline void put(void *bytes, size_t size, uint64_t bits) {
    memcpy(bytes, &bits, size);
}

static double e2m1_value(uint64_t code) {
    double size =
        code & 6 ? ldexp(2 + (double)(code & 1), (int)(code >> 1 & 3) - 2) : (double)(code & 1) / 2;
    return code & 8 ? -size : size;
}

static uint64_t e2m1_code(double value) {
    uint64_t code = signbit(value) && !isnan(value) ? 8 : 0;
    while (e2m1_value(code) != round_to_e2m1(value))
        code++;
    return code;
}

Constant scalar_read(ScalarType type, const void *bytes) {
    switch (type) {
    case TYPE_E2M1: return (Constant){.real = e2m1_value(get(bytes, 1))};
    case TYPE_E8M0:
        return (Constant){.real = get(bytes, 1) == 0xff ? NAN : ldexp(1, (int)get(bytes, 1) - 127)};
    case TYPE_BOOL: return (Constant){.integer = get(bytes, 1) != 0};
    case TYPE_I4:
    case TYPE_U4:
    case TYPE_I8:
    case TYPE_U8: return (Constant){.integer = integer_wrap(type, get(bytes, 1))};
    case TYPE_I16:
    case TYPE_U16: return (Constant){.integer = integer_wrap(type, get(bytes, 2))};
    case TYPE_I32:
    case TYPE_U32: return (Constant){.integer = integer_wrap(type, get(bytes, 4))};
    case TYPE_E4M3: return (Constant){.real = narrow_decode(NARROW_E4M3, (uint32_t)get(bytes, 1))};
    case TYPE_E5M2: return (Constant){.real = narrow_decode(NARROW_E5M2, (uint32_t)get(bytes, 1))};
    case TYPE_BF16: return (Constant){.real = f32_from_bits((uint32_t)get(bytes, 2) << 16)};
    case TYPE_F16: return (Constant){.real = narrow_decode(NARROW_F16, (uint32_t)get(bytes, 2))};
    case TYPE_F32: return (Constant){.real = f32_from_bits((uint32_t)get(bytes, 4))};
    default: return (Constant){.integer = (int64_t)get(bytes, 8)};
    }
}

void scalar_write(ScalarType type, Constant value, void *bytes) {
    switch (type) {
    case TYPE_I4:
    case TYPE_U4: put(bytes, 1, (uint64_t)value.integer & 15); break;
    case TYPE_E2M1: put(bytes, 1, e2m1_code(value.real)); break;
    case TYPE_E8M0:
        put(bytes, 1, isnan(value.real) ? 0xff : (uint64_t)ilogb(round_to_e8m0(value.real)) + 127);
        break;
    case TYPE_E4M3: put(bytes, 1, narrow_encode(NARROW_E4M3, value.real)); break;
    case TYPE_E5M2: /* its infinity follows its largest value; only a cast saturates that */
        put(bytes, 1, narrow_encode(NARROW_E5M2, value.real) + (isinf(value.real) != 0));
        break;
    case TYPE_BF16: put(bytes, 2, narrow_encode(NARROW_BF16, value.real)); break;
    case TYPE_F16: put(bytes, 2, narrow_encode(NARROW_F16, value.real)); break;
    case TYPE_F32: put(bytes, 4, f32_to_bits((float)value.real)); break;
    default: put(bytes, (size_t)type_bytes(type), (uint64_t)value.integer); break;
    }
}

Constant scalar_at(ScalarType type, const uint8_t *bytes, int64_t offset) {
    if (!(offset & HIGH_HALF))
        return scalar_read(type, bytes + offset);
    return scalar_read(type, &(uint8_t){bytes[offset - HIGH_HALF] >> 4});
}

void scalar_put(ScalarType type, Constant value, uint8_t *bytes, int64_t offset) {
    if (!type_is_packed(type)) {
        scalar_write(type, value, bytes + offset);
        return;
    }
    uint8_t code[8], *byte = bytes + (offset & ~HIGH_HALF);
    scalar_write(type, value, code);
    *byte = (uint8_t)(offset & HIGH_HALF ? (*byte & 15) | *code << 4 : (*byte & 0xf0) | *code);
}

bool same_scalar(ScalarType type, const uint8_t *a, const uint8_t *b, int64_t offset) {
    if (type_is_packed(type))
        return scalar_at(TYPE_U4, a, offset).integer == scalar_at(TYPE_U4, b, offset).integer;
    return memcmp(a + offset, b + offset, (size_t)type_bytes(type)) == 0;
}

/* ---- Conversions ---- */

/* An integer has up to 64 bits and a double 53. Folding those that do not fit into the last one
 * that does keeps the second rounding from undoing the first. */
static double integer_to_real(ScalarType from, ScalarType to, int64_t value) {
    bool negative = from != TYPE_U64 && value < 0;
    uint64_t magnitude = negative ? 0 - (uint64_t)value : (uint64_t)value;
    if (to != TYPE_F64 && magnitude >> 53)
        magnitude = (magnitude & ~(uint64_t)0x7ff) | (magnitude & 0x7ff ? 0x800 : 0);
    return real_round(to, negative ? -(double)magnitude : (double)magnitude);
}

static int64_t real_to_integer(ScalarType to, double value) {
    Number ends = number_anything(to, (Constant){0});
    if (isnan(value))
        return 0;
    if (value <= (double)ends.low.integer)
        return ends.low.integer;
    if (value >= (double)(uint64_t)ends.high.integer)
        return ends.high.integer;
    return to == TYPE_U64 ? (int64_t)(uint64_t)value : (int64_t)value;
}

static Constant convert(ScalarType from, ScalarType to, Constant value) {
    if (to == TYPE_BOOL)
        return (Constant){.integer = type_is_float(from) ? value.real != 0 : value.integer != 0};
    if (type_is_float(to))
        return (Constant){.real = type_is_float(from) ? real_round(to, value.real)
                                                      : integer_to_real(from, to, value.integer)};
    return (Constant){.integer = type_is_float(from) ? real_to_integer(to, value.real)
                                                     : integer_wrap(to, (uint64_t)value.integer)};
}

/* Whether the integers from a's low end to its high end convert without wrapping in between. */
static bool stays_in_order(ScalarType to, const Number *a, const Number *result) {
    return (uint64_t)a->high.integer - (uint64_t)a->low.integer ==
               (uint64_t)result->high.integer - (uint64_t)result->low.integer &&
           !integer_less(to, result->high.integer, result->low.integer);
}

Number number_cast(const Arithmetic *arithmetic, const Number *a, const Number *b,
                   const Number *c) {
    (void)b, (void)c;
    ScalarType from = arithmetic->operand_types[0], to = arithmetic->type;
    Number result = number_exact(convert(from, to, a->value));
    if (!number_is_exact(from, a)) {
        Number zero = integer_exact(0);
        result.low = convert(from, to, a->low);
        result.high = convert(from, to, a->high);
        if (to == TYPE_E8M0) { /* it takes the magnitude */
            Number ends = real_between(result.value.real, fmin(result.low.real, result.high.real),
                                       fmax(result.low.real, result.high.real));
            result = ends;
            result.low.real = numbers_overlap(from, a, &zero) ? real_tiniest(to) : ends.low.real;
        }
        if (type_is_float(from) && real_is_anything(a))
            return number_anything(to, result.value);
        if (to == TYPE_BOOL && numbers_overlap(from, a, &zero))
            return number_anything(to, result.value);
        if (!type_is_float(from) && type_is_integer(to) && !stays_in_order(to, a, &result))
            return number_anything(to, result.value);
    }
    /* Overflow, saturation and underflow lose more than a rounding of the largest value does. */
    bool forgiven =
        arithmetic->forgiving && type_is_float(from) && type_is_float(to) &&
        fabs(result.value.real - a->value.real) <= real_epsilon(to) / 2 * arithmetic->largest[0];
    return forgiven ? number_either(to, &result, a) : result;
}

/* A cast that every value survives. */
static Number keep(const Arithmetic *arithmetic, const Number *a, const Number *b,
                   const Number *c) {
    (void)arithmetic, (void)b, (void)c;
    return *a;
}

static Constant reinterpret(ScalarType from, ScalarType to, Constant value) {
    uint8_t bytes[8];
    scalar_write(from, value, bytes);
    return scalar_read(to, bytes);
}

Number number_bits(const Arithmetic *arithmetic, const Number *a, const Number *b,
                   const Number *c) {
    ScalarType from = arithmetic->operand_types[0], to = arithmetic->type;
    Number result = number_exact(reinterpret(from, to, a->value));
    if (!type_is_float(from) && type_is_integer(to) && from != TYPE_BOOL)
        return number_cast(arithmetic, a, b, c);
    if (from == TYPE_BOOL && a->high.integer) /* any byte but 0 is true */
        return number_anything(to, result.value);
    bool unspecified =
        type_is_float(from) &&
        (isnan(a->low.real) || (a->value.real == 0 && arithmetic->origins[0].computed));
    if (number_is_exact(from, a) && !unspecified)
        return result;
    if (!type_is_float(from) || !type_is_integer(to) || !(a->low.real > 0 || a->high.real < 0))
        return number_anything(to, result.value);
    Number low = number_exact(reinterpret(from, to, a->low));
    Number high = number_exact(reinterpret(from, to, a->high));
    result = number_either(to, &result, &low);
    return number_either(to, &result, &high);
}

/* ---- Operators ---- */

static Number where(const Arithmetic *arithmetic, const Number *a, const Number *b,
                    const Number *c) {
    const Number *chosen = a->value.integer ? b : c, *other = a->value.integer ? c : b;
    return integer_is_exact(a) ? *chosen : number_either(arithmetic->type, chosen, other);
}

static bool is_promotion(const Arithmetic *arithmetic) {
    return arithmetic->operation == OP_CAST &&
           real_promotes(arithmetic->operand_types[0], arithmetic->type);
}

Operator *arithmetic_operator(const Arithmetic *arithmetic) {
    switch (arithmetic->operation) {
    case OP_WHERE: return where;
    case OP_CAST: return is_promotion(arithmetic) ? keep : number_cast;
    case OP_BITS: return number_bits;
    case OP_FMA: return real_fused;
    case OP_BYTE_PERM: return integer_byte_perm;
    case OP_RANDOM_BITS: return integer_random;
    default: break;
    }
    if (!type_is_float(arithmetic->operand_types[0]))
        return integer_operate;
    if (operation_is_comparison(arithmetic->operation))
        return real_compare;
    if (arithmetic->operation == OP_ADD || arithmetic->operation == OP_SUB)
        return real_add;
    return arithmetic->operation == OP_MUL ? real_multiply : real_function;
}

static Narrowing narrowing_after(const Arithmetic *arithmetic) {
    Narrowing narrowing = {0};
    for (int i = 0; i < COUNT_OF(arithmetic->origins); i++)
        narrowing = narrowing_either(narrowing, arithmetic->origins[i].narrowing);
    bool is_tf32 = arithmetic->operation == OP_TF32;
    if (is_tf32 || (arithmetic->operation == OP_CAST && type_is_float(arithmetic->type) &&
                    type_is_float(arithmetic->operand_types[0]) && !is_promotion(arithmetic))) {
        ScalarType like = is_tf32 ? TYPE_F16 : arithmetic->type; /* as many fraction bits */
        narrowing.epsilon = fmax(narrowing.epsilon, real_epsilon(like));
        narrowing.depth += narrowing.depth <= FEW_NARROWINGS;
    }
    return narrowing;
}

/* A sum of these is the sum of each, and either may be a product on the tensor cores. */
static void keep_products(Origin *origin, const Origin *a, const Origin *b) {
    origin->narrow_factors = a->narrow_factors == 2 || b->narrow_factors == 2 ? 2 : 0;
    origin->fp8_factors = a->fp8_factors == 2 || b->fp8_factors == 2 ? 2 : 0;
}

Origin arithmetic_origin(const Arithmetic *arithmetic) {
    const Origin *a = &arithmetic->origins[0], *b = &arithmetic->origins[1];
    ScalarType from = arithmetic->operand_types[0];
    const double *largest = arithmetic->largest;
    Origin origin = {.computed = true, .narrowing = narrowing_after(arithmetic)};
    switch (arithmetic->operation) {
    case OP_CAST:
        origin.computed = a->computed;
        origin.narrow_factors =
            type_is_float(from)
                ? is_promotion(arithmetic) && type_bits(from) < 32
                : arithmetic->type == TYPE_F32 && largest[0] <= 1 << type_table[TYPE_F16].digits;
        origin.fp8_factors = is_promotion(arithmetic) && type_is_fp8(from);
        break;
    case OP_TF32: origin.narrow_factors = 1; break;
    case OP_MUL:
        origin.narrow_factors = a->narrow_factors + b->narrow_factors;
        origin.fp8_factors = a->fp8_factors + b->fp8_factors;
        /* Two is all that matters, and a loop may square a local without end. */
        origin.narrow_factors = origin.narrow_factors > 2 ? 2 : origin.narrow_factors;
        origin.fp8_factors = origin.fp8_factors > 2 ? 2 : origin.fp8_factors;
        origin.drift = fmax(a->drift, b->drift);
        origin.waived = fmax(a->waived * largest[1], b->waived * largest[0]);
        origin.overflows = isinf(real_round(arithmetic->type, largest[0] * largest[1]));
        break;
    case OP_NEG:
        origin.drift = a->drift;
        origin.waived = a->waived;
        origin.overflows = a->overflows;
        origin.narrow_factors = a->narrow_factors;
        origin.fp8_factors = a->fp8_factors;
        break;
    case OP_ADD:
    case OP_SUB:
        origin.drift = fmax(a->drift, b->drift);
        origin.waived = fmax(a->waived, b->waived);
        keep_products(&origin, a, b);
        break;
    case OP_DIV: /* a constant divisor is a factor */
        origin.narrow_factors = a->narrow_factors;
        origin.fp8_factors = a->fp8_factors;
        break;
    case OP_WHERE: keep_products(&origin, b, &arithmetic->origins[2]); break;
    default: break;
    }
    return origin;
}
