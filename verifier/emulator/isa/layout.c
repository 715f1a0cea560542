/* Where a kernel's registers and variables go.
 *
 * Compilers write PTX with a fresh register for every value, and 32 lanes of each would not fit in
 * the host's cache. So a temporary, which is a register that is written first and then used with no
 * label in between, gives its slot back after its last use. */
#include "verifier/emulator/isa/decoder.h"

enum {
    MAX_STATIC_SHARED_BYTES = 48 * 1024,
    MAX_LOCAL_BYTES = 512 * 1024,
    GROWTH_BYTES = 16 * 1024, /* of a stack, by recursion or alloca */
    FRAME_ALIGNMENT = 64
};

static int64_t align_up(int64_t offset, int64_t alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

int64_t argument_end(int64_t offset, int64_t bytes) {
    return align_up(offset + bytes, ARGUMENT_ALIGNMENT);
}

typedef void Visitor(void *context, const PtxOperand *leaf);

static void visit_operand(const PtxOperand *given, Visitor *visitor, void *context) {
    visitor(context, given);
    FOR_EACH (PtxOperand, element, given->elements)
        visit_operand(element, visitor, context);
}

static void visit_operands(const PtxInstruction *instruction, Visitor *visitor, void *context) {
    FOR_EACH (PtxOperand, given, instruction->operands)
        visit_operand(given, visitor, context);
}

/* ---- Registers */

typedef struct Life {
    int first, last; /* instructions; `first` is -1 if there is none */
    bool is_temporary, is_placed;
    bool is_for_wgmma; /* which goes on using it after the instruction */
} Life;

typedef struct Allocator {
    Decoder *decoder;
    Routine *routine;
    Life *lives;
    bool *is_label;
    int now;
    bool defines; /* the operands being visited are written in every lane that comes here */
    VEC(Slot) spare[4 + 1]; /* by the count of slots */
} Allocator;

static void note_use(void *context, const PtxOperand *leaf) {
    Allocator *allocator = context;
    if (leaf->kind == PTX_LABEL)
        allocator->is_label[leaf->index] = true;
    if (leaf->kind != PTX_REGISTER)
        return;
    Life *life = &allocator->lives[leaf->index];
    if (life->first < 0)
        *life = (Life){.first = allocator->now, .is_temporary = allocator->defines};
    life->last = allocator->now;
    const PtxFunction *function = allocator->routine->function;
    life->is_for_wgmma |= ptx_is(&function->instructions.items[allocator->now], "wgmma") &&
                          ptx_type_bits(function->registers.items[leaf->index].type) == 32;
}

static void visit_instruction(Allocator *allocator, Visitor *visitor) {
    const PtxInstruction *instruction =
        &allocator->routine->function->instructions.items[allocator->now];
    allocator->defines = false;
    if (instruction->guard >= 0)
        visitor(allocator, &(PtxOperand){.kind = PTX_REGISTER, .index = instruction->guard});
    for (int i = instruction->operands.count - 1; i >= 0; i--) {
        allocator->defines = !i && instruction->guard < 0 && ptx_writes_first_operand(instruction);
        visit_operand(&instruction->operands.items[i], visitor, allocator);
    }
}

static void find_temporaries(Allocator *allocator) {
    const PtxFunction *function = allocator->routine->function;
    int count = function->instructions.count;
    for (int i = 0; i < function->registers.count; i++)
        allocator->lives[i].first = -1;
    for (allocator->now = 0; allocator->now < count; allocator->now++)
        visit_instruction(allocator, note_use);
    int *labels_up_to = NEW_ARRAY(allocator->decoder->arena, int, count + 1);
    for (int i = 1; i < count; i++)
        labels_up_to[i] = labels_up_to[i - 1] + allocator->is_label[i];
    for (int i = 0; i < function->registers.count; i++) {
        Life *life = &allocator->lives[i];
        life->is_temporary = life->is_temporary && !life->is_for_wgmma &&
                             labels_up_to[life->first] == labels_up_to[life->last];
    }
    FOR_EACH (PtxVariable *, result, function->results)
        for (int i = 0; i < (*result)->register_count; i++)
            allocator->lives[(*result)->register_index + i].is_temporary = false;
    FOR_EACH (PtxVariable *, parameter, function->params)
        for (int i = 0; i < (*parameter)->register_count; i++)
            allocator->lives[(*parameter)->register_index + i].is_temporary = false;
}

static int slots_for(const Allocator *allocator, int index) {
    return (ptx_type_bits(allocator->routine->function->registers.items[index].type) + 31) / 32;
}

static void place_register(Allocator *allocator, int index) {
    Program *program = allocator->decoder->program;
    int count = slots_for(allocator, index);
    allocator->lives[index].is_placed = true;
    if (allocator->spare[count].count) {
        allocator->routine->slots[index] =
            allocator->spare[count].items[--allocator->spare[count].count];
        return;
    }
    allocator->routine->slots[index] = (Slot)program->slot_count;
    for (int i = 0; i < count; i++, program->slot_count++)
        if (!allocator->lives[index].is_temporary)
            VEC_PUSH(allocator->decoder->arena, &program->unwritten, (Slot)program->slot_count);
}

static void place_if_new(void *context, const PtxOperand *leaf) {
    Allocator *allocator = context;
    if (leaf->kind == PTX_REGISTER && !allocator->lives[leaf->index].is_placed)
        place_register(allocator, leaf->index);
}

static void release_if_dead(void *context, const PtxOperand *leaf) {
    Allocator *allocator = context;
    Life *life = leaf->kind == PTX_REGISTER ? &allocator->lives[leaf->index] : NULL;
    if (!life || !life->is_temporary || life->last != allocator->now)
        return;
    life->is_temporary = false;
    int count = slots_for(allocator, leaf->index);
    VEC_PUSH(allocator->decoder->arena, &allocator->spare[count],
             allocator->routine->slots[leaf->index]);
}

static void place_registers(Decoder *decoder, Routine *routine) {
    const PtxFunction *function = routine->function;
    Allocator allocator = {.decoder = decoder, .routine = routine};
    allocator.lives = NEW_ARRAY(decoder->arena, Life, function->registers.count);
    allocator.is_label = NEW_ARRAY(decoder->arena, bool, function->instructions.count + 1);
    routine->slots = NEW_ARRAY(decoder->arena, Slot, function->registers.count);

    routine->first_slot = (Slot)decoder->program->slot_count;
    find_temporaries(&allocator);
    for (int i = 0; i < function->registers.count; i++)
        if (!allocator.lives[i].is_temporary)
            place_register(&allocator, i);
    for (allocator.now = 0; allocator.now < function->instructions.count; allocator.now++) {
        visit_instruction(&allocator, place_if_new);
        visit_instruction(&allocator, release_if_dead);
    }
    routine->end_slot = (Slot)decoder->program->slot_count;
}

/* ---- Functions */

static const PtxOperand *callee_of(const PtxInstruction *instruction) {
    int at = ptx_writes_first_operand(instruction);
    return ptx_is(instruction, "call") && at < instruction->operands.count
               ? &instruction->operands.items[at]
               : NULL;
}

/* Marks all that a function may call, by way of others too. A pointer may lead to any function. */
static void mark_callees(Decoder *decoder, const PtxFunction *root, bool *is_called) {
    const PtxModule *module = decoder->image->ptx;
    VEC(const PtxFunction *) pending = {0};
    VEC_PUSH(decoder->arena, &pending, root);
    while (pending.count) {
        const PtxFunction *caller = pending.items[--pending.count];
        FOR_EACH (PtxInstruction, instruction, caller->instructions) {
            const PtxOperand *callee = callee_of(instruction);
            for (int i = 0; callee && i < module->functions.count; i++) {
                const PtxFunction *function = module->functions.items[i];
                if (is_called[i] || function->is_entry || !function->has_body ||
                    (callee->kind == PTX_FUNCTION && callee->function != function))
                    continue;
                is_called[i] = true;
                VEC_PUSH(decoder->arena, &pending, function);
            }
        }
    }
}

static bool may_reenter(Decoder *decoder, const PtxFunction *function) {
    bool *is_called = NEW_ARRAY(decoder->arena, bool, decoder->image->ptx->functions.count);
    mark_callees(decoder, function, is_called);
    return is_called[function->index];
}

static void add_routine(Decoder *decoder, const PtxFunction *function) {
    Routine *routine = NEW(decoder->arena, Routine);
    routine->function = function;
    place_registers(decoder, routine);
    VEC_PUSH(decoder->arena, &decoder->routines, routine);
}

/* ---- Variables */

static int64_t place_variable(Decoder *decoder, const PtxVariable *variable, int64_t offset,
                              int64_t limit) {
    decoder->offsets[variable->id] = align_up(offset, variable->alignment);
    offset = decoder->offsets[variable->id] + variable->bytes;
    if (offset > limit)
        decode_fail(decoder,
                    "PTX line %d: with '%s', its space holds %lld bytes, but the limit is %lld",
                    variable->line, variable->name, (long long)offset, (long long)limit);
    return offset;
}

static int64_t place_argument(Decoder *decoder, const PtxVariable *variable, int64_t offset) {
    decoder->offsets[variable->id] = offset;
    return argument_end(offset, variable->bytes);
}

static void place_frame(Decoder *decoder, Routine *routine) {
    const PtxFunction *function = routine->function;
    int64_t offset = 0;
    if (!function->is_entry) {
        offset = FRAME_HEADER_BYTES;
        FOR_EACH (PtxVariable *, result, function->results)
            offset = place_argument(decoder, *result, offset);
        FOR_EACH (PtxVariable *, parameter, function->params)
            offset = place_argument(decoder, *parameter, offset);
    }
    FOR_EACH (PtxVariable *, variable, function->variables)
        if ((*variable)->space == PTX_LOCAL || (*variable)->space == PTX_PARAM)
            offset = place_variable(decoder, *variable, offset, MAX_LOCAL_BYTES);
    if (!function->is_entry && may_reenter(decoder, function)) {
        routine->saved_at = (int)(offset = align_up(offset, 4));
        offset += 4 * (int64_t)(routine->end_slot - routine->first_slot);
    }
    Program *program = decoder->program;
    offset = align_up(offset, FRAME_ALIGNMENT);
    if (program->stack_bytes + offset > MAX_LOCAL_BYTES)
        decode_fail(decoder, "it needs more than %d bytes of local memory", MAX_LOCAL_BYTES);
    routine->frame_bytes = (int)offset;
    program->stack_bytes += routine->frame_bytes;
}

static void place_parameters(Decoder *decoder) {
    Program *program = decoder->program;
    int64_t offset = 0, limit = decoder->image->ptx->version >= 81 ? MAX_PARAMETER_BYTES : 4352;
    FOR_EACH (PtxVariable *, each, program->entry->params) {
        offset = place_variable(decoder, *each, offset, limit);
        VEC_PUSH(decoder->arena, &program->parameters,
                 (Parameter){(int)decoder->offsets[(*each)->id], (int)(*each)->bytes});
    }
    program->parameter_bytes = (int)offset;
}

typedef struct SharedLayout {
    Decoder *decoder;
    bool *is_placed;
    int64_t end;
    VEC(const PtxVariable *) dynamic;
} SharedLayout;

static void place_shared_variable(SharedLayout *layout, const PtxVariable *variable) {
    if (variable->space != PTX_SHARED || layout->is_placed[variable->id])
        return;
    layout->is_placed[variable->id] = true;
    if (variable->bytes)
        layout->end =
            place_variable(layout->decoder, variable, layout->end, MAX_STATIC_SHARED_BYTES);
    else
        VEC_PUSH(layout->decoder->arena, &layout->dynamic, variable);
}

static void place_if_shared(void *context, const PtxOperand *leaf) {
    if (leaf->kind == PTX_VARIABLE)
        place_shared_variable(context, leaf->variable);
}

/* As in ptxas, the variables that the kernel names come first, and then the rest that its functions
 * declare. A kernel that names none can only count its addresses from 0, which hardware allows. */
static void place_shared(Decoder *decoder) {
    SharedLayout layout = {.decoder = decoder};
    layout.is_placed = NEW_ARRAY(decoder->arena, bool, decoder->image->ptx->variable_count);
    FOR_EACH (Routine *, routine, decoder->routines)
        FOR_EACH (PtxInstruction, instruction, (*routine)->function->instructions)
            visit_operands(instruction, place_if_shared, &layout);
    bool names_any = layout.end || layout.dynamic.count;
    FOR_EACH (Routine *, routine, decoder->routines)
        FOR_EACH (PtxVariable *, variable, (*routine)->function->variables)
            place_shared_variable(&layout, *variable);
    decoder->program->shared_start = names_any ? decoder->image->model->shared_start : 0;
    FOR_EACH (const PtxVariable *, variable, layout.dynamic)
        layout.end =
            align_up(layout.end, (*variable)->alignment > 16 ? (*variable)->alignment : 16);
    FOR_EACH (const PtxVariable *, variable, layout.dynamic)
        place_variable(decoder, *variable, layout.end, MAX_STATIC_SHARED_BYTES);
    decoder->program->static_shared_bytes = (int)layout.end;
}

/* The registers that ptxas gives each thread of a kernel that uses setmaxnreg: all that it may. */
static int register_limit(const PtxFunction *entry) {
    const int *extents = entry->required_threads[0] ? entry->required_threads : entry->max_threads;
    double warps = (double)extents[0] * extents[1] * extents[2] / WARP_SIZE;
    if (entry->max_registers || warps < 1 || warps > MAX_WARPS)
        return entry->max_registers;
    int64_t resident = align_up(
        (int64_t)(warps + 0.99) * (entry->min_blocks ? entry->min_blocks : 1), WARPS_PER_GROUP);
    int64_t limit = 65536 / WARP_SIZE / resident / 8 * 8;
    return limit < 256 ? (int)limit : 256;
}

void lay_out_program(Decoder *decoder) {
    const PtxModule *module = decoder->image->ptx;
    Program *program = decoder->program;
    decoder->offsets = NEW_ARRAY(decoder->arena, int64_t, module->variable_count);
    decoder->first_ops = NEW_ARRAY(decoder->arena, int, module->functions.count + 1);
    decoder->first_ops[module->functions.count] = -1;
    program->slot_count = FIXED_SLOTS;
    program->registers = register_limit(program->entry);

    bool *is_called = NEW_ARRAY(decoder->arena, bool, module->functions.count);
    mark_callees(decoder, program->entry, is_called);
    add_routine(decoder, program->entry);
    for (int i = 0; i < module->functions.count; i++)
        if (is_called[i])
            add_routine(decoder, module->functions.items[i]);

    bool grows = false;
    FOR_EACH (Routine *, routine, decoder->routines) {
        place_frame(decoder, *routine);
        grows |= (*routine)->saved_at != 0;
        FOR_EACH (PtxInstruction, instruction, (*routine)->function->instructions)
            grows |= ptx_is(instruction, "alloca");
    }
    program->frame_bytes = decoder->routines.items[0]->frame_bytes;
    program->stack_bytes += grows ? GROWTH_BYTES : 0;
    place_parameters(decoder);
    place_shared(decoder);
}
