/* mma.sync, which takes any dot: one instruction for each setting of the register bits that the
 * instruction's own fragments leave over. */
#include "generator/codegen/lowerer.h"
#include "generator/engines/mma/mma.h"

#include <string.h>

/* ---- Planning ---- */

static bool is_computed(const Value *operand) {
    return operand->axes && !operand->pinned && operand->kind != VALUE_LOAD;
}

static const char *plan(Unit *unit, Value *value, DotContext *context, Layout *layout) {
    Dot *dot = value->dot;
    find_sides(unit, value, context, should_swap(&unit->graph->axes, value, context));
    const MatrixShape *shape = dot->instruction->shape;
    if (dot->runs && !unit_has(unit, HAS_SCALED_MMA_SYNC))
        return "it takes scales only on sm_120f";
    if (type_is_fp8(dot->instruction->a))
        unit_has(unit, HAS_FP8_MMA_SYNC);
    /* Where one dot feeds the next, each warp keeps whole rows. */
    bool keeps_rows = context->held[0] || context->held[1] ||
                      (value->operands[2]->axes & ~value->operands[1]->axes & context->summed);
    Layout warps = spread_batches(unit, value, LANE_BITS);
    /* An operand that is worked out from its loads goes to one warp, if that leaves it enough. */
    bool computed[] = {is_computed(value->operands[1]), is_computed(value->operands[2])};
    const Bits *side = computed[0] ? &dot->m : &dot->n;
    if (!keeps_rows && computed[0] != computed[1])
        spread_warps(unit, &warps, (const Bits *[]){side, &(Bits){0}}, (int[]){shape->m_bits, 0},
                     true);
    spread_warps(unit, &warps, (const Bits *[]){&dot->m, &dot->n},
                 (int[]){shape->m_bits, shape->n_bits}, keeps_rows);
    *layout = add_lanes(dot, warps);
    if (dot->runs) { /* the first lanes of each quad have them */
        dot->a_scales = dot->a, dot->b_scales = dot->b;
        dot->a_scales.thread[0] = dot->m.items[shape->m_bits - 1];
        dot->a_scales.thread[1] = dot->b_scales.thread[0] = dot->b_scales.thread[1] = NO_BIT;
    }
    return NULL;
}

static const char *describe(Unit *unit, const Value *value) {
    (void)unit;
    return value->dot->instruction->mnemonic;
}

/* ---- Lowering ---- */

typedef struct Operand {
    const Tile *tile;
    Words words;
    Renumbering within, by_block, by_slice;
} Operand;

typedef struct Multiplier {
    Lowerer *lowerer;
    const Dot *dot;
    Instruction instruction;
    Operand a, b, scales[2];
    Words sums;
    Runs blocks; /* of the result */
} Multiplier;

static Operand find_operand(Multiplier *multiplier, const Value *value, int side,
                            const Bits *slices) {
    const Dot *dot = value->dot;
    const MatrixShape *shape = dot->instruction->shape;
    Bits fragment = fragment_bits(dot, (side ? &shape->b : &shape->a)->elements);
    const Tile *tile =
        lower_value(multiplier->lowerer, value->operands[1 + side], side ? &dot->b : &dot->a);
    return (Operand){tile, words_for(value->operands[1 + side]->type, 1 << fragment.count),
                     renumbering(&fragment, &tile->registers),
                     renumbering(&multiplier->blocks.others, &tile->registers),
                     renumbering(slices, &tile->registers)};
}

/* Its slices number the words of its scales. */
static Operand find_scales(Multiplier *multiplier, const Value *value, int side) {
    Bits runs = axis_bits(multiplier->lowerer->axes, value->dot->runs), word = runs;
    word.count = 2;
    runs = bits_without(&runs, &word);
    Value *scales = value->operands[AT_SCALES + side];
    const Tile *tile =
        lower_value(multiplier->lowerer, scales, operand_layout(value, AT_SCALES + side));
    return (Operand){tile, words_for(scales->type, 4), renumbering(&word, &tile->registers),
                     renumbering(&multiplier->blocks.others, &tile->registers),
                     renumbering(&runs, &tile->registers)};
}

static void add_fragment(Graph *graph, const Operand *operand, uint32_t block, uint32_t slice,
                         Call *call) {
    uint32_t base = renumber(&operand->by_block, block) | renumber(&operand->by_slice, slice);
    pack_words(graph, operand->words, operand->tile->elements, base, &operand->within, call);
}

/* Adds one slice's products to one block of `sums`. */
static void multiply(const Multiplier *multiplier, uint32_t block, uint32_t slice, Value **sums) {
    Graph *graph = multiplier->lowerer->graph;
    uint32_t start = renumber(&multiplier->blocks.starts, block);
    Call call = {.instruction = multiplier->instruction};
    Value *results[MOST_WORDS];
    add_fragment(graph, &multiplier->a, block, slice, &call);
    for (int i = 0; i < call.count; i++)
        call.operands[i] = with_sign(graph, multiplier->dot, call.operands[i]);
    add_fragment(graph, &multiplier->b, block, slice, &call);
    pack_words(graph, multiplier->sums, sums, start, &multiplier->blocks.within, &call);
    uint32_t scale = slice * (uint32_t)multiplier->dot->instruction->scales;
    for (int side = 0; multiplier->dot->runs && side < 2; side++)
        add_fragment(graph, &multiplier->scales[side], block, scale / 4, &call);
    if (multiplier->dot->runs)
        call.instruction.text = string_format(
            graph->arena, "%s, $%d, {%u, 0}, $%d, {%u, 0};",
            string_slice(graph->arena, call.instruction.text, strlen(call.instruction.text) - 1),
            call.count - 2, scale % 4, call.count - 1, scale % 4);
    emit_call(multiplier->lowerer, call, PLACE_HERE, results);
    unpack_words(graph, multiplier->sums, results, sums, start, &multiplier->blocks.within);
}

/* Sums a run of slices from zero, and only then adds that to the block in full precision. */
static void multiply_apart(const Multiplier *multiplier, uint32_t block, uint32_t first,
                           uint32_t count, Value **sums, Value **apart) {
    Graph *graph = multiplier->lowerer->graph;
    uint32_t start = renumber(&multiplier->blocks.starts, block);
    for (uint32_t i = 0; i < (uint32_t)multiplier->sums.elements; i++)
        apart[start | renumber(&multiplier->blocks.within, i)] =
            integer(graph, multiplier->sums.type, 0);
    for (uint32_t slice = first; slice < first + count; slice++)
        multiply(multiplier, block, slice, apart);
    for (uint32_t i = 0; i < (uint32_t)multiplier->sums.elements; i++) {
        uint32_t at = start | renumber(&multiplier->blocks.within, i);
        if (!apart[at]) /* a padded side names an element twice */
            continue;
        sums[at] = binary(graph, OP_ADD, sums[at], apart[at]);
        append_op(graph, graph->current, sums[at]);
        apart[at] = NULL;
    }
}

static void lower(Lowerer *lowerer, Value *value) {
    Arena *arena = lowerer->graph->arena;
    const Dot *dot = value->dot;
    const MatrixInstruction *instruction = dot->instruction;
    Tile *tile = lower_copy_of(lowerer, value, value->operands[0], value->layout);
    Bits fragment = fragment_bits(dot, instruction->shape->c.elements), slices = dot_slices(dot);
    Multiplier multiplier = {lowerer, dot, .sums = words_for(value->type, 1 << fragment.count),
                             .blocks = runs_along(&tile->registers, &fragment)};
    multiplier.a = find_operand(&multiplier, value, 0, &slices);
    multiplier.b = find_operand(&multiplier, value, 1, &slices);
    for (int side = 0; dot->runs && side < 2; side++)
        multiplier.scales[side] = find_scales(&multiplier, value, side);
    int a = multiplier.a.words.count, b = multiplier.b.words.count, c = multiplier.sums.count;
    multiplier.instruction =
        giving(string_format(arena, "%s %s, %s, %s, %s;", instruction->mnemonic,
                             register_list(arena, '#', 0, c), register_list(arena, '$', 0, a),
                             register_list(arena, '$', a, b), register_list(arena, '$', a + b, c)),
               c, value->type);

    lowerer->graph->location = value->location;

    uint32_t count = 1U << slices.count;
    uint32_t run = slices_summed_apart(lowerer->unit, dot);
    Value **apart = run ? NEW_ARRAY(arena, Value *, tile_size(tile)) : NULL;
    for (uint32_t slice = 0; slice < count; slice += run ? run : 1) {
        for (uint32_t block = 0; block < multiplier.blocks.count; block++) {
            if (is_always_absent(lowerer->axes, &slices, slice) ||
                is_always_absent(lowerer->axes, &multiplier.blocks.others, block))
                continue;
            if (run)
                multiply_apart(&multiplier, block, slice, run < count ? run : count, tile->elements,
                               apart);
            else
                multiply(&multiplier, block, slice, tile->elements);
        }
    }
    define_tile(lowerer, value, tile);
}

const MmaEngine mma_sync_engine = {"mma",
                                   ENGINE_MMA,
                                   VALUE_DOT,
                                   .a = IN(REGISTERS),
                                   .b = IN(REGISTERS),
                                   .scales = IN(REGISTERS),
                                   .fewest_registers = 32,
                                   .plan = plan,
                                   .describe = describe,
                                   .lower = lower};
