/* Float arithmetic, for every type and rounding.
 *
 * Each element is worked out in double and then rounded to its type. For a sum, product, quotient
 * or root, double has so many more bits that rounding twice gives what rounding once would; and it
 * does for anything if both go in the same direction. That leaves only fma to nearest.
 *
 * The .approx instructions give the nearest value, which is inside every bound in the ISA, but is
 * not always the bits that hardware gives. ex2 on f32 is as far off as the ISA allows. */
#include "verifier/emulator/isa/decoder.h"

#include "verifier/emulator/isa/reals.h"

#include <fenv.h>
#include <math.h>

static uint64_t flushed(const Op *op, PtxType type, uint64_t bits) {
    return op->flags & FLAG_FTZ ? real_flush(type, bits) : bits;
}

static uint64_t on_elements(const Op *op, const uint64_t *x) {
    const Form *form = op->detail;
    PtxType type = element_type(op->type);
    int bits = ptx_type_bits(type);
    int direction = op->flags & FLAG_RZ   ? FE_TOWARDZERO
                    : op->flags & FLAG_RM ? FE_DOWNWARD
                    : op->flags & FLAG_RP ? FE_UPWARD
                                          : FE_TONEAREST;
    uint64_t result = 0;
    for (int shift = 0; shift < op->out[0].bits; shift += bits) {
        double values[MAX_SCALAR_INPUTS] = {0};
        for (int i = 0; i < op->in_count; i++)
            values[i] = real_decode(type, flushed(op, type, x[i] >> shift));
        if (direction != FE_TONEAREST)
            fesetround(direction);
        double value = form->real(op, values);
        if (direction != FE_TONEAREST)
            fesetround(FE_TONEAREST);
        result |= flushed(op, type, real_encode(type, real_clamp(value, op->flags), op->flags))
                  << shift;
    }
    return result;
}

#define REALS(X)                                                                  \
    X(add, x[0] + x[1])                                                           \
    X(subtract, x[0] - x[1])                                                      \
    X(multiply, x[0] * x[1])                                                      \
    X(divide, x[0] / x[1])                                                        \
    X(divide_fast, fabs(x[1]) > 0x1p126 ? x[0] * copysign(0, x[1]) : x[0] / x[1]) \
    X(absolute, fabs(x[0]))                                                       \
    X(negate, -x[0])                                                              \
    X(reciprocal, 1 / x[0])                                                       \
    X(root, sqrt(x[0]))                                                           \
    X(reciprocal_root, 1 / sqrt(x[0]))                                            \
    X(sine, sin(x[0]))                                                            \
    X(cosine, cos(x[0]))                                                          \
    X(logarithm, log2(x[0]))                                                      \
    X(power, real_exp2(x[0]))                                                     \
    X(rough_power, approximate_exp2((float)x[0]))                                 \
    X(tangent, tanh(x[0]))

#define X(name, result)                                 \
    static double name(const Op *op, const double *x) { \
        (void)op;                                       \
        return result;                                  \
    }
REALS(X)
#undef X

/* The product is exact. If the sum is not, it is made odd, on the side where the true sum lies, so
 * that it can never look like a tie when it is rounded again. */
static double fused(const Op *op, const double *x) {
    double sum = fma(x[0], x[1], x[2]);
    if (op->type == PTX_F64 || op->flags & (FLAG_RZ | FLAG_RM | FLAG_RP) || !isfinite(sum))
        return sum;
    double product = x[0] * x[1], added = sum - product;
    double error = (product - (sum - added)) + (x[2] - added);
    return error == 0 || f64_to_bits(sum) & 1 ? sum : nextafter(sum, copysign(INFINITY, error));
}

static double pick(const Op *op, double a, double b, bool wants_less) {
    if (isnan(a) || isnan(b))
        return op->flags & FLAG_NAN ? NAN : isnan(a) ? b : a;
    bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == wants_less ? a : b;
}

static double extreme(const Op *op, const double *x, bool wants_less) {
    double result = op->flags & FLAG_ABS ? fabs(x[0]) : x[0];
    for (int i = 1; i < op->in_count; i++)
        result = pick(op, result, op->flags & FLAG_ABS ? fabs(x[i]) : x[i], wants_less);
    return op->flags & FLAG_XORSIGN && !signbit(x[0]) != !signbit(x[1]) ? -result : result;
}

static double minimum(const Op *op, const double *x) {
    return extreme(op, x, true);
}

static double maximum(const Op *op, const double *x) {
    return extreme(op, x, false);
}

/* rcp and rsqrt with .approx.ftz.f64 see only the upper word, and give only that. */
static uint64_t on_upper_word(const Op *op, const uint64_t *x) {
    const uint64_t upper = ~low_bits(32);
    uint64_t result = on_elements(op, (uint64_t[MAX_SCALAR_INPUTS]){x[0] & upper});
    return isnan(f64_from_bits(x[0])) || isnan(f64_from_bits(result)) ? upper << 1 >> 1
                                                                      : result & upper;
}

static uint64_t copy_sign(const Op *op, const uint64_t *x) {
    uint64_t magnitude = low_bits(op->in[0].bits - 1);
    return (x[0] & ~magnitude) | (x[1] & magnitude);
}

static uint64_t test_property(const Op *op, const uint64_t *x) {
    double value = real_decode(op->type, x[0]);
    bool is_subnormal = real_flush(op->type, x[0]) != x[0];
    bool answers[] = {isfinite(value),
                      isinf(value),
                      !isnan(value),
                      isnan(value),
                      isfinite(value) && !is_subnormal,
                      is_subnormal};
    return answers[op->mode];
}

#define ROUNDING "rn|rz|rm|rp"
#define HALVES "f16|f16x2"
#define BRAINS "bf16|bf16x2"
#define REAL(opcode, modifiers, types, operands, function) \
    { opcode, modifiers, types, operands, on_elements, SPREAD_ALL, function }
#define ARITHMETIC(opcode, function)                                    \
    REAL(opcode, ROUNDING "? ftz? sat?", "f32|f32x2", "ttt", function), \
        REAL(opcode, ROUNDING "?", "f64", "ttt", function),             \
        REAL(opcode, "rn? ftz? sat?", HALVES, "ttt", function),         \
        REAL(opcode, "rn?", BRAINS, "ttt", function)
#define EXTREME(opcode, function)                                              \
    REAL(opcode, "ftz? NaN?", "f32|" HALVES, "ttt", function),                 \
        REAL(opcode, "ftz? NaN? xorsign abs", "f32|" HALVES, "ttt", function), \
        REAL(opcode, "NaN?", BRAINS, "ttt", function),                         \
        REAL(opcode, "NaN? xorsign abs", BRAINS, "ttt", function),             \
        REAL(opcode, "ftz? NaN? abs?", "f32", "tttt", function),               \
        REAL(opcode, "", "f64", "ttt", function)

const Form float_forms[] = {
    ARITHMETIC("add", add),
    ARITHMETIC("sub", subtract),
    ARITHMETIC("mul", multiply),
    EXTREME("min", minimum),
    EXTREME("max", maximum),
    REAL("fma", ROUNDING " ftz? sat?", "f32|f32x2", "tttt", fused),
    REAL("fma", ROUNDING, "f64", "tttt", fused),
    REAL("fma", "rn ftz? sat|relu?", HALVES, "tttt", fused),
    REAL("fma", ROUNDING " relu?", BRAINS, "tttt", fused),
    REAL("mad", ROUNDING " ftz? sat?", "f32", "tttt", fused),
    REAL("mad", ROUNDING, "f64", "tttt", fused),
    REAL("div", ROUNDING "|full ftz?", "f32", "ttt", divide),
    REAL("div", "approx ftz?", "f32", "ttt", divide_fast),
    REAL("div", ROUNDING, "f64", "ttt", divide),
    REAL("abs", "ftz?", "f32|" HALVES, "tt", absolute),
    REAL("abs", "", "f64|" BRAINS, "tt", absolute),
    REAL("neg", "ftz?", "f32|" HALVES, "tt", negate),
    REAL("neg", "", "f64|" BRAINS, "tt", negate),
    REAL("rcp", ROUNDING "|approx ftz?", "f32", "tt", reciprocal),
    REAL("rcp", ROUNDING " ftz?", "f64", "tt", reciprocal),
    {"rcp", "approx ftz", "f64", "tt", on_upper_word, SPREAD_ALL, reciprocal},
    REAL("sqrt", ROUNDING "|approx ftz?", "f32", "tt", root),
    REAL("sqrt", ROUNDING, "f64", "tt", root),
    REAL("rsqrt", "approx ftz?", "f32", "tt", reciprocal_root),
    REAL("rsqrt", "approx", "f64", "tt", reciprocal_root),
    {"rsqrt", "approx ftz", "f64", "tt", on_upper_word, SPREAD_ALL, reciprocal_root},
    REAL("sin", "approx ftz?", "f32", "tt", sine),
    REAL("cos", "approx ftz?", "f32", "tt", cosine),
    REAL("lg2", "approx ftz?", "f32", "tt", logarithm),
    REAL("ex2", "approx ftz?", "f32", "tt", rough_power),
    REAL("ex2", "approx", HALVES, "tt", power),
    REAL("ex2", "approx ftz", BRAINS, "tt", power),
    REAL("tanh", "approx", "f32|" HALVES "|" BRAINS, "tt", tangent),
    {"copysign", "", "f32|f64", "ttt", copy_sign, SPREAD_MOVED, NULL},
    {"testp", "#finite|infinite|number|notanumber|normal|subnormal", "f32|f64", "pt", test_property,
     SPREAD_ALL, NULL},
    {0},
};
