/* From the operands that are written to the slots that hold them. Widths are checked as ptxas
 * checks them, since a register of the wrong width would be read from the wrong slots. */
#include "verifier/emulator/isa/decoder.h"

#include "verifier/emulator/isa/reals.h"
#include "verifier/emulator/machine/access.h"

int operand_count(const Decoder *decoder) {
    return decoder->instruction->operands.count;
}

void need_operands(Decoder *decoder, int least, int most) {
    int count = operand_count(decoder);
    if (count < least || count > most)
        decode_fail(decoder, "it has %d operands, but needs %s%d", count,
                    least == most   ? ""
                    : count < least ? "at least "
                                    : "at most ",
                    count < least ? least : most);
}

const PtxOperand *operand(Decoder *decoder, int index) {
    need_operands(decoder, index + 1, INT16_MAX);
    return &decoder->instruction->operands.items[index];
}

int64_t need_integer(Decoder *decoder, const PtxOperand *given) {
    if (given->kind != PTX_INTEGER)
        decode_fail(decoder, "an operand must be an integer constant");
    return given->integer;
}

static PtxType register_type(const Decoder *decoder, const PtxOperand *given) {
    return decoder->routine->function->registers.items[given->index].type;
}

bool is_predicate(const Decoder *decoder, const PtxOperand *given) {
    return given->kind == PTX_REGISTER && register_type(decoder, given) == PTX_PRED;
}

/* ---- Slots that are filled before a block starts */

static Slot constant_slot(Decoder *decoder, uint32_t value, bool is_shared_address) {
    uint64_t key = (uint64_t)value << 1 | is_shared_address;
    if (!key)
        return SLOT_ZERO;
    Slot *slot = map_get_bytes(&decoder->constants, &key, sizeof key);
    if (!slot) {
        slot = NEW(decoder->arena, Slot);
        *slot = (Slot)decoder->program->slot_count++;
        map_put_bytes(&decoder->constants, &key, sizeof key, slot);
        VEC_PUSH(decoder->arena, &decoder->program->constants,
                 (Constant){*slot, value, is_shared_address});
    }
    return *slot;
}

Operand constant_operand(Decoder *decoder, uint64_t value, int bits) {
    value &= low_bits(bits);
    return (Operand){.low = constant_slot(decoder, (uint32_t)value, false),
                     .high = constant_slot(decoder, (uint32_t)(value >> 32), false),
                     .bits = (uint8_t)bits};
}

static Operand typed(Operand operand, PtxType type) {
    operand.bits = (uint8_t)(ptx_type_bits(type) < 64 ? ptx_type_bits(type) : 64);
    operand.is_signed = ptx_type_class(type) == 's';
    return operand;
}

/* A narrow one has the sink as its high slot, which does for reading too: those bits are ignored.
 */
Operand scratch_operand(Decoder *decoder, PtxType type) {
    Slot low = SLOT_SCRATCH + (Slot)decoder->scratch_used;
    bool is_wide = ptx_type_bits(type) > 32;
    decoder->scratch_used += 1 + is_wide;
    if (SLOT_SCRATCH + decoder->scratch_used > FIXED_SLOTS)
        decode_fail(decoder, "its operands are too complicated for the emulator");
    return typed((Operand){.low = low, .high = is_wide ? low + 1 : SLOT_SINK}, type);
}

static Operand special_operand(Decoder *decoder, const char *name, PtxType type) {
    if (position_in("%clock|%clock64|%globaltimer|%globaltimer_lo", name) >= 0) {
        Operand result = scratch_operand(decoder, type);
        emit_micro_op(decoder, "clock", result, (Operand){.bits = 1}, (Operand){.bits = 1});
        return result;
    }
    if (position_in("%clock_hi|%globaltimer_hi", name) >= 0 || !strncmp(name, "%envreg", 7))
        return (Operand){0};
    SpecialRegister *special = map_get(&decoder->specials, name);
    if (!special) {
        special = NEW(decoder->arena, SpecialRegister);
        if (!special_register_named(name, special))
            decode_fail(decoder, "the emulator does not know the register %s", name);
        decoder->program->uses_reserved_shared |= !strncmp(name, "%reserved", 9);
        special->slot = (Slot)decoder->program->slot_count++;
        map_put(&decoder->specials, name, special);
        VEC_PUSH(decoder->arena, &decoder->program->specials, *special);
    }
    return (Operand){.low = special->slot};
}

bool literal_bits(const PtxOperand *literal, PtxType type, uint64_t *bits) {
    bool is_real = type == PTX_F32 || type == PTX_F64 || type == PTX_F16 || type == PTX_BF16;
    PtxType written = literal->kind == PTX_FLOAT32 ? PTX_F32 : PTX_F64;
    *bits = (uint64_t)literal->integer;
    if (literal->kind == PTX_INTEGER) {
        *bits = type == PTX_PRED ? *bits != 0 : *bits;
        return !is_real || !*bits;
    }
    if (literal->kind != PTX_FLOAT32 && literal->kind != PTX_FLOAT64)
        return false;
    if (!is_real && ptx_type_bits(type) == 32)
        type = PTX_F32;
    else if (!is_real)
        return ptx_type_bits(type) == ptx_type_bits(written);
    if (type != written)
        *bits = real_encode(type, real_decode(written, *bits), 0);
    return true;
}

/* ---- Variables */

PtxSpace variable_space(const Decoder *decoder, const PtxVariable *variable) {
    FOR_EACH (PtxVariable *, parameter, decoder->program->entry->params)
        if (*parameter == variable)
            return PTX_PARAM;
    return variable->space == PTX_PARAM ? PTX_LOCAL : variable->space;
}

/* A variable's address in its own space is a base, and `*offset` more. */
static Operand variable_base(Decoder *decoder, const PtxVariable *variable, int64_t *offset) {
    *offset = decoder->offsets[variable->id];
    switch (variable_space(decoder, variable)) {
    case PTX_PARAM: return (Operand){.bits = 64};
    case PTX_LOCAL: return (Operand){.low = SLOT_FRAME, .bits = 64};
    case PTX_SHARED: {
        uint32_t address = (uint32_t)(*offset + decoder->image->model->shared_start);
        *offset = 0;
        return (Operand){.low = constant_slot(decoder, address, true), .bits = 64};
    }
    default: return constant_operand(decoder, decoder->image->addresses[variable->id], 64);
    }
}

static Operand variable_operand(Decoder *decoder, const PtxOperand *given, PtxType type) {
    int64_t offset;
    Operand base = variable_base(decoder, given->variable, &offset);
    uint64_t total = (uint64_t)offset + (uint64_t)given->integer;
    if (given->variable->space == PTX_GLOBAL && ptx_type_bits(type) < 64)
        decode_fail(decoder, "the address of '%s' needs 64 bits", given->name);
    if (!total)
        return base;
    Operand sum = scratch_operand(decoder, type);
    emit_micro_op(decoder, "add", sum, typed(base, type),
                  constant_operand(decoder, total, sum.bits));
    return sum;
}

/* ---- Registers */

static Operand register_operand(Decoder *decoder, const PtxOperand *given, PtxType type, int role,
                                Slot no_high) {
    int bits = ptx_type_bits(register_type(decoder, given)), wanted = ptx_type_bits(type);
    if (bits != wanted && !(role & MAY_BE_WIDER && bits > wanted && bits <= 64))
        decode_fail(decoder, "the register %s is .%s, which does not suit .%s", given->name,
                    ptx_type_name(register_type(decoder, given)), ptx_type_name(type));

    Slot low = decoder->routine->slots[given->index];
    return (Operand){.low = low, .high = bits > 32 ? low + 1 : no_high};
}

static Operand untyped_input(Decoder *decoder, const PtxOperand *given, PtxType type, int role) {
    uint64_t bits;
    switch (given->kind) {
    case PTX_REGISTER: return register_operand(decoder, given, type, role, SLOT_ZERO);
    case PTX_SPECIAL: return special_operand(decoder, given->name, type);
    case PTX_VARIABLE: return variable_operand(decoder, given, type);
    case PTX_FUNCTION: return constant_operand(decoder, function_address(given->function), 64);
    default:
        if (!literal_bits(given, type, &bits) || type == PTX_B128)
            decode_fail(decoder, "an operand is not a register or constant of type .%s",
                        ptx_type_name(type));
        return constant_operand(decoder, bits, ptx_type_bits(type));
    }
}

Operand input_operand(Decoder *decoder, const PtxOperand *given, PtxType type, int role) {
    Operand result = typed(untyped_input(decoder, given, type, role), type);
    if (given->negated) {
        if (type != PTX_PRED)
            decode_fail(decoder, "only a predicate can be negated");
        Operand opposite = scratch_operand(decoder, PTX_PRED);
        emit_micro_op(decoder, "xor", opposite, result, constant_operand(decoder, 1, 1));
        result = opposite;
    }
    result.steers = role & STEERS;
    result.selects = role & SELECTS;
    return result;
}

Operand output_operand(Decoder *decoder, const PtxOperand *given, PtxType type, int role) {
    if (given->kind == PTX_SINK)
        return typed((Operand){.low = SLOT_SINK, .high = SLOT_SINK}, type);
    if (given->kind != PTX_REGISTER || given->negated)
        decode_fail(decoder, "a result must go to a register");
    return typed(register_operand(decoder, given, type, role, SLOT_SINK), type);
}

void push_input(Decoder *decoder, Operand input) {
    VEC_PUSH(decoder->arena, &decoder->in, input);
}

void push_output(Decoder *decoder, Operand output) {
    VEC_PUSH(decoder->arena, &decoder->out, output);
}

static Operand upper_64_bits(Operand lower) {
    Slot step = lower.low == SLOT_SINK ? 0 : 2;
    return (Operand){.low = lower.low + step, .high = lower.high + step, .bits = 64};
}

void add_input(Decoder *decoder, const PtxOperand *given, PtxType type, int role) {
    Operand result = input_operand(decoder, given, type, role);
    push_input(decoder, result);
    if (type == PTX_B128 && given->kind != PTX_REGISTER)
        decode_fail(decoder, "a .b128 operand must be a register");
    if (type == PTX_B128)
        push_input(decoder, upper_64_bits(result));
}

void add_output(Decoder *decoder, const PtxOperand *given, PtxType type, int role) {
    Operand result = output_operand(decoder, given, type, role);
    push_output(decoder, result);
    if (type == PTX_B128)
        push_output(decoder, upper_64_bits(result));
}

static const PtxOperand *elements_of(Decoder *decoder, const PtxOperand *given, int count) {
    int found = given->kind == PTX_VECTOR ? given->elements.count : 1;
    if (found != count)
        decode_fail(decoder, "an operand has %d elements, but needs %d", found, count);
    return given->kind == PTX_VECTOR ? given->elements.items : given;
}

void add_inputs(Decoder *decoder, const PtxOperand *given, int count, PtxType type, int role) {
    const PtxOperand *elements = elements_of(decoder, given, count);
    for (int i = 0; i < count; i++)
        add_input(decoder, &elements[i], type, role);
}

void add_outputs(Decoder *decoder, const PtxOperand *given, int count, PtxType type, int role) {
    const PtxOperand *elements = elements_of(decoder, given, count);
    for (int i = 0; i < count; i++)
        add_output(decoder, &elements[i], type, role);
}

void add_output_pair(Decoder *decoder, const PtxOperand *given, PtxType type) {
    static const PtxOperand sink = {.kind = PTX_SINK};
    bool is_pair = given->kind == PTX_PAIR;
    add_output(decoder, is_pair ? &given->elements.items[0] : given, type, PLAIN);
    add_output(decoder, is_pair ? &given->elements.items[1] : &sink, PTX_PRED, PLAIN);
}

/* ---- Addresses */

static void push_address(Decoder *decoder, Operand base, uint64_t offset) {
    decoder->op.offsets[decoder->in.count] = (int64_t)offset;
    base.steers = true;
    push_input(decoder, base);
}

void add_frame_address(Decoder *decoder, int64_t offset) {
    push_address(decoder, (Operand){.low = SLOT_FRAME, .bits = 32}, (uint64_t)offset);
}

static PtxSpace add_variable_address(Decoder *decoder, const PtxOperand *given, PtxSpace space) {
    const PtxVariable *variable = given->elements.items[0].variable;
    PtxSpace own_space = variable_space(decoder, variable);
    if (space && space != variable->space &&
        !(space == PTX_SHARED_CLUSTER && own_space == PTX_SHARED))
        decode_fail(decoder, "'%s' is in another state space", variable->name);
    int64_t offset;
    Operand base = variable_base(decoder, variable, &offset);
    push_address(decoder, base,
                 (uint64_t)offset + (uint64_t)given->integer +
                     (space ? 0 : window_start(decoder->program, own_space)));
    return space == PTX_PARAM ? own_space : space;
}

PtxSpace add_address(Decoder *decoder, const PtxOperand *given, PtxSpace space) {
    if (given->kind != PTX_ADDRESS)
        decode_fail(decoder, "an operand must be an address in brackets");
    const PtxOperand *base = &given->elements.items[0];
    if (base->kind == PTX_VARIABLE)
        return add_variable_address(decoder, given, space);
    bool is_short = base->kind == PTX_REGISTER && space != PTX_GENERIC && space != PTX_GLOBAL &&
                    ptx_type_bits(register_type(decoder, base)) == 32;
    push_address(decoder, input_operand(decoder, base, is_short ? PTX_U32 : PTX_U64, PLAIN),
                 (uint64_t)given->integer);
    return space;
}
