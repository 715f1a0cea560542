/* One routine rounds to every format. It takes a number as a 64-bit significand and an exponent,
 * which is exact for any double and any integer, so nothing is ever rounded twice. */
#include "verifier/emulator/isa/reals.h"

#include "verifier/emulator/machine/machine.h"

#include <math.h>

typedef struct Format {
    int exponent_bits, fraction_bits;
    int padding; /* zeros below the fraction */
    enum { LACKS_NOTHING, LACKS_INFINITY, LACKS_NAN_TOO } lack;
} Format;

static const Format formats[PTX_TYPE_COUNT] = {
    [PTX_F64] = {11, 52, 0, LACKS_NOTHING},  [PTX_F32] = {8, 23, 0, LACKS_NOTHING},
    [PTX_TF32] = {8, 10, 13, LACKS_NOTHING}, [PTX_F16] = {5, 10, 0, LACKS_NOTHING},
    [PTX_BF16] = {8, 7, 0, LACKS_NOTHING},   [PTX_E5M2] = {5, 2, 0, LACKS_NOTHING},
    [PTX_E4M3] = {4, 3, 0, LACKS_INFINITY},  [PTX_E3M2] = {3, 2, 0, LACKS_NAN_TOO},
    [PTX_E2M3] = {2, 3, 0, LACKS_NAN_TOO},   [PTX_E2M1] = {2, 1, 0, LACKS_NAN_TOO},
};

PtxType element_type(PtxType type) {
    switch (type) {
    case PTX_F16X2: return PTX_F16;
    case PTX_BF16X2: return PTX_BF16;
    case PTX_F32X2: return PTX_F32;
    case PTX_E4M3X2: return PTX_E4M3;
    case PTX_E5M2X2: return PTX_E5M2;
    case PTX_E2M3X2: return PTX_E2M3;
    case PTX_E3M2X2: return PTX_E3M2;
    case PTX_E2M1X2: return PTX_E2M1;
    case PTX_UE8M0X2: return PTX_UE8M0;
    case PTX_U16X2: return PTX_U16;
    case PTX_S16X2: return PTX_S16;
    default: return type;
    }
}

static double decode_finite(Format format, uint64_t bits) {
    int exponent = (int)(bits >> format.fraction_bits & low_bits(format.exponent_bits));
    uint64_t significand = (bits & low_bits(format.fraction_bits)) | (uint64_t)(exponent != 0)
                                                                         << format.fraction_bits;
    double size =
        ldexp((double)significand, (exponent ? exponent : 1) + 1 -
                                       (1 << (format.exponent_bits - 1)) - format.fraction_bits);
    return bits >> (format.exponent_bits + format.fraction_bits) & 1 ? -size : size;
}

double real_decode(PtxType type, uint64_t bits) {
    switch (type) {
    case PTX_F64: return f64_from_bits(bits);
    case PTX_F32: return f32_from_bits((uint32_t)bits);
    case PTX_TF32: return f32_from_bits((uint32_t)bits & ~0x1fffU);
    case PTX_BF16: return f32_from_bits((uint32_t)bits << 16);
    case PTX_F16: return narrow_decode(NARROW_F16, (uint32_t)bits);
    case PTX_E4M3: return narrow_decode(NARROW_E4M3, (uint32_t)bits);
    case PTX_E5M2: return narrow_decode(NARROW_E5M2, (uint32_t)bits);
    case PTX_UE4M3: return narrow_decode(NARROW_E4M3, (uint32_t)bits & 0x7f);
    case PTX_UE8M0:
        return (uint8_t)bits == 0xff ? NAN : f64_from_bits(((bits & 0xff) + 1023 - 127) << 52);
    default: return decode_finite(formats[type], bits);
    }
}

static bool rounds_outward(uint32_t flags, bool is_negative) {
    return flags & (is_negative ? FLAG_RM : FLAG_RP);
}

static bool is_directed(uint32_t flags) {
    return flags & (FLAG_RZ | FLAG_RM | FLAG_RP);
}

/* `rest` is what was dropped, as a fraction of 2^64. */
static bool rounds_up(uint64_t kept, uint64_t rest, uint32_t flags, bool is_negative) {
    const uint64_t half = (uint64_t)1 << 63;
    if (is_directed(flags))
        return rest && rounds_outward(flags, is_negative);
    return rest > half || (rest == half && (flags & FLAG_RNA || kept & 1));
}

static uint64_t largest_finite(Format format) {
    uint64_t all_ones = low_bits(format.exponent_bits + format.fraction_bits);
    return all_ones -
           (format.lack ? format.lack == LACKS_INFINITY : (uint64_t)1 << format.fraction_bits);
}

static uint64_t with_sign(Format format, bool is_negative, uint64_t magnitude) {
    return ((uint64_t)is_negative << (format.exponent_bits + format.fraction_bits) | magnitude)
           << format.padding;
}

/* The number is significand * 2^exponent. */
static uint64_t round_to(Format format, bool is_negative, uint64_t significand, int exponent,
                         uint32_t flags) {
    if (!significand)
        return with_sign(format, is_negative, 0);
    int zeros = __builtin_clzll(significand);
    significand <<= zeros;
    int biased = exponent + 63 - zeros + (1 << (format.exponent_bits - 1)) - 1;
    int dropped = 63 - format.fraction_bits + (biased < 1 ? 1 - biased : 0);
    uint64_t kept = dropped < 64 ? significand >> dropped : 0;
    uint64_t rest = dropped > 64 ? 1 : significand << (64 - dropped);
    /* The leading bit, and any carry out of the fraction, add into the exponent. */
    uint64_t magnitude = kept + rounds_up(kept, rest, flags, is_negative) +
                         ((uint64_t)(biased < 1 ? 0 : biased - 1) << format.fraction_bits);
    if (magnitude > largest_finite(format)) {
        bool stays_finite =
            flags & FLAG_SATFINITE || (is_directed(flags) && !rounds_outward(flags, is_negative));
        magnitude = largest_finite(format) + !stays_finite;
    }
    return with_sign(format, is_negative, magnitude);
}

/* ue8m0 is a power of two from 2^-127, with no sign and no zero. It rounds up or toward zero. */
static uint64_t encode_scale(double value, uint32_t flags) {
    enum { BIAS = 127, LARGEST = 0xfe, NOT_A_NUMBER };
    double size = fmin(fmax(fabs(value), 0x1p-127), 0x1p128);
    int biased = ilogb(size) + BIAS + (flags & FLAG_RP && size > ldexp(1, ilogb(size)));
    return isnan(value)                                 ? NOT_A_NUMBER
           : biased > LARGEST && flags & FLAG_SATFINITE ? LARGEST
                                                        : (uint64_t)biased;
}

uint64_t real_encode(PtxType type, double value, uint32_t flags) {
    Format format = formats[type];
    uint64_t bits = f64_to_bits(value);
    if (type == PTX_F64)
        return bits;
    if (type == PTX_UE8M0)
        return encode_scale(value, flags);
    if (isnan(value))
        return with_sign(format, false, low_bits(format.exponent_bits + format.fraction_bits));
    if (isinf(value))
        return with_sign(format, value < 0, largest_finite(format) + !(flags & FLAG_SATFINITE));
    int biased = (int)(bits >> 52 & 0x7ff);
    uint64_t significand = (bits & low_bits(52)) | (uint64_t)(biased != 0) << 52;
    return round_to(format, bits >> 63, significand, (biased ? biased : 1) - 1075, flags);
}

uint64_t real_encode_integer(PtxType type, bool is_negative, uint64_t magnitude, uint32_t flags) {
    return round_to(formats[type], is_negative, magnitude, 0, flags);
}

uint64_t real_flush(PtxType type, uint64_t bits) {
    Format format = formats[type];
    int fraction_bits = format.fraction_bits + format.padding;
    bool is_subnormal = !(bits >> fraction_bits & low_bits(format.exponent_bits));
    return is_subnormal ? bits & ~low_bits(fraction_bits) : bits;
}

double real_clamp(double value, uint32_t flags) {
    if (flags & FLAG_SAT)
        return value > 1 ? 1 : value > 0 ? value : 0;
    return flags & FLAG_RELU && value <= 0 ? 0 : value;
}
