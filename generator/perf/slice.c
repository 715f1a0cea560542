#include "generator/perf/slice.h"

typedef struct Slicer {
    Arena *arena;
    const TracedLaunch *launch;
    int *slots; /* by register; 0 for one that does not matter */
    Slice slice;
} Slicer;

static int new_slot(Slicer *slicer, uint64_t bits, bool is_known) {
    VEC_PUSH(slicer->arena, &slicer->slice.slots, (Slot){bits, is_known});
    return slicer->slice.slots.count - 1;
}

static int register_slot(Slicer *slicer, int index) {
    if (!slicer->slots[index])
        slicer->slots[index] = new_slot(slicer, 0, false);
    return slicer->slots[index];
}

static int special_slot(Slicer *slicer, const char *name) {
    const TracedLaunch *launch = slicer->launch;
    const struct {
        const char *name;
        int slot;
        int64_t constant;
    } specials[] = {
        {"%tid.x", .slot = SLOT_THREAD},
        {"%tid.y", .slot = SLOT_ZERO},
        {"%tid.z", .slot = SLOT_ZERO},
        {"%laneid", .slot = SLOT_LANE},
        {"%ctaid.x", .slot = SLOT_BLOCK},
        {"%ctaid.y", .slot = SLOT_BLOCK + 1},
        {"%ctaid.z", .slot = SLOT_BLOCK + 2},
        {"%clusterid.x", .slot = SLOT_CLUSTER},
        {"%clusterid.y", .slot = SLOT_BLOCK + 1},
        {"%clusterid.z", .slot = SLOT_BLOCK + 2},
        {"%cluster_ctarank", .slot = SLOT_RANK},
        {"%cluster_ctaid.x", .slot = SLOT_RANK},
        {"%ntid.x", .constant = launch->threads},
        {"%nctaid.x", .constant = launch->grid[0]},
        {"%nctaid.y", .constant = launch->grid[1]},
        {"%nctaid.z", .constant = launch->grid[2]},
        {"%nclusterid.x", .constant = launch->grid[0] / launch->cluster},
        {"%cluster_nctarank", .constant = launch->cluster},
        {"%cluster_nctaid.x", .constant = launch->cluster},
    };
    for (int i = 0; i < COUNT_OF(specials); i++)
        if (!strcmp(specials[i].name, name))
            return specials[i].slot ? specials[i].slot
                                    : new_slot(slicer, (uint64_t)specials[i].constant, true);
    return SLOT_UNKNOWN;
}

static int slot_of(Slicer *slicer, const PtxOperand *operand) {
    switch (operand->kind) {
    case PTX_REGISTER:
        return operand->negated ? SLOT_UNKNOWN : register_slot(slicer, operand->index);
    case PTX_SPECIAL: return special_slot(slicer, operand->name);
    case PTX_INTEGER:
    case PTX_FLOAT32:
    case PTX_FLOAT64: return new_slot(slicer, (uint64_t)operand->integer, true);
    default: return SLOT_UNKNOWN;
    }
}

static int param_slot(Slicer *slicer, const PtxOperand *address) {
    const PtxFunction *function = slicer->launch->cfg->function;
    for (int i = 0; i < function->params.count && !address->integer; i++)
        if (function->params.items[i] == address->elements.items[0].variable)
            return new_slot(slicer, slicer->launch->params[i], true);
    return SLOT_UNKNOWN;
}

static int outcomes_of(const PtxInstruction *instruction) {
    static const char *const names[] = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                        "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
    for (int outcomes = 1; outcomes < COUNT_OF(names); outcomes++)
        if (ptx_has_modifier(instruction, names[outcomes]))
            return outcomes;
    return 0;
}

static SliceOp integer_op(const PtxInstruction *instruction) {
    static const struct {
        const char *opcode;
        SliceOp op;
    } ops[] = {{"add", SLICE_ADD}, {"sub", SLICE_SUB}, {"mul", SLICE_MAD}, {"mad", SLICE_MAD},
               {"div", SLICE_DIV}, {"rem", SLICE_REM}, {"and", SLICE_AND}, {"or", SLICE_OR},
               {"xor", SLICE_XOR}, {"not", SLICE_XOR}, {"shl", SLICE_SHL}, {"shr", SLICE_SHR},
               {"min", SLICE_MIN}, {"max", SLICE_MAX}, {"neg", SLICE_MAD}, {"cvt", SLICE_MOV}};
    for (int i = 0; i < COUNT_OF(ops); i++)
        if (ptx_is(instruction, ops[i].opcode))
            return ptx_has_modifier(instruction, "hi") ? SLICE_MAD_HIGH : ops[i].op;
    return SLICE_UNKNOWN;
}

static void set_address(Slicer *slicer, SliceStep *step, const PtxOperand *address, int offset) {
    step->sources[0] = slot_of(slicer, address->elements.items);
    step->sources[1] = new_slot(slicer, (uint64_t)(address->integer + offset), true);
}

/* A wait is taken to be over, and the other lanes of a warp to agree with this one. Blocks that
 * steal work are taken to get it in turn. */
static void decode(Slicer *slicer, const PtxInstruction *instruction, int place, SliceStep *step) {
    const PtxOperand *operands = instruction->operands.items;
    int count = instruction->operands.count - 1;
    bool is_float =
        step->kind == 'f' || ptx_type_class(ptx_instruction_type(instruction, 0)) == 'f';
    step->op = SLICE_MOV;
    if (ptx_is(instruction, "mbarrier") || ptx_has_modifier(instruction, "is_canceled")) {
        step->sources[0] = SLOT_TRUE;
    } else if (ptx_is(instruction, "clusterlaunchcontrol")) {
        step->op = SLICE_ADD;
        step->sources[0] = slot_of(slicer, operands);
        step->sources[1] = special_slot(slicer, "%nctaid.x");
    } else if (ptx_is(instruction, "elect")) {
        step->sources[0] = place ? SLOT_IS_FIRST_LANE : SLOT_ZERO;
    } else if (ptx_is(instruction, "ld") && ptx_instruction_space(instruction, 0) == PTX_PARAM) {
        step->sources[0] = param_slot(slicer, &operands[1]);
    } else if (ptx_is(instruction, "ld") && global_operand(instruction)) {
        step->op = SLICE_LOAD;
        set_address(slicer, step, &operands[1], place * step->bits / 8);
    } else if (operands->kind != PTX_REGISTER) {
        step->op = SLICE_UNKNOWN;
    } else if (ptx_is(instruction, "mov") || ptx_is(instruction, "cvta") ||
               ptx_has_modifier(instruction, "idx") ||
               (ptx_is(instruction, "vote") && step->kind == 'p')) {
        step->sources[0] = slot_of(slicer, &operands[1]);
    } else {
        step->outcomes = count == 2 && ptx_is(instruction, "setp") ? outcomes_of(instruction) : 0;
        step->op = step->outcomes                ? SLICE_COMPARE
                   : ptx_is(instruction, "selp") ? SLICE_SELECT
                   : is_float                    ? SLICE_UNKNOWN
                                                 : integer_op(instruction);
        for (int i = 0; step->op && i < count && i < 3; i++)
            step->sources[i] = slot_of(slicer, &operands[i + 1]);
        if (ptx_is(instruction, "not") || ptx_is(instruction, "neg"))
            step->sources[1] = new_slot(slicer, UINT64_MAX, true);
    }
}

static SliceStep begin_step(Slicer *slicer, const PtxInstruction *instruction) {
    PtxType type = ptx_instruction_type(instruction, ptx_is(instruction, "cvt"));
    return (SliceStep){
        .sources = {SLOT_ZERO, SLOT_ZERO, SLOT_ZERO},
        .guard = instruction->guard < 0 ? SLOT_TRUE : register_slot(slicer, instruction->guard),
        .is_guard_negated = instruction->guard >= 0 && instruction->guard_negated,
        .bits = type ? ptx_type_bits(type) : 64,
        .kind = type ? ptx_type_class(type) : 'b',
        .instruction = (int)(instruction - slicer->launch->cfg->function->instructions.items)};
}

static void slice_instruction(Slicer *slicer, const PtxInstruction *instruction, bool with_accesses,
                              SliceBlock *block) {
    const PtxOperand *address = with_accesses ? global_operand(instruction) : NULL;
    if (address) {
        SliceStep step = begin_step(slicer, instruction);
        step.op = SLICE_ACCESS;
        set_address(slicer, &step, address, 0);
        VEC_PUSH(slicer->arena, &block->steps, step);
    }
    if (!instruction->operands.count || !ptx_writes_first_operand(instruction))
        return;
    const PtxOperand *first = instruction->operands.items;
    bool is_single = first->kind == PTX_REGISTER;
    for (int place = 0; place < (is_single ? 1 : first->elements.count); place++) {
        const PtxOperand *result = is_single ? first : &first->elements.items[place];
        if (result->kind != PTX_REGISTER || !slicer->slots[result->index])
            continue;
        SliceStep step = begin_step(slicer, instruction);
        step.result = slicer->slots[result->index];
        decode(slicer, instruction, place, &step);
        VEC_PUSH(slicer->arena, &block->steps, step);
    }
}

static int count_registers(const Slicer *slicer) {
    int count = 0;
    for (int i = 0; i < slicer->launch->cfg->function->registers.count; i++)
        count += slicer->slots[i] != 0;
    return count;
}

/* Decoding a step gives slots to the registers that it reads, which makes their own steps matter.
 * So it goes backward through the code until no more turn up, and then once forward for the result.
 */
Slice slice_ptx(Arena *arena, const TracedLaunch *launch, bool with_accesses) {
    const Cfg *cfg = launch->cfg;
    const PtxInstruction *code = cfg->function->instructions.items;
    Slicer slicer = {arena, launch, NEW_ARRAY(arena, int, cfg->function->registers.count),
                     .slice.blocks = NEW_ARRAY(arena, SliceBlock, cfg->blocks.count)};
    for (int slot = 0; slot < FIXED_SLOTS; slot++)
        new_slot(&slicer, slot == SLOT_TRUE, slot != SLOT_UNKNOWN);
    FOR_EACH (CfgBlock *const, each, cfg->blocks) {
        const PtxInstruction *last = (*each)->successors.count > 1 ? &code[(*each)->end - 1] : NULL;
        SliceBlock *block = &slicer.slice.blocks[(*each)->index];
        if (last && last->guard >= 0)
            *block = (SliceBlock){.condition = register_slot(&slicer, last->guard),
                                  .is_negated = last->guard_negated};
    }
    SliceBlock discarded = {0};
    for (int before = -1; before != count_registers(&slicer);) {
        before = count_registers(&slicer);
        for (int i = cfg->function->instructions.count - 1; i >= 0; i--) {
            discarded.steps.count = 0;
            slice_instruction(&slicer, &code[i], with_accesses, &discarded);
        }
    }
    Slicer final = slicer;
    final.slice.slots.count = FIXED_SLOTS;
    for (int i = 0; i < cfg->function->registers.count; i++)
        final.slots[i] = final.slots[i] ? new_slot(&final, 0, false) : 0;
    FOR_EACH (CfgBlock *const, each, cfg->blocks) {
        SliceBlock *block = &final.slice.blocks[(*each)->index];
        block->condition = block->condition ? final.slots[code[(*each)->end - 1].guard] : 0;
        for (int i = (*each)->first; i < (*each)->end; i++)
            slice_instruction(&final, &code[i], with_accesses, block);
    }
    return final.slice;
}
