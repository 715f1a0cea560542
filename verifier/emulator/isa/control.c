/* Branches, calls, exits and the stack.
 *
 * A device function has slots of its own, and a frame in local memory just above its caller's. The
 * caller copies the arguments into that frame, and the results out of it. A function that may be
 * re-entered keeps its slots in its frame while it calls another. */
#include "verifier/emulator/isa/memory.h"
#include "verifier/emulator/machine/tensor_memory.h"

#include "verifier/emulator/isa/library.h"

static void run_branch(Warp *warp, const Op *op, LaneMask mask) {
    if (op->target < warp->pc && --warp->iterations_left <= 0) {
        warp->cluster->moved = true;
        warp_park(warp, mask, op->target, &warp->yielded);
    } else if (mask == warp->alive) {
        warp->pc = op->target;
    } else {
        warp_park(warp, mask, op->target, &warp->ready);
    }
}

static void emit_branch(Decoder *decoder, int instruction) {
    decoder->op.target = instruction;
    decoder->jumps = true;
    emit(decoder, run_branch);
}

static int need_label(Decoder *decoder, const PtxOperand *given) {
    if (given->kind != PTX_LABEL)
        decode_fail(decoder, "it must go to a label");
    return given->index;
}

void decode_bra(Decoder *decoder) {
    take(decoder, "uni");
    need_operands(decoder, 1, 1);
    emit_branch(decoder, need_label(decoder, operand(decoder, 0)));
}

/* brx.idx is this op, and then a branch for each of its `mode` targets. */
static void run_indexed_branch(Warp *warp, const Op *op, LaneMask mask) {
    int first = warp->pc;
    warp->pc += op->mode;
    FOR_LANES (lane, mask) {
        uint64_t index = input(warp, op, 0, lane);
        if (index >= (uint64_t)op->mode)
            fault(warp, op, lane, CUDA_ERROR_INVALID_PC, "there is no target number %llu",
                  (unsigned long long)index);
        warp_park(warp, 1U << lane, first + (int)index, &warp->ready);
    }
}

void decode_brx(Decoder *decoder) {
    need_one(decoder, "idx");
    take(decoder, "uni");
    need_operands(decoder, 2, 2);
    const PtxOperand *targets = operand(decoder, 1);
    decoder->op.mode = targets->elements.count;
    add_input(decoder, operand(decoder, 0), PTX_U32, STEERS);
    emit(decoder, run_indexed_branch);
    FOR_EACH (PtxOperand, target, targets->elements)
        emit_branch(decoder, need_label(decoder, target));
}

static void run_exit(Warp *warp, const Op *op, LaneMask mask) {
    warp->alive &= ~mask;
    warp->active &= ~mask;
    warp->stop = 0;
    warp->ready |= warp->gathering;
    warp->gathering = 0;
    warp->block->lost_threads = warp->cluster->moved = true;
    warp->block->living_warps -= !warp->alive;
    const TensorMemory *memory = warp->block->tensor_memory;
    if (!warp->block->living_warps && memory && memory->allocations.used)
        fault(warp, op, first_lane(mask), CUDA_ERROR_LAUNCH_FAILED,
              "the block exits before tcgen05.dealloc has freed all of its tensor memory");
    if (sanitizing(warp) && !warp->alive)
        order_exit(warp, op);
    barriers_after_exit(warp);
}

void decode_exit(Decoder *decoder) {
    need_operands(decoder, 0, 0);
    emit(decoder, run_exit);
}

static void run_trap(Warp *warp, const Op *op, LaneMask mask) {
    fault(warp, op, first_lane(mask), CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped");
}

void decode_trap(Decoder *decoder) {
    emit(decoder, run_trap);
}

static void run_sleep(Warp *warp, const Op *op, LaneMask mask) {
    (void)op, (void)mask;
    warp->cluster->moved = true;
    warp_yield(warp);
}

void decode_nanosleep(Decoder *decoder) {
    need_type(decoder, "u32");
    emit(decoder, run_sleep);
}

/* ---- Calls */

/* Frames grow up from the start of the stack, and what alloca takes grows down from here. */
static uint64_t stack_limit(const Warp *warp, unsigned lane) {
    return (uint64_t)warp->cluster->launch->program->stack_bytes -
           warp->registers[SLOT_TAKEN].at[lane];
}

static Place in_frame(Warp *warp, const Op *op, unsigned lane, int64_t offset, int bytes) {
    uint64_t address = warp->registers[SLOT_FRAME].at[lane] + (uint64_t)offset;
    if (address + (uint64_t)bytes > stack_limit(warp, lane))
        fault(warp, op, lane, CUDA_ERROR_HARDWARE_STACK_ERROR, "the thread's stack overflows");
    return locate(warp, op, lane, (Access){PTX_LOCAL, bytes, 1, true}, address);
}

static void run_frame_copy(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        Place from = in_frame(warp, op, lane, op->offsets[1], op->bytes);
        copy_bytes(in_frame(warp, op, lane, op->offsets[0], op->bytes), &from, op->bytes);
    }
}

/* Moves all of a routine's slots into its frame, or back if the mode is set. */
static void run_save(Warp *warp, const Op *op, LaneMask mask) {
    const Routine *routine = op->detail;
    int bytes = 4 * (int)(routine->end_slot - routine->first_slot);
    FOR_LANES (lane, mask) {
        Place place = in_frame(warp, op, lane, routine->saved_at, bytes);
        for (Slot slot = routine->first_slot; slot < routine->end_slot; slot++, place.data += 4) {
            Operand word = {.low = slot, .high = op->mode ? SLOT_SINK : SLOT_ZERO, .bits = 32};
            if (op->mode)
                write_lane(warp->registers, &word, lane, peek(place.data, 4));
            else
                poke(place.data, 4, read_lane(warp->registers, &word, lane));
            if (place.shadow && op->mode)
                set_poison(warp, &word, lane, peek_poison(place.data, place.shadow, 4), -1);
            else if (place.shadow)
                poke(place.data + place.shadow, 4, ~poison_of(warp, &word, lane));
        }
    }
}

static int first_op_of(Warp *warp, const Op *op, unsigned lane) {
    const int *first_ops = op->detail;
    uint64_t address = input(warp, op, 0, lane);
    for (int i = 0; first_ops[i] >= 0; i++)
        if (first_ops[i] && function_address(&(PtxFunction){.index = i}) == address)
            return first_ops[i];
    fault(warp, op, lane, CUDA_ERROR_INVALID_PC, "0x%llx is not the address of a function",
          (unsigned long long)address);
}

static void run_call(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        uint8_t *header = in_frame(warp, op, lane, op->bytes, FRAME_HEADER_BYTES).data;
        poke(header, 4, (uint64_t)warp->pc);
        poke(header + 4, 4, warp->registers[SLOT_FRAME].at[lane]);
        poke(header + 8, 4, warp->registers[SLOT_TAKEN].at[lane]);
        warp->registers[SLOT_FRAME].at[lane] += (uint32_t)op->bytes;
        warp_park(warp, 1U << lane, first_op_of(warp, op, lane), &warp->ready);
    }
}

static void run_return(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        const uint8_t *header = in_frame(warp, op, lane, 0, FRAME_HEADER_BYTES).data;
        uint64_t pc = peek(header, 4);
        if (pc >= (uint64_t)warp->cluster->launch->program->ops.count)
            fault(warp, op, lane, CUDA_ERROR_INVALID_PC, "the return address has been overwritten");
        warp->registers[SLOT_FRAME].at[lane] = (uint32_t)peek(header + 4, 4);
        warp->registers[SLOT_TAKEN].at[lane] = (uint32_t)peek(header + 8, 4);
        warp_park(warp, 1U << lane, (int)pc, &warp->ready);
    }
}

/* A predicate takes a byte. */
static int64_t bytes_in_frame(PtxType type) {
    return (ptx_type_bits(type) + 7) / 8;
}

/* Moves a register to or from a place in the frame. */
static void emit_register_move(Decoder *decoder, const PtxOperand *given, PtxType type,
                               int64_t offset, bool is_store) {
    add_frame_address(decoder, offset);
    if (is_store)
        add_input(decoder, given, type, PLAIN);
    else
        add_output(decoder, given, type, PLAIN);
    if (type == PTX_PRED)
        (is_store ? &VEC_LAST(decoder->in) : &VEC_LAST(decoder->out))->bits = 8;
    emit_frame_access(decoder, (int)bytes_in_frame(type), is_store);
}

static void emit_own_arguments(Decoder *decoder, PtxVariable **variables, int count,
                               bool is_store) {
    for (int i = 0; i < count; i++) {
        const PtxVariable *variable = variables[i];
        for (int part = 0; part < variable->register_count; part++) {
            PtxOperand given = {.kind = PTX_REGISTER, .index = variable->register_index + part};
            emit_register_move(
                decoder, &given, variable->type,
                decoder->offsets[variable->id] + part * bytes_in_frame(variable->type), is_store);
        }
    }
}

void decode_prologue(Decoder *decoder) {
    const PtxFunction *function = decoder->routine->function;
    if (!function->is_entry)
        emit_own_arguments(decoder, function->params.items, function->params.count, false);
}

void decode_ret(Decoder *decoder) {
    const PtxFunction *function = decoder->routine->function;
    take(decoder, "uni");
    if (function->is_entry) {
        decode_exit(decoder);
        return;
    }
    emit_own_arguments(decoder, function->results.items, function->results.count, true);
    emit(decoder, run_return);
}

static PtxType argument_type(Decoder *decoder, const PtxOperand *given, const PtxVariable *formal) {
    if (given->kind == PTX_REGISTER)
        return decoder->routine->function->registers.items[given->index].type;
    return formal ? formal->type : given->kind == PTX_FLOAT32 ? PTX_F32 : PTX_B64;
}

static int64_t argument_bytes(Decoder *decoder, const PtxOperand *given) {
    if (given->kind == PTX_VECTOR && given->elements.count)
        return given->elements.count * argument_bytes(decoder, given->elements.items);
    return given->kind == PTX_VARIABLE ? given->variable->bytes
                                       : bytes_in_frame(argument_type(decoder, given, NULL));
}

static void emit_argument(Decoder *decoder, const PtxOperand *given, const PtxVariable *formal,
                          int64_t offset, bool is_result) {
    if (given->kind == PTX_VECTOR && given->elements.count) {
        FOR_EACH (PtxOperand, element, given->elements) {
            emit_argument(decoder, element, formal, offset, is_result);
            offset += argument_bytes(decoder, element);
        }
        return;
    }
    if (given->kind != PTX_VARIABLE) {
        emit_register_move(decoder, given, argument_type(decoder, given, formal), offset,
                           !is_result);
        return;
    }
    if (variable_space(decoder, given->variable) != PTX_LOCAL)
        decode_fail(decoder, "'%s' cannot be passed to a function", given->name);
    decoder->op.offsets[is_result] = offset;
    decoder->op.offsets[!is_result] = decoder->offsets[given->variable->id];
    decoder->op.bytes = (int)given->variable->bytes;
    emit(decoder, run_frame_copy);
}

static void emit_save(Decoder *decoder, bool restores) {
    if (!decoder->routine->saved_at)
        return;
    decoder->op.detail = decoder->routine;
    decoder->op.mode = restores;
    emit(decoder, run_save);
}

/* Lanes whose guard is false skip the whole call, since the callee may change the guard's slot. */
static void emit_skip(Decoder *decoder) {
    const PtxInstruction *instruction = decoder->instruction;
    if (instruction->guard < 0)
        return;
    PtxInstruction *unguarded = arena_copy(decoder->arena, instruction, sizeof *instruction);
    unguarded->guard = -1;
    decoder->instruction = unguarded;
    decoder->op.guard_flip ^= ALL_LANES;
    emit_branch(decoder, (int)(instruction - decoder->routine->function->instructions.items) + 1);
}

static void emit_call(Decoder *decoder, const PtxOperand *callee, const PtxOperand *results,
                      const PtxOperand *arguments) {
    const PtxFunction *function = callee->kind == PTX_FUNCTION ? callee->function : NULL;
    int64_t start = decoder->routine->frame_bytes + FRAME_HEADER_BYTES, offset = start;
    FOR_EACH (PtxOperand, result, results->elements)
        offset = argument_end(offset, argument_bytes(decoder, result));
    for (int i = 0; i < arguments->elements.count; i++) {
        const PtxOperand *argument = &arguments->elements.items[i];
        emit_argument(decoder, argument, function ? function->params.items[i] : NULL, offset,
                      false);
        offset = argument_end(offset, argument_bytes(decoder, argument));
    }
    emit_save(decoder, false);
    decoder->op.bytes = decoder->routine->frame_bytes;
    decoder->op.detail = decoder->first_ops;
    add_input(decoder, callee, PTX_U64, STEERS);
    emit(decoder, run_call);
    emit_save(decoder, true);
    FOR_EACH (PtxOperand, result, results->elements) {
        emit_argument(decoder, result, NULL, start, true);
        start = argument_end(start, argument_bytes(decoder, result));
    }
}

void decode_call(Decoder *decoder) {
    static const PtxOperand none = {.kind = PTX_LIST};
    take(decoder, "uni");
    int at = ptx_writes_first_operand(decoder->instruction);
    const PtxOperand *callee = operand(decoder, at), *results = at ? operand(decoder, 0) : &none;
    const PtxOperand *arguments =
        at + 1 < operand_count(decoder) ? operand(decoder, at + 1) : &none;
    const PtxFunction *function = callee->kind == PTX_FUNCTION ? callee->function : NULL;
    if (function && (function->is_entry || function->params.count != arguments->elements.count ||
                     function->results.count != results->elements.count))
        decode_fail(decoder, "it does not match the declaration of '%s'", function->name);
    emit_skip(decoder);
    if (function && !function->has_body)
        decode_library_call(decoder, function, results, arguments);
    else
        emit_call(decoder, callee, results, arguments);
}

/* ---- alloca. The op's `bytes` are those of the function's frame, and its `mode` the alignment. */

static void move_limit(Warp *warp, const Op *op, unsigned lane, uint64_t limit) {
    uint64_t stack = (uint64_t)warp->cluster->launch->program->stack_bytes;
    if (limit > stack ||
        limit < (uint64_t)warp->registers[SLOT_FRAME].at[lane] + (uint64_t)op->bytes)
        fault(warp, op, lane, CUDA_ERROR_HARDWARE_STACK_ERROR, "the thread's stack overflows");
    warp->registers[SLOT_TAKEN].at[lane] = (uint32_t)(stack - limit);
}

static void run_alloca(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask) {
        uint64_t end = stack_limit(warp, lane), bytes = input(warp, op, 0, lane);
        uint64_t start = bytes <= end ? (end - bytes) & -(uint64_t)op->mode : UINT64_MAX;
        move_limit(warp, op, lane, start);
        if (bytes && sanitizing(warp)) {
            Place place = locate(warp, op, lane, (Access){PTX_LOCAL, (int)bytes, 1, true}, start);
            memset(place.data + place.shadow, 0, bytes);
        }
        output(warp, op, 0, lane, start);
    }
}

static void run_stack_save(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask)
        output(warp, op, 0, lane, stack_limit(warp, lane));
}

static void run_stack_restore(Warp *warp, const Op *op, LaneMask mask) {
    FOR_LANES (lane, mask)
        move_limit(warp, op, lane, input(warp, op, 0, lane));
}

void decode_stack(Decoder *decoder) {
    bool allocates = ptx_is(decoder->instruction, "alloca");
    bool restores = ptx_is(decoder->instruction, "stackrestore");
    need_target(decoder, 52, 73);
    PtxType type = need_type(decoder, "u32|u64");
    need_operands(decoder, 1 + allocates, allocates ? 3 : 1);
    int64_t alignment =
        operand_count(decoder) == 3 ? need_integer(decoder, operand(decoder, 2)) : 8;
    if (alignment < 1 || alignment > 1 << 23 || alignment & (alignment - 1))
        decode_fail(decoder, "the alignment must be a power of two, up to 2^23");
    decoder->op.mode = alignment > 8 ? (int)alignment : 8;
    decoder->op.bytes = decoder->routine->frame_bytes;
    if (allocates || restores)
        add_input(decoder, operand(decoder, allocates), type, STEERS);
    if (!restores)
        add_output(decoder, operand(decoder, 0), type, PLAIN);
    emit(decoder, allocates ? run_alloca : restores ? run_stack_restore : run_stack_save);
}
