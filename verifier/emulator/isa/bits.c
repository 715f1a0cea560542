/* Logic, shifts, fields of bits, selection and mov. */
#include "verifier/emulator/isa/decoder.h"

#include "verifier/emulator/isa/reals.h"

static int width(const Op *op) {
    return op->in[0].bits;
}

static uint64_t shifted_right(uint64_t value, uint64_t count, bool is_signed) {
    if (is_signed)
        return (uint64_t)((int64_t)value >> (count < 63 ? count : 63));
    return count < 64 ? value >> count : 0;
}

#define ONE_LINERS(X)                                                                        \
    X(bit_and, x[0] & x[1])                                                                  \
    X(bit_or, x[0] | x[1])                                                                   \
    X(bit_xor, x[0] ^ x[1])                                                                  \
    X(bit_not, ~x[0])                                                                        \
    X(is_zero, !x[0])                                                                        \
    X(shift_left, x[1] < 64 ? x[0] << x[1] : 0)                                              \
    X(shift_right, shifted_right(x[0], x[1], op->in[0].is_signed))                           \
    X(count_ones, (uint64_t)__builtin_popcountll(x[0]))                                      \
    X(count_leading_zeros, (uint64_t)((x[0] ? __builtin_clzll(x[0]) : 64) - 64 + width(op))) \
    X(select_by_predicate, x[2] ? x[0] : x[1])                                               \
    X(copy, x[0])                                                                            \
    X(unpack, x[0] >> op->mode)

#define X(name, result)                                     \
    static uint64_t name(const Op *op, const uint64_t *x) { \
        (void)op;                                           \
        return result;                                      \
    }
ONE_LINERS(X)
#undef X

static uint64_t select_by_sign(const Op *op, const uint64_t *x) {
    if (op->source_type == PTX_S32)
        return (int64_t)x[2] >= 0 ? x[0] : x[1];
    uint64_t bits = op->flags & FLAG_FTZ ? real_flush(PTX_F32, x[2]) : x[2];
    return real_decode(PTX_F32, bits) >= 0 ? x[0] : x[1];
}

static uint64_t bounded_count(const Op *op, uint64_t count) {
    return op->flags & FLAG_CLAMP ? (count < 32 ? count : 32) : count & 31;
}

static uint64_t funnel_shift(const Op *op, const uint64_t *x) {
    uint64_t both = x[1] << 32 | x[0], count = bounded_count(op, x[2]);
    return op->mode ? both << count >> 32 : both >> count;
}

static uint64_t reverse(const Op *op, const uint64_t *x) {
    uint64_t result = 0;
    for (int bit = 0; bit < width(op); bit++)
        result = result << 1 | (x[0] >> bit & 1);
    return result;
}

static uint64_t find_top_bit(const Op *op, const uint64_t *x) {
    uint64_t value = op->in[0].is_signed && (int64_t)x[0] < 0 ? ~x[0] : x[0];
    if (!value)
        return UINT32_MAX;
    int position = 63 - __builtin_clzll(value);
    return (uint64_t)(op->flags & FLAG_SHIFTAMT ? width(op) - 1 - position : position);
}

static uint64_t find_nth_bit(const Op *op, const uint64_t *x) {
    (void)op;
    int64_t offset = (int32_t)x[2], left = offset < 0 ? -offset : offset;
    if (!offset)
        return x[0] >> (x[1] & 31) & 1 ? x[1] : UINT32_MAX;
    for (int at = (int)(x[1] & 31); at >= 0 && at<32; at += offset> 0 ? 1 : -1)
        if (x[0] >> at & 1 && !--left)
            return (uint64_t)at;
    return UINT32_MAX;
}

static uint64_t extract_field(const Op *op, const uint64_t *x) {
    int length = (int)(x[2] & 0xff);
    bool is_signed = op->in[0].is_signed;
    uint64_t field = shifted_right(x[0], x[1] & 0xff, is_signed);
    return length ? extend(field, length < 64 ? length : 64, is_signed) : 0;
}

static uint64_t insert_field(const Op *op, const uint64_t *x) {
    (void)op;
    uint64_t position = x[2] & 0xff;
    if (position >= 64)
        return x[1];
    uint64_t field = low_bits((int)(x[3] & 0xff)) << position;
    return (x[1] & ~field) | (x[0] << position & field);
}

static uint64_t extend_field(const Op *op, const uint64_t *x) {
    int length = (int)bounded_count(op, x[1]);
    return length ? extend(x[0], length, op->in[0].is_signed) : 0;
}

static uint64_t make_mask(const Op *op, const uint64_t *x) {
    return low_bits((int)bounded_count(op, x[1])) << bounded_count(op, x[0]);
}

static uint64_t permute(const Op *op, const uint64_t *x) {
    /* Each named mode is four of the general selectors. */
    static const uint16_t modes[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    uint64_t bytes = x[1] << 32 | x[0], result = 0;
    uint64_t selectors = op->mode < 0 ? x[2] : modes[op->mode][x[2] & 3];
    for (int i = 0; i < 4; i++, selectors >>= 4) {
        uint64_t byte = bytes >> (selectors & 7) * 8 & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

#define BITS "b16|b32|b64"
#define NUMBERS "u16|u32|u64|s16|s32|s64"

const Form bit_forms[] = {
    {"and", "", "pred|" BITS, "ttt", bit_and, SPREAD_BITWISE, NULL},
    {"or", "", "pred|" BITS, "ttt", bit_or, SPREAD_BITWISE, NULL},
    {"xor", "", "pred|" BITS, "ttt", bit_xor, SPREAD_BITWISE, NULL},
    {"not", "", "pred|" BITS, "tt", bit_not, SPREAD_BITWISE, NULL},
    {"cnot", "", BITS, "tt", is_zero, SPREAD_ALL, NULL},
    {"shl", "", BITS, "ttU", shift_left, SPREAD_MOVED, NULL},
    {"shr", "", BITS "|" NUMBERS, "ttU", shift_right, SPREAD_MOVED, NULL},
    {"shf", "#r|l clamp|wrap", "b32", "tttU", funnel_shift, SPREAD_MOVED, NULL},
    {"popc", "", "b32|b64", "ut", count_ones, SPREAD_ALL, NULL},
    {"clz", "", "b32|b64", "ut", count_leading_zeros, SPREAD_ALL, NULL},
    {"brev", "", "b32|b64", "tt", reverse, SPREAD_MOVED, NULL},
    {"bfind", "shiftamt?", "u32|u64|s32|s64", "ut", find_top_bit, SPREAD_ALL, NULL},
    {"fns", "", "b32", "tttt", find_nth_bit, SPREAD_ALL, NULL},
    {"bfe", "", "u32|u64|s32|s64", "ttUU", extract_field, SPREAD_MOVED, NULL},
    {"bfi", "", "b32|b64", "tttUU", insert_field, SPREAD_MOVED, NULL},
    {"szext", "clamp|wrap", "u32|s32", "ttU", extend_field, SPREAD_MOVED, NULL},
    {"bmsk", "clamp|wrap", "b32", "ttt", make_mask, SPREAD_ALL, NULL},
    {"prmt", "#f4e|b4e|rc8|ecl|ecr|rc16?", "b32", "tttU", permute, SPREAD_MOVED, NULL},
    {"selp", "", BITS "|" NUMBERS "|f32|f64", "tttP", select_by_predicate, SPREAD_MOVED, NULL},
    {"slct", "ftz?", BITS "|" NUMBERS "|f32|f64 s32|f32", "tttS", select_by_sign, SPREAD_MOVED,
     NULL},
    {0},
};

/* ---- lop3 */

static uint64_t look_up(const Op *op, const uint64_t *x) {
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (op->mode >> row & 1)
            result |=
                (row & 4 ? x[0] : ~x[0]) & (row & 2 ? x[1] : ~x[1]) & (row & 1 ? x[2] : ~x[2]);
    return result;
}

static uint64_t is_not_zero(const Op *op, const uint64_t *x) {
    return !is_zero(op, x);
}

void decode_lop3(Decoder *decoder) {
    int combine = take_one(decoder, "and|or");
    decoder->op.type = decoder->op.source_type = need_type(decoder, "b32");
    need_operands(decoder, 5 + (combine >= 0), 5 + (combine >= 0));
    const PtxOperand *results = operand(decoder, 0);
    if (combine >= 0 && results->kind != PTX_PAIR)
        decode_fail(decoder, "it needs two results, as d|p");
    Operand value = combine < 0 ? output_operand(decoder, results, PTX_B32, PLAIN)
                                : scratch_operand(decoder, PTX_B32);
    decoder->op.mode = (int)(need_integer(decoder, operand(decoder, 4)) & 0xff);
    for (int i = 1; i <= 3; i++)
        add_input(decoder, operand(decoder, i), PTX_B32, PLAIN);
    push_output(decoder, value);
    emit_lanewise(decoder, "lop3", look_up, SPREAD_BITWISE);
    if (combine < 0)
        return;
    Operand truth = scratch_operand(decoder, PTX_PRED);
    push_input(decoder, value);
    push_output(decoder, truth);
    emit_lanewise(decoder, "", is_not_zero, SPREAD_ALL);
    emit_micro_op(decoder, "mov",
                  output_operand(decoder, &results->elements.items[0], PTX_B32, PLAIN), value,
                  value);
    Operand other = input_operand(decoder, operand(decoder, 5), PTX_PRED, PLAIN);
    emit_micro_op(decoder, combine ? "or" : "and",
                  output_operand(decoder, &results->elements.items[1], PTX_PRED, PLAIN), truth,
                  other);
}

/* ---- mov */

static uint64_t pack(const Op *op, const uint64_t *x) {
    uint64_t result = 0;
    for (int i = 0; i < op->in_count; i++)
        result |= x[i] << i * width(op);
    return result;
}

static PtxType part_type(Decoder *decoder, PtxType whole, const PtxOperand *vector) {
    int count = vector->elements.count, bits = count ? ptx_type_bits(whole) / count : 0;
    if ((count != 1 && count != 2 && count != 4) || bits < 8 || (whole == PTX_B128 && count != 2))
        decode_fail(decoder, "a .%s cannot be made of %d parts", ptx_type_name(whole), count);
    return bits == 8 ? PTX_B8 : bits == 16 ? PTX_B16 : bits == 32 ? PTX_B32 : PTX_B64;
}

/* Moves each input in hand to the output beside it, by way of scratch, since they may overlap. */
static void emit_copies(Decoder *decoder) {
    Operand held[4];
    for (int i = 0; i < decoder->out.count; i++) {
        held[i] = scratch_operand(decoder, decoder->out.items[i].bits > 32 ? PTX_B64 : PTX_B32);
        emit_micro_op(decoder, "mov", held[i], decoder->in.items[i], held[i]);
    }
    for (int i = 0; i < decoder->out.count; i++)
        emit_micro_op(decoder, "mov", decoder->out.items[i], held[i], held[i]);
}

static void decode_unpack(Decoder *decoder, PtxType type) {
    const PtxOperand *parts = operand(decoder, 0);
    PtxType part = part_type(decoder, type, parts);
    for (int i = 0; i < parts->elements.count; i++) {
        decoder->op.type = part;
        decoder->op.source_type = type;
        decoder->op.mode = i * ptx_type_bits(part);
        add_input(decoder, operand(decoder, 1), type, PLAIN);
        add_output(decoder, &parts->elements.items[i], part, PLAIN);
        emit_lanewise(decoder, "unpack", unpack, SPREAD_MOVED);
    }
}

void decode_mov(Decoder *decoder) {
    int count = take(decoder, "v2|v4") ? ptx_vector_length(decoder->instruction) : 1;
    PtxType type = need_type(decoder, "pred|b128|f32|f64|" BITS "|" NUMBERS);
    need_operands(decoder, 2, 2);
    const PtxOperand *to = operand(decoder, 0), *from = operand(decoder, 1);
    bool unpacks = count == 1 && to->kind == PTX_VECTOR;
    bool packs = count == 1 && from->kind == PTX_VECTOR;
    if (unpacks && type != PTX_B128) {
        decode_unpack(decoder, type);
        return;
    }
    decoder->op.type = type;
    decoder->op.source_type = packs ? part_type(decoder, type, from) : type;
    add_inputs(decoder, from, packs ? from->elements.count : count, decoder->op.source_type, PLAIN);
    add_outputs(decoder, to, unpacks ? 2 : count, unpacks ? PTX_B64 : type, PLAIN);
    if (decoder->out.count > 4 ||
        (decoder->out.count > 1 && decoder->out.count != decoder->in.count))
        decode_fail(decoder, "its operands do not match");
    if (decoder->out.count > 1)
        emit_copies(decoder);
    else
        emit_lanewise(decoder, packs ? "pack" : "mov", packs ? pack : copy, SPREAD_MOVED);
}
