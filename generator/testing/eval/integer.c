/* Integer and bool arithmetic, straight from the format's words. It shares no code with the
 * compiler's constant folding, so that each checks the other. */
#include "generator/testing/eval/number.h"

/* Doubtful operands with at most this many combinations are tried one by one. */
enum { MOST_COMBINATIONS = 64 };

typedef struct Division {
    uint64_t quotient, remainder;
} Division;

/* Rounds toward minus infinity. */
static Division divide(ScalarType type, int64_t a, int64_t b) {
    if (b == 0)
        return (Division){0, 0};
    if (!type_is_signed(type))
        return (Division){(uint64_t)a / (uint64_t)b, (uint64_t)a % (uint64_t)b};
    if (b == -1)
        return (Division){0 - (uint64_t)a, 0};
    int64_t quotient = a / b, remainder = a % b;
    if (remainder != 0 && (remainder < 0) != (b < 0))
        return (Division){(uint64_t)(quotient - 1), (uint64_t)(remainder + b)};
    return (Division){(uint64_t)quotient, (uint64_t)remainder};
}

static uint64_t shift_right(ScalarType type, int64_t a, uint64_t count) {
    uint64_t fill = type_is_signed(type) && a < 0 ? UINT64_MAX : 0;
    return count >= 8 * (uint64_t)type_bytes(type) ? fill : ((uint64_t)a ^ fill) >> count ^ fill;
}

static uint64_t dot4(const ScalarType *types, uint64_t a, uint64_t b) {
    int64_t total = 0;
    for (int shift = 0; shift < 32; shift += 8)
        total += integer_wrap(types[0] == TYPE_I32 ? TYPE_I8 : TYPE_U8, a >> shift) *
                 integer_wrap(types[1] == TYPE_I32 ? TYPE_I8 : TYPE_U8, b >> shift);
    return (uint64_t)total;
}

/* Shifts and adds, a bit of `b` at a time, in two words. */
static uint64_t high_half(ScalarType type, int64_t a, int64_t b) {
    int width = type_bits(type);
    uint64_t low = 0, high = 0, sign = type_is_signed(type) && a < 0 ? UINT64_MAX : 0;
    for (int bit = 2 * width - 1; bit >= 0; bit--) {
        high = high << 1 | low >> 63;
        low <<= 1;
        if (bit < 64 ? (uint64_t)b >> bit & 1 : type_is_signed(type) && b < 0) {
            low += (uint64_t)a;
            high += sign + (low < (uint64_t)a);
        }
    }
    return width == 64 ? high : low >> width;
}

static uint64_t count_bits(Operation operation, ScalarType type, uint64_t bits) {
    int width = type_bits(type);
    uint64_t count = 0;
    for (int i = 0; i < width; i++) {
        bool set = bits >> (operation == OP_CLZ ? width - 1 - i : i) & 1;
        if (set && operation != OP_POPCOUNT)
            break;
        count += set == (operation == OP_POPCOUNT);
    }
    return count;
}

static uint64_t unwrapped(const Arithmetic *arithmetic, int64_t a, int64_t b) {
    ScalarType type = arithmetic->operand_types[0];
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    switch (arithmetic->operation) {
    case OP_ADD: return x + y;
    case OP_SUB: return x - y;
    case OP_MUL: return x * y;
    case OP_DIV: return divide(type, a, b).quotient;
    case OP_MOD: return divide(type, a, b).remainder;
    case OP_CEIL_DIV: return divide(type, a, b).quotient + (divide(type, a, b).remainder != 0);
    case OP_NEG: return 0 - x;
    case OP_AND: return x & y;
    case OP_OR: return x | y;
    case OP_XOR: return x ^ y;
    case OP_NOT: return type == TYPE_BOOL ? !x : ~x;
    case OP_SHL: return y >= 64 ? 0 : x << y;
    case OP_SHR: return shift_right(type, a, y);
    case OP_EQ: return a == b;
    case OP_NE: return a != b;
    case OP_LT: return integer_less(type, a, b);
    case OP_LE: return !integer_less(type, b, a);
    case OP_MIN: return integer_less(type, a, b) ? x : y;
    case OP_MAX: return integer_less(type, a, b) ? y : x;
    case OP_ABS: return integer_less(type, a, 0) ? 0 - x : x;
    case OP_SIGN: return integer_less(type, a, 0) ? UINT64_MAX : a != 0;
    case OP_MULHI: return high_half(type, a, b);
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ: return count_bits(arithmetic->operation, type, x);
    default: return dot4(arithmetic->operand_types, x, y);
    }
}

static Number exactly(const Arithmetic *arithmetic, int64_t a, int64_t b) {
    return integer_exact(integer_wrap(arithmetic->type, unwrapped(arithmetic, a, b)));
}

static bool is_small(ScalarType type, const Number *number) {
    return (type_is_signed(type) || number->high.integer >= 0) &&
           number->low.integer > -INT32_MAX && number->high.integer < INT32_MAX;
}

/* Whether the result's extremes lie at the ends of the operands, if it does not wrap. */
static bool peaks_at_ends(const Arithmetic *arithmetic, const Number *a, const Number *b) {
    ScalarType type = arithmetic->operand_types[0];
    switch (arithmetic->operation) {
    case OP_LT:
    case OP_LE:
    case OP_MIN:
    case OP_MAX: return true;
    case OP_ADD:
    case OP_SUB:
    case OP_MUL: return is_small(type, a) && is_small(type, b);
    default: return false;
    }
}

static Number doubtfully(const Arithmetic *arithmetic, const Number *a, const Number *b) {
    ScalarType type = arithmetic->type;
    Number result = exactly(arithmetic, a->value.integer, b->value.integer);
    uint64_t a_span = (uint64_t)a->high.integer - (uint64_t)a->low.integer;
    uint64_t b_span = (uint64_t)b->high.integer - (uint64_t)b->low.integer;
    bool few = a_span < MOST_COMBINATIONS && b_span < MOST_COMBINATIONS &&
               (a_span + 1) * (b_span + 1) <= MOST_COMBINATIONS;
    if (!few && !peaks_at_ends(arithmetic, a, b))
        return number_anything(type, result.value);
    for (uint64_t i = 0; i <= (few ? a_span : 1); i++) {
        for (uint64_t j = 0; j <= (few ? b_span : 1); j++) {
            int64_t x = (int64_t)((uint64_t)a->low.integer + i * (few ? 1 : a_span));
            int64_t y = (int64_t)((uint64_t)b->low.integer + j * (few ? 1 : b_span));
            Number one = exactly(arithmetic, x, y);
            bool wraps = (uint64_t)one.value.integer != unwrapped(arithmetic, x, y) ||
                         (type == TYPE_U64 && one.value.integer < 0);
            if (!few && wraps)
                return number_anything(type, result.value);
            result = number_either(type, &result, &one);
        }
    }
    return result;
}

Number integer_operate(const Arithmetic *arithmetic, const Number *a, const Number *b,
                       const Number *c) {
    (void)c;
    if (integer_is_exact(a) && integer_is_exact(b))
        return exactly(arithmetic, a->value.integer, b->value.integer);
    return doubtfully(arithmetic, a, b);
}

Number integer_byte_perm(const Arithmetic *arithmetic, const Number *a, const Number *b,
                         const Number *c) {
    uint64_t bytes = (uint64_t)b->value.integer << 32 | (uint64_t)a->value.integer, picked = 0;
    for (int i = 0; i < 4; i++)
        picked |= (bytes >> 8 * (c->value.integer >> 4 * i & 7) & 255) << 8 * i;
    Number word = integer_exact((int64_t)picked);
    bool exact = integer_is_exact(a) && integer_is_exact(b) && integer_is_exact(c);
    return exact ? word : number_anything(arithmetic->type, word.value);
}

/* Philox4x32-10. */
Number integer_random(const Arithmetic *arithmetic, const Number *a, const Number *b,
                      const Number *c) {
    uint64_t seed = (uint64_t)a->value.integer, offset = (uint64_t)b->value.integer;
    Division place = divide(arithmetic->operand_types[2], c->value.integer, 4);
    uint32_t x[] = {(uint32_t)place.quotient, (uint32_t)(place.quotient >> 32), (uint32_t)offset,
                    (uint32_t)(offset >> 32)};
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)x[0] * 0xd2511f53U, second = (uint64_t)x[2] * 0xcd9e8d57U;
        x[0] = (uint32_t)(second >> 32) ^ x[1] ^ ((uint32_t)seed + round * 0x9e3779b9U);
        x[2] = (uint32_t)(first >> 32) ^ x[3] ^ ((uint32_t)(seed >> 32) + round * 0xbb67ae85U);
        x[1] = (uint32_t)second;
        x[3] = (uint32_t)first;
    }
    Number word = integer_exact(x[place.remainder]);
    bool exact = integer_is_exact(a) && integer_is_exact(b) && integer_is_exact(c);
    return exact ? word : number_anything(arithmetic->type, word.value);
}
