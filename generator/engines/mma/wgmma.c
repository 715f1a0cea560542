/* wgmma, by which four warps multiply an operand in shared memory.
 *
 * It adds into its registers in place, and goes on doing so after it is issued. So an accumulator
 * is copied into registers of its own, unless it is still pending from an earlier dot, and is read
 * again only by copies made after the wait. ptxas removes all of those copies. */
#include "generator/engines/mma/descriptors.h"
#include "generator/engines/mma/mma.h"

enum { M_BITS = 6, WIDEST_N_BITS = 8 };

/* ---- Planning ---- */

static const char *plan_sides(Unit *unit, Value *value, DotContext *context, bool anyhow,
                              Layout *layout) {
    const AxisTable *table = &unit->graph->axes;
    Dot *dot = value->dot;
    const MatrixInstruction *instruction = dot->instruction;
    if (!instruction->warpgroup_types)
        return "it has no form for factors of these two types";
    if (dot->m.count < M_BITS || VEC_LAST(dot->n) == NO_BIT)
        return "the tile is smaller than 64 x 8";
    Layout warps = spread_batches(unit, value, WARPGROUP_BITS);
    warps.thread[LANE_BITS] = dot->m.items[instruction->shape->m_bits];
    warps.thread[LANE_BITS + 1] = dot->m.items[instruction->shape->m_bits + 1];
    spread_warps(unit, &warps, (const Bits *[]){&dot->m, &dot->n},
                 (int[]){M_BITS, instruction->shape->n_bits}, true);
    /* Sums that are moved into f32 as they go need their registers twice. One that starts from zero
     * and is short enough need not be moved. */
    uint32_t run = slices_summed_apart(unit, dot);
    bool apart = run && (!is_number(value->operands[0], 0) || 1U << dot_slices(dot).count > run);
    int n_bits = 0;
    while (n_bits < dot->n.count && n_bits < WIDEST_N_BITS - 2 * apart &&
           layout_find(&warps, dot->n.items[n_bits]) < 0)
        n_bits++;
    if (!place_operand(unit, value, 1, n_bits, anyhow))
        return string_format(unit->graph->arena,
                             "%s is no plain load along the summed axis or, in 16 bits, across it",
                             describe_tile(unit, value->operands[2]));
    place_operand(unit, value, 0, M_BITS, false);
    int registers = (1 << (register_bits(table, &warps, value->axes).count - LANE_BITS)) +
                    (apart << (n_bits - 1)) + SPARE_REGISTERS;
    if (!dot->swizzle_widths[0])
        registers += type_bytes(instruction->a)
                         << register_bits(table, &warps, value->operands[1]->axes).count >>
                     (LANE_BITS + 2);
    if (registers > BLOCK_REGISTERS >> unit->graph->thread_bits || registers > MOST_REGISTERS)
        return "the accumulator does not fit in registers";
    Budget budget = context->budget;
    charge_in_place(&budget, unit->graph, value, true);
    if (!is_within_budget(&budget) && unit->schedule->engine != ENGINE_WGMMA)
        return "the operands do not fit in shared memory";
    dot->instruction_n_bits = n_bits;
    dot->asynchronous = !apart;
    *layout = add_lanes(dot, warps);
    return NULL;
}

static const char *plan(Unit *unit, Value *value, DotContext *context, Layout *layout) {
    return plan_either_way(unit, value, context, layout, plan_sides);
}

static const char *describe(Unit *unit, const Value *value) {
    return string_format(unit->graph->arena, "m64n%d, %s", 1 << value->dot->instruction_n_bits,
                         value->dot->instruction->warpgroup_types);
}

/* ---- Lowering ---- */

typedef struct Multiplier {
    Lowerer *lowerer;
    const Dot *dot;
    Runs blocks; /* of the accumulator */
    int sums;    /* in a block */
    Bits slices;
    SharedOperand sides[2];
    const Tile *first; /* operand, if it is in registers */
    Value **words;     /* of that, by block and slice */
    const Instruction *instruction;
} Multiplier;

/* Packs some slices of a first operand that is in registers, which must precede the fence. */
static void pack_fragments(const Multiplier *multiplier, uint32_t first, uint32_t end) {
    Lowerer *lowerer = multiplier->lowerer;
    const Dot *dot = multiplier->dot;
    const Tile *tile = multiplier->first;
    Bits fragment = fragment_bits(dot, dot->instruction->shape->a.elements);
    Renumbering within = renumbering(&fragment, &tile->registers),
                by_slice = renumbering(&multiplier->slices, &tile->registers);
    Renumbering by_block = renumbering(&multiplier->blocks.others, &tile->registers);
    for (uint32_t i = first * multiplier->blocks.count; i < end * multiplier->blocks.count; i++) {
        Call call = {.count = 0};
        uint32_t base = renumber(&by_block, i % multiplier->blocks.count) |
                        renumber(&by_slice, i / multiplier->blocks.count);
        pack_words(lowerer->graph, words_for(dot->instruction->a, 1 << fragment.count),
                   tile->elements, base, &within, &call);
        for (int word = 0; word < MOST_WORDS; word++)
            multiplier->words[i * MOST_WORDS + (uint32_t)word] =
                emit_copy(lowerer, call.operands[word]);
    }
}

/* Readies the registers for some slices' instructions. */
static void fence(const Multiplier *multiplier, uint32_t first, uint32_t end) {
    if (multiplier->first)
        pack_fragments(multiplier, first, end);
    emit_effect(multiplier->lowerer, "wgmma.fence.sync.aligned;");
}

static const Instruction *choose_instruction(const Multiplier *multiplier) {
    Arena *arena = multiplier->lowerer->graph->arena;
    const Dot *dot = multiplier->dot;
    const MatrixInstruction *row = dot->instruction;
    int next = multiplier->sums + (multiplier->words ? MOST_WORDS : 1);
    Text text = {.arena = arena};
    text_printf(&text, "wgmma.mma_async.sync.aligned.m%dn%dk%d.%s %s, ", 1 << M_BITS,
                1 << dot->instruction_n_bits, 1 << row->shape->k_bits, row->warpgroup_types,
                register_list(arena, '$', 0, multiplier->sums));
    text_append(&text, multiplier->words ? register_list(arena, '$', multiplier->sums, MOST_WORDS)
                                         : string_format(arena, "$%d", multiplier->sums));
    text_printf(&text, ", $%d, $%d%s", next, next + 1,
                !type_is_float(row->a) ? ""
                : dot->negated         ? ", -1, 1"
                                       : ", 1, 1");
    for (int side = multiplier->words != NULL; side < 2 && type_bytes(row->a) == 2; side++)
        text_printf(&text, ", %d", dot->transposed[side]);
    text_append(&text, ";");
    Instruction *instruction = NEW(arena, Instruction);
    *instruction = effect(text_string(&text));
    return instruction;
}

static Value **block_of(const Multiplier *multiplier, Value **sums, uint32_t block, int element) {
    return &sums[renumber(&multiplier->blocks.starts, block) |
                 renumber(&multiplier->blocks.within, (uint32_t)element)];
}

/* With `fresh` it sets the block's accumulator rather than adding to it. */
static void multiply(const Multiplier *multiplier, Value **sums, uint32_t block, uint32_t slice,
                     bool fresh) {
    Lowerer *lowerer = multiplier->lowerer;
    Value **operands = NEW_ARRAY(lowerer->graph->arena, Value *, multiplier->sums + MOST_WORDS + 2);
    int count = 0;
    for (; count < multiplier->sums; count++)
        operands[count] = *block_of(multiplier, sums, block, count);
    for (uint32_t word = 0; multiplier->words && word < MOST_WORDS; word++)
        operands[count++] =
            multiplier->words[(slice * multiplier->blocks.count + block) * MOST_WORDS + word];
    for (int side = multiplier->words != NULL; side < 2; side++)
        operands[count++] = descriptor(lowerer, &multiplier->sides[side], block, slice, 0);
    operands[count++] = boolean(lowerer->graph, !fresh);
    pinned_value(lowerer->graph, (Value){VALUE_INSTRUCTION, .instruction = multiplier->instruction,
                                         .operands = operands, .count = count});
}

static void commit(Lowerer *lowerer) {
    emit_effect(lowerer, "wgmma.commit_group.sync.aligned;");
}

static void wait_until(Lowerer *lowerer, int pending) {
    emit_effect(lowerer,
                string_format(lowerer->graph->arena, "wgmma.wait_group.sync.aligned %d;", pending));
}

static void copy_all(Lowerer *lowerer, Tile *tile) {
    for (uint32_t i = 0; i < tile_size(tile); i++)
        tile->elements[i] = emit_copy(lowerer, tile->elements[i]);
}

/* Sums a few slices of one block at a time from zero, and adds each such sum in full precision. */
static void multiply_apart(const Multiplier *multiplier, Tile *tile, uint32_t run) {
    Lowerer *lowerer = multiplier->lowerer;
    Value **apart = NEW_ARRAY(lowerer->graph->arena, Value *, tile_size(tile));
    for (uint32_t first = 0, count = 1U << multiplier->slices.count; first < count; first += run) {
        for (uint32_t block = 0; block < multiplier->blocks.count; block++) {
            for (int i = 0; i < multiplier->sums; i++)
                *block_of(multiplier, apart, block, i) = emit_unary(lowerer, "", TYPE_F32, NULL);
            fence(multiplier, first, block ? first : first + run < count ? first + run : count);
            for (uint32_t slice = first; slice < first + run && slice < count; slice++)
                multiply(multiplier, apart, block, slice, slice == first);
            commit(lowerer);
            wait_until(lowerer, 0);
            for (int i = 0; i < multiplier->sums; i++) {
                Value **sum = block_of(multiplier, tile->elements, block, i);
                *sum = binary(lowerer->graph, OP_ADD, *sum,
                              emit_copy(lowerer, *block_of(multiplier, apart, block, i)));
                append_op(lowerer->graph, lowerer->graph->current, *sum);
            }
        }
    }
}

/* A first operand that is still to be worked out goes a slice at a time, so that the work on each
 * runs beside the instructions for those before it. */
static void multiply_all(const Multiplier *multiplier, const Value *value, Tile *tile) {
    Lowerer *lowerer = multiplier->lowerer;
    bool fresh = is_number(value->operands[0], 0);
    for (uint32_t i = 0; i < tile_size(tile) && !is_pending(value->operands[0]); i++)
        tile->elements[i] = fresh ? emit_unary(lowerer, "", value->type, NULL)
                                  : emit_copy(lowerer, tile->elements[i]);
    uint32_t count = 1U << multiplier->slices.count, run = !value->operands[1]->pinned ? 1 : count;
    for (uint32_t slice = 0; slice < count; slice++) {
        if (slice % run == 0)
            fence(multiplier, slice, slice + run);
        bool absent = is_always_absent(lowerer->axes, &multiplier->slices, slice);
        for (uint32_t block = 0; !absent && block < multiplier->blocks.count; block++)
            multiply(multiplier, tile->elements, block, slice, fresh && !slice);
    }
    commit(lowerer);
}

static void lower_dot(Lowerer *lowerer, Value *value) {
    const Dot *dot = value->dot;
    const MatrixShape *shape = dot->instruction->shape;
    Tile *tile = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    Bits fragment = fragment_bits(dot, shape->c.elements);
    for (int i = shape->n_bits; i < dot->instruction_n_bits; i++)
        bits_push(&fragment, dot->n.items[i]);
    Multiplier multiplier = {lowerer, dot, runs_along(&tile->registers, &fragment),
                             1 << fragment.count, .slices = dot_slices(dot)};
    for (int side = 0; side < 2; side++) {
        if (space_of(value->operands[1 + side]) != SPACE_REGISTERS)
            multiplier.sides[side] =
                find_shared_operand(lowerer, value, side, value->layout, &multiplier.blocks.others);
        else
            multiplier.first = lower_value(lowerer, value->operands[1], &dot->a);
    }
    if (multiplier.first)
        multiplier.words =
            NEW_ARRAY(lowerer->graph->arena, Value *,
                      multiplier.blocks.count * MOST_WORDS << multiplier.slices.count);
    multiplier.instruction = choose_instruction(&multiplier);
    lowerer->graph->location = value->location;
    uint32_t run = dot->asynchronous ? 0 : slices_summed_apart(lowerer->unit, dot);
    if (run)
        multiply_apart(&multiplier, tile, run);
    else
        multiply_all(&multiplier, value, tile);
    define_tile(lowerer, value, tile);
}

static void lower(Lowerer *lowerer, Value *value) {
    if (value->kind == VALUE_DOT) {
        lower_dot(lowerer, value);
        return;
    }
    Tile *accumulator = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    wait_until(lowerer, (int)value->constant.integer);
    copy_all(lowerer, accumulator);
    define_tile(lowerer, value, accumulator);
}

const MmaEngine wgmma_engine = {"wgmma",
                                ENGINE_WGMMA,
                                VALUE_DOT,
                                HAS_WGMMA,
                                .reads_async_proxy = true,
                                .a = IN(REGISTERS) | IN(SHARED) | IN(CLUSTER),
                                .b = IN(SHARED) | IN(CLUSTER),
                                .plan = plan,
                                .describe = describe,
                                .lower = lower};
