/* The scalar types of the spec format, and constants of them. */
#ifndef PTXLOOM_GENERATOR_SUPPORT_TYPES_H
#define PTXLOOM_GENERATOR_SUPPORT_TYPES_H

#include "base/narrow.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum TypeFamily { FAMILY_BOOL, FAMILY_SIGNED, FAMILY_UNSIGNED, FAMILY_FLOAT } TypeFamily;

/* X(type, name, bits, family, digits, the type it promotes to, its number in launch tables).
 *
 * `digits` counts the bits of a significand, or of an integer's magnitude. The numbers in launch
 * tables are a released format: a new type takes a new one, wherever its row stands. */
#define SCALAR_TYPES(X)                     \
    X(BOOL, "bool", 8, BOOL, 1, I32, 0)     \
    X(I4, "i4", 4, SIGNED, 3, I32, 17)      \
    X(U4, "u4", 4, UNSIGNED, 4, I32, 16)    \
    X(I8, "i8", 8, SIGNED, 7, I32, 1)       \
    X(U8, "u8", 8, UNSIGNED, 8, I32, 2)     \
    X(I16, "i16", 16, SIGNED, 15, I32, 3)   \
    X(U16, "u16", 16, UNSIGNED, 16, I32, 4) \
    X(I32, "i32", 32, SIGNED, 31, I32, 5)   \
    X(U32, "u32", 32, UNSIGNED, 32, U32, 6) \
    X(I64, "i64", 64, SIGNED, 63, I64, 7)   \
    X(U64, "u64", 64, UNSIGNED, 64, U64, 8) \
    X(E2M1, "e2m1", 4, FLOAT, 2, F32, 18)   \
    X(E8M0, "e8m0", 8, FLOAT, 1, F32, 19)   \
    X(E4M3, "e4m3", 8, FLOAT, 4, F32, 9)    \
    X(E5M2, "e5m2", 8, FLOAT, 3, F32, 10)   \
    X(BF16, "bf16", 16, FLOAT, 8, F32, 11)  \
    X(F16, "f16", 16, FLOAT, 11, F32, 12)   \
    X(F32, "f32", 32, FLOAT, 24, F32, 13)   \
    X(F64, "f64", 64, FLOAT, 53, F64, 14)

typedef enum ScalarType {
#define X(type, ...) TYPE_##type,
    SCALAR_TYPES(X)
#undef X
        TYPE_COUNT
} ScalarType;

typedef struct TypeInfo {
    const char *name;
    uint8_t bits, family, digits, promoted, table_number;
} TypeInfo;

extern const TypeInfo type_table[TYPE_COUNT];

/* `real` for a float type, holding a value of that type exactly. Otherwise `integer`, extended to
 * 64 bits by the type's sign; a bool is 0 or 1. */
typedef union Constant {
    int64_t integer;
    double real;
} Constant;

const char *type_name(ScalarType type);

/* The type of that name, or TYPE_COUNT. */
ScalarType type_find(const char *name);

static inline int type_bits(ScalarType type) {
    return type_table[type].bits;
}

/* Of one value on its own. Only in a tensor or a record do 4-bit values share a byte. */
static inline int type_bytes(ScalarType type) {
    return (type_bits(type) + 7) / 8;
}

static inline bool type_is_packed(ScalarType type) {
    return type_bits(type) < 8;
}

/* Whether no instruction works on it, so that the compiler holds its values in a wider type. */
static inline bool type_is_coded(ScalarType type) {
    return type_is_packed(type) || type == TYPE_E8M0;
}

static inline bool type_is_float(ScalarType type) {
    return type_table[type].family == FAMILY_FLOAT;
}

static inline bool type_is_signed(ScalarType type) {
    return type_table[type].family == FAMILY_SIGNED;
}

static inline bool type_is_integer(ScalarType type) {
    return type_is_signed(type) || type_table[type].family == FAMILY_UNSIGNED;
}

static inline bool type_is_fp8(ScalarType type) {
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

/* What arithmetic first turns a type into. */
static inline ScalarType type_promoted(ScalarType type) {
    return (ScalarType)type_table[type].promoted;
}

/* Whether every value of `narrow` is also one of `wide`. */
bool type_holds(ScalarType wide, ScalarType narrow);

/* The format of f16, bf16 or an fp8 type. */
NarrowFormat type_narrow_format(ScalarType type);

/* A constant as it lies in memory, in the low bits, and back. */
uint64_t constant_to_bits(ScalarType type, Constant constant);
Constant constant_from_bits(ScalarType type, uint64_t bits);

/* A cast, as the format defines it. */
Constant constant_convert(ScalarType to, ScalarType from, Constant constant);

/* The ends of a type's range: the infinities for a float, even one that has none. */
Constant type_lowest(ScalarType type);
Constant type_highest(ScalarType type);

#endif
