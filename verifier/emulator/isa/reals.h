/* Floats of every width, with every rounding. A double holds the value of any of them exactly. */
#ifndef PTXLOOM_VERIFIER_EMULATOR_ISA_REALS_H
#define PTXLOOM_VERIFIER_EMULATOR_ISA_REALS_H

#include "base/narrow.h"
#include "verifier/ptx/ptx.h"

/* f16 for f16x2, and so on; the type itself if it is not packed. */
PtxType element_type(PtxType type);

/* Bits above the type's are ignored. */
double real_decode(PtxType type, uint64_t bits);

/* Rounds as an op's flags say, to nearest even if they name no rounding, and honours .satfinite.
 * Any NaN narrower than f64 comes out as hardware's: all ones but the sign. In a format
 * with no NaN, which always needs .satfinite, that is its largest number. */
uint64_t real_encode(PtxType type, double value, uint32_t flags);
uint64_t real_encode_integer(PtxType type, bool is_negative, uint64_t magnitude, uint32_t flags);

/* Turns a subnormal into a zero of its sign. */
uint64_t real_flush(PtxType type, uint64_t bits);

/* 2 to a power, good to 40 bits wherever a float can hold it. Unlike the C library's, it becomes
 * vector code, and is the same on every host. */
static inline __attribute__((always_inline)) double real_exp2(double x) {
    const double rounder = 0x1.8p52; /* adding it leaves a whole number in the lowest bits */
    double bounded = x < -200 ? -200 : x > 200 ? 200 : x, shifted = bounded + rounder;
    double z = (bounded - (shifted - rounder)) * 0.6931471805599453, z2 = z * z;
    double even =
        1 + z2 * (1.0 / 2 +
                  z2 * (1.0 / 24 + z2 * (1.0 / 720 + z2 * (1.0 / 40320 + z2 * (1.0 / 3628800)))));
    double odd = 1 + z2 * (1.0 / 6 + z2 * (1.0 / 120 + z2 * (1.0 / 5040 + z2 * (1.0 / 362880))));
    return (even + z * odd) * f64_from_bits((f64_to_bits(shifted) + 1023) << 52);
}

/* ex2.approx.f32, which the ISA lets be 2 ulp from the nearest value. A hash of the argument picks
 * an error up to that, so that no test passes only because the emulator is exact. Powers of two
 * stay exact, and no result leaves its binade. */
static inline __attribute__((always_inline)) float approximate_exp2(float x) {
    uint32_t nearest = f32_to_bits((float)real_exp2(x));
    uint32_t spoilt = nearest + ((f32_to_bits(x) * 0x9e3779b1U >> 16) * 5 >> 16) - 2;
    bool stays = !(nearest << 9) | !(nearest & (nearest - 1)) | ((nearest ^ spoilt) >> 23 != 0) |
                 (nearest << 1 >= 0xff000000U);
    return f32_from_bits(stays ? nearest : spoilt);
}

/* Applies .sat and .relu. */
double real_clamp(double value, uint32_t flags);

#endif
