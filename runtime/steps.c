/* Steps give exactly what the spec format defines, with no help from libm. The operations that most
 * launches are made of stand in the loop itself, and the rest in functions beside it. */
#include "runtime/steps.h"

#include "base/narrow.h"

#define SIGN ((uint64_t)1 << 63)

static uint64_t floor_divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return (uint64_t)a * (uint64_t)b;
    return (uint64_t)(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

static uint64_t modulo(uint64_t a, uint64_t b) {
    return b ? a - floor_divide((int64_t)a, (int64_t)b) * b : 0;
}

static uint64_t ceil_divide(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return (uint64_t)a * (uint64_t)b;
    return (uint64_t)(a / b + (a % b != 0 && (a < 0) == (b < 0)));
}

/* With `sticky`, bits that a double would lose are kept as one, so that it needs no rounding. */
static double magnitude_to_double(uint64_t a, bool sticky) {
    return (double)(sticky && a >> 53 && (a & 0x7ff) ? (a & ~(uint64_t)0x7ff) | 0x800 : a);
}

/* Beyond 2^52 every double is whole, and adding that much rounds to nearest even. */
static double round_even(double a) {
    double large = a < 0 ? -0x1p52 : 0x1p52;
    return a > -0x1p52 && a < 0x1p52 ? (a + large) - large : a;
}

static NarrowFormat format_of(uint64_t type) {
    switch (type) {
    case PTXLOOM_TYPE_E4M3: return NARROW_E4M3;
    case PTXLOOM_TYPE_E5M2: return NARROW_E5M2;
    case PTXLOOM_TYPE_BF16: return NARROW_BF16;
    case PTXLOOM_TYPE_E2M1: return NARROW_E2M1;
    default: return NARROW_F16;
    }
}

static uint32_t encode(uint64_t type, double value) {
    if (type == PTXLOOM_TYPE_F32)
        return f32_to_bits((float)value);
    return type == PTXLOOM_TYPE_E8M0 ? e8m0_encode(value) : narrow_encode(format_of(type), value);
}

static double decode(uint64_t type, uint32_t bits) {
    if (type == PTXLOOM_TYPE_F32)
        return f32_from_bits(bits);
    return type == PTXLOOM_TYPE_E8M0 ? e8m0_decode(bits) : narrow_decode(format_of(type), bits);
}

static uint64_t double_to_signed(double a) {
    if (a >= 0x1p63)
        return SIGN - 1;
    return a <= -0x1p63 ? SIGN : a == a ? (uint64_t)(int64_t)a : 0;
}

static double real_operation(unsigned operation, uint64_t a, uint64_t b) {
    double x = f64_from_bits(a), y = f64_from_bits(b);
    switch (operation) {
    case PTXLOOM_OP_ADD_F: return x + y;
    case PTXLOOM_OP_SUB_F: return x - y;
    case PTXLOOM_OP_MUL_F: return x * y;
    case PTXLOOM_OP_DIV_F: return x / y;
    case PTXLOOM_OP_MIN_F: return y != y || y < x ? y : x;
    case PTXLOOM_OP_MAX_F: return y != y || y > x ? y : x;
    case PTXLOOM_OP_FLOOR_F: return round_even(x) - (round_even(x) > x);
    case PTXLOOM_OP_ROUND_F: return round_even(x);
    case PTXLOOM_OP_UNSIGNED_TO_F: return magnitude_to_double(a, b);
    case PTXLOOM_OP_SIGNED_TO_F:
        return a & SIGN ? -magnitude_to_double(0 - a, b) : magnitude_to_double(a, b);
    default: return decode(b, (uint32_t)a);
    }
}

uint64_t ptxloom_operate(unsigned operation, uint64_t a, uint64_t b) {
    double x = f64_from_bits(a), y = f64_from_bits(b);
    switch (operation) {
    case PTXLOOM_OP_DIV: return floor_divide((int64_t)a, (int64_t)b);
    case PTXLOOM_OP_MOD: return modulo(a, b);
    case PTXLOOM_OP_CEIL_DIV: return ceil_divide((int64_t)a, (int64_t)b);
    case PTXLOOM_OP_DIV_U: return b ? a / b : 0;
    case PTXLOOM_OP_MOD_U: return b ? a % b : 0;
    case PTXLOOM_OP_SHR_U: return b < 64 ? a >> b : 0;
    case PTXLOOM_OP_LT_U: return a < b;
    case PTXLOOM_OP_LE_U: return a <= b;
    case PTXLOOM_OP_EQ_F: return x == y;
    case PTXLOOM_OP_LT_F: return x < y;
    case PTXLOOM_OP_LE_F: return x <= y;
    case PTXLOOM_OP_F_TO_SIGNED: return double_to_signed(x);
    case PTXLOOM_OP_F_TO_UNSIGNED: return x >= 0x1p64 ? UINT64_MAX : x > 0 ? (uint64_t)x : 0;
    case PTXLOOM_OP_ENCODE_F: return encode(b, x);
    default: return f64_to_bits(real_operation(operation, a, b));
    }
}

#define STOP_IF(condition)               \
    if (condition)                       \
        return (uint32_t)(step - steps); \
    break

uint32_t ptxloom_run_steps(const ptxloom_step *steps, uint32_t begin, uint32_t end,
                           uint64_t *slots) {
    for (const ptxloom_step *step = steps + begin, *last = steps + end; step < last; step++) {
        uint64_t a = slots[step->a], b = slots[step->b], *result = &slots[step->result];
        switch (step->operation) {
        case PTXLOOM_OP_TEST: STOP_IF(!a);
        case PTXLOOM_OP_TEST_CLEAR: STOP_IF(a & b);
        case PTXLOOM_OP_TEST_EQ: STOP_IF(a != b);
        case PTXLOOM_OP_TEST_LT: STOP_IF((int64_t)a >= (int64_t)b);
        case PTXLOOM_OP_TEST_LE: STOP_IF((int64_t)a > (int64_t)b);
        case PTXLOOM_OP_ADD_EXACT: STOP_IF(ptxloom_add_overflows(a, b, result));
        case PTXLOOM_OP_SUB_EXACT: STOP_IF(ptxloom_subtract_overflows(a, b, result));
        case PTXLOOM_OP_MUL_EXACT: STOP_IF(ptxloom_multiply_overflows(a, b, result));
        case PTXLOOM_OP_SHL_EXACT: STOP_IF(ptxloom_shift_overflows(a, b, result));
        case PTXLOOM_OP_ADD: *result = a + b; break;
        case PTXLOOM_OP_SUB: *result = a - b; break;
        case PTXLOOM_OP_MUL: *result = a * b; break;
        case PTXLOOM_OP_DIV:
        case PTXLOOM_OP_MOD:
        case PTXLOOM_OP_CEIL_DIV: *result = ptxloom_divide(step->operation, a, b); break;
        case PTXLOOM_OP_BIT_LENGTH: *result = ptxloom_bit_length(a); break;
        case PTXLOOM_OP_CEIL_SHIFT: *result = ptxloom_ceil_shift(a, b); break;
        case PTXLOOM_OP_MIN: *result = (int64_t)b < (int64_t)a ? b : a; break;
        case PTXLOOM_OP_MAX: *result = (int64_t)b > (int64_t)a ? b : a; break;
        case PTXLOOM_OP_AND: *result = a & b; break;
        case PTXLOOM_OP_OR: *result = a | b; break;
        case PTXLOOM_OP_XOR: *result = a ^ b; break;
        case PTXLOOM_OP_SHL: *result = ptxloom_shift_left(a, b); break;
        case PTXLOOM_OP_SHR: *result = ptxloom_shift_right(a, b); break;
        case PTXLOOM_OP_EXTEND: *result = ptxloom_extend(a, b); break;
        case PTXLOOM_OP_EQ: *result = a == b; break;
        case PTXLOOM_OP_NE: *result = a != b; break;
        case PTXLOOM_OP_LT: *result = (int64_t)a < (int64_t)b; break;
        case PTXLOOM_OP_LE: *result = (int64_t)a <= (int64_t)b; break;
        case PTXLOOM_OP_WHERE: *result = a ? b : slots[step->c]; break;
        default: *result = ptxloom_operate(step->operation, a, b);
        }
    }
    return end;
}

enum { MARK_BYTES = (UINT16_MAX + 1) / 8 };

static void clear_marks(const ptxloom_kernel *kernel, uint8_t *marks) {
    memset(marks, 0, kernel->slot_count / 8 + (kernel->slot_count % 8 != 0));
}

static unsigned is_marked(const uint8_t *marks, uint16_t slot) {
    return marks[slot / 8] >> slot % 8 & 1U;
}

static unsigned reads_marked(const uint8_t *marks, const ptxloom_step *step) {
    return is_marked(marks, step->a) | is_marked(marks, step->b) | is_marked(marks, step->c);
}

/* Walks the steps forward, marking what the marked slots reach. Plans reuse slots, so a step also
 * clears the mark of its result. */
static void spread_marks(const ptxloom_kernel *kernel, uint32_t end, uint8_t *marks) {
    for (const ptxloom_step *step = kernel->steps; step < kernel->steps + end; step++)
        if (step->operation > PTXLOOM_OP_TEST_LE)
            marks[step->result / 8] ^= (reads_marked(marks, step) ^ is_marked(marks, step->result))
                                       << step->result % 8;
}

bool ptxloom_slot_uses(const ptxloom_kernel *kernel, uint32_t end, uint16_t slot, uint32_t param) {
    uint8_t marks[MARK_BYTES];
    clear_marks(kernel, marks);
    marks[param / 8] = (uint8_t)(1U << param % 8);
    spread_marks(kernel, end, marks);
    return is_marked(marks, slot);
}

bool ptxloom_step_uses(const ptxloom_kernel *kernel, uint32_t step, ptxloom_param_test *is_wanted,
                       const void *context) {
    uint8_t marks[MARK_BYTES];
    clear_marks(kernel, marks);
    bool any = false;
    for (uint32_t param = 0; param < kernel->param_count; param++) {
        marks[param / 8] |= (uint8_t)(is_wanted(context, param) << param % 8);
        any |= marks[param / 8] != 0;
    }
    if (!any)
        return false;
    spread_marks(kernel, step, marks);
    return reads_marked(marks, &kernel->steps[step]);
}
