/* The format's math functions, spelt out in operations that the hardware has. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_SCALAR_MATH_H
#define PTXLOOM_GENERATOR_TRANSFORMS_SCALAR_MATH_H

#include "generator/ir/ir.h"

/* The expansion of exp, exp2, log, log2, pow, rsqrt, sin, cos, tanh, erf or a float's `%`, on f32
 * or f64 operands; NULL where the operation is one instruction (f32 rsqrt) or is none of these.
 *
 * An expansion is straight-line code, and nothing later fuses or reorders its floats. It may use:
 * on floats + - * NEG ABS MIN MAX (which keep NaN) FMA DIV DIVIDE SQRT FLOOR CEIL ROUND,
 * comparisons and WHERE; on f32 also RSQRT and the three estimates; on 32- and 64-bit integers all
 * but division, with shift counts of 32 bits; BITS; and CAST among the 32- and 64-bit types, where
 * a NaN must not become an integer that matters. */
Value *expand_math(Graph *graph, Operation operation, Value *const *operands);

#endif
