/* The commonest lanewise forms again, as loops that the host compiler turns into vector code. Each
 * gives exactly the bits that its form's own function gives, and a test holds them to that.
 *
 * In a row's expression, a, b and c are the inputs' low words, wide_a and so on all 64 bits, and
 * x, y and z the first three as floats. */
#include "verifier/emulator/isa/decoder.h"

#include "verifier/emulator/isa/reals.h"

#include <math.h>

ALWAYS_INLINE uint32_t from_float(float value) {
    return value != value ? 0x7fffffff : f32_to_bits(value);
}

ALWAYS_INLINE uint32_t flush(uint32_t bits) {
    return bits & 0x7f800000 ? bits : bits & 0x80000000;
}

ALWAYS_INLINE uint32_t from_half(uint32_t bits) {
    uint32_t magnitude = bits & 0x7fff, sign = (bits & 0x8000) << 16;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
    uint32_t small = f32_to_bits((float)(int32_t)magnitude * 0x1p-24F);
    return magnitude > 0x7c00 ? 0x7fffffff : sign | (magnitude < 0x400 ? small : normal);
}

ALWAYS_INLINE uint32_t to_half(uint32_t bits) {
    uint32_t magnitude = bits & 0x7fffffff, sign = bits >> 16 & 0x8000;
    uint32_t normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Adding a half leaves a subnormal's bits, rounded, at the bottom of the sum. */
    uint32_t small = f32_to_bits(f32_from_bits(magnitude) + 0.5F) - f32_to_bits(0.5F);
    uint32_t result = magnitude < 0x38800000 ? small : magnitude < 0x47800000 ? normal : 0x7c00;
    return magnitude > 0x7f800000 ? 0x7fff : sign | result;
}

ALWAYS_INLINE uint32_t to_brain(uint32_t bits) {
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Of two equal values, only the sign of a zero is left to choose. */
ALWAYS_INLINE uint32_t smaller(float x, float y) {
    uint32_t tie = f32_to_bits(x) | f32_to_bits(y);
    return x == y ? tie : from_float(y != y ? x : x < y ? x : y);
}

ALWAYS_INLINE uint32_t larger(float x, float y) {
    uint32_t tie = f32_to_bits(x) & f32_to_bits(y);
    return x == y ? tie : from_float(y != y ? x : x > y ? x : y);
}

ALWAYS_INLINE uint32_t permuted_byte(uint32_t a, uint32_t b, uint32_t selector) {
    uint32_t byte = (selector & 4 ? b : a) >> (selector & 3) * 8 & 0xff;
    return selector & 8 ? (byte >> 7) * 0xff : byte;
}

ALWAYS_INLINE uint32_t permuted(uint32_t a, uint32_t b, uint32_t c) {
    return permuted_byte(a, b, c) | permuted_byte(a, b, c >> 4) << 8 |
           permuted_byte(a, b, c >> 8) << 16 | permuted_byte(a, b, c >> 12) << 24;
}

ALWAYS_INLINE uint32_t looked_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
#define ROW(n) (-(table >> (n)&1) & ((n)&4 ? a : ~a) & ((n)&2 ? b : ~b) & ((n)&1 ? c : ~c))
    return ROW(0) | ROW(1) | ROW(2) | ROW(3) | ROW(4) | ROW(5) | ROW(6) | ROW(7);
#undef ROW
}

ALWAYS_INLINE uint32_t field(uint32_t a, uint32_t position, uint32_t length) {
    return (position < 32 ? a >> (position & 31) : 0) &
           (length < 32 ? (1U << (length & 31)) - 1 : ~0U);
}

ALWAYS_INLINE uint32_t signed_field(uint32_t a, uint32_t position, uint32_t length) {
    uint32_t spare = length < 32 ? (32 - length) & 31 : 0;
    uint32_t shifted = (uint32_t)((int32_t)a >> (position < 31 ? position : 31));
    return length ? (uint32_t)((int32_t)(shifted << spare) >> spare) : 0;
}

#define COMPARED(p, q) (mode >> ((p) < (q) ? 0U : (p) == (q) ? 1U : (p) > (q) ? 2U : 3U) & 1)
#define SIGNED(word) ((int32_t)(word))
#define LONG(word) ((uint64_t)(int64_t)(int32_t)(word))

#define UP_TO_32 "pred|b16|u16|s16|b32|u32|s32|f32"
#define INTEGERS_32 "u16|s16|u32|s32"
#define ALL_64 "b64|u64|s64|f64"
#define INTEGERS_64 "b64|u64|s64"

/* The name, the opcode, the types and source types, the flags but .rn, and the expression. */
#define NARROW_FAST_PATHS(X)                                                                   \
    X(move, "mov", UP_TO_32, "", 0, a)                                                         \
    X(add, "add", INTEGERS_32, "", 0, a + b)                                                   \
    X(subtract, "sub", INTEGERS_32, "", 0, a - b)                                              \
    X(multiply, "mul|mad", INTEGERS_32, "", 0, a *b + c)                                       \
    X(multiply_high, "mul|mad", "u32", "", FLAG_HI, (uint32_t)((uint64_t)a * b >> 32) + c)     \
    X(negate, "neg", INTEGERS_32, "", 0, -a)                                                   \
    X(signed_minimum, "min", "s32", "", 0, SIGNED(a) < SIGNED(b) ? a : b)                      \
    X(signed_maximum, "max", "s32", "", 0, SIGNED(a) > SIGNED(b) ? a : b)                      \
    X(minimum, "min", "u32", "", 0, a < b ? a : b)                                             \
    X(maximum, "max", "u32", "", 0, a > b ? a : b)                                             \
    X(bit_and, "and", UP_TO_32, "", 0, a &b)                                                   \
    X(bit_or, "or", UP_TO_32, "", 0, a | b)                                                    \
    X(bit_xor, "xor", UP_TO_32, "", 0, a ^ b)                                                  \
    X(bit_not, "not", UP_TO_32, "", 0, ~a)                                                     \
    X(look_up, "lop3", "b32", "", 0, looked_up(a, b, c, mode))                                 \
    X(shift_left, "shl", UP_TO_32, "", 0, b < 32 ? a << (b & 31) : 0)                          \
    X(shift_right, "shr", "b32|u32", "", 0, b < 32 ? a >> (b & 31) : 0)                        \
    X(shift_signed, "shr", "s32", "", 0, (uint32_t)(SIGNED(a) >> (b < 31 ? b : 31)))           \
    X(extract, "bfe", "u32", "", 0, field(a, b & 0xff, c & 0xff))                              \
    X(permute, "prmt", "b32", "", 0, permuted(a, b, c))                                        \
    X(choose, "selp", UP_TO_32, "", 0, c & 1 ? a : b)                                          \
    X(pack, "pack", "b32", "b16", 0, (a & 0xffff) | b << 16)                                   \
    X(unpack, "unpack", "b8|b16", "b16|b32", 0, a >> mode)                                     \
    X(unpack_wide, "unpack", "b32", "b64", 0, (uint32_t)(wide_a >> mode))                      \
    X(compare, "setp", "b32|u32", "", 0, COMPARED(a, b))                                       \
    X(compare_signed, "setp", "s32", "", 0, COMPARED(SIGNED(a), SIGNED(b)))                    \
    X(compare_wide, "setp", "b64|u64", "", 0, COMPARED(wide_a, wide_b))                        \
    X(compare_long, "setp", "s64", "", 0, COMPARED((int64_t)wide_a, (int64_t)wide_b))          \
    X(compare_float, "setp", "f32", "", 0, COMPARED(x, y))                                     \
    X(narrow, "cvt", "u32|s32", "u32|s32|u64|s64", 0, a)                                       \
    X(from_short, "cvt", "u32|s32", "u16", 0, a & 0xffff)                                      \
    X(to_short, "cvt", "u16", "u32|s32", 0, a & 0xffff)                                        \
    X(float_add, "add", "f32", "", 0, from_float(x + y))                                       \
    X(float_subtract, "sub", "f32", "", 0, from_float(x - y))                                  \
    X(float_multiply, "mul", "f32", "", 0, from_float(x *y))                                   \
    X(float_fused, "fma|mad", "f32", "", 0, from_float(fmaf(x, y, z)))                         \
    X(float_divide, "div", "f32", "", 0, from_float(x / y))                                    \
    X(float_negate, "neg", "f32", "", 0, from_float(-x))                                       \
    X(float_absolute, "abs", "f32", "", 0, from_float(fabsf(x)))                               \
    X(float_minimum, "min", "f32", "", 0, smaller(x, y))                                       \
    X(float_maximum, "max", "f32", "", 0, larger(x, y))                                        \
    X(nan_minimum, "min", "f32", "", FLAG_NAN, isunordered(x, y) ? 0x7fffffff : smaller(x, y)) \
    X(nan_maximum, "max", "f32", "", FLAG_NAN, isunordered(x, y) ? 0x7fffffff : larger(x, y))  \
    X(power, "ex2", "f32", "", FLAG_APPROX | FLAG_FTZ, flush(from_float(approximate_exp2(x)))) \
    X(exact_power, "ex2", "f32", "", FLAG_APPROX, from_float(approximate_exp2(x)))             \
    X(reciprocal, "rcp", "f32", "", FLAG_APPROX | FLAG_FTZ,                                    \
      flush(from_float(1 / f32_from_bits(flush(a)))))                                          \
    X(inverse_root, "rsqrt", "f32", "", FLAG_APPROX | FLAG_FTZ,                                \
      from_float((float)(1 / sqrt((double)f32_from_bits(flush(a))))))                          \
    X(float_root, "sqrt", "f32", "", 0, from_float(sqrtf(x)))                                  \
    X(float_round, "cvt", "f32", "f32", FLAG_RNI, from_float(rintf(x)))                        \
    X(funnel, "shf", "b32", "", 0,                                                             \
      (uint32_t)(((uint64_t)b << 32 | a) >> (mode ? 32 - (c & 31) : c & 31)))                  \
    X(extract_signed, "bfe", "s32", "", 0, signed_field(a, b & 0xff, c & 0xff))                \
    X(from_byte, "cvt", "u32|s32", "s8", 0, (uint32_t)(SIGNED(a << 24) >> 24))                 \
    X(signed_to_float, "cvt", "f32", "s32", 0, f32_to_bits((float)SIGNED(a)))                  \
    X(unsigned_to_float, "cvt", "f32", "u32", 0, f32_to_bits((float)a))                        \
    X(half_to_float, "cvt", "f32", "f16", 0, from_half(a))                                     \
    X(brain_to_float, "cvt", "f32", "bf16", 0, from_float(f32_from_bits(a << 16)))             \
    X(float_to_half, "cvt", "f16", "f32", 0, to_half(a))                                       \
    X(float_to_brain, "cvt", "bf16", "f32", 0, to_brain(a))                                    \
    X(floats_to_halves, "cvt", "f16x2", "f32", 0, to_half(a) << 16 | to_half(b))               \
    X(floats_to_brains, "cvt", "bf16x2", "f32", 0, to_brain(a) << 16 | to_brain(b))

#define WIDE_FAST_PATHS(X)                                                                         \
    X(wide_move, "mov", ALL_64, "", 0, wide_a)                                                     \
    X(wide_add, "add", INTEGERS_64, "", 0, wide_a + wide_b)                                        \
    X(wide_subtract, "sub", INTEGERS_64, "", 0, wide_a - wide_b)                                   \
    X(wide_multiply, "mul|mad", INTEGERS_64, "", 0, wide_a *wide_b + wide_c)                       \
    X(widening_multiply, "mul|mad", "u32", "", FLAG_WIDE, (uint64_t)a *b + wide_c)                 \
    X(signed_multiply, "mul|mad", "s32", "", FLAG_WIDE, LONG(a) * LONG(b) + wide_c)                \
    X(wide_minimum, "min", "s64", "", 0, (int64_t)wide_a < (int64_t)wide_b ? wide_a : wide_b)      \
    X(wide_maximum, "max", "s64", "", 0, (int64_t)wide_a > (int64_t)wide_b ? wide_a : wide_b)      \
    X(wide_shift_right, "shr", "b64|u64", "", 0, b < 64 ? wide_a >> (b & 63) : 0)                  \
    X(wide_shift_signed, "shr", "s64", "", 0, (uint64_t)((int64_t)wide_a >> (b < 63 ? b : 63)))    \
    X(double_add, "add", "f64", "", 0, f64_to_bits(f64_from_bits(wide_a) + f64_from_bits(wide_b))) \
    X(double_multiply, "mul", "f64", "", 0,                                                        \
      f64_to_bits(f64_from_bits(wide_a) * f64_from_bits(wide_b)))                                  \
    X(wide_and, "and", INTEGERS_64, "", 0, wide_a &wide_b)                                         \
    X(wide_or, "or", INTEGERS_64, "", 0, wide_a | wide_b)                                          \
    X(wide_shift, "shl", INTEGERS_64, "", 0, b < 64 ? wide_a << (b & 63) : 0)                      \
    X(wide_choose, "selp", ALL_64, "", 0, c & 1 ? wide_a : wide_b)                                 \
    X(wide_pack, "pack", "b64", "b32", 0, (uint64_t)b << 32 | a)                                   \
    X(widen, "cvt", "u64|s64", "u32", 0, a)                                                        \
    X(widen_signed, "cvt", "u64|s64", "s32", 0, LONG(a))                                           \
    X(double_fused, "fma|mad", "f64", "", 0,                                                       \
      f64_to_bits(fma(f64_from_bits(wide_a), f64_from_bits(wide_b), f64_from_bits(wide_c))))

#define LOW(n) file[op->in[n].low].at[lane]
#define WIDE(n) (LOW(n) | (uint64_t)file[op->in[n].high].at[lane] << 32)

#define FAST_PATH(name, is_wide, expression)                                                 \
    VECTORISED_HANDLER(name) {                                                               \
        Lanes *file = warp->registers, low, high;                                            \
        const uint32_t mode = (uint32_t)op->mode;                                            \
        FOR_ALL_LANES (lane) {                                                               \
            const uint32_t a = LOW(0), b = LOW(1), c = LOW(2);                               \
            const uint64_t wide_a = WIDE(0), wide_b = WIDE(1), wide_c = WIDE(2);             \
            const float x = f32_from_bits(a), y = f32_from_bits(b), z = f32_from_bits(c);    \
            (void)mode, (void)wide_a, (void)wide_b, (void)wide_c, (void)x, (void)y, (void)z; \
            const uint64_t result = (expression);                                            \
            low.at[lane] = (uint32_t)result;                                                 \
            high.at[lane] = (uint32_t)(result >> 32);                                        \
        }                                                                                    \
        write_lanes(&file[op->out[0].low], &low, mask);                                      \
        if (is_wide)                                                                         \
            write_lanes(&file[op->out[0].high], &high, mask);                                \
    }

#define X(name, opcodes, types, sources, flags, expression) FAST_PATH(name, false, expression)
NARROW_FAST_PATHS(X)
#undef X
#define X(name, opcodes, types, sources, flags, expression) FAST_PATH(name, true, expression)
WIDE_FAST_PATHS(X)
#undef X

typedef struct FastPath {
    const char *opcodes, *types, *sources;
    Handler *const *handlers;
    uint32_t flags;
    bool is_wide;
} FastPath;

static const FastPath fast_paths[] = {
#define X(name, opcodes, types, sources, flags, expression) \
    {opcodes, types, sources, name, flags, false},
    NARROW_FAST_PATHS(X)
#undef X
#define X(name, opcodes, types, sources, flags, expression) \
    {opcodes, types, sources, name, flags, true},
        WIDE_FAST_PATHS(X)
#undef X
};

const int fast_path_count = COUNT_OF(fast_paths);

Handler *find_fast_path(const char *opcode, const Op *op) {
    bool is_rare_form = (!strcmp(opcode, "prmt") && op->mode >= 0) ||
                        (position_in("min|max", opcode) >= 0 && op->in_count > 2);
    if (!*opcode || is_rare_form)
        return NULL;
    for (const FastPath *row = fast_paths; row < fast_paths + COUNT_OF(fast_paths); row++)
        if (row->flags == (op->flags & ~(uint32_t)FLAG_RN) &&
            position_in(row->opcodes, opcode) >= 0 &&
            row->is_wide == (op->out[0].high != SLOT_SINK) &&
            position_in(row->types, ptx_type_name(op->type)) >= 0 &&
            (!*row->sources || position_in(row->sources, ptx_type_name(op->source_type)) >= 0))
            return row->handlers[host_level()];
    return NULL;
}
