/* Instructions whose result is a function of each lane's own inputs.
 *
 * Such an instruction is a row in a table of forms, with a plain function for one lane. That
 * function is its meaning. The commonest forms also have a fast path, which does the same for 32
 * lanes in the host's vector registers. */
#include "verifier/emulator/isa/decoder.h"

static void run_lanewise(Warp *warp, const Op *op, LaneMask mask) {
    const Operand *result = &op->out[0];
    uint64_t x[MAX_SCALAR_INPUTS] = {0};
    FOR_LANES (lane, mask) {
        for (int i = 0; i < op->in_count; i++)
            x[i] = input(warp, op, i, lane);
        output(warp, op, 0, lane, extend(op->scalar(op, x), result->bits, result->is_signed));
    }
}

void emit_lanewise(Decoder *decoder, const char *opcode, Scalar *scalar, Spread spread) {
    decoder->op.scalar = scalar;
    decoder->op.spread = spread;
    emit(decoder, run_lanewise);
    Op *op = &VEC_LAST(decoder->program->ops);
    Handler *fast_path = find_fast_path(opcode, op);
    op->run = fast_path ? fast_path : op->run;
}

/* ---- Forms */

static const char *next_set(const char *sets) {
    sets += strcspn(sets, " ");
    return *sets ? sets + 1 : sets;
}

static bool take_form(Decoder *decoder, const Form *form) {
    Op *op = &decoder->op;
    decoder->taken = 0;
    op->mode = 0;
    op->type = take_type(decoder, form->types);
    op->source_type = *next_set(form->types) ? take_type(decoder, next_set(form->types)) : op->type;
    if (!op->type || !op->source_type || (int)strlen(form->operands) != operand_count(decoder))
        return false;
    for (const char *set = form->modifiers; *set; set = next_set(set)) {
        int position = take_one(decoder, set + (*set == '#'));
        if (position < 0 && set[strcspn(set, " ?")] != '?')
            return false;
        op->mode = *set == '#' ? position : op->mode;
    }
    return all_modifiers_taken(decoder);
}

static PtxType type_for_letter(const Op *op, char letter) {
    switch (letter | 0x20) {
    case 's': return op->source_type;
    case 'w': return (PtxType)(op->type + 1); /* the integer types are listed by width */
    case 'u': return PTX_U32;
    case 'p': return PTX_PRED;
    default: return op->type;
    }
}

static void emit_form(Decoder *decoder, const Form *form) {
    for (int i = 1; form->operands[i]; i++)
        add_input(decoder, operand(decoder, i), type_for_letter(&decoder->op, form->operands[i]),
                  form->operands[i] < 'a' ? SELECTS : PLAIN);
    add_output(decoder, operand(decoder, 0), type_for_letter(&decoder->op, form->operands[0]),
               PLAIN);
    PtxType type = decoder->op.type;
    bool is_packed = type == PTX_F16X2 || type == PTX_BF16X2 || type == PTX_F32X2 ||
                     type == PTX_U16X2 || type == PTX_S16X2;
    bool is_half = type == PTX_F16 || type == PTX_F16X2;
    if (type == PTX_BF16 || type == PTX_BF16X2 || decoder->op.flags & (FLAG_NAN | FLAG_RELU) ||
        (is_half && position_in("min|max", form->opcode) >= 0))
        need_target(decoder, 80, 70);
    if ((type == PTX_BF16 || type == PTX_BF16X2) &&
        position_in("add|sub|mul|ex2|tanh", form->opcode) >= 0)
        need_target(decoder, 90, 78);
    if (type == PTX_F32X2 || (decoder->in.count == 3 && position_in("min|max", form->opcode) >= 0))
        need_target(decoder, 100, 86);
    if (type == PTX_U16X2 || type == PTX_S16X2 ||
        (type == PTX_S32 && decoder->op.flags & FLAG_RELU))
        need_target(decoder, 90, 80);
    if (decoder->op.flags & FLAG_XORSIGN)
        need_target(decoder, 86, 72);
    decoder->op.detail = form;
    emit_lanewise(decoder, form->opcode, form->scalar, is_packed ? SPREAD_PAIRS : form->spread);
}

bool decode_lanewise(Decoder *decoder) {
    static const Form *const tables[] = {integer_forms, bit_forms, float_forms};
    bool knows_opcode = false;
    for (int i = 0; i < COUNT_OF(tables); i++) {
        for (const Form *form = tables[i]; form->opcode; form++) {
            if (!ptx_is(decoder->instruction, form->opcode))
                continue;
            knows_opcode = true;
            if (take_form(decoder, form)) {
                emit_form(decoder, form);
                return true;
            }
        }
    }
    if (knows_opcode)
        decode_fail(decoder,
                    "the emulator knows no form of %s with these modifiers and %d operands",
                    decoder->instruction->opcode, operand_count(decoder));
    return false;
}

/* ---- The small ops that larger instructions are built from */

static uint64_t micro_op(const Op *op, const uint64_t *x) {
    uint64_t results[] = {x[0], x[0] + x[1], x[0] & x[1], x[0] | x[1], x[0] ^ x[1]};
    return results[op->target];
}

/* The clock ticks as it is read, so that loops that wait for it end. */
static void read_clock(Warp *warp, const Op *op, LaneMask mask) {
    warp->ticks += 1000;
    FOR_LANES (lane, mask)
        output(warp, op, 0, lane, warp->ticks);
}

void emit_micro_op(Decoder *decoder, const char *opcode, Operand result, Operand a, Operand b) {
    static const Spread spreads[] = {SPREAD_MOVED, SPREAD_UPWARD, SPREAD_BITWISE, SPREAD_BITWISE,
                                     SPREAD_BITWISE};
    Op in_hand = decoder->op;
    Operands in = decoder->in, out = decoder->out;
    decoder->in = decoder->out = (Operands){0};
    PtxType type = result.bits > 32 ? PTX_U64 : PTX_U32;
    int kind = position_in("mov|add|and|or|xor", opcode);
    decoder->op = (Op){.guard = in_hand.guard,
                       .guard_flip = in_hand.guard_flip,
                       .target = kind,
                       .type = type,
                       .source_type = type,
                       .instruction = in_hand.instruction,
                       .function = in_hand.function,
                       .is_mov = in_hand.is_mov};
    push_input(decoder, a);
    if (kind > 0)
        push_input(decoder, b);
    push_output(decoder, result);
    if (kind < 0)
        emit(decoder, read_clock);
    else
        emit_lanewise(decoder, opcode, micro_op, spreads[kind]);
    decoder->op = in_hand;
    decoder->in = in;
    decoder->out = out;
}
