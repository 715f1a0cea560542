/* Floats narrower than f32, converted in software. It is all inline and needs no libm, so that the
 * runtime can use it too. */
#ifndef PTXLOOM_BASE_NARROW_H
#define PTXLOOM_BASE_NARROW_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct NarrowFormat {
    int exponent_bits, fraction_bits;
    bool has_infinity; /* without it, the top exponent holds numbers, and only all ones is NaN */
    bool saturates;    /* what is too large becomes the largest finite value */
    bool lacks_nan;    /* all ones is then the largest value, which a NaN becomes */
} NarrowFormat;

#define NARROW_F16 ((NarrowFormat){5, 10, true, false, false})
#define NARROW_BF16 ((NarrowFormat){8, 7, true, false, false})
#define NARROW_E4M3 ((NarrowFormat){4, 3, false, true, false})
#define NARROW_E5M2 ((NarrowFormat){5, 2, true, true, false})
#define NARROW_E2M1 ((NarrowFormat){2, 1, false, true, true})

static inline uint32_t f32_to_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float f32_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t f64_to_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double f64_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The exact value of a narrow float. */
static inline double narrow_decode(NarrowFormat format, uint32_t bits) {
    int width = format.exponent_bits + format.fraction_bits;
    uint32_t one = 1U << format.fraction_bits, all_ones = (1U << width) - 1;
    uint32_t magnitude = bits & all_ones, fraction = magnitude & (one - 1);
    uint64_t sign = (uint64_t)(bits >> width & 1) << 63;
    if (format.has_infinity ? magnitude > all_ones - one
                            : magnitude == all_ones && !format.lacks_nan)
        return f64_from_bits(sign | (fraction ? 0x7ff8000000000000U : 0x7ff0000000000000U));
    int exponent = (int)(magnitude >> format.fraction_bits);
    int bias = (1 << (format.exponent_bits - 1)) - 1;
    int scale = (exponent ? exponent : 1) - bias - format.fraction_bits;
    return (exponent ? one + fraction : fraction) *
           f64_from_bits(sign | (uint64_t)(scale + 1023) << 52);
}

/* Rounds to nearest, ties to even. */
static inline uint32_t narrow_encode(NarrowFormat format, double value) {
    int width = format.exponent_bits + format.fraction_bits;
    uint64_t bits = f64_to_bits(value), magnitude = bits << 1 >> 1;
    uint32_t sign = (uint32_t)(bits >> 63) << width, all_ones = (1U << width) - 1;
    if (magnitude > 0x7ff0000000000000U)
        return all_ones;
    int exponent = (int)(magnitude >> 52) - 1023 + (1 << (format.exponent_bits - 1)) - 1;
    int dropped = 52 - format.fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53)
        return sign;
    uint64_t significand = (magnitude & 0xfffffffffffffU) | (uint64_t)1 << 52;
    uint64_t below_half = ((uint64_t)1 << (dropped - 1)) - 1;
    uint64_t rounded = (significand + below_half + (significand >> dropped & 1)) >> dropped;
    /* The leading bit, and any carry out of the fraction, add into the exponent. */
    rounded += (uint64_t)(exponent < 1 ? 0 : exponent - 1) << format.fraction_bits;
    uint32_t largest =
        all_ones - (format.has_infinity ? 1U << format.fraction_bits : !format.lacks_nan);
    if (rounded > largest)
        rounded = format.saturates ? largest : largest + 1;
    return sign | (uint32_t)rounded;
}

/* An e8m0 is a bare exponent: 2^(bits - 127), or NaN for 255. */
static inline double e8m0_decode(uint32_t bits) {
    bits &= 255;
    return f64_from_bits(bits == 255 ? 0x7ff8000000000000U : (uint64_t)(bits + 1023 - 127) << 52);
}

/* Rounds the magnitude up to a power of two, and saturates. */
static inline uint32_t e8m0_encode(double value) {
    uint64_t magnitude = f64_to_bits(value) << 1 >> 1;
    if (magnitude > 0x7ff0000000000000U)
        return 255;
    int exponent = (int)((magnitude + 0xfffffffffffffU) >> 52) - 1023 + 127;
    return exponent < 0 ? 0 : exponent > 254 ? 254 : (uint32_t)exponent;
}

#endif
