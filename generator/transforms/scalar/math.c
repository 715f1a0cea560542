/* The math functions, each written once for f32 and f64.
 *
 * All follow one plan: reduce the argument exactly to a short interval, apply a polynomial there,
 * and choose the special cases at the end with selects. But for `%` there are no branches, so lanes
 * never diverge and equal parts merge: sin and cos of one angle share all but their last selects.
 * The two types differ only in a `Format`, in their polynomials, and in f32's use of the hardware's
 * estimates of 2^x and 1/x. Where a step needs more precision than the type has, it works on
 * `Pair`s. docs/math.md states the errors that result. */
#include "generator/transforms/scalar/math.h"

#include "generator/transforms/scalar/math_polynomials.h"

#include <math.h>

typedef struct Format {
    ScalarType type, integer; /* of one size */
    int fraction_bits, bias;
    double half_pi[3];  /* the parts add up to it */
    double angle_limit; /* of a reduced angle: over pi / 4, as the quadrant can be misjudged */
    double erf_limit;   /* erf rounds to 1 here */
    double erfc_limit;  /* and erfc to 0 */
    double erfc_center; /* of the map that erfcx_polynomial is fitted under */
    double cosh_limit;  /* it overflows here */
} Format;

static const Format single_format = {
    .type = TYPE_F32,
    .integer = TYPE_I32,
    .fraction_bits = 23,
    .bias = 127,
    .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
    .angle_limit = 1.19,
    .erf_limit = 4,
    .erfc_limit = 10.1,
    .erfc_center = 2,
    .cosh_limit = 89.5,
};

static const Format double_format = {
    .type = TYPE_F64,
    .integer = TYPE_I64,
    .fraction_bits = 52,
    .bias = 1023,
    .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
    .angle_limit = 0.8,
    .erf_limit = 6,
    .erfc_limit = 27.3,
    .erfc_center = 4,
    .cosh_limit = 710.6,
};

/* A constant to twice the precision of a double. */
typedef struct Precise {
    double high, low;
} Precise;

static const Precise log2_e = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
static const Precise one_third = {0x1.5555555555555p-2, 0x1.5555555555555p-56};
static const Precise two_over_pi = {0x1.45f306dc9c883p-1, -0x1.6b01ec5417056p-55};
static const Precise ln_2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

typedef struct Math {
    Graph *graph;
    const Format *format;
} Math;

/* ---- Arithmetic ---- */

static bool is_single(Math math) {
    return math.format->type == TYPE_F32;
}

static Value *number(Math math, double value) {
    return real(math.graph, math.format->type, value);
}

static Value *add(Math math, Value *a, Value *b) {
    return binary(math.graph, OP_ADD, a, b);
}

static Value *subtract(Math math, Value *a, Value *b) {
    return binary(math.graph, OP_SUB, a, b);
}

static Value *multiply(Math math, Value *a, Value *b) {
    return binary(math.graph, OP_MUL, a, b);
}

static Value *multiply_add(Math math, Value *a, Value *b, Value *c) {
    return ternary(math.graph, OP_FMA, a, b, c);
}

static Value *negate(Math math, Value *a) {
    return unary(math.graph, OP_NEG, a);
}

static Value *magnitude(Math math, Value *a) {
    return unary(math.graph, OP_ABS, a);
}

static Value *below(Math math, Value *a, double limit) {
    return with_real(math.graph, OP_LT, a, limit);
}

static Value *equals(Math math, Value *a, double value) {
    return with_real(math.graph, OP_EQ, a, value);
}

static Value *clamp(Math math, Value *a, double limit) {
    return with_real(math.graph, OP_MIN, with_real(math.graph, OP_MAX, a, -limit), limit);
}

/* For an `a` that is far from the subnormals, as is its reciprocal if that matters. */
static Value *reciprocal(Math math, Value *a) {
    return is_single(math) ? unary(math.graph, OP_RECIPROCAL_APPROX, a)
                           : binary(math.graph, OP_DIVIDE, number(math, 1), a);
}

static Value *polynomial(Math math, const Polynomial *fitted, Value *x) {
    const double *coefficients = is_single(math) ? fitted->f32 : fitted->f64;
    int last = 0;
    while (coefficients[last + 1] != 0)
        last++;
    Value *sum = number(math, coefficients[last]);
    for (int i = last - 1; i >= 0; i--)
        sum = multiply_add(math, sum, x, number(math, coefficients[i]));
    return sum;
}

/* ---- Bits ---- */

static Value *to_bits(Math math, Value *a) {
    return reinterpret(math.graph, math.format->integer, a);
}

static Value *from_bits(Math math, Value *bits) {
    return reinterpret(math.graph, math.format->type, bits);
}

static Value *shift(Math math, Operation operation, Value *bits, int count) {
    return binary(math.graph, operation, bits, integer(math.graph, TYPE_I32, count));
}

/* `a`, negated if the top bit of `bits` is set. */
static Value *flip_sign(Math math, Value *a, Value *bits) {
    Value *sign = with_integer(math.graph, OP_AND, bits, is_single(math) ? INT32_MIN : INT64_MIN);
    return from_bits(math, binary(math.graph, OP_XOR, to_bits(math, a), sign));
}

/* 2^exponent, for an integer that gives a normal number. */
static Value *power_of_two(Math math, Value *exponent) {
    Value *biased = with_integer(math.graph, OP_ADD, exponent, math.format->bias);
    return from_bits(math, shift(math, OP_SHL, biased, math.format->fraction_bits));
}

static Value *is_subnormal(Math math, Value *size) {
    return below(math, size, ldexp(1, 1 - math.format->bias));
}

/* `size`, times 2^fraction_bits if it is subnormal. */
static Value *normalized(Math math, Value *size) {
    Value *subnormal = is_subnormal(math, size);
    Value *scaled = multiply(math, size, number(math, ldexp(1, math.format->fraction_bits)));
    return where(math.graph, subnormal, scaled, size);
}

/* ---- Pairs ---- */

/* The sum of two floats, of which `low` is far the smaller. */
typedef struct Pair {
    Value *high, *low;
} Pair;

static Pair precise_pair(Math math, Precise constant) {
    double high = is_single(math) ? (double)(float)constant.high : constant.high;
    return (Pair){number(math, high), number(math, constant.high - high + constant.low)};
}

/* `large` is 0, or no smaller than `small`. */
static Pair exact_sum(Math math, Value *large, Value *small) {
    Value *high = add(math, large, small);
    return (Pair){high, add(math, subtract(math, large, high), small)};
}

/* The same holds of these. */
static Pair pair_sum(Math math, Value *large, Pair small) {
    Pair sum = exact_sum(math, large, small.high);
    return (Pair){sum.high, add(math, sum.low, small.low)};
}

static Pair pair_scaled(Math math, Pair a, Value *b) {
    Value *high = multiply(math, a.high, b);
    Value *error = multiply_add(math, a.high, b, negate(math, high));
    return (Pair){high, multiply_add(math, a.low, b, error)};
}

static Pair pair_product(Math math, Pair a, Pair b) {
    Pair product = pair_scaled(math, a, b.high);
    return (Pair){product.high, multiply_add(math, a.high, b.low, product.low)};
}

/* ---- Exponentials ---- */

/* 2^(high + low), where `low` may be NULL. It counts for nothing once the result is sure to be 0 or
 * infinite, so it may be NaN there. */
static Value *exp2_of_pair(Math math, Pair x) {
    Graph *graph = math.graph;
    double limit = 1.5 * math.format->bias;
    Value *high = clamp(math, x.high, limit);
    Value *whole = unary(graph, OP_ROUND, high);
    Value *rest = subtract(math, high, whole);
    if (x.low)
        rest =
            where(graph, below(math, magnitude(math, x.high), limit), add(math, rest, x.low), rest);
    Value *power = is_single(math) ? unary(graph, OP_EXP2_APPROX, rest)
                                   : multiply_add(math, polynomial(math, &exp2_polynomial, rest),
                                                  rest, number(math, 1));

    /* Scaling in two halves lets the last multiply overflow, or round to a subnormal. */
    Value *exponent = cast(graph, math.format->integer, whole);
    Value *half = shift(math, OP_SHR, exponent, 1);
    power = multiply(math, power, power_of_two(math, half));
    return multiply(math, power, power_of_two(math, subtract(math, exponent, half)));
}

static Value *expand_exp2(Math math, Value *x) {
    return is_single(math) ? unary(math.graph, OP_EXP2_APPROX, x)
                           : exp2_of_pair(math, (Pair){x, NULL});
}

static Value *expand_exp(Math math, Value *x) {
    return is_single(math) ? expand_exp2(math, multiply(math, x, number(math, log2_e.high)))
                           : exp2_of_pair(math, pair_scaled(math, precise_pair(math, log2_e), x));
}

/* e^x as 4 quarter (1 + excess), where `quarter` is a power of two. Nothing overflows early. */
typedef struct Power {
    Value *quarter, *excess;
} Power;

static Power split_power(Math math, Value *x) {
    Graph *graph = math.graph;
    enum { LOWEST = -40 }; /* e^x is far below an ulp of 1 */
    x = with_real(graph, OP_MIN, with_real(graph, OP_MAX, x, LOWEST), math.format->cosh_limit);
    Value *whole = unary(graph, OP_ROUND, multiply(math, x, number(math, log2_e.high)));
    Pair unit = precise_pair(math, ln_2);
    Value *r = multiply_add(math, negate(math, whole), unit.high, x);
    r = multiply_add(math, negate(math, whole), unit.low, r);
    Value *series = polynomial(math, &expm1_polynomial, r);
    Value *excess = multiply_add(math, multiply(math, r, r), series, r);
    Value *exponent = with_integer(graph, OP_SUB, cast(graph, math.format->integer, whole), 2);
    return (Power){power_of_two(math, exponent), excess};
}

static Value *half_of_power(Math math, Power power) {
    Value *quarter = multiply_add(math, power.quarter, power.excess, power.quarter);
    return add(math, quarter, quarter);
}

static Value *expand_expm1(Math math, Value *x) {
    Power power = split_power(math, x);
    Value *rest = add(math, power.quarter, number(math, -0.25));
    Value *quarter = multiply_add(math, power.quarter, power.excess, rest);
    return where(math.graph, equals(math, rest, 0), power.excess,
                 multiply(math, quarter, number(math, 4)));
}

static Value *expand_cosh(Math math, Value *x) {
    Value *half = half_of_power(math, split_power(math, magnitude(math, x)));
    return multiply_add(math, reciprocal(math, half), number(math, 0.25), half);
}

/* With e = expm1(|x|), the two powers differ by e + e / (e + 1), in which nothing cancels. */
static Value *expand_sinh(Math math, Value *x) {
    enum { ONE_POWER = 20 }; /* from here on the lesser is lost */
    Value *size = magnitude(math, x), *e = expand_expm1(math, size);
    Value *twice = multiply_add(math, e, reciprocal(math, add(math, e, number(math, 1))), e);
    Value *near = multiply(math, twice, number(math, 0.5));
    size = where(math.graph, below(math, size, ONE_POWER), near,
                 half_of_power(math, split_power(math, size)));
    return binary(math.graph, OP_COPYSIGN, size, x);
}

/* ---- Logarithms ---- */

/* A positive, finite x as 2^exponent (1 + fraction), with 1 + fraction between the roots of 1/2 and
 * of 2. Then log(1 + fraction) = 2 atanh(s), where s = fraction / (2 + fraction). */
typedef struct Split {
    Value *exponent, *fraction;
} Split;

static Split split_float(Math math, Value *x) {
    Graph *graph = math.graph;
    int width = math.format->fraction_bits;
    Value *bits = to_bits(math, normalized(math, x));
    Value *excess = subtract(math, bits, to_bits(math, number(math, sqrt(0.5))));
    Value *exponent = shift(math, OP_SHR, excess, width);
    Value *reduced = from_bits(math, subtract(math, bits, shift(math, OP_SHL, exponent, width)));
    Value *subnormal = is_subnormal(math, x);
    Value *unscale = where(graph, subnormal, number(math, -width), number(math, 0));
    return (Split){add(math, cast(graph, math.format->type, exponent), unscale),
                   add(math, reduced, number(math, -1))};
}

/* `result` where x is positive and finite, and otherwise what any logarithm gives. */
static Value *with_log_limits(Math math, Value *x, Value *result) {
    result = where(math.graph, below(math, x, INFINITY), result, x);
    result = where(math.graph, below(math, x, 0), number(math, NAN), result);
    return where(math.graph, equals(math, x, 0), number(math, -INFINITY), result);
}

/* log(1 + f). As 2 s = f - s f, the error of s touches only a correction to f. */
static Value *log_near_one(Math math, Value *f) {
    Value *s = multiply(math, f, reciprocal(math, add(math, f, number(math, 2))));
    Value *z = multiply(math, s, s);
    Value *series =
        multiply_add(math, polynomial(math, &atanh_polynomial, z), z, number(math, one_third.high));
    Value *correction = multiply_add(math, add(math, z, z), series, negate(math, f));
    return multiply_add(math, s, correction, f);
}

static Value *expand_log(Math math, Value *x) {
    Split split = split_float(math, x);
    Value *rest = log_near_one(math, split.fraction);
    return with_log_limits(math, x,
                           multiply_add(math, split.exponent, number(math, ln_2.high), rest));
}

/* What 1 + x rounds away is a small correction. */
static Value *expand_log1p(Math math, Value *x) {
    Value *sum = add(math, x, number(math, 1));
    Value *lost = subtract(math, x, add(math, sum, number(math, -1)));
    Value *logarithm = expand_log(math, sum);
    Value *corrected = multiply_add(math, lost, reciprocal(math, sum), logarithm);
    return where(math.graph, below(math, magnitude(math, logarithm), INFINITY), corrected,
                 logarithm);
}

static Value *expand_log2(Math math, Value *x) {
    Split split = split_float(math, x);
    Value *rest = log_near_one(math, split.fraction);
    return with_log_limits(math, x,
                           multiply_add(math, rest, number(math, log2_e.high), split.exponent));
}

/* log2(x) with a dozen bits to spare, which pow loses when it raises 2 to a large multiple. */
static Pair log2_as_pair(Math math, Value *x) {
    Split split = split_float(math, x);
    Pair divisor = exact_sum(math, number(math, 2), split.fraction);
    Value *inverse = reciprocal(math, divisor.high);
    Value *quotient = multiply(math, split.fraction, inverse);
    Value *remainder = multiply_add(math, negate(math, quotient), divisor.high, split.fraction);
    remainder = multiply_add(math, negate(math, quotient), divisor.low, remainder);
    Pair s = {quotient, multiply(math, remainder, inverse)};

    Pair z = pair_product(math, s, s);
    Pair third = precise_pair(math, one_third);
    Value *tail = multiply(math, z.high, polynomial(math, &atanh_polynomial, z.high));
    Pair series = pair_sum(math, third.high, (Pair){tail, third.low});
    series = pair_sum(math, number(math, 1), pair_product(math, series, z));

    Pair factor = precise_pair(math, (Precise){2 * log2_e.high, 2 * log2_e.low});
    Pair rest = pair_product(math, pair_product(math, series, s), factor);
    Pair sum = pair_sum(math, split.exponent, rest);
    return (Pair){with_log_limits(math, x, sum.high), sum.low};
}

static Value *is_whole(Math math, Value *a) {
    return binary(math.graph, OP_EQ, unary(math.graph, OP_FLOOR, a), a);
}

/* Whether its fractional powers are NaN. */
static Value *is_imaginary(Math math, Value *x) {
    return binary(math.graph, OP_AND, below(math, x, 0), below(math, magnitude(math, x), INFINITY));
}

/* The powers that a few products and a root give within pow's error; NULL for the rest. */
static Value *expand_plain_power(Math math, Value *x, double y) {
    Graph *graph = math.graph;
    if (y == 1 || y == 2 || y == 3 || y == 4 || y == -1 || y == -2) {
        Value *base = y < 0 ? reciprocal(math, x) : x, *square = multiply(math, base, base);
        return fabs(y) == 1   ? base
               : fabs(y) == 2 ? square
                              : multiply(math, square, y == 3 ? base : square);
    }
    if (fabs(y) != 0.5 && fabs(y) != 1.5)
        return NULL;
    Value *imaginary = is_imaginary(math, x), *size = magnitude(math, x);
    Value *base = where(graph, imaginary, number(math, NAN), size);
    Value *root = y > 0             ? unary(graph, OP_SQRT, base)
                  : is_single(math) ? unary(graph, OP_RSQRT, base)
                                    : reciprocal(math, unary(graph, OP_SQRT, base));
    return fabs(y) == 0.5 ? root : multiply(math, root, y < 0 ? reciprocal(math, size) : size);
}

static Value *expand_pow(Math math, Value *x, Value *y) {
    Graph *graph = math.graph;
    Value *plain = is_constant(y) ? expand_plain_power(math, x, y->constant.real) : NULL;
    if (plain)
        return plain;
    Value *size = magnitude(math, x);
    Value *power = exp2_of_pair(math, pair_scaled(math, log2_as_pair(math, size), y));
    Value *trivial = binary(graph, OP_OR, equals(math, size, 1), equals(math, y, 0));
    power = where(graph, trivial, number(math, 1), power);

    Value *even = is_whole(math, multiply(math, y, number(math, 0.5)));
    Value *of_whole = where(graph, even, power, flip_sign(math, power, to_bits(math, x)));
    Value *imaginary = is_imaginary(math, x);
    return where(graph, is_whole(math, y), of_whole,
                 where(graph, imaginary, number(math, NAN), power));
}

/* ---- Angles ---- */

/* Of what is left of an angle after a whole number of quarter turns. */
typedef struct Angle {
    Value *sine, *cosine, *quadrant, *is_even;
} Angle;

/* Taking off the first part of pi / 2 is exact, thanks to the fused multiply. The clamp keeps the
 * results within -1 and 1 for angles too large to reduce. */
static Angle reduce_angle(Math math, Value *x) {
    Graph *graph = math.graph;
    Pair scale = precise_pair(math, two_over_pi);
    Value *turns =
        unary(graph, OP_ROUND, multiply_add(math, x, scale.high, multiply(math, x, scale.low)));
    Value *r = x;
    for (int part = 0; part < 3; part++)
        r = multiply_add(math, turns, number(math, -math.format->half_pi[part]), r);
    r = clamp(math, r, math.format->angle_limit);

    Value *z = multiply(math, r, r);
    Angle angle;
    angle.sine = multiply_add(math, multiply(math, r, z), polynomial(math, &sin_polynomial, z), r);
    angle.cosine = multiply_add(math, z, polynomial(math, &cos_polynomial, z), number(math, 1));
    angle.quadrant = cast(graph, math.format->integer, turns);
    angle.is_even = with_integer(graph, OP_EQ, with_integer(graph, OP_AND, angle.quadrant, 1), 0);
    return angle;
}

/* sin(x + quarter_turns pi / 2). */
static Value *expand_sine(Math math, Value *x, int quarter_turns) {
    Graph *graph = math.graph;
    Angle angle = reduce_angle(math, x);
    Value *result = quarter_turns ? where(graph, angle.is_even, angle.cosine, angle.sine)
                                  : where(graph, angle.is_even, angle.sine, angle.cosine);
    Value *quadrant = with_integer(graph, OP_ADD, angle.quadrant, quarter_turns);
    return flip_sign(math, result,
                     shift(math, OP_SHL, quadrant, (8 * type_bytes(math.format->type)) - 2));
}

static Value *expand_tan(Math math, Value *x) {
    Angle angle = reduce_angle(math, x);
    return binary(math.graph, OP_DIV,
                  where(math.graph, angle.is_even, angle.sine, negate(math, angle.cosine)),
                  where(math.graph, angle.is_even, angle.cosine, angle.sine));
}

/* quarter_turns pi / 2 + factor angle. */
static Value *turned(Math math, int quarter_turns, double factor, Value *angle) {
    Value *scale = number(math, factor);
    Value *rest =
        multiply_add(math, angle, scale, number(math, quarter_turns * math.format->half_pi[1]));
    return add(math, rest, number(math, quarter_turns * math.format->half_pi[0]));
}

/* The angle of a point in the first quadrant, from a ratio of at most 1. */
static Value *first_quadrant(Math math, Value *ratio, Value *is_steep) {
    Value *z = multiply(math, ratio, ratio);
    Value *series = polynomial(math, &atan_polynomial, z);
    Value *angle = multiply_add(math, multiply(math, ratio, z), series, ratio);
    return where(math.graph, is_steep, turned(math, 1, -1, angle), angle);
}

static Value *expand_atan(Math math, Value *x) {
    Value *size = magnitude(math, x), *is_steep = binary(math.graph, OP_LT, number(math, 1), size);
    Value *ratio = where(math.graph, is_steep, reciprocal(math, size), size);
    return binary(math.graph, OP_COPYSIGN, first_quadrant(math, ratio, is_steep), x);
}

/* Two zeros have the ratio 0, and two infinities 1. */
static Value *expand_atan2(Math math, Value *y, Value *x) {
    Graph *graph = math.graph;
    Value *height = magnitude(math, y), *width = magnitude(math, x);
    Value *least = binary(graph, OP_MIN, height, width),
          *most = binary(graph, OP_MAX, height, width);
    Value *ratio = where(graph, equals(math, least, INFINITY), number(math, 1),
                         binary(graph, OP_DIV, least, most));
    Value *is_origin = is_single(math) ? is_subnormal(math, most) : equals(math, most, 0);
    ratio = where(graph, is_origin, number(math, 0), ratio);
    Value *is_steep = binary(graph, OP_LT, width, height);
    Value *angle = first_quadrant(math, ratio,
                                  binary(graph, OP_AND, is_steep, unary(graph, OP_NOT, is_origin)));
    angle = where(graph, with_integer(graph, OP_LT, to_bits(math, x), 0),
                  turned(math, 2, -1, angle), angle);
    return binary(graph, OP_COPYSIGN, angle, y);
}

/* asin(|x|) up to 1/2; beyond that, asin(sqrt((1 - |x|) / 2)), which is half of acos(|x|). */
static Value *small_arcsine(Math math, Value *x, Value *is_inner) {
    Graph *graph = math.graph;
    Value *size = magnitude(math, x), *half = number(math, 0.5);
    Value *outer = multiply_add(math, negate(math, size), half, half);
    Value *z = where(graph, is_inner, multiply(math, size, size), outer);
    Value *s = where(graph, is_inner, size, unary(graph, OP_SQRT, outer));
    Value *series = polynomial(math, &asin_polynomial, z);
    return multiply_add(math, multiply(math, s, z), series, s);
}

static Value *expand_asin(Math math, Value *x) {
    Value *is_inner = below(math, magnitude(math, x), 0.5),
          *small = small_arcsine(math, x, is_inner);
    return binary(math.graph, OP_COPYSIGN,
                  where(math.graph, is_inner, small, turned(math, 1, -2, small)), x);
}

static Value *expand_acos(Math math, Value *x) {
    Graph *graph = math.graph;
    Value *is_inner = below(math, magnitude(math, x), 0.5),
          *small = small_arcsine(math, x, is_inner);
    Value *outer =
        where(graph, below(math, x, 0), turned(math, 2, -2, small), add(math, small, small));
    return where(graph, is_inner, turned(math, 1, -1, binary(graph, OP_COPYSIGN, small, x)), outer);
}

/* ---- The rest ---- */

/* An odd function that is `inner` for |x| under the limit, and has the size `outer` beyond it. */
static Value *odd_function(Math math, Value *x, double limit, Value *inner, Value *outer) {
    return where(math.graph, below(math, magnitude(math, x), limit), inner,
                 flip_sign(math, outer, to_bits(math, x)));
}

static Value *expand_tanh(Math math, Value *x) {
    Value *z = multiply(math, x, x);
    Value *inner =
        multiply_add(math, multiply(math, x, z), polynomial(math, &tanh_polynomial, z), x);
    Value *power =
        expand_exp2(math, multiply(math, magnitude(math, x), number(math, 2 * log2_e.high)));
    Value *gap = reciprocal(math, add(math, power, number(math, 1)));
    Value *outer = multiply_add(math, gap, number(math, -2), number(math, 1));
    return odd_function(math, x, 0.625, inner, outer);
}

static Value *expand_erf(Math math, Value *x) {
    Value *inner =
        multiply_add(math, x, polynomial(math, &erf_polynomial, multiply(math, x, x)), x);
    Value *size = with_real(math.graph, OP_MIN, magnitude(math, x), math.format->erf_limit);
    Value *gap = expand_exp2(math, polynomial(math, &erfc_polynomial, size));
    return odd_function(math, x, 0.875, inner, subtract(math, number(math, 1), gap));
}

/* e^(x^2) erfc(x) (1 + 2 x) is nearly flat, from 0 to infinity. */
static Value *expand_erfc(Math math, Value *x) {
    Value *size = with_real(math.graph, OP_MIN, magnitude(math, x), math.format->erfc_limit);
    Value *center = number(math, math.format->erfc_center), *one = number(math, 1);
    Value *mapped =
        binary(math.graph, OP_DIV, subtract(math, size, center), add(math, size, center));
    Value *flat = add(math, polynomial(math, &erfcx_polynomial, mapped), one);
    Value *scaled = binary(math.graph, OP_DIV, flat, add(math, add(math, size, size), one));
    Value *zero = number(math, 0);
    Pair square = pair_scaled(math, (Pair){negate(math, size), zero}, size);
    Value *power = exp2_of_pair(math, pair_product(math, square, precise_pair(math, log2_e)));
    Value *tail = multiply(math, scaled, power);
    return where(math.graph, below(math, x, 0), subtract(math, number(math, 2), tail), tail);
}

/* What a whole quotient leaves over is exact, thanks to the fused multiply, as long as that
 * quotient fits in a significand. So a loop divides first by b times whatever power of two brings
 * it within that of the dividend, and last by b itself. All but vast quotients take one iteration.
 */
static Value *expand_modulo(Math math, Value *a, Value *b) {
    Graph *graph = math.graph;
    int width = math.format->fraction_bits;
    Value *size = magnitude(math, b);
    Value *fraction = with_integer(graph, OP_AND, to_bits(math, normalized(math, size)),
                                   ((int64_t)1 << width) - 1);
    Value *scale = from_bits(
        math, binary(graph, OP_OR, fraction, to_bits(math, number(math, ldexp(1, 1 - width)))));
    Value *rest = ternary(graph, OP_REMAINDER, a, size, scale);
    rest = where(graph, binary(graph, OP_LT, magnitude(math, rest), size), rest, number(math, NAN));
    rest = where(graph, binary(graph, OP_LT, magnitude(math, a), size), a, rest);
    Value *opposed = below(math, flip_sign(math, rest, to_bits(math, b)), 0);
    return where(graph, opposed, add(math, rest, b), rest);
}

Value *expand_math(Graph *graph, Operation operation, Value *const *operands) {
    Value *x = operands[0];
    if (x->type != TYPE_F32 && x->type != TYPE_F64)
        return NULL;
    Math math = {graph, x->type == TYPE_F32 ? &single_format : &double_format};
    switch (operation) {
    case OP_EXP: return expand_exp(math, x);
    case OP_EXP2: return expand_exp2(math, x);
    case OP_LOG: return expand_log(math, x);
    case OP_LOG2: return expand_log2(math, x);
    case OP_POW: return expand_pow(math, x, operands[1]);
    case OP_RSQRT: return is_single(math) ? NULL : reciprocal(math, unary(graph, OP_SQRT, x));
    case OP_SIN: return expand_sine(math, x, 0);
    case OP_COS: return expand_sine(math, x, 1);
    case OP_TANH: return expand_tanh(math, x);
    case OP_ERF: return expand_erf(math, x);
    case OP_ERFC: return expand_erfc(math, x);
    case OP_EXPM1: return expand_expm1(math, x);
    case OP_LOG1P: return expand_log1p(math, x);
    case OP_SINH: return expand_sinh(math, x);
    case OP_COSH: return expand_cosh(math, x);
    case OP_FAST_TANH: return is_single(math) ? NULL : expand_tanh(math, x);
    case OP_TAN: return expand_tan(math, x);
    case OP_ASIN: return expand_asin(math, x);
    case OP_ACOS: return expand_acos(math, x);
    case OP_ATAN: return expand_atan(math, x);
    case OP_ATAN2: return expand_atan2(math, x, operands[1]);
    case OP_MOD: return expand_modulo(math, x, operands[1]);
    default: return NULL;
    }
}
