/* The scalar types of the spec format, and constants of them. */
#ifndef PTXLOOM_GENERATOR_SUPPORT_TYPES_H
#define PTXLOOM_GENERATOR_SUPPORT_TYPES_H

#include "base/narrow.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum ScalarType {
    TYPE_BOOL,
    TYPE_I8,
    TYPE_U8,
    TYPE_I16,
    TYPE_U16,
    TYPE_I32,
    TYPE_U32,
    TYPE_I64,
    TYPE_U64,
    TYPE_E4M3,
    TYPE_E5M2,
    TYPE_BF16,
    TYPE_F16,
    TYPE_F32,
    TYPE_F64,
    TYPE_COUNT
} ScalarType;

/* `real` for a float type, holding a value of that type exactly. Otherwise `integer`, extended to
 * 64 bits by the type's sign; a bool is 0 or 1. */
typedef union Constant {
    int64_t integer;
    double real;
} Constant;

const char *type_name(ScalarType type);

/* The type of that name, or TYPE_COUNT. */
ScalarType type_find(const char *name);

static inline int type_bytes(ScalarType type) {
    static const uint8_t bytes[TYPE_COUNT] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 1, 1, 2, 2, 4, 8};
    return bytes[type];
}

static inline bool type_is_float(ScalarType type) {
    return type >= TYPE_E4M3;
}

static inline bool type_is_integer(ScalarType type) {
    return type >= TYPE_I8 && type <= TYPE_U64;
}

static inline bool type_is_signed(ScalarType type) {
    return type == TYPE_I8 || type == TYPE_I16 || type == TYPE_I32 || type == TYPE_I64;
}

static inline bool type_is_fp8(ScalarType type) {
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

/* What arithmetic first turns a type into. */
static inline ScalarType type_promoted(ScalarType type) {
    return type_bytes(type) >= 4 ? type : type_is_float(type) ? TYPE_F32 : TYPE_I32;
}

/* The format of a float type narrower than f32. */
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
