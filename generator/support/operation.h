/* The one table of element-wise operations. The typed tree, the evaluator, the compiler's IR and
 * the launch table all take theirs from it. */
#ifndef PTXLOOM_GENERATOR_SUPPORT_OPERATION_H
#define PTXLOOM_GENERATOR_SUPPORT_OPERATION_H

#include "generator/support/types.h"

/* X(name, spelling, operands). Conversions are always explicit, so unless a row says otherwise the
 * operands have the type of the result, which is i32, u32, i64, u64, f32 or f64. */
#define SPEC_OPERATIONS(X)                                                                   \
    X(ADD, "+", 2)                                                                           \
    X(SUB, "-", 2)                                                                           \
    X(MUL, "*", 2)                                                                           \
    X(DIV, "/", 2) /* floors for integers; within 2 ulp for f32 */                           \
    X(MOD, "%", 2) /* takes the divisor's sign */                                            \
    X(NEG, "-", 1)                                                                           \
    X(AND, "&", 2) /* these four also take bool, and are then `and`, `or`, `!=` and `not` */ \
    X(OR, "|", 2)                                                                            \
    X(XOR, "^", 2)                                                                           \
    X(NOT, "~", 1)                                                                           \
    X(SHL, "<<", 2) /* the count has any integer type of 32 or 64 bits */                    \
    X(SHR, ">>", 2)                                                                          \
    X(EQ, "==", 2) /* these four give bool; `a > b` is `b < a` */                            \
    X(NE, "!=", 2)                                                                           \
    X(LT, "<", 2)                                                                            \
    X(LE, "<=", 2)                                                                           \
    X(WHERE, "where", 3) /* a bool, then two values of any one type */                       \
    X(MIN, "min", 2)                                                                         \
    X(MAX, "max", 2)                                                                         \
    X(ABS, "abs", 1)                                                                         \
    X(CEIL_DIV, "ceil_div", 2) /* integers only */                                           \
    X(CAST, "cast", 1)         /* any type to any other */                                   \
    X(BITS, "bits", 1)         /* any type to any other of its size */                       \
    X(DOT4, "dot4", 2)         /* gives i32; each operand is i32 or u32 */                   \
    X(TF32, "tf32", 1)         /* f32 only; the rest are for f32 and f64 */                  \
    X(DIVIDE, "divide", 2)                                                                   \
    X(EXP, "exp", 1)                                                                         \
    X(EXP2, "exp2", 1)                                                                       \
    X(LOG, "log", 1)                                                                         \
    X(LOG2, "log2", 1)                                                                       \
    X(POW, "pow", 2)                                                                         \
    X(SQRT, "sqrt", 1)                                                                       \
    X(RSQRT, "rsqrt", 1)                                                                     \
    X(SIN, "sin", 1)                                                                         \
    X(COS, "cos", 1)                                                                         \
    X(TANH, "tanh", 1)                                                                       \
    X(ERF, "erf", 1)                                                                         \
    X(FLOOR, "floor", 1)                                                                     \
    X(CEIL, "ceil", 1)                                                                       \
    X(ROUND, "round", 1)

/* Operations that only the compiler writes. */
#define COMPILER_OPERATIONS(X)                                                                   \
    X(BIT_LENGTH, "bit_length", 1)   /* of an i64 that is not negative: 0 for 0, 3 for 4 to 7 */ \
    X(FMA, "fma", 3)                 /* floats, rounded once */                                  \
    X(QUOTIENT, "quotient", 2)       /* integer division toward zero; the divisor is not 0 */    \
    X(REMAINDER, "remainder", 3)     /* floats; see expand_modulo */                             \
    X(MUL_WIDE, "mul_wide", 2)       /* two 32-bit integers give one of 64 */                    \
    X(DOT4_ADD, "dot4_add", 3)       /* dot4 plus an i32 */                                      \
    X(EXP2_APPROX, "exp2_approx", 1) /* the hardware's f32 estimates, which flush subnormals */  \
    X(RECIPROCAL_APPROX, "reciprocal_approx", 1)                                                 \
    X(CAST_TOWARD_ZERO, "cast_toward_zero", 1) /* f64 or an integer to f32 */                    \
    X(EXTRACT, "extract", 2) /* the narrow element of a u32 that a constant numbers */           \
    X(PACK2, "pack2", 2)     /* narrow elements to a u32, the first lowest */                    \
    X(PACK4, "pack4", 4)

typedef enum Operation {
#define X(name, spelling, operands) OP_##name,
    SPEC_OPERATIONS(X) COMPILER_OPERATIONS(X)
#undef X
        OP_COUNT
} Operation;

const char *operation_spelling(Operation operation);
int operation_operands(Operation operation);

static inline bool operation_is_comparison(Operation operation) {
    return operation >= OP_EQ && operation <= OP_LE;
}

/* Works out an operation on constants, exactly as the format defines it. False for those whose
 * result is not the same on every host (the transcendental functions), and for the compiler's own
 * other than BIT_LENGTH. */
bool operation_fold(Operation operation, ScalarType type, const ScalarType *operand_types,
                    const Constant *operands, Constant *result);

#endif
