/* The sides, fragments and warps of a dot. */
#include "generator/analysis/affine.h"
#include "generator/analysis/vector.h"
#include "generator/engines/mma/mma.h"

Bits fragment_bits(const Dot *dot, const char *list) {
    Bits bits = {0};
    for (const char *at = list; *list && (at == list || at[-1]); at += 3) {
        const Bits *side = *at == 'm' ? &dot->m : *at == 'n' ? &dot->n : &dot->k;
        bits_push(&bits, side->items[at[1] - '0']);
    }
    return bits;
}

Bits dot_slices(const Dot *dot) {
    Bits slices = {0};
    for (int i = dot->instruction->shape->k_bits; i < dot->k.count; i++)
        bits_push(&slices, dot->k.items[i]);
    return slices;
}

uint32_t slices_summed_apart(const Unit *unit, const Dot *dot) {
    const MatrixInstruction *instruction = dot->instruction;
    return unit->schedule->fast_fp8
               ? 0
               : (uint32_t)instruction->exact_terms >> instruction->shape->k_bits;
}

Bits side_bits(const AxisTable *table, AxisSet axes, AxisSet first, int length) {
    Bits bits = axis_bits(table, axes & first), all = axis_bits(table, axes);
    bits_merge(&bits, &all);
    while (bits.count < length)
        bits_push(&bits, NO_BIT);
    return bits;
}

void spread_warps(Unit *unit, Layout *layout, const Bits *lists[2], const int floor[2],
                  bool first_only) {
    int left[2] = {lists[0]->count, lists[1]->count};
    for (int side = 0; side < 2; side++) {
        while (left[side] && lists[side]->items[left[side] - 1] != NO_BIT &&
               layout_find(layout, lists[side]->items[left[side] - 1]) >= 0)
            left[side]--;
    }
    for (int i = LANE_BITS; i < unit->graph->thread_bits; i++) {
        bool can[2] = {left[0] > floor[0], left[1] > floor[1]};
        int side = !can[0] || (can[1] && !first_only && left[1] > left[0]);
        if (layout->thread[i] == NO_BIT && can[side])
            layout->thread[i] = lists[side]->items[--left[side]];
    }
}

bool should_swap(const AxisTable *table, const Value *value, const DotContext *context) {
    AxisSet m = value->axes & ~value->operands[2]->axes,
            n = value->axes & ~value->operands[1]->axes;
    int m_bits = count_axis_bits(table, m), n_bits = count_axis_bits(table, n);
    int needed = value->dot->instruction->shape->m_bits;
    /* A result lies in its lanes as a first operand does, with n for k. */
    if (context->held[0] != context->held[1])
        return context->held[1];
    if (!(m & context->summed) != !(n & context->summed))
        return m & context->summed;
    if ((m_bits < needed || n_bits < needed) && m_bits != n_bits)
        return m_bits < n_bits;
    return (m & context->minor) && !(n & context->minor);
}

static Layout with_lanes(const Dot *dot, Layout layout, const Fragment *fragment) {
    Bits lanes = fragment_bits(dot, fragment->lanes);
    for (int i = 0; i < LANE_BITS; i++)
        layout.thread[i] = lanes.items[i];
    return layout;
}

/* Any order gives the sum, and that of an operand in memory lets it be copied as it lies. */
static Bits summed_bits(Graph *graph, const Value *dot) {
    AxisSet summed = dot->dot->summed;
    for (int i = 1; i <= 2; i++) {
        const Value *load = dot->operands[i];
        for (int n = 0; load->kind == VALUE_LOAD && n < load->transfer->subscripts.count; n++) {
            if (load->transfer->subscripts.items[n]->axes == summed)
                return index_bits(graph, load->transfer->subscripts.items[n], summed);
        }
    }
    return axis_bits(&graph->axes, summed);
}

void find_sides(Unit *unit, Value *value, const DotContext *context, bool swap) {
    const AxisTable *table = &unit->graph->axes;
    Dot *dot = value->dot;
    Value *a = value->operands[1 + swap], *b = value->operands[2 - swap];
    value->operands[1] = a, value->operands[2] = b;
    if (swap && dot->runs) {
        Value *scales = value->operands[AT_SCALES];
        value->operands[AT_SCALES] = value->operands[AT_SCALES + 1];
        value->operands[AT_SCALES + 1] = scales;
    }
    if (dot->instruction->a != a->type)
        dot->instruction = mirrored_instruction(dot->instruction);
    dot->m =
        side_bits(table, value->axes & ~b->axes, context->minor, dot->instruction->shape->m_bits);
    dot->n =
        side_bits(table, value->axes & ~a->axes, context->minor, dot->instruction->shape->n_bits);
    dot->k = summed_bits(unit->graph, value);
}

Layout spread_batches(Unit *unit, const Value *value, int first) {
    Layout warps = {{0}};
    Bits batch = axis_bits(&unit->graph->axes,
                           value->operands[1]->axes & value->operands[2]->axes & value->axes);
    for (int i = 0; i < batch.count && first + i < unit->graph->thread_bits; i++)
        warps.thread[first + i] = batch.items[i];
    return warps;
}

bool place_operand(Unit *unit, Value *value, int side, int side_bits, bool anyhow) {
    Dot *dot = value->dot;
    const Value *load = value->operands[1 + side];
    int bytes = type_bytes(load->type);
    Bits vector = {0};
    while (anyhow && is_operation(load, OP_CAST))
        load = load->operands[0];
    if (load->kind == VALUE_LOAD && !load->pinned)
        vector = widest_vector(unit, load, &(Layout){{0}}, MAX_TILE_BITS).bits;
    bool copies = bytes << vector.count >= 4;
    bool across = copies && bytes == 2 && bits_start_with(side ? &dot->n : &dot->m, &vector) &&
                  bytes << side_bits >= NARROWEST_SWIZZLE;
    int width = bytes << (across ? side_bits : dot->k.count);
    dot->transposed[side] = across;
    dot->swizzle_widths[side] = width < WIDEST_SWIZZLE ? width : WIDEST_SWIZZLE;
    if (across || anyhow || (copies && bits_start_with(&dot->k, &vector)))
        return true;
    dot->swizzle_widths[side] = 0;
    return false;
}

/* Whether a dot takes another's result as an operand, or gives one to another. */
static bool is_chained(const Value *value, const DotContext *context) {
    return context->held[0] || context->held[1] ||
           ((value->operands[1]->axes ^ value->operands[2]->axes) & context->summed);
}

/* In a chain of dots the order is set, and it is better for threads to store the second operand
 * than for one dot to need another engine's layout. */
const char *plan_either_way(Unit *unit, Value *value, DotContext *context, Layout *layout,
                            SidesPlanner *plan_sides) {
    if (unit->plan->general)
        return "the general code counts on no alignment";
    if (unit->graph->thread_bits < WARPGROUP_BITS)
        return "a block has fewer than 4 warps";
    bool asked = unit->schedule->engine == value->dot->engine->key;
    bool anyhow = asked || is_chained(value, context);
    find_sides(unit, value, context, should_swap(&unit->graph->axes, value, context));
    const char *reason = plan_sides(unit, value, context, anyhow, layout);
    if (!reason || context->held[0] || context->held[1])
        return reason;
    find_sides(unit, value, context, true);
    return plan_sides(unit, value, context, asked, layout) ? reason : NULL;
}

Layout add_lanes(Dot *dot, Layout warps) {
    const MatrixShape *shape = dot->instruction->shape;
    dot->a = with_lanes(dot, warps, &shape->a);
    dot->b = with_lanes(dot, warps, &shape->b);
    return with_lanes(dot, warps, &shape->c);
}

Value *with_sign(Graph *graph, const Dot *dot, Value *word) {
    if (!dot->negated || type_is_float(word->type))
        return dot->negated ? unary(graph, OP_NEG, word) : word;
    if (dot->instruction->a == TYPE_U8)
        return with_integer(graph, OP_XOR, word, 0x88888888);
    return with_integer(graph, OP_XOR, word,
                        type_bits(dot->instruction->a) == 16 ? 0x80008000 : 0x80808080);
}
