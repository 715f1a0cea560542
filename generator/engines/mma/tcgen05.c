/* tcgen05, by which one thread multiplies into tensor memory for its block, or for a pair of them.
 *
 * Row m of an accumulator is lane m of tensor memory, so a thread holds part of one row, and a
 * row's reduction needs no shuffle. The second operand is in shared memory; the first is there or
 * in tensor memory.
 *
 * Where the threads that hold tiles issue a dot, it behaves as wgmma does: they meet, the first
 * issues, and all wait later. The `issuers` pass gives a plain product a warp of its own. */
#include "generator/engines/mma/descriptors.h"
#include "generator/engines/mma/mma.h"

enum {
    M_BITS = TENSOR_LANE_BITS,
    NARROWEST_N_BITS = 4,
    WIDEST_N_BITS = 8,
    FEWEST_COLUMN_BITS = 3, /* that a thread has of a row */
    RUN_BITS = 5,           /* the columns that it has side by side, if there are enough */
    MOST_REGISTER_BITS = 7
};

/* ---- Planning ---- */

/* Further warpgroups take batches, then further rows, and then runs of columns in turn. So an
 * epilogue can finish the first columns of all rows before it needs room for the next. */
static Layout with_columns(const Graph *graph, Layout layout, const Bits *columns) {
    int unused = 0;
    for (int i = WARPGROUP_BITS; i < graph->thread_bits; i++)
        unused += layout.thread[i] == NO_BIT;
    int next = columns->count - unused < RUN_BITS ? columns->count - unused : RUN_BITS;
    for (int i = WARPGROUP_BITS; i < graph->thread_bits && next >= FEWEST_COLUMN_BITS; i++) {
        if (layout.thread[i] == NO_BIT)
            layout.thread[i] = columns->items[next++];
    }
    return layout;
}

/* Each warp of a warpgroup has all the scales, a row to each lane. Further warpgroups share out the
 * runs, as far as those go. */
static Layout scales_layout(const Graph *graph, const Dot *dot, const Bits *side) {
    Layout layout = {{0}};
    Bits runs = axis_bits(&graph->axes, dot->runs);
    layout_fill(&layout, LANE_BITS, side);
    for (int i = WARPGROUP_BITS; i < graph->thread_bits && runs.count > 2; i++)
        layout.thread[i] = runs.items[--runs.count];
    return layout;
}

static int columns_of(const Graph *graph, const Value *tile) {
    return (int)(tile_bytes(graph, tile) >> TENSOR_LANE_BITS) / COLUMN_BYTES;
}

/* An accumulator that starts from zero is loaded as soon as its dot ends. */
static bool charge_columns(const Graph *graph, const Value *value, DotContext *context) {
    int operand = value->dot->swizzle_widths[0] ? 0 : columns_of(graph, value->operands[1]);
    bool passes = is_number(value->operands[0], 0);
    int passing = operand + passes * columns_of(graph, value);
    for (int i = AT_SCALES; i < value->count; i++) /* two stages, in each quarter of the lanes */
        context->lasting_columns +=
            2 * (int)(tile_bytes(graph, value->operands[i]) >> LANE_BITS) / COLUMN_BYTES;
    context->lasting_columns += !passes * columns_of(graph, value);
    if (passing > context->passing_columns)
        context->passing_columns = passing;
    return context->lasting_columns + context->passing_columns <= TENSOR_COLUMNS;
}

static const char *plan_sides(Unit *unit, Value *value, DotContext *context, bool anyhow,
                              Layout *layout) {
    const Graph *graph = unit->graph;
    Dot *dot = value->dot;
    if (!dot->instruction->tensor_kind)
        return "it has no form for factors of these two types";
    if (dot->m.count < M_BITS || dot->n.count < NARROWEST_N_BITS)
        return "the tile is smaller than 128 x 16";
    if (dot->runs && dot->n.count < M_BITS)
        return "with scales, the tile is smaller than 128 x 128";
    dot->a_scales = dot->runs ? scales_layout(graph, dot, &dot->m) : dot->a_scales;
    dot->b_scales = dot->runs ? scales_layout(graph, dot, &dot->n) : dot->b_scales;
    Layout rows = spread_batches(unit, value, WARPGROUP_BITS);
    layout_fill(&rows, graph->thread_bits, &dot->m);
    *layout = with_columns(graph, rows, &dot->n);
    dot->a = with_columns(graph, rows, &dot->k);
    if (layout->thread[graph->thread_bits - 1] == NO_BIT ||
        dot->a.thread[graph->thread_bits - 1] == NO_BIT)
        return "the tile is too small for so many warps";
    int register_count = register_bits(&graph->axes, layout, value->axes).count;
    if (register_count > MOST_REGISTER_BITS ||
        (1 << register_count) + SPARE_REGISTERS > BLOCK_REGISTERS >> graph->thread_bits)
        return "the accumulator does not fit in registers";
    dot->instruction_n_bits = dot->n.count < WIDEST_N_BITS ? dot->n.count : WIDEST_N_BITS;
    if (!place_operand(unit, value, 1, dot->instruction_n_bits, anyhow))
        return string_format(graph->arena,
                             "%s is no plain load along the summed axis or, in 16 bits, across it",
                             describe_tile(unit, value->operands[2]));
    place_operand(unit, value, 0, M_BITS, dot->runs || is_hoisted(graph, value->operands[1]));
    DotContext charged = *context;
    charge_in_place(&charged.budget, graph, value, true);
    if (!is_within_budget(&charged.budget) && unit->schedule->engine != ENGINE_TCGEN05)
        return "the operands do not fit in shared memory";
    if (!charge_columns(graph, value, &charged))
        return "the accumulators do not fit in tensor memory";
    if (!type_is_float(value->type) && !unit_has(unit, HAS_TCGEN05_INTEGERS))
        return "it multiplies integers only on sm_100a";
    charge_columns(graph, value, context);
    dot->asynchronous = true;
    return NULL;
}

static const char *plan(Unit *unit, Value *value, DotContext *context, Layout *layout) {
    return plan_either_way(unit, value, context, layout, plan_sides);
}

static const char *describe(Unit *unit, const Value *value) {
    return string_format(unit->graph->arena,
                         "m128n%d, kind::%s, with the accumulator in tensor memory",
                         1 << value->dot->instruction_n_bits, value->dot->instruction->tensor_kind);
}

/* ---- Lowering ---- */

/* The word that gives an instruction its types and its shape. */
static int64_t instruction_descriptor(const Dot *dot, int blocks, uint32_t scale) {
    enum { F32_SUMS = 1, I32_SUMS = 2 };
    const MatrixInstruction *row = dot->instruction;
    unsigned sums =
        row->scales ? scale % 4 << 4 | scale % 4 << 29 | (unsigned)(row->scale == TYPE_E8M0) << 23
                    : (type_is_float(row->sum) ? F32_SUMS : I32_SUMS) << 4;
    return sums | row->tensor_codes[0] << 7 | row->tensor_codes[1] << 10 |
           (unsigned)dot->negated << 13 | (unsigned)dot->transposed[0] << 15 |
           (unsigned)dot->transposed[1] << 16 | (1U << dot->instruction_n_bits) / 8 << 17 |
           ((unsigned)blocks << M_BITS) / 16 << 24;
}

/* The columns of the word that has a block's `scale`th scales. */
static void add_scales(Lowerer *lowerer, const Value *value, Value *stage, const Bits *blocks,
                       uint32_t block, uint32_t scale, Call *call) {
    Graph *graph = lowerer->graph;
    Bits runs = axis_bits(lowerer->axes, value->dot->runs);
    for (int i = AT_SCALES; i < value->count; i++) {
        const Buffer *buffer = value->operands[i]->buffer;
        Renumbering by_block = swizzle_offsets(&buffer->swizzle, blocks, COLUMN_BYTES),
                    by_scale = swizzle_offsets(&buffer->swizzle, &runs, COLUMN_BYTES);
        add_operand(call, with_integer(graph, OP_ADD,
                                       tensor_address(graph, lowerer->tensor_base, buffer, stage),
                                       renumber(&by_block, block) + renumber(&by_scale, scale)));
    }
}

/* Each descriptor is the first one plus a constant, which ptxas adds in one instruction. */
static Value *next_descriptor(Graph *graph, Value *first, const SharedOperand *operand,
                              uint32_t block, uint32_t slice) {
    return with_integer(graph, OP_ADD, first,
                        renumber(&operand->by_block, block) + renumber(&operand->by_slice, slice));
}

static void issue(Lowerer *lowerer, const Value *value, Accumulator accumulator) {
    enum { DESCRIPTOR_VERSION = 1 << 14 };
    Graph *graph = lowerer->graph;
    const Dot *dot = value->dot;
    const Buffer *first = value->operands[1]->buffer;
    bool is_shared = first->space != SPACE_TENSOR;
    Layout issuers =
        lowerer->unit->graph->issuer == ISSUER_OF_WARPGROUP ? *value->layout : (Layout){{0}};
    Bits covered = dot->n, slices = dot_slices(dot);
    covered.count = dot->instruction_n_bits;
    Bits blocks = bits_without(&dot->scratch->swizzle.bits, &covered);
    SharedOperand sides[2];
    Value *firsts[2];
    for (int side = !is_shared; side < 2; side++) {
        sides[side] = find_shared_operand(lowerer, value, side, &issuers, &blocks);
        firsts[side] = descriptor(lowerer, &sides[side], 0, 0, DESCRIPTOR_VERSION);
    }
    Renumbering sums = swizzle_offsets(&dot->scratch->swizzle, &blocks, COLUMN_BYTES),
                by_block = swizzle_offsets(&first->swizzle, &blocks, COLUMN_BYTES),
                by_slice = swizzle_offsets(&first->swizzle, &slices, COLUMN_BYTES);
    const char *text =
        string_format(graph->arena, "tcgen05.mma.cta_group::%d.kind::%s [$0], %s, $2, $3, %s$4;",
                      issuing_blocks(lowerer), dot->instruction->tensor_kind,
                      is_shared ? "$1" : "[$1]", dot->runs ? "[$5], [$6], " : "");
    Value *stage = dot->runs || !is_shared
                       ? tensor_stage(lowerer, value->operands[dot->runs ? AT_SCALES : 1])
                       : NULL;
    Value *start = tensor_address(graph, lowerer->tensor_base, dot->scratch, accumulator.stage);
    for (uint32_t slice = 0; slice < 1U << slices.count; slice++) {
        bool absent = is_always_absent(lowerer->axes, &slices, slice);
        for (uint32_t block = 0; !absent && block < 1U << blocks.count; block++) {
            Call call = {.instruction = effect(text)};
            uint32_t scale = slice * (uint32_t)dot->instruction->scales;
            add_operand(&call, with_integer(graph, OP_ADD, start, renumber(&sums, block)));
            add_operand(
                &call, is_shared
                           ? next_descriptor(graph, firsts[0], &sides[0], block, slice)
                           : with_integer(graph, OP_ADD,
                                          tensor_address(graph, lowerer->tensor_base, first, stage),
                                          renumber(&by_block, block) + renumber(&by_slice, slice)));
            add_operand(&call, next_descriptor(graph, firsts[1], &sides[1], block, slice));
            add_operand(&call,
                        integer(graph, TYPE_U32,
                                instruction_descriptor(dot, issuing_blocks(lowerer), scale)));
            add_operand(&call, slice ? boolean(graph, true) : accumulator.has_sums);
            add_scales(lowerer, value, stage, &blocks, block, scale, &call);
            emit_call(lowerer, call, PLACE_HERE, NULL);
        }
    }
}

static void lower_dot(Lowerer *lowerer, Value *value) {
    Accumulator accumulator = lowered_accumulator(lowerer, value->operands[0]);
    Value *branch = begin_issue(lowerer, value);
    issue(lowerer, value, accumulator);
    end_issue(lowerer, branch);
    accumulator.has_sums = boolean(lowerer->graph, true);
    define_accumulator(lowerer, value, accumulator);
}

static void lower(Lowerer *lowerer, Value *op) {
    switch (op->kind) {
    case VALUE_DOT: lower_dot(lowerer, op); break;
    case VALUE_DOT_WAIT: lower_tensor_wait(lowerer, op); break;
    case VALUE_ACCUMULATOR_LOAD: lower_tensor_load(lowerer, op); break;
    default: lower_tensor_store(lowerer, op);
    }
}

const MmaEngine tcgen05_engine = {"tcgen05",
                                  ENGINE_TCGEN05,
                                  VALUE_DOT,
                                  HAS_TCGEN05,
                                  .reads_async_proxy = true,
                                  .a = IN(TENSOR) | IN(SHARED) | IN(CLUSTER),
                                  .b = IN(SHARED) | IN(CLUSTER),
                                  .scales = IN(TENSOR),
                                  .accumulator = SPACE_TENSOR,
                                  .plan = plan,
                                  .describe = describe,
                                  .lower = lower};
