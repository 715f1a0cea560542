/* Take two weights f16((code - 8) * scale), whose codes are nibbles of a word. One at a time, each
 * costs a shift, a mask, a subtraction, a conversion and a product, and then they are packed.
 * Together they cost four instructions:
 *
 *     permute     a code's byte into each half of a word
 *     and_xor     keep the nibbles, and set them into the f16 1024, whose last place is 1
 *     fma_f16x2   take off 1024 + 8, exactly
 *     fma_f16x2   times the scale, rounding once
 *
 * That gives the very same bits, since f32 has more than twice the digits of f16 or bf16: rounding
 * one operation on exact operands to f32 first changes nothing. */
#include "generator/ir/packed.h"

#include <math.h>

enum { DEEPEST = 6, BYTE_BITS = 8, WORD_BITS = 32, BOTH_HALVES = 0x10001 };

/* ---- Integers that are fields of words ---- */

typedef struct BitField {
    Value *word; /* a u32, or NULL if it is no field */
    int offset, bits;
    bool is_signed;
} BitField;

static bool keeps_value(const Value *value) {
    Known range = known_of_type(value->type);
    return is_operation(value, OP_CAST) && type_is_integer(value->operands[0]->type) &&
           value->operands[0]->type != TYPE_U64 &&
           known_within(value->operands[0], range.low, range.high);
}

static BitField field_of(Graph *graph, Value *value, int depth);

static BitField shifted_field(Graph *graph, Value *value, int depth) {
    int64_t count;
    Value *variable = split_constant(graph, value->operands[1], &count);
    if (count < 0 || !known_within(variable, 0, WORD_BITS - 1 - count))
        return (BitField){0};
    Value *inner = binary(graph, OP_SHR, value->operands[0], variable);
    if (inner == value)
        return (BitField){0};
    BitField field = field_of(graph, inner, depth + 1);
    field.offset += (int)count, field.bits -= (int)count;
    return field.bits > 0 ? field : (BitField){0};
}

static BitField field_of(Graph *graph, Value *value, int depth) {
    int bits = type_bits(value->type);
    if (!type_is_integer(value->type) || bits > WORD_BITS)
        return (BitField){0};
    bool is_signed = type_is_signed(value->type), opens = depth < DEEPEST;
    const Value *last = value->count ? value->operands[value->count - 1] : value;
    BitField field = {0};
    if (is_operation(value, OP_EXTRACT))
        return (BitField){value->operands[0], bits * (int)last->constant.integer, bits, is_signed};
    if (opens && keeps_value(value)) {
        field = field_of(graph, value->operands[0], depth + 1);
    } else if (opens && is_operation(value, OP_SHR)) {
        field = shifted_field(graph, value, depth);
    } else if (opens && is_operation(value, OP_AND) && is_constant(last) &&
               is_power_of_two(last->constant.integer + 1)) {
        int kept = log2_of((uint64_t)last->constant.integer + 1);
        field = field_of(graph, value->operands[0], depth + 1);
        field =
            kept <= field.bits ? (BitField){field.word, field.offset, kept, false} : (BitField){0};
    }
    if (field.word)
        return field;
    bool is_natural = known_non_negative(value) && value->known.high < 1 << BYTE_BITS;
    return (BitField){cast(graph, TYPE_U32, value), 0,
                      is_natural && bits == WORD_BITS ? log2_of((uint64_t)value->known.high) + 1
                                                      : bits,
                      is_signed && !(is_natural && bits == WORD_BITS)};
}

/* The same field, ending within `room` bits of the start of a byte. */
static BitField within_byte(Graph *graph, BitField field, int room) {
    int skew = field.offset % BYTE_BITS;
    if (skew + field.bits > room) {
        field.word = with_integer(graph, OP_SHR, field.word, skew);
        field.offset -= skew;
    }
    return field;
}

static Value *on_words(Graph *graph, Operation operation, Value *a, Value *b, Value *c) {
    return operate(graph, operation, TYPE_U32, (Value *[4]){a, b, c});
}

static Value *word(Graph *graph, int64_t bits) {
    return integer(graph, TYPE_U32, bits);
}

/* Four entries of one table, by one permute of it. */
static Value *packed_entries(Graph *graph, Value *const *bytes) {
    Value *indices[4];
    const Value *first = is_operation(bytes[0], OP_CAST) ? bytes[0]->operands[0] : bytes[0];
    for (int i = 0; i < COUNT_OF(indices); i++) {
        const Value *entry = is_operation(bytes[i], OP_CAST) ? bytes[i]->operands[0] : bytes[i];
        if (!is_operation(entry, OP_PERMUTE16) || !type_is_integer(bytes[i]->type) ||
            entry->operands[1] != first->operands[1] || entry->operands[2] != first->operands[2] ||
            !known_within(entry->operands[0], 0, 15))
            return NULL;
        indices[i] = cast(graph, TYPE_U8, entry->operands[0]);
    }
    Value *spread = operate(graph, OP_PACK4, TYPE_U32, indices);
    Value *pairs = binary(graph, OP_OR, spread, with_integer(graph, OP_SHR, spread, 4));
    Value *nibbles = on_words(graph, OP_PERMUTE, pairs, pairs, word(graph, 0x20));
    return on_words(graph, OP_PERMUTE16, nibbles, first->operands[1], first->operands[2]);
}

Value *packed_bytes(Graph *graph, Value *const *bytes) {
    Value *entries = packed_entries(graph, bytes);
    if (entries)
        return entries;
    BitField fields[4];
    Value *sources[2] = {NULL, NULL};
    int64_t selector = 0;
    for (int i = 0; i < COUNT_OF(fields); i++) {
        Value *byte = type_is_float(bytes[i]->type) && is_operation(bytes[i], OP_EXTRACT)
                          ? reinterpret(graph, TYPE_U8, bytes[i])
                          : bytes[i];
        BitField *field = &fields[i];
        *field = field_of(graph, byte, 0);
        if (!field->word || field->offset % BYTE_BITS != fields[0].offset % BYTE_BITS ||
            field->bits != fields[0].bits || field->offset % BYTE_BITS + field->bits > BYTE_BITS ||
            (field->is_signed && field->bits < BYTE_BITS))
            return NULL;
        int side = sources[0] && sources[0] != field->word;
        if (sources[side] && sources[side] != field->word)
            return NULL;
        sources[side] = field->word;
        selector |= (4 * side + field->offset / BYTE_BITS) << 4 * i;
    }
    Value *all = selector == 0x3210 ? sources[0]
                                    : on_words(graph, OP_PERMUTE, sources[0],
                                               sources[sources[1] != NULL], word(graph, selector));
    all = with_integer(graph, OP_SHR, all, fields[0].offset % BYTE_BITS);
    return with_integer(graph, OP_AND, all, (((int64_t)1 << fields[0].bits) - 1) * 0x01010101);
}

/* ---- Halves ---- */

typedef struct Packer {
    Graph *graph;
    ScalarType type;
    int digits;
} Packer;

static Value *constants(const Packer *packer, double low, double high) {
    Graph *graph = packer->graph;
    Value *halves[] = {real(graph, packer->type, low), real(graph, packer->type, high)};
    bool exact = halves[0]->constant.real == low && halves[1]->constant.real == high;
    return exact ? operate(graph, OP_PACK2, TYPE_U32, halves) : NULL;
}

static Value *multiply_add(const Packer *packer, Value *a, Value *b, Value *c) {
    Operation operation = packer->type == TYPE_F16 ? OP_FMA_F16X2 : OP_FMA_BF16X2;
    return a && b && c ? on_words(packer->graph, operation, a, b, c) : NULL;
}

/* The integer that an f32 is, or NULL. A half whose bits lie just above those of 2^fraction counts.
 */
static Value *as_integer(const Packer *packer, Value *value, int depth) {
    Graph *graph = packer->graph;
    int64_t most = (int64_t)1 << packer->digits;
    if (is_constant(value))
        return fabs(value->constant.real) <= (double)most &&
                       value->constant.real == floor(value->constant.real)
                   ? integer(graph, TYPE_I32, (int64_t)value->constant.real)
                   : NULL;
    if (value->kind != VALUE_OPERATION || depth == DEEPEST)
        return NULL;
    Value *a = value->operands[0];
    if (value->operation == OP_ADD || value->operation == OP_SUB) {
        a = as_integer(packer, a, depth + 1);
        Value *b = a ? as_integer(packer, value->operands[1], depth + 1) : NULL;
        return b ? binary(graph, value->operation, a, b) : NULL;
    }
    if (value->operation != OP_CAST)
        return NULL;
    if (type_is_integer(a->type))
        return a->type != TYPE_U64 && known_within(a, -most, most) ? cast(graph, TYPE_I32, a)
                                                                   : NULL;
    int64_t base = (int64_t)constant_to_bits(packer->type, (Constant){.real = (double)most / 2});
    if (a->type != packer->type || !is_operation(a, OP_BITS) ||
        !type_is_integer(a->operands[0]->type) ||
        !known_within(a->operands[0], base, base + most / 2))
        return NULL;
    Value *bits = a->operands[0];
    return with_integer(graph, OP_ADD,
                        cast(graph, TYPE_I32, keeps_value(bits) ? bits->operands[0] : bits),
                        most / 2 - base);
}

/* An integer as a field, plus a constant, less another integer or NULL. */
typedef struct Code {
    BitField field;
    int64_t constant;
    Value *zero_point;
} Code;

static Code code_of(const Packer *packer, Value *value) {
    Graph *graph = packer->graph;
    Code code = {.constant = 0};
    for (int depth = 0; depth < DEEPEST; depth++) {
        int64_t constant;
        value =
            split_constant(graph,
                           keeps_value(value) && type_bits(value->operands[0]->type) == WORD_BITS
                               ? value->operands[0]
                               : value,
                           &constant);
        code.constant += constant;
        if (!code.zero_point && is_operation(value, OP_SUB) &&
            known_within(value->operands[1], 0, (1 << (packer->digits - 2)) - 1))
            code.zero_point = value->operands[1], value = value->operands[0];
    }
    code.field = field_of(graph, value, 0);
    return code;
}

/* An instruction takes one constant, and ptxas 13.0 would make the other anew for each. */
static Value *unknown_zero(Graph *graph) {
    Value *lanes = pure_value(graph, (Value){VALUE_SPECIAL, TYPE_U32, .text = "%lanemask_lt"});
    return with_integer(graph, OP_AND, lanes, 0x80000000);
}

Value *permute_with_constants(Graph *graph, Value *const *operands) {
    if (is_constant(operands[0]) || !is_constant(operands[1]) || is_number(operands[1], 0) ||
        !is_constant(operands[2]))
        return NULL;
    Value *hidden = binary(graph, OP_XOR, operands[1], unknown_zero(graph));
    return on_words(graph, OP_PERMUTE, operands[0], hidden, operands[2]);
}

/* The count by which a field's word was shifted, if that is whole bytes and leaves the field in the
 * lowest; else NULL. */
static Value *shift_by_bytes(BitField field) {
    Value *count = is_operation(field.word, OP_SHR) ? field.word->operands[1] : NULL;
    return count && field.offset < BYTE_BITS && known_multiple(count, BYTE_BITS) &&
                   known_within(count, 0, WORD_BITS - BYTE_BITS)
               ? count
               : NULL;
}

/* Each field's byte, at the bottom of a half. A shift that both have goes into the selector. */
static Value *bytes_in_halves(Graph *graph, BitField low, BitField high) {
    Value *selector = word(graph, low.offset / BYTE_BITS | (4 + high.offset / BYTE_BITS) << 8);
    Value *count = shift_by_bytes(low);
    if (!count || count != shift_by_bytes(high))
        return on_words(graph, OP_PERMUTE, low.word, high.word, selector);
    Value *moved = with_integer(
        graph, OP_MUL, with_integer(graph, OP_SHR, cast(graph, TYPE_U32, count), 3), 0x101);
    return on_words(graph, OP_PERMUTE, low.word->operands[0], high.word->operands[0],
                    binary(graph, OP_ADD, moved, selector));
}

static Value *pair_of_integers(const Packer *packer, Value *low, Value *high) {
    Graph *graph = packer->graph;
    int fraction = packer->digits - 1, room = fraction < BYTE_BITS ? fraction : BYTE_BITS;
    Code codes[] = {code_of(packer, low), code_of(packer, high)};
    double scales[2], biases[2];
    int64_t mask = 0,
            flips = (int64_t)constant_to_bits(packer->type, (Constant){.real = 1 << fraction}) *
                    BOTH_HALVES;
    for (int i = 0; i < 2; i++) {
        if (!codes[i].field.word || codes[i].field.bits > room ||
            codes[i].zero_point != codes[0].zero_point)
            return NULL;
        BitField field = codes[i].field = within_byte(graph, codes[i].field, room);
        int skew = field.offset % BYTE_BITS, at = 16 * i + skew;
        int64_t excess = (int64_t)field.is_signed << (field.bits - 1);
        mask |= (((int64_t)1 << field.bits) - 1) << at;
        flips |= excess << at;
        scales[i] = ldexp(1, -skew);
        biases[i] = (double)(codes[i].constant - excess - (1 << (fraction - skew)));
        if (codes[i].zero_point &&
            fabs(biases[i]) + (double)codes[i].zero_point->known.high > 2 << fraction)
            return NULL;
    }
    Value *bias = constants(packer, biases[0], biases[1]), *zero_point = codes[0].zero_point;
    if (bias && !zero_point && scales[0] * scales[1] != 1)
        bias = binary(graph, OP_XOR, bias, unknown_zero(graph));
    if (zero_point) {
        Value *points = pair_of_integers(packer, zero_point, zero_point);
        bias = multiply_add(packer, points, constants(packer, -1, -1), bias);
    }
    Value *bytes = bytes_in_halves(graph, codes[0].field, codes[1].field);
    Value *lifted = on_words(graph, OP_AND_XOR, bytes, word(graph, mask), word(graph, flips));
    return multiply_add(packer, lifted, constants(packer, scales[0], scales[1]), bias);
}

/* The half that an f32 was widened from, or NULL. See simplify_cast for bf16. */
static Value *as_half(const Packer *packer, Value *value) {
    Graph *graph = packer->graph;
    Value *source = value->kind == VALUE_OPERATION ? value->operands[0] : NULL;
    if (is_operation(value, OP_CAST) && source->type == packer->type)
        return source;
    if (packer->type != TYPE_BF16 || !is_operation(value, OP_BITS) || source->type != TYPE_U32 ||
        source->count != 2)
        return NULL;
    bool is_low = is_operation(source, OP_MUL) && is_number(source->operands[1], 0x10000);
    bool is_high = is_operation(source, OP_AND) && is_number(source->operands[1], 0xffff0000);
    return is_low || is_high
               ? operate(graph, OP_EXTRACT, TYPE_BF16,
                         (Value *[4]){source->operands[0], integer(graph, TYPE_I32, is_high)})
               : NULL;
}

/* The two e2m1 of one byte. Each is a tiny half once its bits are moved into place. */
static Value *pair_of_e2m1(const Packer *packer, Value *low, Value *high) {
    Graph *graph = packer->graph;
    BitField fields[2];
    for (int i = 0; i < 2; i++) {
        Value *value = i ? high : low;
        if (!is_operation(value, OP_CAST) || !is_operation(value->operands[0], OP_DECODE_E2M1))
            return NULL;
        fields[i] = field_of(graph, value->operands[0]->operands[0], 0);
        if (fields[i].bits != 4 || fields[i].word != fields[0].word ||
            fields[i].offset != fields[0].offset / BYTE_BITS * BYTE_BITS + 4 * i)
            return NULL;
    }
    Value *count = shift_by_bytes(fields[0]),
          *selector = word(graph, 0x4440 | fields[0].offset / BYTE_BITS);
    if (count)
        selector = binary(graph, OP_ADD,
                          with_integer(graph, OP_SHR, cast(graph, TYPE_U32, count), 3), selector);
    Value *byte = on_words(graph, OP_PERMUTE, count ? fields[0].word->operands[0] : fields[0].word,
                           word(graph, 0), selector);
    Value *spread = with_integer(graph, OP_MUL, byte, 1 << 12 | 1 << 24);
    int shift = 14 - packer->digits;
    Value *sizes = with_integer(graph, OP_AND, with_integer(graph, OP_SHR, spread, shift),
                                (0x7000 >> shift) * BOTH_HALVES);
    Value *tiny = on_words(graph, OP_AND_XOR, spread, word(graph, 0x8000LL * BOTH_HALVES), sizes);
    double lift = ldexp(1, (1 << (15 - packer->digits)) - 2);
    return multiply_add(packer, tiny, constants(packer, lift, lift), constants(packer, -0.0, -0.0));
}

/* Two f32 as halves, if that rounds neither. */
static Value *exact_pair(const Packer *packer, Value *low, Value *high) {
    if (is_constant(low) && is_constant(high))
        return constants(packer, low->constant.real, high->constant.real);
    int64_t most = (int64_t)1 << packer->digits;
    Value *integers[] = {as_integer(packer, low, 0), as_integer(packer, high, 0)};
    Value *pair = integers[0] && integers[1] && known_within(integers[0], -most, most) &&
                          known_within(integers[1], -most, most)
                      ? pair_of_integers(packer, integers[0], integers[1])
                      : NULL;
    pair = pair ? pair : pair_of_e2m1(packer, low, high);
    Value *halves[] = {as_half(packer, low), as_half(packer, high)};
    return pair || !halves[0] || !halves[1] ? pair
                                            : operate(packer->graph, OP_PACK2, TYPE_U32, halves);
}

/* The simplifier orders the operands of a sum or a product by age, which two elements may not agree
 * on. */
static bool is_crossed(const Value *low, const Value *high) {
    const Value *a = low->operands[0], *b = low->operands[1], *c = high->operands[0],
                *d = high->operands[1];
    return operation_has(low->operation, COMMUTES) && a != c && b != d && (a == d || b == c);
}

Value *packed_halves(Graph *graph, Value *low, Value *high) {
    if (!is_operation(low, OP_CAST) || !is_operation(high, OP_CAST) || !type_is_float(low->type) ||
        low->operands[0]->type != TYPE_F32 || high->operands[0]->type != TYPE_F32)
        return NULL;
    Packer *packer = &(Packer){graph, low->type, type_table[low->type].digits};
    low = low->operands[0], high = high->operands[0];
    Value *pair = exact_pair(packer, low, high), *operands[3];
    Operation operation = low->kind == VALUE_OPERATION ? low->operation : OP_COUNT;
    if (pair || !is_operation(high, operation) ||
        (operation != OP_ADD && operation != OP_SUB && operation != OP_MUL && operation != OP_FMA))
        return pair;
    for (int i = 0; i < low->count; i++) {
        operands[i] =
            exact_pair(packer, low->operands[i], high->operands[is_crossed(low, high) ? 1 - i : i]);
        if (!operands[i])
            return NULL;
    }
    switch (operation) {
    case OP_ADD: return multiply_add(packer, operands[0], constants(packer, 1, 1), operands[1]);
    case OP_SUB: return multiply_add(packer, operands[1], constants(packer, -1, -1), operands[0]);
    case OP_MUL:
        return multiply_add(packer, operands[0], operands[1], constants(packer, -0.0, -0.0));
    default: return multiply_add(packer, operands[0], operands[1], operands[2]);
    }
}

Value *widened_in_pair(Graph *graph, const Value *extract) {
    int64_t index = extract->operands[1]->constant.integer;
    Value *bytes = with_integer(graph, OP_SHR, extract->operands[0], index / 2 * 16);
    Value *pair =
        unary(graph, extract->type == TYPE_E4M3 ? OP_WIDEN_E4M3X2 : OP_WIDEN_E5M2X2, bytes);
    return operate(graph, OP_EXTRACT, TYPE_F16,
                   (Value *[4]){pair, integer(graph, TYPE_I32, index % 2)});
}
