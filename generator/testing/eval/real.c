/* Float arithmetic on intervals. Each operator finds the exact results at the ends of its operands,
 * then moves them out by the error that the manual allows a kernel for that operation.
 *
 * An addition or a multiplication is allowed a whole ulp where the hardware needs half, since the
 * compiler may fuse and reorder them. Results that no order can round, such as sums of small whole
 * numbers, stay exact, so that ties among them are tested too. */
#include "generator/testing/eval/number.h"

#include <float.h>

static inline double larger(double a, double b) {
    return a > b ? a : b;
}

static inline double smaller(double a, double b) {
    return a < b ? a : b;
}

static inline double magnitude(const Number *number) {
    return larger(-number->low.real, number->high.real);
}

static inline bool is_whole(const Number *number) {
    double value = number->value.real;
    return real_is_exact(number) && fabs(value) < 0x1p52 && value == (double)(int64_t)value;
}

static bool holds_zero(const Number *number) {
    return number->low.real <= 0 && number->high.real >= 0;
}

/* What an operation gives when it meets a NaN, or makes one. */
static Number not_a_number(const Number *a, const Number *b, double value) {
    bool sure = isnan(a->low.real) || isnan(b->low.real) || (real_is_exact(a) && real_is_exact(b));
    return sure ? real_exact(value) : real_between(value, -INFINITY, INFINITY);
}

/* Moves each end out by a fraction of itself, and by `least` short of changing its sign. */
static inline Number widen_relative(ScalarType type, Number number, double fraction, double least) {
    double low = number.low.real, high = number.high.real;
    if (isnan(low + high + fraction) || real_is_anything(&number))
        return number;
    if (isfinite(low))
        number.low.real = low - fabs(low) * fraction - least;
    if (isfinite(high))
        number.high.real = high + fabs(high) * fraction + least;
    if (low >= 0 && number.low.real < 0)
        number.low.real = 0;
    if (high <= 0 && number.high.real > 0)
        number.high.real = 0;
    return magnitude(&number) > FLT_MAX ? real_widen(type, number, 0) : number;
}

static inline double epsilon(ScalarType type) {
    return type == TYPE_F32 ? 0x1p-23 : 0x1p-52;
}

/* ---- Addition, multiplication and comparison ---- */

/* A fused multiply and add does not overflow in between, so a vast `other` may undo that. */
static bool may_undo_overflow(ScalarType type, const Number *product, const Number *other) {
    return (product->low.real == INFINITY && real_is_vast(type, -other->low.real)) ||
           (product->high.real == -INFINITY && real_is_vast(type, other->high.real));
}

/* A sum of whole numbers is exact, unless the kernel starts it from a value with a fraction. */
static inline double waived_error(const Number *sum, const Origin *origin, const Number *start) {
    return origin->waived > 0 && real_is_exact(sum) && !is_whole(start) ? origin->waived : 0;
}

Number real_add(const Arithmetic *arithmetic, const Number *a, const Number *b, const Number *c) {
    (void)c;
    ScalarType type = arithmetic->type;
    Number y = arithmetic->operation == OP_ADD
                   ? *b
                   : real_between(-b->value.real, -b->high.real, -b->low.real);
    Number sum = real_between(a->value.real + y.value.real, a->low.real + y.low.real,
                              a->high.real + y.high.real);
    if ((arithmetic->origins[0].overflows && may_undo_overflow(type, a, &y)) ||
        (arithmetic->origins[1].overflows && may_undo_overflow(type, &y, a)))
        return number_anything(type, sum.value);
    if (isnan(sum.low.real) || isnan(sum.high.real))
        return not_a_number(a, b, sum.value.real);
    double a_size = magnitude(a), b_size = magnitude(b), unit = epsilon(type);
    const Origin *origins = arithmetic->origins;
    double waived = waived_error(a, &origins[0], b) + waived_error(b, &origins[1], a);
    if (a_size == 0 || b_size == 0 || (is_whole(a) && is_whole(b) && (a_size + b_size) * unit < 1))
        return waived > 0 ? real_widen(type, sum, waived) : sum;
    if (!(a_size + b_size < INFINITY))
        return widen_relative(type, sum, unit, 0);
    /* No sum is exact at this size, so these are a stand-in for -inf and the maximum of such. */
    if (sum.low.real == 0 && sum.high.real == 0 && a_size * unit >= 2)
        return sum;
    return real_widen(type, sum,
                      a_size * (unit + origins[1].drift) + b_size * (unit + origins[0].drift) +
                          waived);
}

/* The interval round four results, none of which is NaN. */
static inline Number corners(double value, const double at[4]) {
    return real_between(value, smaller(smaller(at[0], at[1]), smaller(at[2], at[3])),
                        larger(larger(at[0], at[1]), larger(at[2], at[3])));
}

static inline bool any_nan(const double at[4]) {
    return isnan(at[0]) || isnan(at[1]) || isnan(at[2]) || isnan(at[3]);
}

Number real_multiply(const Arithmetic *arithmetic, const Number *a, const Number *b,
                     const Number *c) {
    (void)c;
    ScalarType type = arithmetic->type;
    double value = a->value.real * b->value.real;
    double at[4] = {a->low.real * b->low.real, a->low.real * b->high.real,
                    a->high.real * b->low.real, a->high.real * b->high.real};
    if (any_nan(at))
        return not_a_number(a, b, value);
    Number product = corners(value, at);
    if (real_is_exact(&product) &&
        (type == TYPE_F32 ? value == (float)value : fma(a->value.real, b->value.real, -value) == 0))
        return product;
    if (a == b && holds_zero(a) && !real_is_anything(a)) /* a square */
        product.low.real = 0;
    return widen_relative(type, product, epsilon(type), type == TYPE_F32 ? 0x1p-149 : DBL_MIN);
}

/* It rounds once, so of exact operands there is one right result. */
Number real_fused(const Arithmetic *arithmetic, const Number *a, const Number *b, const Number *c) {
    ScalarType type = arithmetic->type;
    double x = a->value.real, y = b->value.real, z = c->value.real;
    if (real_is_exact(a) && real_is_exact(b) && real_is_exact(c))
        return real_exact(type == TYPE_F32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z));
    double at[2][4];
    for (int i = 0; i < 8; i++)
        at[i / 4][i % 4] =
            fma(i & 1 ? a->high.real : a->low.real, i & 2 ? b->high.real : b->low.real,
                i & 4 ? c->high.real : c->low.real);
    if (any_nan(at[0]) || any_nan(at[1]) || real_is_anything(a) || real_is_anything(b))
        return number_anything(type, (Constant){.real = fma(x, y, z)});
    Number all =
        real_between(fma(x, y, z), corners(0, at[0]).low.real, corners(0, at[1]).high.real);
    return widen_relative(type, all, epsilon(type), real_tiniest(type));
}

Number real_compare(const Arithmetic *arithmetic, const Number *a, const Number *b,
                    const Number *c) {
    (void)c;
    double x = a->value.real, y = b->value.real;
    bool value = false, always = false, ever = false;
    switch (arithmetic->operation) {
    case OP_LT:
        value = x < y, always = a->high.real < b->low.real, ever = a->low.real < b->high.real;
        break;
    case OP_LE:
        value = x <= y, always = a->high.real <= b->low.real, ever = a->low.real <= b->high.real;
        break;
    default:
        value = x == y, always = value && real_is_exact(a) && real_is_exact(b);
        ever = a->low.real <= b->high.real && b->low.real <= a->high.real;
        break;
    }
    always = always && !real_is_anything(a) && !real_is_anything(b);
    if (arithmetic->operation == OP_NE)
        return (Number){{.integer = !value}, {.integer = !ever}, {.integer = !always}};
    return (Number){{.integer = value}, {.integer = always}, {.integer = ever}};
}

/* ---- Functions ---- */

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static double negate(double x) {
    return -x;
}

static double quotient(double x, double y) {
    return x / y;
}

static double least_or_nan(double x, double y) {
    return isnan(x) || x < y ? x : y;
}

static double most_or_nan(double x, double y) {
    return isnan(x) || x > y ? x : y;
}

static double floored_remainder(double x, double y) {
    double remainder = fmod(x, y);
    return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

static double sign_of(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

typedef struct Function {
    double (*unary)(double);
    double (*binary)(double, double);
    double ulps;   /* the error of f32; f64 is allowed F64_ULPS where this is not 0 */
    bool flushes;  /* f32 subnormals may count as zero, going in and coming out */
    int pole_from; /* 1 or 2: the sign of a zero in that operand chooses between the infinities */
    double more_f64_ulps;
} Function;

/* Four for the kernel, and two for the host's own library. */
#define F64_ULPS 6.0

static const Function functions[OP_COUNT] = {
    [OP_NEG] = {.unary = negate},
    [OP_ABS] = {.unary = fabs},
    [OP_FLOOR] = {.unary = floor, .flushes = true},
    [OP_CEIL] = {.unary = ceil, .flushes = true},
    [OP_ROUND] = {.unary = nearbyint},
    [OP_MIN] = {.binary = least_or_nan},
    [OP_MAX] = {.binary = most_or_nan},
    [OP_MOD] = {.binary = floored_remainder, .ulps = 2, .flushes = true},
    [OP_DIV] = {.binary = quotient, .ulps = 2, .flushes = true, .pole_from = 2},
    [OP_DIVIDE] = {.binary = quotient, .flushes = true, .pole_from = 2},
    [OP_POW] = {.binary = pow, .ulps = 8, .flushes = true, .pole_from = 1},
    [OP_EXP] = {.unary = exp, .ulps = 3, .flushes = true},
    [OP_EXP2] = {.unary = exp2, .ulps = 3, .flushes = true},
    [OP_LOG] = {.unary = log, .ulps = 3, .flushes = true},
    [OP_LOG2] = {.unary = log2, .ulps = 3, .flushes = true},
    [OP_SQRT] = {.unary = sqrt, .ulps = 3, .flushes = true},
    [OP_RSQRT] = {.unary = reciprocal_root, .ulps = 3, .flushes = true, .pole_from = 1},
    [OP_TANH] = {.unary = tanh, .ulps = 3, .flushes = true},
    [OP_ERF] = {.unary = erf, .ulps = 3, .flushes = true},
    [OP_TRUNC] = {.unary = trunc},
    [OP_SIGN] = {.unary = sign_of},
    [OP_LOG1P] = {.unary = log1p, .ulps = 4, .flushes = true},
    [OP_EXPM1] = {.unary = expm1, .ulps = 3, .flushes = true},
    [OP_SINH] = {.unary = sinh, .ulps = 4, .flushes = true},
    [OP_COSH] = {.unary = cosh, .ulps = 3, .flushes = true},
    [OP_TAN] = {.unary = tan, .ulps = 6, .flushes = true},
    [OP_ASIN] = {.unary = asin, .ulps = 3, .flushes = true},
    [OP_ACOS] = {.unary = acos, .ulps = 3, .flushes = true},
    [OP_ATAN] = {.unary = atan, .ulps = 3, .flushes = true},
    [OP_ATAN2] = {.binary = atan2, .ulps = 5, .flushes = true},
    [OP_ERFC] = {.unary = erfc, .ulps = 10, .flushes = true, .more_f64_ulps = 4},
    [OP_FAST_TANH] = {.unary = tanh, .ulps = 0x1p13, .flushes = true},
    [OP_SIN] = {.unary = sin},
    [OP_COS] = {.unary = cos},
};

/* An operand as a function that flushes subnormals may see it. */
static Number flushed(Number number) {
    if (number.low.real > 0 && number.low.real < FLT_MIN)
        number.low.real = 0;
    if (number.high.real < 0 && number.high.real > -FLT_MIN)
        number.high.real = 0;
    return number;
}

static double call(const Function *function, double x, double y) {
    return function->unary ? function->unary(x) : function->binary(x, y);
}

/* Whether the function turns or jumps between the ends of operands that are not both exact. */
static bool jumps(Operation operation, const Number *a, const Number *b) {
    switch (operation) {
    case OP_DIV:
    case OP_DIVIDE: return holds_zero(b);
    case OP_POW:
        return a->low.real < 0 && (!real_is_exact(b) || (a->high.real >= 0 && b->low.real < 0));
    case OP_MOD:
        return holds_zero(b) ||
               floor(a->low.real / b->low.real) != floor(a->high.real / b->high.real) ||
               floor(a->low.real / b->high.real) != floor(a->high.real / b->low.real);
    case OP_ATAN2: return holds_zero(a) && b->low.real <= 0;
    case OP_ASIN:
    case OP_ACOS: return a->low.real < -1 && a->high.real > 1;
    case OP_TAN: return !(a->high.real - a->low.real < 1) || tan(a->low.real) > tan(a->high.real);
    default: return false;
    }
}

/* The function's exact results over its operands' intervals. */
static Number image(Operation operation, const Number *a, const Number *b) {
    const Function *function = &functions[operation];
    double value = call(function, a->value.real, b->value.real);
    if (real_is_exact(a) && real_is_exact(b))
        return real_exact(value);
    if (real_is_anything(a) || real_is_anything(b) || jumps(operation, a, b))
        return real_between(value, -INFINITY, INFINITY);
    double at[4] = {call(function, a->low.real, b->low.real),
                    call(function, a->high.real, b->high.real)};
    at[2] = function->unary ? at[0] : call(function, a->low.real, b->high.real);
    at[3] = function->unary ? at[1] : call(function, a->high.real, b->low.real);
    if (function->unary && isnan(at[0]) && isnan(at[1])) /* all of it is outside the domain */
        return real_exact(NAN);
    if (any_nan(at))
        return operation == OP_POW ? real_between(value, -INFINITY, INFINITY)
                                   : not_a_number(a, b, value);
    Number result = corners(value, at);
    if ((operation == OP_ABS || operation == OP_POW || operation == OP_COSH) && holds_zero(a))
        result.low.real = smaller(result.low.real, call(function, 0, b->high.real));
    return result;
}

/* Sine and cosine change no faster than their argument. */
static Number wave(ScalarType type, const Function *function, const Number *a) {
    Number result = real_exact(function->unary(a->value.real));
    if (real_is_exact(a) && !isfinite(a->low.real))
        return result;
    if (magnitude(a) > 0x1p24)
        return number_anything(type, result.value);
    double error = type == TYPE_F32 ? 0x1p-22 : F64_ULPS * epsilon(type);
    return real_widen(type, result, a->high.real - a->low.real + error);
}

static double to_tf32(double value, bool rounds) {
    uint32_t bits = f32_to_bits((float)value) + (rounds ? 0x1000 : 0);
    return isfinite(value) ? f32_from_bits(bits & ~0x1fffU) : value;
}

static Number tf32(const Arithmetic *arithmetic, const Number *a) {
    Number result =
        real_between(to_tf32(a->value.real, true), to_tf32(a->low.real, a->low.real < 0),
                     to_tf32(a->high.real, a->high.real > 0));
    return arithmetic->forgiving ? number_either(TYPE_F32, &result, a) : result;
}

/* The sign of a NaN is unspecified, as is that of a zero that has been worked out. */
static Number with_sign(const Arithmetic *arithmetic, const Number *a, const Number *b) {
    Number size = image(OP_ABS, a, a);
    Number negative = real_between(-size.value.real, -size.high.real, -size.low.real);
    bool is_negative = signbit(b->value.real);
    bool unsure = isnan(b->low.real) ||
                  (holds_zero(b) && (arithmetic->origins[1].computed || !real_is_exact(b)));
    const Number *likely = is_negative ? &negative : &size;
    return unsure ? number_either(arithmetic->type, likely, is_negative ? &size : &negative)
                  : *likely;
}

Number real_function(const Arithmetic *arithmetic, const Number *a, const Number *b,
                     const Number *c) {
    (void)c;
    Operation operation = arithmetic->operation;
    ScalarType type = arithmetic->type;
    const Function *function = &functions[operation];
    if (operation == OP_TF32)
        return tf32(arithmetic, a);
    if (operation == OP_SIN || operation == OP_COS)
        return wave(type, function, a);

    if (operation == OP_COPYSIGN)
        return with_sign(arithmetic, a, b);
    bool flushes = function->flushes && type == TYPE_F32;
    Number operands[2] = {flushes ? flushed(*a) : *a, flushes ? flushed(*b) : *b};
    Number result = image(operation, &operands[0], &operands[1]);
    bool computed = arithmetic->origins[0].computed || arithmetic->origins[1].computed;
    if ((operation == OP_TAN && magnitude(a) > 0x1p24 && isfinite(result.value.real)) ||
        (operation == OP_ATAN2 && computed && jumps(operation, &operands[0], &operands[1])))
        return number_anything(type, result.value);
    int pole = function->pole_from - 1;
    if (pole >= 0 && holds_zero(&operands[pole]) && arithmetic->origins[pole].computed &&
        isinf(magnitude(&result)))
        return number_anything(type, result.value);
    if (operation == OP_DIVIDE || (operation == OP_MOD && real_is_exact(&result))) {
        result =
            real_between(real_round(type, result.value.real), real_round(type, result.low.real),
                         real_round(type, result.high.real));
        return flushes ? flushed(result) : result;
    }
    if (function->ulps == 0)
        return result;
    if (operation == OP_MOD && isfinite(result.low.real))
        return real_widen(type, result,
                          function->ulps * epsilon(type) * (magnitude(a) + magnitude(b)));
    double ulps = type == TYPE_F32 ? function->ulps : F64_ULPS + function->more_f64_ulps;
    if (operation == OP_EXP && type == TYPE_F32)
        ulps += 1.5 * smaller(magnitude(a), 128);
    return widen_relative(type, result, ulps * epsilon(type), flushes ? FLT_MIN : DBL_MIN);
}
