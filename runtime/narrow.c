/* The public conversions for narrow floats. */
#include "base/narrow.h"

#include <ptxloom/ptxloom.h>

#define CONVERSIONS(name, Bits, format)                              \
    ptxloom_##name ptxloom_##name##_from_float(float value) {        \
        return (ptxloom_##name){(Bits)narrow_encode(format, value)}; \
    }                                                                \
    float ptxloom_##name##_to_float(ptxloom_##name value) {          \
        return (float)narrow_decode(format, value.bits);             \
    }

CONVERSIONS(f16, uint16_t, NARROW_F16)
CONVERSIONS(bf16, uint16_t, NARROW_BF16)
CONVERSIONS(e4m3, uint8_t, NARROW_E4M3)
CONVERSIONS(e5m2, uint8_t, NARROW_E5M2)

uint8_t ptxloom_e2m1_from_float(float value) {
    return (uint8_t)narrow_encode(NARROW_E2M1, value);
}

uint8_t ptxloom_e8m0_from_float(float value) {
    return (uint8_t)e8m0_encode(value);
}

float ptxloom_e2m1_to_float(uint8_t bits) {
    return (float)narrow_decode(NARROW_E2M1, bits);
}

float ptxloom_e8m0_to_float(uint8_t bits) {
    return (float)e8m0_decode(bits);
}
