/* What is known about each integer: a range, and which bits may be set.
 *
 * Both are worked out once, when a value is made, from those of its operands. They start from the
 * types, from `require` and `when`, and from the guards that the launcher checks. Where arithmetic
 * may wrap the range is the type's whole range, so a narrower one also says that it does not. */
#include "generator/ir/ir.h"

static const Known UNKNOWN = {INT64_MIN, INT64_MAX, UINT64_MAX};

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int low_zeros(uint64_t ones) {
    return ones ? __builtin_ctzll(ones) : 64;
}

static uint64_t ones_above(int zeros) {
    return zeros >= 64 ? 0 : UINT64_MAX << zeros;
}

/* Lets the range and the bits each sharpen the other. */
static Known sharpen(Known known) {
    if (known.low >= 0)
        known.ones &= known.high > 0 ? UINT64_MAX >> __builtin_clzll((uint64_t)known.high) : 0;
    if (known.ones <= INT64_MAX) {
        known.low = greater(known.low, 0);
        known.high = lesser(known.high, (int64_t)known.ones);
    }
    uint64_t multiples = ones_above(low_zeros(known.ones));
    known.high = (int64_t)((uint64_t)known.high & multiples);
    if (known.low > 0 && known.low <= known.high)
        known.low = (int64_t)(((uint64_t)known.low + ~multiples) & multiples);
    return known;
}

Known known_of_type(ScalarType type) {
    int bits = type_bytes(type) * 8;
    if (type == TYPE_BOOL)
        return (Known){0, 1, 1};
    if (type_is_float(type) || bits == 64)
        return UNKNOWN;
    int64_t count = (int64_t)1 << bits;
    return type_is_signed(type) ? (Known){-count / 2, count / 2 - 1, UINT64_MAX}
                                : (Known){0, count - 1, (uint64_t)count - 1};
}

/* Exact known, once the result has been wrapped into a type. */
static Known wrapped(Known exact, ScalarType type) {
    Known whole = known_of_type(type);
    if (exact.low >= whole.low && exact.high <= whole.high)
        return exact;
    whole.ones &= ones_above(low_zeros(exact.ones));
    return whole;
}

/* The bits above a signed type's are copies of its sign, and so are clear if that is. */
static Known sharpen_for_type(Known known, ScalarType type) {
    uint64_t magnitude = (uint64_t)known_of_type(type).high;
    if (type_is_signed(type) && !(known.ones & (magnitude + 1)))
        known.ones &= magnitude;
    return sharpen(known);
}

static Known either(Known a, Known b) {
    return (Known){lesser(a.low, b.low), greater(a.high, b.high), a.ones | b.ones};
}

static Known sum_known(Known a, Known b) {
    Known sum = {.ones =
                     a.ones & b.ones ? ones_above(low_zeros(a.ones | b.ones)) : a.ones | b.ones};
    if (__builtin_add_overflow(a.low, b.low, &sum.low) ||
        __builtin_add_overflow(a.high, b.high, &sum.high))
        return (Known){INT64_MIN, INT64_MAX, sum.ones};
    return sum;
}

static Known negated(Known a) {
    uint64_t ones = ones_above(low_zeros(a.ones));
    return a.low == INT64_MIN ? (Known){INT64_MIN, INT64_MAX, ones}
                              : (Known){-a.high, -a.low, ones};
}

/* What is left of a range after one of its positions is at least 1. */
static Known difference_known(const Value *a, const Value *b) {
    Known difference = sum_known(a->known, negated(b->known));
    if (known_non_negative(b) && known_less(b, a))
        difference.low = greater(difference.low, 1);
    return difference;
}

/* A position below x, moved on by y - x, is below y: the last queries among all the keys. */
static bool is_shifted_position(const Value *a, const Value *shift) {
    return is_operation(shift, OP_SUB) && type_is_signed(shift->type) &&
           known_non_negative(shift) && known_non_negative(shift->operands[0]) &&
           known_non_negative(a) && known_less(a, shift->operands[1]);
}

static Known addition_known(const Value *a, const Value *b) {
    Known sum = sum_known(a->known, b->known);
    const Value *shift = is_shifted_position(a, b) ? b : is_shifted_position(b, a) ? a : NULL;
    if (shift)
        sum = (Known){greater(sum.low, 0), lesser(sum.high, shift->operands[0]->known.high - 1),
                      sum.ones};
    return sum;
}

static Known product_known(Known a, Known b) {
    Known product = {INT64_MAX, INT64_MIN, ones_above(low_zeros(a.ones) + low_zeros(b.ones))};
    if (b.low == b.high && is_power_of_two(b.low))
        product.ones = a.ones << low_zeros(b.ones);
    for (int corner = 0; corner < 4; corner++) {
        int64_t value;
        if (__builtin_mul_overflow(corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low,
                                   &value))
            return (Known){INT64_MIN, INT64_MAX, product.ones};
        product.low = lesser(product.low, value);
        product.high = greater(product.high, value);
    }
    return product;
}

/* However it rounds, a quotient by what is not negative lies between 0 and the dividend. */
static Known quotient_known(Known a, Known b, Operation operation) {
    if (b.low < 0)
        return UNKNOWN;
    Known quotient = {lesser(a.low, 0), greater(a.high, 0), UINT64_MAX};
    if (b.low > 1 && a.high > 0)
        quotient.high = a.high / b.low + (operation == OP_CEIL_DIV && a.high % b.low);
    if (b.low > 0 && b.high > 0 && a.low > 0)
        quotient.low = greater(a.low / b.high, operation == OP_CEIL_DIV);
    return quotient;
}

static Known remainder_known(Known a, Known b) {
    if (b.low < 0)
        return UNKNOWN;
    int64_t high = b.high > 0 ? b.high - 1 : 0;
    return (Known){0, a.low >= 0 ? lesser(a.high, high) : high,
                   ones_above(low_zeros(a.ones | b.ones))};
}

static Known shifted_right(Known a, Known count) {
    if (count.low != count.high || count.low < 0 || count.low > 63)
        return (Known){lesser(a.low, 0), greater(a.high, 0), UINT64_MAX};
    return (Known){a.low >> count.low, a.high >> count.low,
                   (uint64_t)((int64_t)a.ones >> count.low)};
}

/* Operations that read a u64 differently from an i64. */
static Known ordered_known(const Value *value, Known a, Known b) {
    if (value->operands[0]->type == TYPE_U64 && (a.low < 0 || b.low < 0))
        return UNKNOWN;
    switch (value->operation) {
    case OP_DIV:
    case OP_CEIL_DIV:
    case OP_QUOTIENT: return quotient_known(a, b, value->operation);
    case OP_MOD: return remainder_known(a, b);
    case OP_SHR: return shifted_right(a, b);
    case OP_MIN: return (Known){lesser(a.low, b.low), lesser(a.high, b.high), a.ones | b.ones};
    case OP_MAX: return (Known){greater(a.low, b.low), greater(a.high, b.high), a.ones | b.ones};
    case OP_ABS: {
        Known both = either(a, negated(a));
        return a.low == INT64_MIN ? UNKNOWN : (Known){0, both.high, both.ones};
    }
    default: return UNKNOWN;
    }
}

static Known operation_known(const Value *value) {
    Known a = value->operands[0]->known, b = value->operands[value->count > 1]->known;
    switch (value->operation) {
    case OP_ADD: return addition_known(value->operands[0], value->operands[1]);
    case OP_SUB: return difference_known(value->operands[0], value->operands[1]);
    case OP_NEG: return negated(a);
    case OP_MUL:
    case OP_MUL_WIDE: return product_known(a, b);
    case OP_AND:
        return sharpen((Known){
            INT64_MIN, lesser(a.low < 0 ? INT64_MAX : a.high, b.low < 0 ? INT64_MAX : b.high),
            a.ones & b.ones});
    case OP_OR:
    case OP_XOR: return sharpen((Known){INT64_MIN, INT64_MAX, a.ones | b.ones});
    case OP_WHERE: return either(b, value->operands[2]->known);
    case OP_CAST:
    case OP_BITS: return value->type == TYPE_BOOL ? UNKNOWN : a;
    case OP_POPCOUNT:
    case OP_CLZ:
    case OP_CTZ: return (Known){0, type_bits(value->type), UINT64_MAX};
    case OP_ENCODE_E2M1: return (Known){0, 15, 15};
    case OP_BIT_LENGTH: return (Known){0, 63, 63};
    default: return ordered_known(value, a, b);
    }
}

static Known range_known(const Value *low, const Value *high, uint64_t ones) {
    return (Known){low->known.low, high->known.high - (high->known.high > INT64_MIN), ones};
}

/* The ends of an i32 stand for no range at all, so that its highest value is not left out. */
static bool has_range(const Value *position) {
    return position->type != TYPE_I32 || !is_number(position->operands[1], INT32_MIN) ||
           !is_number(position->operands[2], INT32_MAX);
}

static Known exact_known(const Graph *graph, const Value *value) {
    Value *const *operands = value->operands;
    int64_t constant = value->constant.integer;
    switch (value->kind) {
    case VALUE_CONSTANT: return (Known){constant, constant, (uint64_t)constant};
    case VALUE_IOTA:
        return (Known){0, ((int64_t)1 << count_axis_bits(&graph->axes, value->axes)) - 1,
                       UINT64_MAX};
    case VALUE_POSITION: {
        if (!has_range(value))
            return operands[0]->known;
        Known own = operands[0]->known, given = range_known(operands[1], operands[2], own.ones);
        return (Known){greater(own.low, given.low), lesser(own.high, given.high), own.ones};
    }
    case VALUE_COUNTER:
        return range_known(operands[0], operands[1],
                           ones_above(low_zeros(operands[0]->known.ones | (uint64_t)constant)));
    case VALUE_OPERATION: return operation_known(value);
    case VALUE_JOIN: return either(operands[0]->known, operands[1]->known);
    case VALUE_RESHAPE:
    case VALUE_CONVERT_LAYOUT: return operands[0]->known;
    case VALUE_GRID_INDEX: return (Known){0, greater(operands[0]->known.high, 1) - 1, UINT64_MAX};
    default: return UNKNOWN;
    }
}

Known infer_known(const Graph *graph, const Value *value) {
    if (type_is_float(value->type))
        return UNKNOWN;
    return sharpen_for_type(wrapped(exact_known(graph, value), value->type), value->type);
}

void refine_known(Value *value, Known known) {
    Known old = value->known;
    value->known = sharpen_for_type(
        (Known){greater(old.low, known.low), lesser(old.high, known.high), old.ones & known.ones},
        value->type);
}

static void assume_at_most(Value *a, Value *b, bool strictly) {
    if (a->known.low < INT64_MAX && b->known.high > INT64_MIN) {
        refine_known(a, (Known){INT64_MIN, b->known.high - strictly, UINT64_MAX});
        refine_known(b, (Known){a->known.low + strictly, INT64_MAX, UINT64_MAX});
    }
}

/* `x & mask == 0`, or `x % n == 0`. */
static void assume_zero(const Value *value) {
    if (value->kind != VALUE_OPERATION || value->count != 2 || !is_constant(value->operands[1]))
        return;
    uint64_t constant = (uint64_t)value->operands[1]->constant.integer;
    if (value->operation == OP_AND)
        refine_known(value->operands[0], (Known){INT64_MIN, INT64_MAX, ~constant});
    if (value->operation == OP_MOD && constant)
        refine_known(value->operands[0],
                     (Known){INT64_MIN, INT64_MAX, ones_above(low_zeros(constant))});
}

void assume(Value *condition) {
    if (condition->kind != VALUE_OPERATION || condition->count != 2)
        return;
    Value *a = condition->operands[0], *b = condition->operands[1];
    if (condition->operation == OP_AND) {
        assume(a);
        assume(b);
    } else if (!type_is_integer(a->type)) {
        return;
    } else if (condition->operation == OP_EQ) {
        refine_known(a, b->known);
        refine_known(b, a->known);
        if (is_number(b, 0))
            assume_zero(a);
    } else if (condition->operation == OP_NE && is_number(b, 0) && known_non_negative(a)) {
        refine_known(a, (Known){1, INT64_MAX, UINT64_MAX});
    } else if (a->type != TYPE_U64 &&
               (condition->operation == OP_LT || condition->operation == OP_LE)) {
        assume_at_most(a, b, condition->operation == OP_LT);
    }
}

void assume_differences(Graph *graph, Value *condition) {
    if (condition->kind != VALUE_OPERATION || condition->count != 2)
        return;
    Value *a = condition->operands[0], *b = condition->operands[1];
    bool strictly = condition->operation == OP_LT;
    if (condition->operation == OP_AND) {
        assume_differences(graph, a);
        assume_differences(graph, b);
    } else if ((strictly || condition->operation == OP_LE) && a->type == TYPE_I64 &&
               known_non_negative(a) && !is_constant(a) && !is_constant(b)) {
        refine_known(binary(graph, OP_SUB, b, a), (Known){strictly, INT64_MAX, UINT64_MAX});
    }
}

/* Whether `a` is `b` less a constant, and has not wrapped. */
static bool is_just_under(const Value *a, const Value *b) {
    return is_operation(a, OP_ADD) && a->operands[0] == b && known_non_negative(b) &&
           type_is_signed(b->type) && a->operands[1]->known.high < 0;
}

/* What a division or a right shift divides by, if that is a positive constant; else 0. */
static int64_t constant_divisor(const Value *value) {
    const Value *by = value->kind == VALUE_OPERATION ? value->operands[value->count - 1] : NULL;
    if (!by || !is_constant(by))
        return 0;
    if (value->operation == OP_SHR)
        return known_within(by, 0, 30) ? (int64_t)1 << by->constant.integer : 0;
    bool divides = value->operation == OP_DIV || value->operation == OP_CEIL_DIV;
    return divides ? greater(by->constant.integer, 0) : 0;
}

/* If x < y, then x / n < ceil_div(y, n): a position's tile is one of the range's tiles. */
static bool is_tile_of(const Value *a, const Value *b) {
    int64_t divisor = constant_divisor(a);
    if (!divisor || a->operation == OP_CEIL_DIV || constant_divisor(b) != divisor)
        return false;
    bool rounds_up = b->operation == OP_CEIL_DIV ||
                     (is_power_of_two(divisor) && known_multiple(b->operands[0], divisor));
    return rounds_up && known_less(a->operands[0], b->operands[0]);
}

bool known_less(const Value *a, const Value *b) {
    if (a->type == TYPE_U64 && !(known_non_negative(a) && known_non_negative(b)))
        return false;
    if (a->known.high < b->known.low)
        return true;
    if (a->kind == VALUE_COUNTER)
        return a->operands[1] == b;
    if (a->kind == VALUE_POSITION)
        return a->operands[2] == b && has_range(a);
    if (is_operation(a, OP_MIN))
        return is_just_under(a->operands[0], b) || is_just_under(a->operands[1], b);
    if (is_operation(a, OP_MOD))
        return a->operands[1] == b && b->known.low > 0;
    return is_tile_of(a, b);
}

bool known_multiple(const Value *value, int64_t power_of_two) {
    return !(value->known.ones & (uint64_t)(power_of_two - 1));
}

/* `carried` is that of the loop that is being followed, and is so if all else is. */
static bool is_zero_or_below(const Value *value, const Value *limit, const Value *carried,
                             int depth) {
    enum { DEEPEST = 6 };
    if (value == carried || is_number(value, 0) ||
        (known_non_negative(value) && known_less(value, limit)))
        return true;
    if (value->kind == VALUE_FINAL)
        value = carried = value->operands[0];
    else if (value->kind != VALUE_JOIN && !is_operation(value, OP_WHERE))
        return false;
    return depth < DEEPEST &&
           is_zero_or_below(value->operands[value->count - 2], limit, carried, depth + 1) &&
           is_zero_or_below(value->operands[value->count - 1], limit, carried, depth + 1);
}

bool known_zero_or_below(const Value *value, const Value *limit) {
    return is_zero_or_below(value, limit, NULL, 0);
}

Value *leading_digit(Value *value, int64_t *base) {
    int64_t rest = 0;
    while (is_operation(value, OP_ADD)) {
        int small = value->operands[1]->known.high < value->operands[0]->known.high;
        if (!known_within(value->operands[small], 0, INT32_MAX))
            return NULL;
        rest += value->operands[small]->known.high;
        value = value->operands[!small];
    }
    if (value->type != TYPE_I64 || !is_operation(value, OP_MUL) || !is_constant(value->operands[1]))
        return NULL;
    *base = value->operands[1]->constant.integer;
    bool splits = *base > 1 && rest < *base && is_power_of_two(*base) &&
                  known_within(value->operands[0], 0, (int64_t)(UINT64_MAX / (uint64_t)*base));
    return splits ? value->operands[0] : NULL;
}
