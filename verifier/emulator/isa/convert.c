/* cvt, and the instructions that convert addresses. */
#include "verifier/emulator/isa/decoder.h"

#include "verifier/emulator/isa/reals.h"
#include "verifier/emulator/machine/access.h"

#include <math.h>

static uint64_t largest(int bits, bool is_signed) {
    return low_bits(bits - is_signed);
}

static uint64_t saturate(uint64_t value, bool is_negative, int bits, bool is_signed) {
    uint64_t top = largest(bits, is_signed);
    if (is_negative)
        return !is_signed ? 0 : value < ~top ? ~top : value;
    return value > top ? top : value;
}

static bool is_negative(const Op *op, uint64_t value) {
    return op->in[0].is_signed && (int64_t)value < 0;
}

static uint64_t integer_to_integer(const Op *op, const uint64_t *x) {
    if (!(op->flags & FLAG_SAT))
        return extend(x[0], op->out[0].bits, op->out[0].is_signed);
    return saturate(x[0], is_negative(op, x[0]), op->out[0].bits, op->out[0].is_signed);
}

static uint64_t integer_to_real(const Op *op, const uint64_t *x) {
    bool negative = is_negative(op, x[0]);
    if (op->flags & FLAG_SAT)
        return real_encode(op->type, x[0] && !negative, 0);
    return real_encode_integer(op->type, negative, negative ? -x[0] : x[0], op->flags);
}

/* The source's value, rounded to a whole number if the op asks for that. */
static double source_value(const Op *op, uint64_t bits) {
    PtxType type = element_type(op->source_type);
    bool flushes = op->flags & FLAG_FTZ && type == PTX_F32;
    double value = real_decode(type, flushes ? real_flush(type, bits) : bits);
    if (op->flags & (FLAG_RNI | FLAG_RZI))
        return op->flags & FLAG_RNI ? rint(value) : trunc(value);
    return op->flags & FLAG_RMI ? floor(value) : op->flags & FLAG_RPI ? ceil(value) : value;
}

static uint64_t real_to_integer(const Op *op, const uint64_t *x) {
    double value = source_value(op, x[0]);
    int bits = op->out[0].bits;
    if (isnan(value))
        return op->source_type == PTX_F64 || bits == 64 ? (uint64_t)1 << (bits - 1) : 0;
    uint64_t whole = value >= 0x1p64   ? UINT64_MAX
                     : value >= 0      ? (uint64_t)value
                     : value > -0x1p63 ? (uint64_t)(int64_t)value
                                       : (uint64_t)INT64_MIN;
    return saturate(whole, value < 0, bits, op->out[0].is_signed);
}

static uint64_t convert_element(const Op *op, uint64_t bits) {
    PtxType type = element_type(op->type);
    uint64_t result = real_encode(type, real_clamp(source_value(op, bits), op->flags), op->flags);
    return op->flags & FLAG_FTZ && type == PTX_F32 ? real_flush(type, result) : result;
}

static uint64_t real_to_real(const Op *op, const uint64_t *x) {
    return convert_element(op, x[0]);
}

static uint64_t reals_to_pair(const Op *op, const uint64_t *x) {
    uint64_t high = op->in_count == 2 ? x[0] : x[0] >> op->in[0].bits / 2;
    uint64_t low = op->in_count == 2 ? x[1] : x[0];
    return convert_element(op, high) << op->out[0].bits / 2 | convert_element(op, low);
}

/* The mode is twice the width of the parts, plus 1 if they are signed. */
static uint64_t pack_integers(const Op *op, const uint64_t *x) {
    int bits = op->mode / 2;
    uint64_t result = x[2];
    for (int i = 0; i < 2; i++)
        result = result << bits |
                 (saturate(x[i], is_negative(op, x[i]), bits, op->mode & 1) & low_bits(bits));
    return result;
}

static void decode_pack(Decoder *decoder) {
    int part = need_one(decoder, "u2|s2|u4|s4|u8|s8|u16|s16"), bits = 2 << part / 2;
    need_one(decoder, "sat");
    need_one(decoder, "s32");
    if (bits < 16)
        need_one(decoder, "b32");
    need_operands(decoder, 3 + (bits < 16), 3 + (bits < 16));
    decoder->op.mode = 2 * bits + part % 2;
    for (int i = 1; i < operand_count(decoder); i++)
        add_input(decoder, operand(decoder, i), PTX_S32, PLAIN);
    add_output(decoder, operand(decoder, 0), PTX_U32, PLAIN);
    emit_lanewise(decoder, "", pack_integers, SPREAD_ALL);
}

static bool is_fp8(PtxType type) {
    return type == PTX_E4M3X2 || type == PTX_E5M2X2;
}

static void need_conversion(Decoder *decoder, bool exists) {
    if (!exists)
        decode_fail(decoder, "there is no such conversion");
}

static bool is_narrow(PtxType type) {
    return is_fp8(type) || type == PTX_E2M1X2 || type == PTX_E2M3X2 || type == PTX_E3M2X2;
}

static Scalar *take_scale_conversion(Decoder *decoder, PtxType to, PtxType from) {
    bool packs = to == PTX_UE8M0X2;
    need_conversion(decoder, packs ? from == PTX_F32 || from == PTX_BF16X2 : to == PTX_BF16X2);
    need_family(decoder, 0, 86);
    need_one(decoder, packs ? "rz|rp" : "rn");
    if (packs)
        take(decoder, "satfinite");
    return reals_to_pair;
}

static Scalar *take_packed_conversion(Decoder *decoder, PtxType to, PtxType from) {
    if (to == PTX_UE8M0X2 || from == PTX_UE8M0X2)
        return take_scale_conversion(decoder, to, from);
    need_conversion(decoder, from == PTX_F32 ||
                                 ((is_fp8(to) || to == PTX_E2M1X2) && from == PTX_F16X2) ||
                                 (to == PTX_F16X2 && is_narrow(from)));
    take(decoder, "relu");
    if (!is_narrow(to) && !is_narrow(from)) {
        need_one(decoder, "rn|rz");
        take(decoder, "satfinite");
        return reals_to_pair;
    }
    if (!is_fp8(to) && !is_fp8(from))
        need_family(decoder, 0, 86);
    need_target(decoder, 89, decoder->image->target == 89 ? 81 : 78);
    need_one(decoder, "rn");
    if (is_narrow(to))
        need_one(decoder, "satfinite");
    return reals_to_pair;
}

static void take_tf32_modifiers(Decoder *decoder) {
    bool saturates = take(decoder, "satfinite");
    if (need_one(decoder, "rna|rn|rz")) {
        need_target(decoder, saturates ? 100 : 90, saturates ? 86 : 78);
        take(decoder, "relu");
    }
}

static void take_real_rounding(Decoder *decoder, PtxType to, PtxType from) {
    if (to == from)
        take(decoder, "rni|rzi|rmi|rpi");
    else if (ptx_type_bits(to) < ptx_type_bits(from))
        need_one(decoder, "rn|rz|rm|rp");
    else if (to == PTX_BF16 || from == PTX_BF16)
        take(decoder, "rn|rz|rm|rp");
    if (from == PTX_F32 && ptx_type_bits(to) == 16 &&
        !(decoder->op.flags & (FLAG_RM | FLAG_RP | FLAG_FTZ | FLAG_SAT))) {
        take(decoder, "satfinite");
        take(decoder, "relu");
    }
}

static bool holds_all_of(PtxType to, PtxType from) {
    if (ptx_type_class(to) == ptx_type_class(from))
        return ptx_type_bits(to) >= ptx_type_bits(from);
    return ptx_type_class(to) == 's' && ptx_type_bits(to) > ptx_type_bits(from);
}

static Scalar *take_conversion(Decoder *decoder, PtxType to, PtxType from) {
    bool to_real = ptx_type_class(to) == 'f', from_real = ptx_type_class(from) == 'f';
    if (element_type(to) != to)
        return take_packed_conversion(decoder, to, from);
    need_conversion(decoder, element_type(from) == from && from != PTX_TF32 &&
                                 (to != PTX_TF32 || from == PTX_F32));
    if (to == PTX_TF32) {
        take_tf32_modifiers(decoder);
        return real_to_real;
    }
    if (to == PTX_F32 || from == PTX_F32)
        take(decoder, "ftz");
    if ((to == PTX_BF16 && from != PTX_F32) ||
        (from == PTX_BF16 && (to != PTX_F32 || decoder->op.flags & FLAG_FTZ)))
        need_target(decoder, 90, 78);
    if (to != PTX_BF16 && from != PTX_BF16 && (to_real || from_real || !holds_all_of(to, from)))
        take(decoder, "sat");
    if (to_real && from_real) {
        take_real_rounding(decoder, to, from);
        return real_to_real;
    }
    if (to_real || from_real)
        need_one(decoder, to_real ? "rn|rz|rm|rp" : "rni|rzi|rmi|rpi");
    return to_real ? integer_to_real : from_real ? real_to_integer : integer_to_integer;
}

void decode_cvt(Decoder *decoder) {
    static const char types[] =
        "u8|u16|u32|u64|s8|s16|s32|s64|f16|f16x2|bf16|bf16x2|tf32|f32|f64|e4m3x2|e5m2x2|"
        "e2m1x2|e2m3x2|e3m2x2|ue8m0x2";
    if (take(decoder, "pack")) {
        decode_pack(decoder);
        return;
    }
    PtxType to = decoder->op.type = need_type(decoder, types);
    PtxType from = decoder->op.source_type = need_type(decoder, types);
    Scalar *scalar = take_conversion(decoder, to, from);
    if (to == PTX_BF16 || from == PTX_BF16 || to == PTX_TF32 || element_type(to) != to ||
        decoder->op.flags & FLAG_RELU)
        need_target(decoder, 80, 70);
    int inputs = scalar == reals_to_pair && from == PTX_F32 ? 2 : 1;
    need_operands(decoder, 1 + inputs, 1 + inputs);
    Role role = to == PTX_BF16 || from == PTX_BF16 || to == PTX_E2M1X2 || from == PTX_E2M1X2
                    ? PLAIN
                    : MAY_BE_WIDER;
    for (int i = 1; i <= inputs; i++)
        add_input(decoder, operand(decoder, i), from, role);
    add_output(decoder, operand(decoder, 0), to, role);
    bool moves_bits = scalar == integer_to_integer && !(decoder->op.flags & FLAG_SAT);
    emit_lanewise(decoder, "cvt", scalar,
                  moves_bits                ? SPREAD_MOVED
                  : scalar == reals_to_pair ? SPREAD_PAIRS
                                            : SPREAD_ALL);
}

/* ---- Addresses */

static PtxSpace need_space(Decoder *decoder) {
    PtxSpace space = take_space(
        decoder, "global|shared|shared::cta|shared::cluster|local|const|param|param::entry");
    if (!space)
        decode_fail(decoder, "the emulator expects a state space");
    return space;
}

void decode_cvta(Decoder *decoder) {
    bool from_generic = take(decoder, "to");
    uint64_t start = window_start(decoder->program, need_space(decoder));
    need_type(decoder, "u64");
    need_operands(decoder, 2, 2);
    Operand address = input_operand(decoder, operand(decoder, 1), PTX_U64, PLAIN);
    emit_micro_op(decoder, "add", output_operand(decoder, operand(decoder, 0), PTX_U64, PLAIN),
                  address, constant_operand(decoder, from_generic ? -start : start, 64));
}

static const PtxOperand cluster_rank = {.kind = PTX_SPECIAL, .name = "%cluster_ctarank"};

static uint64_t is_in_space(const Op *op, const uint64_t *x) {
    PtxSpace space = space_of_generic(x[0]);
    if (op->mode == PTX_SHARED)
        return space == PTX_SHARED_CLUSTER && (x[0] - SHARED_WINDOW) >> RANK_SHIFT == x[1];
    if (op->mode == PTX_CONST)
        return op->offsets[0] && x[0] - (uint64_t)op->offsets[0] < 64 * 1024;
    return space == (PtxSpace)op->mode;
}

void decode_isspacep(Decoder *decoder) {
    decoder->op.mode = (int)need_space(decoder);
    decoder->op.offsets[0] = (int64_t)decoder->program->constant_bank;
    need_operands(decoder, 2, 2);
    add_input(decoder, operand(decoder, 1), PTX_U64, PLAIN);
    add_input(decoder, &cluster_rank, PTX_U32, PLAIN);
    add_output(decoder, operand(decoder, 0), PTX_PRED, PLAIN);
    emit_lanewise(decoder, "", is_in_space, SPREAD_ALL);
}

static uint64_t with_rank(const Op *op, const uint64_t *x) {
    (void)op;
    return address_in_rank(x[0], x[1]);
}

static uint64_t rank_of(const Op *op, const uint64_t *x) {
    (void)op;
    return x[0] >> RANK_SHIFT & RANK_MASK;
}

static PtxType add_cluster_address(Decoder *decoder, int operands) {
    need_target(decoder, 90, 78);
    take(decoder, "shared::cluster");
    PtxType type = need_type(decoder, "u32|u64");
    need_operands(decoder, operands, operands);
    add_input(decoder, operand(decoder, 1), type, PLAIN);
    return type;
}

void decode_mapa(Decoder *decoder) {
    add_output(decoder, operand(decoder, 0), add_cluster_address(decoder, 3), PLAIN);
    add_input(decoder, operand(decoder, 2), PTX_U32, PLAIN);
    emit_lanewise(decoder, "", with_rank, SPREAD_ALL);
}

void decode_getctarank(Decoder *decoder) {
    add_cluster_address(decoder, 2);
    add_output(decoder, operand(decoder, 0), PTX_U32, PLAIN);
    emit_lanewise(decoder, "", rank_of, SPREAD_ALL);
}
