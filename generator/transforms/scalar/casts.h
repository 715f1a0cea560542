/* Casts between any two types, spelt out in those that the hardware has. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_SCALAR_CASTS_H
#define PTXLOOM_GENERATOR_TRANSFORMS_SCALAR_CASTS_H

#include "generator/ir/unit.h"

/* What remains is: any integer to any other; 32- and 64-bit integers to and from f32 and f64; f32
 * to and from f64, f16 and bf16; f64 to f16; and, where the target has them, f32 to fp8 and fp8 to
 * f16. */
Value *expand_cast(Unit *unit, ScalarType type, Value *value);

/* OP_ENCODE_E2M1, OP_DECODE_E2M1 and the same for e8m0. */
Value *expand_code(Unit *unit, Operation operation, Value *value);

#endif
