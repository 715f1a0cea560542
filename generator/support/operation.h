/* The one table of element-wise operations. The typed tree, the evaluator, the compiler's IR and
 * the launch table all take theirs from it. */
#ifndef PTXLOOM_GENERATOR_SUPPORT_OPERATION_H
#define PTXLOOM_GENERATOR_SUPPORT_OPERATION_H

#include "generator/support/types.h"

typedef enum OperationTrait {
    COMMUTES = 1 << 0,
    COMPARES = 1 << 1,
    BITWISE = 1 << 2,
    FLOATS_ONLY = 1 << 3,
    HOISTS_TO_HOST = 1 << 4, /* on launch-invariant operands, the launcher works it out */
    INTEGERS_ONLY = 1 << 5,
    DEVICE_ONLY = 1 << 6, /* the launcher cannot work it out, even in a shape */
} OperationTrait;

/* X(name, spelling, operands, about how many instructions it takes, traits). Conversions are always
 * explicit, so unless a row says otherwise the operands have the type of the result, which is i32,
 * u32, i64, u64, f32 or f64. */
#define SPEC_OPERATIONS(X)                                                                 \
    X(ADD, "+", 2, 1, COMMUTES | HOISTS_TO_HOST)                                           \
    X(SUB, "-", 2, 1, HOISTS_TO_HOST)                                                      \
    X(MUL, "*", 2, 1, COMMUTES | HOISTS_TO_HOST)                                           \
    X(DIV, "/", 2, 8, HOISTS_TO_HOST)  /* floors integers; 2 ulp for f32 */                \
    X(MOD, "%", 2, 16, HOISTS_TO_HOST) /* takes the divisor's sign */                      \
    X(NEG, "-", 1, 1, HOISTS_TO_HOST)                                                      \
    X(AND, "&", 2, 1, COMMUTES | BITWISE | HOISTS_TO_HOST) /* these four also take bool */ \
    X(OR, "|", 2, 1, COMMUTES | BITWISE | HOISTS_TO_HOST)                                  \
    X(XOR, "^", 2, 1, COMMUTES | BITWISE | HOISTS_TO_HOST)                                 \
    X(NOT, "~", 1, 1, BITWISE | HOISTS_TO_HOST)                                            \
    X(SHL, "<<", 2, 1, BITWISE | HOISTS_TO_HOST) /* the count has 32 or 64 bits */         \
    X(SHR, ">>", 2, 1, BITWISE | HOISTS_TO_HOST)                                           \
    X(EQ, "==", 2, 1, COMMUTES | COMPARES | HOISTS_TO_HOST)                                \
    X(NE, "!=", 2, 1, COMMUTES | COMPARES | HOISTS_TO_HOST)                                \
    X(LT, "<", 2, 1, COMPARES | HOISTS_TO_HOST) /* `a > b` is `b < a` */                   \
    X(LE, "<=", 2, 1, COMPARES | HOISTS_TO_HOST)                                           \
    X(WHERE, "where", 3, 1, HOISTS_TO_HOST) /* a bool, then any one type twice */          \
    X(MIN, "min", 2, 1, COMMUTES | HOISTS_TO_HOST)                                         \
    X(MAX, "max", 2, 1, COMMUTES | HOISTS_TO_HOST)                                         \
    X(ABS, "abs", 1, 1, HOISTS_TO_HOST)                                                    \
    X(CEIL_DIV, "ceil_div", 2, 8, INTEGERS_ONLY | HOISTS_TO_HOST)                          \
    X(CAST, "cast", 1, 1, HOISTS_TO_HOST) /* any type to any other */                      \
    X(BITS, "bits", 1, 1, 0)              /* any type to any other of its size */          \
    X(DOT4, "dot4", 2, 1, 0)              /* gives i32; each operand is i32 or u32 */      \
    X(TF32, "tf32", 1, 1, FLOATS_ONLY)    /* f32 only */                                   \
    X(DIVIDE, "divide", 2, 8, FLOATS_ONLY | HOISTS_TO_HOST)                                \
    X(EXP, "exp", 1, 2, FLOATS_ONLY)                                                       \
    X(EXP2, "exp2", 1, 1, FLOATS_ONLY)                                                     \
    X(LOG, "log", 1, 24, FLOATS_ONLY)                                                      \
    X(LOG2, "log2", 1, 24, FLOATS_ONLY)                                                    \
    X(POW, "pow", 2, 128, FLOATS_ONLY)                                                     \
    X(SQRT, "sqrt", 1, 8, FLOATS_ONLY)                                                     \
    X(RSQRT, "rsqrt", 1, 1, FLOATS_ONLY)                                                   \
    X(SIN, "sin", 1, 32, FLOATS_ONLY)                                                      \
    X(COS, "cos", 1, 32, FLOATS_ONLY)                                                      \
    X(TANH, "tanh", 1, 16, FLOATS_ONLY)                                                    \
    X(ERF, "erf", 1, 32, FLOATS_ONLY)                                                      \
    X(FLOOR, "floor", 1, 1, FLOATS_ONLY)                                                   \
    X(CEIL, "ceil", 1, 1, FLOATS_ONLY)                                                     \
    X(ROUND, "round", 1, 1, FLOATS_ONLY)                                                   \
    X(LOG1P, "log1p", 1, 28, FLOATS_ONLY | DEVICE_ONLY)                                    \
    X(EXPM1, "expm1", 1, 16, FLOATS_ONLY | DEVICE_ONLY)                                    \
    X(TAN, "tan", 1, 40, FLOATS_ONLY | DEVICE_ONLY)                                        \
    X(ASIN, "asin", 1, 24, FLOATS_ONLY | DEVICE_ONLY)                                      \
    X(ACOS, "acos", 1, 24, FLOATS_ONLY | DEVICE_ONLY)                                      \
    X(ATAN, "atan", 1, 24, FLOATS_ONLY | DEVICE_ONLY)                                      \
    X(ATAN2, "atan2", 2, 40, FLOATS_ONLY | DEVICE_ONLY)                                    \
    X(SINH, "sinh", 1, 24, FLOATS_ONLY | DEVICE_ONLY)                                      \
    X(COSH, "cosh", 1, 16, FLOATS_ONLY | DEVICE_ONLY)                                      \
    X(ERFC, "erfc", 1, 40, FLOATS_ONLY | DEVICE_ONLY)                                      \
    X(TRUNC, "trunc", 1, 1, FLOATS_ONLY | DEVICE_ONLY)                                     \
    X(SIGN, "sign", 1, 4, DEVICE_ONLY)                                                     \
    X(COPYSIGN, "copysign", 2, 1, FLOATS_ONLY | DEVICE_ONLY)                               \
    X(FMA, "fma", 3, 1, FLOATS_ONLY | DEVICE_ONLY) /* rounded once */                      \
    X(FAST_TANH, "fast_tanh", 1, 1, FLOATS_ONLY | DEVICE_ONLY)                             \
    X(POPCOUNT, "popcount", 1, 1, INTEGERS_ONLY | DEVICE_ONLY)                             \
    X(CLZ, "clz", 1, 1, INTEGERS_ONLY | DEVICE_ONLY)                                       \
    X(CTZ, "ctz", 1, 2, INTEGERS_ONLY | DEVICE_ONLY)                                       \
    X(MULHI, "mulhi", 2, 1, INTEGERS_ONLY | DEVICE_ONLY)                                   \
    X(BYTE_PERM, "byte_perm", 3, 2, INTEGERS_ONLY | DEVICE_ONLY) /* u32 only */            \
    X(RANDOM_BITS, "random_bits", 3, 40,                                                   \
      INTEGERS_ONLY | DEVICE_ONLY) /* u64, u64, and i64 or u64, give u32 */

/* Operations that only the compiler writes. */
#define COMPILER_OPERATIONS(X)                                                                   \
    X(BIT_LENGTH, "bit_length", 1, 1, HOISTS_TO_HOST) /* 0 for 0, 3 for 4 to 7 */                \
    X(ENCODE_E2M1, "encode_e2m1", 1, 8, 0) /* f32 or f64 to a code in a u8, as a cast rounds */  \
    X(ENCODE_E8M0, "encode_e8m0", 1, 4, 0)                                                       \
    X(DECODE_E2M1, "decode_e2m1", 1, 4, 0) /* a code in a u8 to f16 */                           \
    X(DECODE_E8M0, "decode_e8m0", 1, 4, 0) /* a code in a u8 to bf16 */                          \
    X(QUOTIENT, "quotient", 2, 16, 0)   /* integer division toward zero; the divisor is not 0 */ \
    X(REMAINDER, "remainder", 3, 16, 0) /* floats; see expand_modulo */                          \
    X(MUL_WIDE, "mul_wide", 2, 1, 0)    /* two 32-bit integers give one of 64 */                 \
    X(DOT4_ADD, "dot4_add", 3, 1, 0)    /* dot4 plus an i32 */                                   \
    X(EXP2_APPROX, "exp2_approx", 1, 1, 0) /* these estimates flush subnormals */                \
    X(RECIPROCAL_APPROX, "reciprocal_approx", 1, 1, 0)                                           \
    X(CAST_TOWARD_ZERO, "cast_toward_zero", 1, 1, 0) /* f64 or an integer to f32 */              \
    X(EXTRACT, "extract", 2, 1, 0) /* the narrow element of a u32 that a constant numbers */     \
    X(PERMUTE, "permute", 3, 1,                                                                  \
      0) /* four of two words' bytes, as the nibbles of a third number them */                   \
    X(PERMUTE16, "permute16", 3, 6, 0) /* the same of two u64, which come second */              \
    X(AND_XOR, "and_xor", 3, 1, 0)     /* (a & b) ^ c */                                         \
    X(FMA_F16X2, "fma_f16x2", 3, 1, 0) /* on the halves of words */                              \
    X(FMA_BF16X2, "fma_bf16x2", 3, 1, 0)                                                         \
    X(WIDEN_E4M3X2, "widen_e4m3x2", 1, 1, 0) /* a word's two low bytes, to two f16 */            \
    X(WIDEN_E5M2X2, "widen_e5m2x2", 1, 1, 0)                                                     \
    X(PACK2, "pack2", 2, 1, 0) /* narrow elements to a u32, the first lowest */                  \
    X(PACK4, "pack4", 4, 1, 0)

typedef enum Operation {
#define X(name, ...) OP_##name,
    SPEC_OPERATIONS(X) COMPILER_OPERATIONS(X)
#undef X
        OP_COUNT
} Operation;

typedef struct OperationInfo {
    const char *name, *spelling;
    uint8_t operands, cost, traits;
} OperationInfo;

extern const OperationInfo operation_table[OP_COUNT];

static inline const char *operation_spelling(Operation operation) {
    return operation_table[operation].spelling;
}

static inline int operation_operands(Operation operation) {
    return operation_table[operation].operands;
}

static inline bool operation_has(Operation operation, OperationTrait trait) {
    return operation_table[operation].traits & trait;
}

static inline bool operation_is_comparison(Operation operation) {
    return operation_has(operation, COMPARES);
}

/* Works out an operation on constants, exactly as the format defines it. False for those whose
 * result is not the same on every host (the transcendental functions), and for the compiler's own
 * other than BIT_LENGTH. */
bool operation_fold(Operation operation, ScalarType type, const ScalarType *operand_types,
                    const Constant *operands, Constant *result);

#endif
