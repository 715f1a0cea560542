/* Makes arithmetic, in its simplest form.
 *
 * Each rule looks at an operation that is about to be made, and gives an equal value or NULL. The
 * forms that the rest of the compiler relies on are: a constant is the second operand; the constant
 * of an integer sum is outermost, so that neighbouring registers share all but an immediate offset;
 * a left shift by a constant is a product; and division by a power of two is a shift. */
#include "generator/ir/packed.h"

#include <assert.h>
#include <math.h>

/* Whether `value` is `operation` of something and an integer constant. */
static bool has_constant(const Value *value, Operation operation, int64_t *constant) {
    if (!is_operation(value, operation) || type_is_float(value->type) ||
        !is_constant(value->operands[1]))
        return false;
    *constant = value->operands[1]->constant.integer;
    return true;
}

Value *split_constant(Graph *graph, Value *sum, int64_t *constant) {
    *constant = is_constant(sum) ? sum->constant.integer : 0;
    if (is_constant(sum))
        return integer(graph, sum->type, 0);
    return has_constant(sum, OP_ADD, constant) ? sum->operands[0] : sum;
}

/* Whether `value` is x + constant with no bit in common, and so also x | constant. */
static bool has_disjoint_constant(const Value *value, int64_t *constant) {
    return has_constant(value, OP_ADD, constant) &&
           !(value->operands[0]->known.ones & (uint64_t)*constant);
}

/* Whether `value` is a scalar plus a tile with no bit in common, as an index is where its tile's
 * origin is aligned. Shifts and masks then apply to each part alone, so that in n / 128 and n % 128
 * it shows which part moves. */
static bool is_disjoint_sum(const Value *value) {
    return is_operation(value, OP_ADD) && !value->operands[0]->axes != !value->operands[1]->axes &&
           !(value->operands[0]->known.ones & value->operands[1]->known.ones);
}

/* Whether a tile plus a scalar, which does not wrap, carries nothing out of its low bits. */
static bool is_aligned_sum(const Value *sum, uint64_t low_bits) {
    if (!is_operation(sum, OP_ADD) || !sum->operands[0]->axes == !sum->operands[1]->axes)
        return false;
    int side = sum->operands[1]->axes != 0;
    int64_t most = known_of_type(sum->type).high / 2;
    return is_power_of_two((int64_t)low_bits + 1) &&
           !(sum->operands[!side]->known.ones & low_bits) &&
           known_within(sum->operands[0], -most, most) &&
           known_within(sum->operands[1], -most, most);
}

/* A mask or a right shift on each part of either sort of sum; NULL if it is neither. */
static Value *distributed(Graph *graph, Operation operation, Value *sum, Value *constant) {
    uint64_t number = (uint64_t)constant->constant.integer;
    uint64_t low_bits = operation == OP_SHR ? ((uint64_t)1 << number) - 1 : number;
    if (!is_disjoint_sum(sum) && !(low_bits < INT32_MAX && is_aligned_sum(sum, low_bits)))
        return NULL;
    int side = sum->operands[1]->axes != 0;
    Value *tile = binary(graph, operation, sum->operands[side], constant);
    return binary(graph, OP_ADD, binary(graph, operation, sum->operands[!side], constant), tile);
}

/* ---- Integer rules ---- */

/* The word of which this is one half, widened without its sign; or NULL. */
static Value *word_of_half(const Value *value, int index) {
    const Value *half = is_operation(value, OP_CAST) ? value->operands[0] : value;
    bool is_half = is_operation(half, OP_EXTRACT) && half->type == TYPE_U16 &&
                   is_number(half->operands[1], index);
    return is_half && type_bytes(value->type) == 4 ? half->operands[0] : NULL;
}

/* low + (high << 16) is the word that they were cut from. */
static Value *rejoined(Graph *graph, const Value *low, const Value *high) {
    int64_t factor;
    Value *word = word_of_half(low, 0);
    bool same = word && has_constant(high, OP_MUL, &factor) && factor == 1 << 16 &&
                word_of_half(high->operands[0], 1) == word;
    return same ? cast(graph, low->type, word) : NULL;
}

static Value *simplify_sum(Graph *graph, Operation operation, Value *a, Value *b) {
    int64_t first, second;
    Value *x = split_constant(graph, a, &first), *y = split_constant(graph, b, &second);
    if (is_number(b, 0))
        return a;
    if (operation == OP_SUB && a == b)
        return integer(graph, a->type, 0);
    if (operation == OP_SUB && is_operation(a, OP_ADD) &&
        (a->operands[0] == b || a->operands[1] == b))
        return a->operands[a->operands[0] == b];
    if (operation == OP_SUB && is_number(a, 0))
        return unary(graph, OP_NEG, b);
    /* The launcher can work out the difference in x + L - S. */
    if (operation == OP_SUB && b->launch_invariant && !is_constant(b) && !a->launch_invariant &&
        !first && is_operation(a, OP_ADD)) {
        int side = a->operands[1]->launch_invariant;
        if (a->operands[side]->launch_invariant)
            return binary(graph, OP_ADD, a->operands[!side],
                          binary(graph, OP_SUB, a->operands[side], b));
    }
    for (int side = 0; operation == OP_ADD && side < 2; side++) {
        const Value *dot = side ? b : a;
        Value *word = rejoined(graph, side ? b : a, side ? a : b);
        if (word)
            return word;
        if (is_operation(dot, OP_DOT4))
            return operate(graph, OP_DOT4_ADD, TYPE_I32,
                           (Value *[4]){dot->operands[0], dot->operands[1], side ? a : b});
    }
    if (!first && (!second || (operation == OP_ADD && is_constant(b))))
        return NULL;
    uint64_t total = operation == OP_ADD ? (uint64_t)first + (uint64_t)second
                                         : (uint64_t)first - (uint64_t)second;
    return with_integer(graph, OP_ADD, binary(graph, operation, x, y), (int64_t)total);
}

static Value *simplify_product(Graph *graph, Value *a, Value *b) {
    int64_t inner;
    if (!is_constant(b))
        return NULL;
    if (is_number(b, 1))
        return a;
    if (has_constant(a, OP_MUL, &inner))
        return binary(graph, OP_MUL, a->operands[0], binary(graph, OP_MUL, a->operands[1], b));
    if (has_constant(a, OP_ADD, &inner))
        return binary(graph, OP_ADD, binary(graph, OP_MUL, a->operands[0], b),
                      binary(graph, OP_MUL, a->operands[1], b));
    return NULL;
}

static Value *simplify_division(Graph *graph, Operation operation, Value *a, Value *b) {
    if (is_number(b, 0))
        return b;
    if (operation != OP_CEIL_DIV && known_non_negative(a) && known_less(a, b))
        return operation == OP_MOD ? a : integer(graph, a->type, 0);
    if (!is_constant(b) || !is_power_of_two(b->constant.integer))
        return NULL;
    int64_t divisor = b->constant.integer;
    if (operation == OP_MOD)
        return with_integer(graph, OP_AND, a, divisor - 1);
    if (operation != OP_CEIL_DIV || known_multiple(a, divisor))
        return binary(graph, OP_SHR, a, integer(graph, TYPE_I32, log2_of((uint64_t)divisor)));
    return NULL;
}

static Value *simplify_shift(Graph *graph, Operation operation, Value *a, Value *b) {
    int64_t inner, width = (int64_t)type_bytes(a->type) * 8;
    if (!is_constant(b) || !known_within(b, 0, width - 1))
        return NULL;
    int64_t count = b->constant.integer;
    if (operation == OP_SHL || count == 0)
        return with_integer(graph, OP_MUL, a, (int64_t)((uint64_t)1 << count));
    if (has_disjoint_constant(a, &inner) && inner > 0)
        return with_integer(graph, OP_ADD, binary(graph, OP_SHR, a->operands[0], b),
                            inner >> count);
    if (has_constant(a, OP_SHR, &inner) && inner >= 0 && inner < width - count)
        return binary(graph, OP_SHR, a->operands[0], integer(graph, TYPE_I32, inner + count));
    if (has_constant(a, OP_MUL, &inner) && inner > 0 && count < 62 &&
        known_multiple(a->operands[1], (int64_t)1 << count) &&
        known_within(a->operands[0], 0, known_of_type(a->type).high / inner))
        return with_integer(graph, OP_MUL, a->operands[0], inner >> count);
    return distributed(graph, OP_SHR, a, b);
}

static Value *simplify_bitwise(Graph *graph, Operation operation, Value *a, Value *b) {
    int64_t inner;
    if (a == b)
        return operation == OP_XOR ? integer(graph, a->type, 0) : a;
    if (operation != OP_AND) {
        if (is_number(b, 0))
            return a;
        if (a->type == TYPE_BOOL)
            return operation == OP_OR && is_constant(b) ? b : NULL;
        return a->known.ones & b->known.ones ? NULL : binary(graph, OP_ADD, a, b);
    }
    if (!is_constant(b))
        return NULL;
    if (!(a->known.ones & ~b->known.ones))
        return a;
    if (has_constant(a, OP_AND, &inner))
        return with_integer(graph, OP_AND, a->operands[0], inner & b->constant.integer);
    if (has_disjoint_constant(a, &inner))
        return with_integer(graph, OP_ADD, binary(graph, OP_AND, a->operands[0], b),
                            inner & b->constant.integer);
    return distributed(graph, OP_AND, a, b);
}

static bool known_at_most(const Value *a, const Value *b) {
    bool ordered = a->type != TYPE_U64 || (known_non_negative(a) && known_non_negative(b));
    return a == b || (ordered && a->known.high <= b->known.low) || known_less(a, b);
}

static Value *simplify_comparison(Graph *graph, Operation operation, Value *a, Value *b) {
    if (operation == OP_EQ || operation == OP_NE) {
        bool decided = a == b || known_less(a, b) || known_less(b, a);
        return decided ? boolean(graph, (a == b) == (operation == OP_EQ)) : NULL;
    }
    if (operation == OP_LT ? known_less(a, b) : known_at_most(a, b))
        return boolean(graph, true);
    if (operation == OP_LT ? known_at_most(b, a) : known_less(b, a))
        return boolean(graph, false);
    /* Among multiples of 8, x + 3 < y is x < y: the elements of a vector share one mask. */
    int64_t offset;
    if (operation == OP_LT && has_constant(a, OP_ADD, &offset)) {
        uint64_t ones = a->operands[0]->known.ones | b->known.ones;
        uint64_t unused = (uint64_t)offset & ((ones & (0 - ones)) - 1);
        uint64_t below = (b->known.ones & (0 - b->known.ones)) - 1;
        if (!is_constant(b) && offset > 0 &&
            !(a->operands[0]->known.ones & (uint64_t)offset & below))
            unused = (uint64_t)offset & below; /* which carries into no bit that y has */
        if (unused)
            return binary(graph, OP_LT, with_integer(graph, OP_SUB, a, (int64_t)unused), b);
    }
    return NULL;
}

static Value *simplify_integers(Graph *graph, Operation operation, Value *a, Value *b) {
    switch (operation) {
    case OP_ADD:
    case OP_SUB: return simplify_sum(graph, operation, a, b);
    case OP_MUL: return simplify_product(graph, a, b);
    case OP_DIV:
    case OP_MOD:
    case OP_CEIL_DIV: return simplify_division(graph, operation, a, b);
    case OP_SHL:
    case OP_SHR: return simplify_shift(graph, operation, a, b);
    case OP_AND:
    case OP_OR:
    case OP_XOR: return simplify_bitwise(graph, operation, a, b);
    case OP_EQ:
    case OP_NE:
    case OP_LT:
    case OP_LE: return simplify_comparison(graph, operation, a, b);
    case OP_MIN: return known_at_most(a, b) ? a : known_at_most(b, a) ? b : NULL;
    case OP_MAX: return known_at_most(a, b) ? b : known_at_most(b, a) ? a : NULL;
    case OP_ABS: return known_non_negative(a) || !type_is_signed(a->type) ? a : NULL;
    case OP_NOT:
        if ((is_operation(a, OP_LT) || is_operation(a, OP_LE)) && a->axes &&
            !type_is_float(a->operands[0]->type))
            return binary(graph, a->operation == OP_LT ? OP_LE : OP_LT, a->operands[1],
                          a->operands[0]);
        return is_operation(a, OP_NOT) ? a->operands[0] : NULL;
    case OP_NEG: return is_operation(a, operation) ? a->operands[0] : NULL;
    default: return NULL;
    }
}

/* ---- Float rules: exact, but for the sign of a zero ---- */

static Value *simplify_floats(Graph *graph, Operation operation, Value *const *operands) {
    Value *a = operands[0], *b = operands[operation_operands(operation) > 1];
    switch (operation) {
    case OP_ADD:
    case OP_SUB:
        if (is_operation(b, OP_NEG) || (operation == OP_ADD && is_operation(a, OP_NEG))) {
            Value *negated = is_operation(b, OP_NEG) ? b : a;
            return binary(graph, operation == OP_ADD ? OP_SUB : OP_ADD, negated == b ? a : b,
                          negated->operands[0]);
        }
        if (operation == OP_SUB && is_number(a, 0))
            return unary(graph, OP_NEG, b);
        return is_number(b, 0) ? a : NULL;
    case OP_MUL:
    case OP_DIV: return is_number(b, 1) ? a : NULL;
    case OP_FMA:
        if (is_number(a, 1) || is_number(b, 1))
            return binary(graph, OP_ADD, is_number(a, 1) ? b : a, operands[2]);
        return is_number(operands[2], 0) ? binary(graph, OP_MUL, a, b) : NULL;
    case OP_MIN: return a == b || (is_constant(b) && b->constant.real == INFINITY) ? a : NULL;
    case OP_MAX: return a == b || (is_constant(b) && b->constant.real == -INFINITY) ? a : NULL;
    case OP_NEG: return is_operation(a, OP_NEG) ? a->operands[0] : NULL;
    default: return NULL;
    }
}

/* ---- Rules for any type ---- */

/* Whether a cast keeps every value as it is. */
static bool is_widening(ScalarType from, ScalarType to) {
    if (type_is_float(from) || type_is_float(to))
        return type_is_float(from) && type_bits(to) >= 32 && to != from && type_holds(to, from);
    return type_bytes(from) < type_bytes(to) && (type_is_signed(to) || !type_is_signed(from));
}

static Value *simplify_cast(Graph *graph, ScalarType type, Value *a) {
    if (a->type == type)
        return a;
    if (is_operation(a, OP_CAST)) {
        Value *source = a->operands[0];
        bool truncates = type_is_integer(source->type) && type_is_integer(a->type) &&
                         type_is_integer(type) && type_bytes(type) <= type_bytes(a->type);
        /* A narrow float is widened in steps, and to fp8 even its own infinity saturates. */
        bool undone = source->type == type && !type_is_fp8(type);
        if (truncates || (is_widening(source->type, a->type) &&
                          (undone || (type_is_integer(source->type) && type_is_integer(type)))))
            return cast(graph, type, source);
    }
    if (type == TYPE_F16 && (a->type == TYPE_E4M3 || a->type == TYPE_E5M2) &&
        is_operation(a, OP_EXTRACT))
        return widened_in_pair(graph, a);
    if (type == TYPE_F32 && a->type == TYPE_BF16 && is_operation(a, OP_EXTRACT)) {
        Value *word = a->operands[0];
        return reinterpret(graph, type,
                           is_number(a->operands[1], 0)
                               ? with_integer(graph, OP_SHL, word, 16)
                               : with_integer(graph, OP_AND, word, -65536));
    }
    return NULL;
}

static Value *simplify_bits(Graph *graph, ScalarType type, Value *a) {
    if (a->type == type || (type_is_integer(type) && type_is_integer(a->type)))
        return cast(graph, type, a);
    if (is_operation(a, OP_BITS) && a->type != TYPE_BOOL)
        return reinterpret(graph, type, a->operands[0]);
    if (is_operation(a, OP_EXTRACT) && type != TYPE_BOOL)
        return operate(graph, OP_EXTRACT, type, a->operands);
    return NULL;
}

static Value *simplify_where(Graph *graph, Value *const *operands) {
    if (is_operation(operands[0], OP_NOT))
        return where(graph, operands[0]->operands[0], operands[2], operands[1]);
    if (is_constant(operands[0]))
        return operands[is_number(operands[0], 1) ? 1 : 2];
    return operands[1] == operands[2] ? operands[1] : NULL;
}

static Value *simplify_extract(Graph *graph, ScalarType type, Value *word, int64_t index) {
    if (is_constant(word)) {
        uint64_t bits = (uint64_t)word->constant.integer >> (index * 8 * type_bytes(type));
        return constant_value(graph, type, constant_from_bits(type, bits));
    }
    if (is_operation(word, type_bytes(type) == 2 ? OP_PACK2 : OP_PACK4))
        return reinterpret(graph, type, word->operands[index]);
    return NULL;
}

static Value *simplify_pack(Graph *graph, Value *const *elements, int count) {
    bool constant = true, unpacked = true;
    uint64_t bits = 0;
    for (int i = 0; i < count; i++) {
        const Value *element = elements[i];
        constant &= is_constant(element);
        if (constant)
            bits |= constant_to_bits(element->type, element->constant) << (i * 32 / count);
        unpacked = unpacked && is_operation(element, OP_EXTRACT) &&
                   is_number(element->operands[1], i) &&
                   element->operands[0] == elements[0]->operands[0];
    }
    if (constant || unpacked)
        return constant ? integer(graph, TYPE_U32, (int64_t)bits) : elements[0]->operands[0];
    return count == 2 ? packed_halves(graph, elements[0], elements[1])
                      : packed_bytes(graph, elements);
}

static Value *simplify(Graph *graph, Operation operation, ScalarType type, Value *const *operands) {
    switch (operation) {
    case OP_CAST: return simplify_cast(graph, type, operands[0]);
    case OP_BITS: return simplify_bits(graph, type, operands[0]);
    case OP_WHERE: return simplify_where(graph, operands);
    case OP_EXTRACT:
        return simplify_extract(graph, type, operands[0], operands[1]->constant.integer);
    case OP_DOT4_ADD:
        return is_number(operands[2], 0) ? operate(graph, OP_DOT4, type, operands) : NULL;
    case OP_PERMUTE: return permute_with_constants(graph, operands);
    case OP_PACK2:
    case OP_PACK4: return simplify_pack(graph, operands, operation_operands(operation));
    default: break;
    }
    if (type_is_float(operands[0]->type))
        return simplify_floats(graph, operation, operands);
    return simplify_integers(graph, operation, operands[0],
                             operands[operation_operands(operation) > 1]);
}

/* An integer that can have only one value is that constant. */
static Value *settle(Graph *graph, Value *value) {
    if (is_constant(value) || value->known.low != value->known.high)
        return value;
    return integer(graph, value->type, value->known.low);
}

static Value *fold(Graph *graph, Operation operation, ScalarType type, Value *const *operands) {
    ScalarType types[4];
    Constant constants[4], result;
    for (int i = 0; i < operation_operands(operation); i++) {
        if (!is_constant(operands[i]))
            return NULL;
        types[i] = operands[i]->type;
        constants[i] = operands[i]->constant;
    }
    if (!operation_fold(operation, type, types, constants, &result))
        return NULL;
    return constant_value(graph, type, result);
}

Value *operate(Graph *graph, Operation operation, ScalarType type, Value *const *given) {
    int count = operation_operands(operation);
    Value *a = settle(graph, given[0]), *b = count > 1 ? settle(graph, given[1]) : NULL;
    bool commutes = operation_has(operation, COMMUTES);
    assert(!commutes || a->type == b->type);
    bool swapped = commutes && (is_constant(a) || (!is_constant(b) && a->id > b->id));
    Value *operands[4] = {swapped ? b : a, swapped ? a : b};
    for (int i = 2; i < count; i++)
        operands[i] = settle(graph, given[i]);
    Value *value = fold(graph, operation, type, operands);
    if (!value)
        value = simplify(graph, operation, type, operands);
    if (!value)
        value = operation_value(graph, operation, type, operands, count);
    return settle(graph, value);
}

Value *operate_on(Graph *graph, Operation operation, Value *const *operands) {
    Value *a = operands[0], *b = operands[1] ? operands[1] : a, *c = operands[2] ? operands[2] : b;
    ScalarType type = operation == OP_WHERE ? b->type : a->type;
    return operate(graph, operation, operation_is_comparison(operation) ? TYPE_BOOL : type,
                   (Value *[4]){a, b, c, c});
}

Value *with_integer(Graph *graph, Operation operation, Value *a, int64_t b) {
    bool shifts = operation == OP_SHL || operation == OP_SHR;
    return binary(graph, operation, a, integer(graph, shifts ? TYPE_I32 : a->type, b));
}

Value *with_real(Graph *graph, Operation operation, Value *a, double b) {
    return binary(graph, operation, a, real(graph, a->type, b));
}

Value *cast(Graph *graph, ScalarType type, Value *a) {
    return operate(graph, OP_CAST, type, (Value *[4]){a, a, a, a});
}

Value *reinterpret(Graph *graph, ScalarType type, Value *a) {
    return operate(graph, OP_BITS, type, (Value *[4]){a, a, a, a});
}

Value *position(Graph *graph, Value *value, Value *low, Value *high) {
    if (value->launch_invariant)
        return value;
    return pure_value(graph, (Value){VALUE_POSITION, value->type, OPERANDS(value, low, high)});
}

Value *rebuild(Graph *graph, Value *value, Value *const *operands) {
    bool same = true;
    for (int i = 0; i < value->count; i++)
        same &= operands[i] == value->operands[i];
    if (same)
        return value;
    if (value->kind == VALUE_OPERATION)
        return operate(graph, value->operation, value->type, operands);
    if (value->kind == VALUE_POSITION)
        return position(graph, operands[0], operands[1], operands[2]);
    Value pattern = *value;
    pattern.operands = (Value **)operands;
    pattern.axes = value->kind == VALUE_LOOKUP ? 0 : pattern.axes;
    return pure_value(graph, pattern);
}
