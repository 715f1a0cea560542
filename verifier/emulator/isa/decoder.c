/* The walk over a kernel's instructions, and the table of their families. */
#include "verifier/emulator/isa/decoder.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *opcodes;
    Family *decode;
} families[] = {
    {"mov", decode_mov},
    {"cvt", decode_cvt},
    {"cvta", decode_cvta},
    {"setp", decode_setp},
    {"set", decode_set},
    {"lop3", decode_lop3},
    {"addc|subc|madc", decode_carry},
    {"vadd|vsub|vabsdiff|vmin|vmax|vset|vshl|vshr|vmad", decode_video},
    {"vadd2|vsub2|vabsdiff2|vmin2|vmax2|vset2|vavrg2", decode_video},
    {"vadd4|vsub4|vabsdiff4|vmin4|vmax4|vset4|vavrg4", decode_video},
    {"ld|ldu", decode_ld},
    {"st", decode_st},
    {"atom|red", decode_atom},
    {"cp", decode_cp},
    {"tensormap", decode_tensormap},
    {"isspacep", decode_isspacep},
    {"mapa", decode_mapa},
    {"getctarank", decode_getctarank},
    {"prefetch|prefetchu|applypriority|pmevent", decode_hint},
    {"createpolicy", decode_createpolicy},
    {"bra", decode_bra},
    {"brx", decode_brx},
    {"call", decode_call},
    {"ret", decode_ret},
    {"alloca|stacksave|stackrestore", decode_stack},
    {"exit", decode_exit},
    {"trap|brkpt", decode_trap},
    {"nanosleep", decode_nanosleep},
    {"shfl", decode_shfl},
    {"vote", decode_vote},
    {"match", decode_match},
    {"redux", decode_redux},
    {"elect", decode_elect},
    {"activemask", decode_activemask},
    {"bar|barrier", decode_barrier},
    {"fence|membar", decode_fence},
    {"mbarrier", decode_mbarrier},
    {"setmaxnreg", decode_setmaxnreg},
    {"griddepcontrol", decode_griddepcontrol},
    {"ldmatrix", decode_ldmatrix},
    {"stmatrix", decode_stmatrix},
    {"movmatrix", decode_movmatrix},
    {"mma", decode_mma},
    {"wmma", decode_wmma},
    {"wgmma", decode_wgmma},
    {"tcgen05", decode_tcgen05},
    {"clusterlaunchcontrol", decode_launch_control},
};

void decode_fail(Decoder *decoder, const char *format, ...) {
    const PtxInstruction *instruction = decoder->instruction;
    Text text = {.arena = decoder->arena};
    if (instruction)
        text_printf(&text, "PTX line %d: %s: ", instruction->line, instruction->name);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    text_printf(&text, "\n  in kernel %s", decoder->program->entry->name);
    if (instruction && instruction->source_file && instruction->source_line)
        text_printf(&text, ", from %s:%d", instruction->source_file, instruction->source_line);
    decoder->report->code = CUDA_ERROR_INVALID_PTX;
    snprintf(decoder->report->words, sizeof decoder->report->words, "%s", text_string(&text));
    longjmp(decoder->on_error, 1);
}

/* ---- Modifiers */

int position_in(const char *set, const char *word) {
    for (int position = 0;; position++, set++) {
        const char *letter = word;
        while (*letter && *letter == *set)
            letter++, set++;
        const char *end = set;
        while (*end && *end != '|' && *end != ' ' && *end != '?')
            end++;
        if (!*letter && end == set)
            return position;
        if (*end != '|')
            return -1;
        set = end;
    }
}

/* Takes the first untaken modifier that is in the set, and returns it. */
static const char *take_word(Decoder *decoder, const char *set) {
    for (int i = 0; i < decoder->instruction->modifiers.count; i++) {
        const char *modifier = decoder->instruction->modifiers.items[i];
        if (!(decoder->taken >> i & 1) && position_in(set, modifier) >= 0) {
            decoder->taken |= (uint64_t)1 << i;
            return modifier;
        }
    }
    return NULL;
}

static const char *need_word(Decoder *decoder, const char *set) {
    const char *word = take_word(decoder, set);
    if (!word)
        decode_fail(decoder, "the emulator expects the modifier %s", set);
    return word;
}

int take_one(Decoder *decoder, const char *set) {
    const char *word = take_word(decoder, set);
    return word ? position_in(set, word) : -1;
}

int need_one(Decoder *decoder, const char *set) {
    return position_in(set, need_word(decoder, set));
}

bool take(Decoder *decoder, const char *set) {
    return take_word(decoder, set) != NULL;
}

PtxType take_type(Decoder *decoder, const char *set) {
    const char *word = take_word(decoder, set);
    return word ? ptx_type_named(word) : PTX_NO_TYPE;
}

PtxType need_type(Decoder *decoder, const char *set) {
    return ptx_type_named(need_word(decoder, set));
}

PtxSpace take_space(Decoder *decoder, const char *set) {
    const char *word = take_word(decoder, set);
    return word ? ptx_space_named(word) : PTX_GENERIC;
}

void need_shape(Decoder *decoder, int *m, int *n, int *k) {
    FOR_EACH (const char *, modifier, decoder->instruction->modifiers) {
        int *extents[] = {m, n, k}, found = 0;
        char *at = (char *)*modifier;
        while (found < 3 && at[0] == "mnk"[found] && at[1] > '0' && at[1] <= '9') {
            long extent = strtol(at + 1, &at, 10);
            *extents[found++] = extent < 1024 ? (int)extent : 1024;
        }
        if (found == 3 && !*at && take(decoder, *modifier))
            return;
    }
    decode_fail(decoder, "the emulator expects a shape, such as m16n8k16");
}

int take_memory_hints(Decoder *decoder) {
    take(decoder, "weak|volatile|relaxed|acquire|release|acq_rel");
    take(decoder, "cta|cluster|gpu|sys");
    if (ptx_has_modifier(decoder->instruction, "L2::256B") ||
        ptx_has_modifier(decoder->instruction, "L2::cache_hint"))
        need_target(decoder, 80, 74);
    if (decoder->op.flags & FLAG_CLUSTER)
        need_target(decoder, 90, 78);
    take(decoder, "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|"
                  "L1::no_allocate");
    take(decoder, "L2::evict_normal|L2::evict_first|L2::evict_last");
    take(decoder, "L2::64B|L2::128B|L2::256B");
    return take(decoder, "L2::cache_hint");
}

bool all_modifiers_taken(const Decoder *decoder) {
    return decoder->taken == low_bits(decoder->instruction->modifiers.count);
}

void need_target(Decoder *decoder, int target, int version) {
    if (decoder->image->target < target)
        decode_fail(decoder, "this needs .target sm_%d or later", target);
    if (decoder->image->ptx->version < version)
        decode_fail(decoder, "this needs .version %d.%d or later", version / 10, version % 10);
}

void need_family(Decoder *decoder, int family, int version) {
    const Image *image = decoder->image;
    if (!image->suffix || (family ? image->target / 10 != family / 10 : image->target < 100))
        decode_fail(decoder, "this needs a target such as sm_%df", family ? family : 100);
    need_target(decoder, family, version);
}

static uint32_t flags_of(const PtxInstruction *instruction) {
#define X(name, text) text "|"
    static const char names[] = OP_FLAGS(X);
#undef X
    uint32_t flags = 0;
    FOR_EACH (const char *, modifier, instruction->modifiers) {
        int position = position_in(names, *modifier);
        flags |= position < 0 ? 0 : 1U << position;
    }
    return flags;
}

/* ---- Emitting */

static void start_op(Decoder *decoder) {
    const PtxInstruction *instruction = decoder->instruction;
    decoder->op = (Op){.instruction = instruction, .function = decoder->routine->function};
    decoder->op.flags = flags_of(instruction);
    decoder->op.is_mov = ptx_is(instruction, "mov");
    decoder->in.count = decoder->out.count = 0;
    decoder->jumps = false;
    if (instruction->guard >= 0) {
        if (decoder->routine->function->registers.items[instruction->guard].type != PTX_PRED)
            decode_fail(decoder, "its guard is not a predicate");
        decoder->op.guard = decoder->routine->slots[instruction->guard];
        decoder->op.guard_flip = instruction->guard_negated ? ALL_LANES : 0;
    }
}

/* Fast paths read as many inputs as any of them needs, so there are always that many. */
static const Operand *keep_operands(Decoder *decoder, const Operand *operands, int count) {
    Operand *kept =
        NEW_ARRAY(decoder->arena, Operand, count > MAX_SCALAR_INPUTS ? count : MAX_SCALAR_INPUTS);
    for (int i = 0; i < count; i++)
        kept[i] = operands[i];
    return kept;
}

void emit(Decoder *decoder, Handler *handler) {
    Program *program = decoder->program;
    Op op = decoder->op;
    if (program->ops.count == MAX_OPS - 1)
        decode_fail(decoder, "the kernel has more than %d instructions", MAX_OPS);
    op.run = handler;
    op.in = keep_operands(decoder, decoder->in.items, op.in_count = decoder->in.count);
    op.out = keep_operands(decoder, decoder->out.items, op.out_count = decoder->out.count);
    if (decoder->jumps)
        VEC_PUSH(decoder->arena, &decoder->jumping_ops, program->ops.count);
    VEC_PUSH(decoder->arena, &program->ops, op);
    start_op(decoder);
}

/* ---- The walk */

static Family *find_family(const PtxInstruction *instruction) {
    if (ptx_has_modifier(instruction, "cc"))
        return decode_carry;
    if (position_in("st|red", instruction->opcode) >= 0 && ptx_has_modifier(instruction, "async"))
        return decode_remote_store;
    for (int i = 0; i < COUNT_OF(families); i++)
        if (position_in(families[i].opcodes, instruction->opcode) >= 0)
            return families[i].decode;
    return NULL;
}

static void begin_instruction(Decoder *decoder, const PtxInstruction *instruction) {
    decoder->instruction = instruction;
    decoder->taken = 0;
    decoder->scratch_used = 0;
    if (instruction->modifiers.count >= 64)
        decode_fail(decoder, "it has too many modifiers");
    start_op(decoder);
}

static void decode_instruction(Decoder *decoder, const PtxInstruction *instruction) {
    int first = decoder->program->ops.count;
    begin_instruction(decoder, instruction);
    Family *family = find_family(instruction);
    if (family)
        family(decoder);
    else if (!decode_lanewise(decoder))
        decode_fail(decoder, "the emulator does not know this instruction");
    if (!all_modifiers_taken(decoder))
        decode_fail(decoder, "the emulator does not know the modifier .%s here",
                    instruction->modifiers.items[__builtin_ctzll(~decoder->taken)]);
    decoder->program->ops.items[first].starts_instruction = true;
}

static void decode_routine(Decoder *decoder, const Routine *routine) {
    const PtxFunction *function = routine->function;
    Program *program = decoder->program;
    int count = function->instructions.count;
    PtxInstruction *last = NEW(decoder->arena, PtxInstruction);
    *last = (PtxInstruction){.name = "ret", .opcode = "ret", .guard = -1, .line = function->line};

    decoder->routine = routine;
    decoder->first_ops[function->index] = program->ops.count;
    decoder->instruction_ops = NEW_ARRAY(decoder->arena, int, count + 1);
    decoder->jumping_ops.count = 0;
    begin_instruction(decoder, last);
    decode_prologue(decoder);
    for (int i = 0; i <= count; i++) {
        decoder->instruction_ops[i] = program->ops.count;
        decode_instruction(decoder, i < count ? &function->instructions.items[i] : last);
    }
    VEC_LAST(program->ops).starts_instruction = false;
    FOR_EACH (int, index, decoder->jumping_ops) {
        Op *op = &program->ops.items[*index];
        op->target = decoder->instruction_ops[op->target];
    }
}

const Program *decode_kernel(Arena *arena, const Image *image, const PtxFunction *entry,
                             Report *report) {
    Decoder *const decoder = NEW(arena, Decoder);
    *decoder = (Decoder){.arena = arena,
                         .image = image,
                         .program = NEW(arena, Program),
                         .report = report,
                         .constants.arena = arena,
                         .specials.arena = arena};
    decoder->program->entry = entry;
    decoder->program->constant_bank = image->constant_bank;
    if (setjmp(decoder->on_error))
        return NULL;
    lay_out_program(decoder);
    FOR_EACH (Routine *, routine, decoder->routines)
        decode_routine(decoder, *routine);
    return decoder->program;
}
