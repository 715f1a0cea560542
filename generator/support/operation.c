/* Operations on constants. Integers are worked out in 64 bits and floats in f64, then cut to their
 * type: for the operations folded here, f64 is wide enough that an f32 is still rounded once. */
#include "generator/support/operation.h"

#include <math.h>

const OperationInfo operation_table[OP_COUNT] = {
#define X(name, spelling, operands, cost, traits) {#name, spelling, operands, cost, traits},
    SPEC_OPERATIONS(X) COMPILER_OPERATIONS(X)
#undef X
};

static bool is_less(ScalarType type, Constant a, Constant b) {
    if (type_is_float(type))
        return a.real < b.real;
    return type == TYPE_U64 ? (uint64_t)a.integer < (uint64_t)b.integer : a.integer < b.integer;
}

static bool compare(Operation operation, ScalarType type, Constant a, Constant b) {
    bool equal = type_is_float(type) ? a.real == b.real : a.integer == b.integer;
    switch (operation) {
    case OP_EQ: return equal;
    case OP_NE: return !equal;
    case OP_LT: return is_less(type, a, b);
    default: return equal || is_less(type, a, b);
    }
}

typedef struct Division {
    uint64_t quotient, remainder;
} Division;

static Division floor_division(ScalarType type, int64_t a, int64_t b) {
    if (b == 0)
        return (Division){0, 0};
    if (type == TYPE_U64)
        return (Division){(uint64_t)a / (uint64_t)b, (uint64_t)a % (uint64_t)b};
    if (b == -1)
        return (Division){0 - (uint64_t)a, 0};
    if (a % b != 0 && (a < 0) != (b < 0))
        return (Division){(uint64_t)(a / b - 1), (uint64_t)(a % b + b)};
    return (Division){(uint64_t)(a / b), (uint64_t)(a % b)};
}

static uint64_t shift_right(ScalarType type, int64_t value, uint64_t count) {
    uint64_t sign = type_is_signed(type) && value < 0 ? UINT64_MAX : 0;
    return count < 64 ? (((uint64_t)value ^ sign) >> count) ^ sign : sign;
}

static uint64_t dot4(const ScalarType *types, uint64_t a, uint64_t b) {
    int64_t sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
        sum += constant_from_bits(types[0] == TYPE_I32 ? TYPE_I8 : TYPE_U8, a >> shift).integer *
               constant_from_bits(types[1] == TYPE_I32 ? TYPE_I8 : TYPE_U8, b >> shift).integer;
    return (uint64_t)sum;
}

static uint64_t bit_length(uint64_t value) {
    uint64_t length = 0;
    for (; value; value >>= 1)
        length++;
    return length;
}

static uint64_t high_product(ScalarType type, uint64_t a, uint64_t b) {
    if (type_bits(type) < 64)
        return a * b >> 32;
    uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
    uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32);
    uint64_t second = a_low * (b >> 32) + (uint32_t)first;
    uint64_t high = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
    return type_is_signed(type) ? high - (a >> 63) * b - (b >> 63) * a : high;
}

static uint64_t count_bits(Operation operation, ScalarType type, Constant value) {
    uint64_t bits = constant_to_bits(type, value), width = (uint64_t)type_bits(type), ones = 0;
    if (operation == OP_CLZ)
        return width - bit_length(bits);
    if (operation == OP_CTZ)
        return bits ? bit_length(bits & (0 - bits)) - 1 : width;
    for (; bits; bits &= bits - 1)
        ones++;
    return ones;
}

static bool fold_integer(Operation operation, ScalarType type, const ScalarType *types, Constant x,
                         Constant y, uint64_t *bits) {
    uint64_t a = (uint64_t)x.integer, b = (uint64_t)y.integer;
    switch (operation) {
    case OP_ADD: *bits = a + b; break;
    case OP_SUB: *bits = a - b; break;
    case OP_MUL: *bits = a * b; break;
    case OP_DIV: *bits = floor_division(type, x.integer, y.integer).quotient; break;
    case OP_MOD: *bits = floor_division(type, x.integer, y.integer).remainder; break;
    case OP_CEIL_DIV: {
        Division division = floor_division(type, x.integer, y.integer);
        *bits = division.quotient + (division.remainder != 0);
        break;
    }
    case OP_NEG: *bits = 0 - a; break;
    case OP_AND: *bits = a & b; break;
    case OP_OR: *bits = a | b; break;
    case OP_XOR: *bits = a ^ b; break;
    case OP_NOT: *bits = type == TYPE_BOOL ? !a : ~a; break;
    case OP_SHL: *bits = b < 64 ? a << b : 0; break;
    case OP_SHR: *bits = shift_right(type, x.integer, b); break;
    case OP_MIN: *bits = is_less(type, y, x) ? b : a; break;
    case OP_MAX: *bits = is_less(type, x, y) ? b : a; break;
    case OP_ABS: *bits = type_is_signed(type) && x.integer < 0 ? 0 - a : a; break;
    case OP_DOT4: *bits = dot4(types, a, b); break;
    case OP_SIGN: *bits = is_less(type, x, (Constant){0}) ? UINT64_MAX : a != 0; break;
    case OP_MULHI: *bits = high_product(type, a, b); break;
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ: *bits = count_bits(operation, type, x); break;
    case OP_BIT_LENGTH: *bits = bit_length(a); break;
    default: return false;
    }
    return true;
}

static double floor_modulo(double a, double b) {
    double remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/* To nearest, ties away from zero, as the hardware's conversion does. */
static double round_to_tf32(double value) {
    return isnan(value) ? value : f32_from_bits((f32_to_bits((float)value) + 0x1000) & ~0x1fffU);
}

static bool fold_real(Operation operation, double a, double b, double *real) {
    switch (operation) {
    case OP_ADD: *real = a + b; break;
    case OP_SUB: *real = a - b; break;
    case OP_MUL: *real = a * b; break;
    case OP_DIV:
    case OP_DIVIDE: *real = a / b; break;
    case OP_MOD: *real = floor_modulo(a, b); break;
    case OP_NEG: *real = -a; break;
    case OP_MIN: *real = isnan(b) || b < a ? b : a; break;
    case OP_MAX: *real = isnan(b) || b > a ? b : a; break;
    case OP_ABS: *real = fabs(a); break;
    case OP_TF32: *real = round_to_tf32(a); break;
    case OP_SQRT: *real = sqrt(a); break;
    case OP_RSQRT: *real = 1 / sqrt(a); break;
    case OP_FLOOR: *real = floor(a); break;
    case OP_CEIL: *real = ceil(a); break;
    case OP_TRUNC: *real = trunc(a); break;
    case OP_SIGN: *real = a > 0 ? 1 : a < 0 ? -1 : a; break;
    case OP_COPYSIGN: *real = copysign(a, b); break;
    case OP_ROUND: *real = nearbyint(a); break;
    default: return false;
    }
    if (isnan(*real))
        *real = NAN; /* hosts differ on the sign of a NaN that they make */
    return true;
}

bool operation_fold(Operation operation, ScalarType type, const ScalarType *operand_types,
                    const Constant *operands, Constant *result) {
    Constant a = operands[0], b = operation_operands(operation) > 1 ? operands[1] : a;
    if (operation_is_comparison(operation)) {
        result->integer = compare(operation, operand_types[0], a, b);
    } else if (operation == OP_WHERE) {
        *result = a.integer ? b : operands[2];
    } else if (operation == OP_CAST) {
        *result = constant_convert(type, operand_types[0], a);
    } else if (operation == OP_BITS) {
        *result = constant_from_bits(type, constant_to_bits(operand_types[0], a));
    } else if (type_is_float(type)) {
        double real;
        if (!fold_real(operation, a.real, b.real, &real))
            return false;
        *result = constant_convert(type, TYPE_F64, (Constant){.real = real});
    } else {
        uint64_t bits;
        if (!fold_integer(operation, type, operand_types, a, b, &bits))
            return false;
        *result = constant_from_bits(type, bits);
    }
    return true;
}
