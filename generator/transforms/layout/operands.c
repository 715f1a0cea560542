/* Brings a contraction's operands to it: from registers if they are there in its layout, and
 * otherwise through shared memory, from which they are loaded or which the engine reads in place.
 */
#include "generator/analysis/coalesce.h"
#include "generator/analysis/compact.h"
#include "generator/analysis/origin.h"
#include "generator/engines/mma/mma.h"
#include "generator/layout/conversion.h"
#include "generator/transforms/layout/converter.h"

enum { ROW_PADDING = 16, NARROWEST_COPY = 4 };

static Value *hold_back(Converter *converter, Value *load) {
    VEC_PUSH(converter->graph->arena, &converter->loads, load);
    return load;
}

/* Cheap enough to do after the shared load, which leaves a plain load for the pipeline. */
static bool is_light(const Value *value) {
    int tiles = 0;
    for (int i = 0; i < value->count; i++)
        tiles += value->operands[i]->axes != 0;
    if (value->kind != VALUE_OPERATION || tiles != 1)
        return false;
    switch (value->operation) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_NEG:
    case OP_CAST:
    case OP_BITS:
    case OP_TF32: return true;
    default: return false;
    }
}

static bool is_light_load(const Value *value) {
    while (is_light(value))
        value = value->operands[!value->operands[0]->axes];
    return value->kind == VALUE_LOAD && !value->pinned;
}

static Layout layout_to_store(Converter *converter, const Value *value) {
    if (value->kind == VALUE_LOAD && !value->pinned)
        return coalesced_layout(converter->unit, value, true);
    return layout_from_origin(
        converter->unit, find_origin(converter->graph, &converter->origins, value), value->axes);
}

/* Whether an operand is to pass through shared memory, for which it is then charged. A schedule
 * that asks for a pipeline, or for fma, gets that even if it does not fit. */
static bool can_stage(Converter *converter, const Value *value, const Layout *layout) {
    Unit *unit = converter->unit;
    Graph *graph = converter->graph;
    Budget budget = converter->budget;
    charge(&budget, tile_bytes(graph, value),
           is_hoisted(graph, value) && !stays_in_registers(converter, value, layout));
    bool pipelined = unit->schedule->stages > 1 && value->kind == VALUE_LOAD &&
                     is_loop_body(value->scope) && unit_has(unit, HAS_CP_ASYNC);
    if (is_within_budget(&budget) || pipelined || unit->schedule->engine == ENGINE_FMA) {
        converter->budget = budget;
        return true;
    }
    report_warning(unit->diagnostics, unit->schedule->location,
                   "the operands of a product do not fit in shared memory, so each warp loads its "
                   "own, which is slow");
    report_hint(unit->diagnostics, "use smaller tiles");
    return false;
}

/* Neighbouring lanes that need a byte each of one word do better to read wide vectors, all alike.
 */
static void read_whole_words(Unit *unit, const Compact *compact, Reader *reader) {
    Bits word = bits_by_stride(unit, compact->load);
    word.count = word.count < 2 ? 0 : 2;
    bool is_shared_out =
        type_bytes(compact->load->type) == 1 && compact->load->type != TYPE_BOOL && word.count;
    for (int i = 0; is_shared_out && i < word.count; i++)
        is_shared_out = bit_index(word.items[i]) == i &&
                        bits_find(&compact->names, word.items[i]) >= 0 &&
                        layout_find(&reader->layout, word.items[i]) >= 0;
    for (int i = 0; is_shared_out && i < word.count; i++)
        reader->layout.thread[layout_find(&reader->layout, word.items[i])] = NO_BIT;
    reader->picked = is_shared_out ? word : (Bits){0};
}

/* Through shared memory, where it is staged once for all its readers. NULL if it does not fit. */
static Value *by_way_of_shared(Converter *converter, Value *value, const Compact *compact,
                               const Layout *layout) {
    Graph *graph = converter->graph;
    Reader reader = compact_reader(compact, layout, &converter->fragment);
    if (compact->names.count)
        read_whole_words(converter->unit, compact, &reader);
    Value *contents = value_map_get(&converter->staged, compact->load);
    if (!contents || !region_contains(contents->scope, graph->current) ||
        contents->axes != compact->load->axes) {
        if (!can_stage(converter, compact->load, &reader.layout))
            return NULL;
        Layout from = layout_to_store(converter, compact->load);
        contents = store_to_shared(converter, compact->load, &from, &reader.layout);
        contents->buffer->fragment = reader.fragment;
        value_map_set(&converter->staged, compact->load, contents);
    }
    return hold_back(converter, load_from_shared(converter, contents, value->axes, layout, reader));
}

/* ---- Operands that are worked out from loads, as dequantised weights are ---- */

static bool is_staged(const Value *value) {
    return value->kind == VALUE_LOAD && !value->pinned &&
           space_of(value->operands[AT_START]) == SPACE_SHARED;
}

static bool is_copyable(Converter *converter, const Value *load) {
    Layout layout = coalesced_layout(converter->unit, load, true);
    return count_ones(load->axes) > 1 && !is_staged(load) &&
           vector_bytes(converter->unit, load, &layout) >= NARROWEST_COPY;
}

static void find_leaves(Graph *graph, Value *value, ValueMap *seen, ValueList *leaves) {
    if (!value->axes || value_map_get(seen, value))
        return;
    value_map_set(seen, value, value);
    if (value->pinned || value->kind == VALUE_LOAD)
        VEC_PUSH(graph->arena, leaves, value);
    for (int i = 0; !value->pinned && value->kind != VALUE_LOAD && i < value->count; i++)
        find_leaves(graph, value->operands[i], seen, leaves);
}

/* Whether to stage its loads instead, and work it out in the fragments' own layout. That needs no
 * barrier, and the loads join the pipeline; but each warp that takes an element works it out. */
static bool suits_fragments(Converter *converter, Value *value, const Layout *layout) {
    enum { SMALL_SHARE_BITS = 4 }; /* a load of so few of the elements need not be copied */
    Graph *graph = converter->graph;
    if (value->pinned || value->kind == VALUE_LOAD ||
        count_ones(layout_thread_mask(layout, value->axes)) + 1 < graph->thread_bits)
        return false;
    ValueList leaves = {0};
    find_leaves(graph, value, &(ValueMap){.arena = graph->arena}, &leaves);
    int64_t bytes = 0, stages = converter->unit->schedule->stages;
    FOR_EACH (Value *, leaf, leaves) {
        if ((*leaf)->pinned)
            return false;
        const Value *load = compact_load(graph, *leaf).load;
        if (is_copyable(converter, load))
            bytes += tile_bytes(graph, load) * (stages ? stages : 1);
        else if (count_axis_bits(&graph->axes, load->axes) + SMALL_SHARE_BITS >
                 count_axis_bits(&graph->axes, value->axes))
            return false;
    }
    bytes -= tile_bytes(graph, value); /* which is counted already */
    bool fits = bytes <= 0 || bytes <= converter->spare;
    converter->spare -= fits ? bytes : 0;
    return fits;
}

static Value *from_leaves(Converter *converter, Value *value, const Layout *layout) {
    Value *result =
        value->axes ? recall_version(converter, &converter->operands, value, layout) : value;
    if (result)
        return result;
    if (value->kind == VALUE_LOAD) {
        Compact compact = compact_load(converter->graph, value);
        result = is_copyable(converter, compact.load)
                     ? by_way_of_shared(converter, value, &compact, layout)
                     : NULL;
        result = result ? result : load_in_layout(converter, value, layout);
    } else {
        result = remake(converter, value, layout, from_leaves);
    }
    return remember_version(converter, &converter->operands, value, layout, result);
}

/* ---- Any operand ---- */

static Value *as_operand(Converter *converter, Value *value, const Layout *layout) {
    Origin origin = find_origin(converter->graph, &converter->origins, value);
    bool is_there = is_held(origin, value->axes) &&
                    cheapest_route(&converter->graph->axes, origin.value->layout, layout,
                                   value->axes, type_bytes(value->type)) != BY_SHARED;
    if (!origin.value || is_there || (is_staged(value) && converter->has_dots))
        return in_layout(converter, value, layout);
    Value *result = recall_version(converter, &converter->operands, value, layout);
    if (result)
        return result;
    bool is_plain = value->kind == VALUE_LOAD && !value->pinned;
    if (is_light(value) && is_light_load(value)) {
        result = remake(converter, value, layout, as_operand);
    } else if (suits_fragments(converter, value, layout)) {
        return from_leaves(converter, value, layout);
    } else {
        Compact compact =
            is_plain ? compact_load(converter->graph, value) : (Compact){.load = value};
        result = by_way_of_shared(converter, value, &compact, layout);
        result = result ? result : in_layout(converter, value, layout);
    }
    return remember_version(converter, &converter->operands, value, layout, result);
}

/* Padded rows that are shorter than the banks miss each other only if they are some way apart: 4
 * rows of 64 bytes, or 2 of 32. So neighbouring lanes take those. */
static Layout spread_rows(Layout layout, const Bits *rows, int width) {
    int apart = log2_of((uint64_t)(width / ROW_PADDING));
    for (int i = 0; i < MAX_THREAD_BITS; i++) {
        int row = 0;
        while (row < 3 && rows->items[row] != layout.thread[i])
            row++;
        layout.thread[i] = row < 3 ? rows->items[(row + apart) % 3] : layout.thread[i];
    }
    return layout;
}

/* Eight neighbouring rows never meet in a bank under the hardware's swizzles. So the lanes that are
 * served together take those, if threads have them at all. */
static Layout with_rows_first(Layout layout, const Bits *rows) {
    Layout moved = layout;
    for (int row = 0; row < 3; row++) {
        int at = layout_find(&moved, rows->items[row]);
        if (at < 0)
            return layout;
        for (; at > row; at--)
            moved.thread[at] = moved.thread[at - 1];
        moved.thread[row] = rows->items[row];
    }
    return moved;
}

/* For an engine that reads shared memory itself. */
static Value *in_place(Converter *converter, const Dot *dot, Value *value, int side) {
    const Bits *across = side ? &dot->n : &dot->m,
               all = axis_bits(&converter->graph->axes, value->axes);
    bool transposed = dot->transposed[side];
    const Bits *rows = transposed ? &dot->k : across;
    Swizzle swizzle = in_rows(type_bytes(value->type), dot->swizzle_widths[side],
                              transposed ? across : &dot->k, rows, &all);
    Layout from = layout_to_store(converter, value);
    bool is_free = !is_held(find_origin(converter->graph, &converter->origins, value), value->axes);
    if (dot->engine->reads_async_proxy) {
        swizzle_like_hardware(&swizzle, dot->swizzle_widths[side]);
        if (is_free && value->kind != VALUE_LOAD &&
            plan_shared_write(&swizzle, &from).conflicts > 1)
            from = with_rows_first(from, rows);
    } else {
        swizzle.padded_row = dot->swizzle_widths[side];
        swizzle.padding = ROW_PADDING;
        if (is_free)
            from = spread_rows(from, rows, swizzle.padded_row);
    }
    Value *stored = recall_version(converter, &converter->placed, value, &from);
    if (!stored || stored->buffer->swizzle_width != dot->swizzle_widths[side] ||
        !bits_start_with(&stored->buffer->swizzle.bits, &swizzle.bits)) {
        stored = remember_version(converter, &converter->placed, value, &from,
                                  store_to_shared(converter, value, &from, &from));
        stored->buffer->swizzle_width = dot->swizzle_widths[side];
        stored->buffer->async_proxy = dot->engine->reads_async_proxy;
        stored->buffer->swizzle = swizzle;
        stored->buffer->arranged = true;
        if (dot->engine->reads_async_proxy)
            value_map_set(&converter->staged, value, stored);
    }
    return stored;
}

/* Each load of a block-scaled dot is its own, and has a buffer whatever the budget. */
static Value *staged_alone(Converter *converter, Value *load, const Layout *layout) {
    Layout from = layout_to_store(converter, load);
    Value *contents = store_to_shared(converter, load, &from, layout);
    contents->buffer->fragment = converter->fragment;
    Reader reader = {.layout = contents->buffer->reader, .fragment = converter->fragment};
    return hold_back(converter, load_from_shared(converter, contents, load->axes, layout, reader));
}

static Value *contents_of(Value *operand) {
    return operand->kind == VALUE_SHARED_LOAD ? operand->operands[0] : operand;
}

Value *as_matrix_operand(Converter *converter, const Value *op, int index) {
    const Dot *dot = op->dot;
    const MatrixShape *shape = dot->instruction->shape;
    Value *value = op->operands[index];
    if (index < AT_SCALES && dot->swizzle_widths[index - 1])
        return in_place(converter, dot, value, index - 1);
    converter->fragment = index < AT_SCALES
                              ? fragment_bits(dot, (index == 1 ? &shape->a : &shape->b)->elements)
                              : (Bits){0};
    return (dot->runs ? staged_alone : as_operand)(converter, value, operand_layout(op, index));
}

void move_signs(Converter *converter, const Value *dot) {
    Graph *graph = converter->graph;
    if (!dot->dot->runs || dot->dot->instruction->scale != TYPE_E4M3)
        return;
    for (int side = 0; side < 2; side++) {
        Value *scales = contents_of(dot->operands[AT_SCALES + side]);
        pinned_value(graph, (Value){VALUE_MOVE_SIGNS, scales->type, .axes = scales->axes,
                                    .layout = scales->layout,
                                    OPERANDS(scales, contents_of(dot->operands[1 + side]))});
    }
    pinned_value(graph, (Value){.kind = VALUE_BARRIER});
}

Value *as_terms(Converter *converter, Value *value, const Value *fold, ValueMap *memo) {
    if (!(value->axes & fold->reducer->axes) || !(value->axes & fold->axes))
        return in_layout(converter, value, fold->layout);
    if ((value->axes & fold->axes) != fold->axes || value->kind != VALUE_OPERATION)
        return as_operand(converter, value, fold->layout);
    Value *result = value_map_get(memo, value), *operands[4];
    if (result)
        return result;
    for (int i = 0; i < value->count; i++)
        operands[i] = as_terms(converter, value->operands[i], fold, memo);
    result = rebuild(converter->graph, value, operands);
    value_map_set(memo, value, result);
    return result;
}
