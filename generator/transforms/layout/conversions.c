/* Makes every operand available in its user's layout.
 *
 * Indices, arithmetic and loads from tensors that nothing writes are simply done again in the
 * layout that is wanted. What is held in other registers, or would be loaded wastefully, takes a
 * layout conversion; or, as a contraction's operand, a shared store and load, which later become a
 * pipeline. Accesses get their vectors here, since those depend on the layout. */
#include "generator/analysis/coalesce.h"
#include "generator/analysis/compact.h"
#include "generator/analysis/origin.h"
#include "generator/analysis/ownership.h"
#include "generator/analysis/vector.h"
#include "generator/layout/conversion.h"
#include "generator/transforms/layout/converter.h"
#include "generator/transforms/passes.h"

/* The registers that an operand may keep for the whole of a loop that does not change it; and that
 * all such may, with what the loop carries. */
enum { MOST_HOISTED_BYTES = 32 * 4, MOST_LASTING_BYTES = 144 * 4 };

typedef struct Version {
    struct Version *next;
    Layout layout;
    Value *value;
} Version;

Value *recall_version(const Converter *converter, const ValueMap *map, const Value *value,
                      const Layout *layout) {
    for (const Version *version = value_map_get(map, value); version; version = version->next) {
        if (layouts_agree(&version->layout, layout, value->axes) &&
            region_contains(version->value->scope, converter->graph->current))
            return version->value;
    }
    return NULL;
}

Value *remember_version(Converter *converter, ValueMap *map, const Value *value,
                        const Layout *layout, Value *result) {
    Version *version = NEW(converter->graph->arena, Version);
    Version *older = value_map_get(map, value);
    while (older && !region_contains(older->value->scope, converter->graph->current))
        older = older->next;
    *version = (Version){older, *layout, result};
    value_map_set(map, value, version);
    return result;
}

/* ---- Accesses ---- */

/* Callers align their pointers and dims, but not what comes of dividing those, such as a count of
 * chunks. And one who passes every stride may well transpose. */
static bool is_likely(Graph *graph, const Value *access, Value *condition) {
    ValueList values = reachable_values(graph, &condition, 1);
    FOR_EACH (Value *, value, values) {
        if (is_operation(*value, OP_CEIL_DIV) || likely_unit_stride(access))
            return false;
    }
    return true;
}

static bool is_about_pointer(Graph *graph, Value *condition) {
    ValueList values = reachable_values(graph, &condition, 1);
    FOR_EACH (Value *, value, values) {
        if ((*value)->kind == VALUE_PARAM && param_is_tensor((*value)->param))
            return true;
    }
    return false;
}

static void ask_for_stand_in(const Converter *converter, const Vector *vector, Value *guard) {
    Outlook *outlook = &converter->unit->outlook;
    if (!converter->has_contractions && vector->of_end && !converter->operand)
        outlook->stand_in = VARIANT_RAGGED;
    if (converter->has_dots && !is_about_pointer(converter->graph, guard))
        outlook->stand_in = VARIANT_NARROW;
}

static Value *agreed(Converter *converter, Value *value);

/* What a vector needs is a guard of the entry, unless that would too often cost more than this one
 * access: if it is unlikely, beside a contraction, or for a store of a few elements. Then the
 * access chooses its width at run time. A very large load cannot, so the most particular variant
 * has its guards anyway. */
static Value *widen(Converter *converter, const Value *access, const Layout *layout,
                    Transfer *transfer) {
    Graph *graph = converter->graph;
    Vector vector = widest_vector(converter->unit, access, layout, MAX_TILE_BITS);
    Value *wide = boolean(graph, true);
    bool slight =
        access->kind == VALUE_STORE && count_axis_bits(&graph->axes, access->axes) < LANE_BITS;
    bool insists = converter->unit->variant == VARIANT_CLUSTER && access->kind == VALUE_LOAD &&
                   is_too_large_to_join(&graph->axes, access, layout);
    FOR_EACH (Value *, condition, vector.needs) {
        bool guards =
            converter->operand || insists ||
            (!converter->has_contractions && !slight && is_likely(graph, access, *condition));
        if (!(*condition)->launch_invariant)
            wide = binary(graph, OP_AND, wide, agreed(converter, *condition));
        else if (!guards || !unit_guard(converter->unit, *condition))
            wide = binary(graph, OP_AND, wide, *condition);
        else if (!insists)
            ask_for_stand_in(converter, &vector, *condition);
    }
    /* Pairs that many threads share come from the L1. A branch would save little, and keep them all
     * live. */
    bool shared =
        count_ones(layout_thread_mask(layout, access->axes)) < converter->unit->graph->thread_bits;
    if (access->kind == VALUE_LOAD && shared && vector.bits.count == 1 && !is_constant(wide)) {
        vector.bits.count = 0;
        wide = boolean(graph, true);
    }
    transfer->vector = vector.bits;
    transfer->unaligned = vector.unaligned;
    transfer->ragged = vector.ragged && vector.bits.count;
    unit_remark(converter->unit, access->location, access->kind == VALUE_LOAD ? "load" : "store",
                "%s%s, %d bytes at a time%s", transfer->tensor->name,
                transfer->preferred ? " from its staged tile" : "",
                type_bytes(access->type) << vector.bits.count,
                transfer->ragged    ? ", but for the tail"
                : is_constant(wide) ? ""
                                    : " where its pitch and pointer allow");
    return wide;
}

Value *load_in_layout(Converter *converter, Value *load, const Layout *layout) {
    Value pattern = *load;
    pattern.transfer = arena_copy(converter->graph->arena, load->transfer, sizeof(Transfer));
    pattern.operands =
        (Value *[]){in_layout(converter, load->operands[AT_OFFSET], layout),
                    in_layout(converter, load->operands[AT_MASK], layout),
                    widen(converter, load, layout, pattern.transfer), load->operands[AT_START]};
    return pure_value(converter->graph, pattern);
}

/* ---- Through shared memory ---- */

static Buffer *new_buffer(Graph *graph, const Value *value, const Layout *from, const Layout *to) {
    Buffer *buffer = NEW(graph->arena, Buffer);
    *buffer = (Buffer){SPACE_SHARED,
                       value->type == TYPE_BOOL ? TYPE_U8 : value->type,
                       value->axes,
                       .stages = 1,
                       .writer = layout_restrict(from, value->axes),
                       .reader = layout_restrict(to, value->axes)};
    return buffer;
}

static Value *pin_in(Graph *graph, Region *region, Value pattern) {
    Region *here = graph->current;
    graph->current = region;
    Value *value = pinned_value(graph, pattern);
    graph->current = here;
    return value;
}

static Value *convert(Converter *converter, Value *value, const Layout *from, const Layout *to,
                      Route route) {
    Graph *graph = converter->graph;
    return pin_in(graph, hoisted_region(graph->current, value->scope),
                  (Value){VALUE_CONVERT_LAYOUT, value->type, .axes = value->axes,
                          .buffer = route == BY_SHARED ? new_buffer(graph, value, from, to) : NULL,
                          .source = keep_layout(graph, layout_restrict(from, value->axes)),
                          .layout = keep_layout(graph, layout_restrict(to, value->axes)),
                          OPERANDS(value)});
}

/* A dot's result frees registers as it passes into shared memory, so it goes before the loads
 * that it is about to be combined with. */
static void overtake_loads(Graph *graph, Value *converted) {
    ValueList used = reachable_values(graph, converted->operands, 1), *ops = &converted->scope->ops;
    for (int at = ops->count - 1; at > 0 && ops->items[at - 1]->kind == VALUE_LOAD; at--) {
        FOR_EACH (Value *, value, used) {
            if (*value == ops->items[at - 1])
                return;
        }
        ops->items[at] = ops->items[at - 1];
        ops->items[at - 1] = converted;
    }
}

static Value *move(Converter *converter, Value *value, const Layout *from, const Layout *to) {
    Value *held = in_layout(converter, value, from);
    if (layouts_agree(from, to, value->axes))
        return held;
    static const char *const routes[] = {[BY_REGISTERS] = "layout in registers",
                                         [BY_SHUFFLES] = "lanes by shuffles",
                                         [BY_SHARED] = "threads through shared memory"};
    Route route =
        cheapest_route(&converter->graph->axes, from, to, held->axes, type_bytes(value->type));
    unit_remark(converter->unit, value->location, "convert", "a tile of %s changes %s",
                type_name(value->type), routes[route]);
    Value *moved = convert(converter, held, from, to, route);
    if (converter->has_contractions)
        overtake_loads(converter->graph, moved);
    return moved;
}

Value *store_to_shared(Converter *converter, Value *value, const Layout *from, const Layout *to) {
    Graph *graph = converter->graph;
    const Value *outer = converter->operand;
    converter->operand = value;
    Value *held = in_layout(converter, value, from);
    converter->operand = outer;

    Buffer *buffer = new_buffer(graph, held, from, to);
    return pin_in(graph, hoisted_region(graph->current, held->scope),
                  (Value){VALUE_SHARED_STORE, held->type, .axes = held->axes, .buffer = buffer,
                          .layout = &buffer->writer, OPERANDS(held)});
}

static int bytes_in_thread(const Graph *graph, const Value *tile, const Layout *layout) {
    return type_bytes(tile->type) << register_bits(&graph->axes, layout, tile->axes).count;
}

bool stays_in_registers(const Converter *converter, const Value *tile, const Layout *layout) {
    const Graph *graph = converter->graph;
    const Region *body = graph->current;
    int bytes = bytes_in_thread(graph, tile, layout),
        lasting = body == converter->hoister ? converter->hoisted_bytes : 0;
    for (int i = 0; is_loop_body(body) && i < body->owner->control->merges.count; i++) {
        const Value *merge = body->owner->control->merges.items[i];
        lasting += merge->axes ? bytes_in_thread(graph, merge, merge->layout) : 0;
    }
    return bytes <= MOST_HOISTED_BYTES && bytes + lasting <= MOST_LASTING_BYTES;
}

Value *load_from_shared(Converter *converter, Value *contents, AxisSet axes, const Layout *layout,
                        Reader reader) {
    Graph *graph = converter->graph;
    Value *load =
        detached_value(graph, (Value){VALUE_SHARED_LOAD, contents->type, .axes = axes,
                                      .layout = keep_layout(graph, layout_restrict(layout, axes)),
                                      .reader = arena_copy(graph->arena, &reader, sizeof reader),
                                      OPERANDS(contents)});
    contents->buffer->is_loaded = true;
    if (contents->scope == load->scope || !stays_in_registers(converter, load, layout))
        return load;
    converter->hoisted_bytes *= converter->hoister == graph->current;
    converter->hoisted_bytes += bytes_in_thread(graph, load, layout);
    converter->hoister = graph->current;
    load->scope = contents->scope;
    return load;
}

/* ---- Any tile ---- */

Value *remake(Converter *converter, Value *value, const Layout *layout, Maker *make) {
    Value *operands[4];
    for (int i = 0; i < value->count; i++)
        operands[i] = make(converter, value->operands[i], layout);
    return rebuild(converter->graph, value, operands);
}

/* The large or packed loads that a dot's operand is computed from are staged too, to join its
 * pipeline. NULL for any other. */
static Value *copied_ahead(Converter *converter, Value *load, const Layout *layout) {
    enum { NARROWEST_COPY = 4 };
    Unit *unit = converter->unit;
    const Value *operand = converter->operand;
    int stages = unit->schedule->stages;
    if (!operand || operand->kind == VALUE_LOAD || load->axes != operand->axes || stages == 1 ||
        !is_loop_body(converter->graph->current) || load->scope != converter->graph->current ||
        space_of(load->operands[AT_START]) == SPACE_SHARED || !unit_has(unit, HAS_CP_ASYNC))
        return NULL;
    Compact compact = compact_load(converter->graph, load);
    int64_t bytes = tile_bytes(converter->graph, compact.load) * (stages ? stages : 1);
    Layout best = coalesced_layout(unit, compact.load, true);
    if (bytes > converter->spare || vector_bytes(unit, compact.load, &best) <
                                        (compact.names.count ? NARROWEST_COPY : VECTOR_BYTES))
        return NULL;
    converter->spare -= bytes;
    Reader reader = compact_reader(&compact, layout, &(Bits){0});
    Value *contents = store_to_shared(converter, compact.load, &best, &reader.layout);
    reader.layout = contents->buffer->reader;
    Value *loaded = load_from_shared(converter, contents, load->axes, layout, reader);
    append_op(converter->graph, loaded->scope, loaded);
    return loaded;
}

static Value *make_in_layout(Converter *converter, Value *value, const Layout *layout) {
    Unit *unit = converter->unit;
    if (value->pinned)
        return layouts_agree(value->layout, layout, value->axes)
                   ? value
                   : move(converter, value, value->layout, layout);
    if (value->kind == VALUE_LOAD) {
        Value *copied = copied_ahead(converter, value, layout);
        if (copied)
            return copied;
        if (value == converter->operand || !wastes_sectors(unit, value, layout))
            return load_in_layout(converter, value, layout);
        Layout best = coalesced_layout(unit, value, false);
        return move(converter, value, &best, layout);
    }
    /* Move late, after the narrowing cast, unless a load would then have to move as well. */
    Origin origin = find_origin(converter->graph, &converter->origins, value);
    if (is_held(origin, value->axes) && !origin.with_load &&
        !layouts_agree(origin.value->layout, layout, value->axes))
        return move(converter, value, origin.value->layout, layout);
    return remake(converter, value, layout, in_layout);
}

Value *in_layout(Converter *converter, Value *value, const Layout *layout) {
    Value *result =
        value->axes ? recall_version(converter, &converter->versions, value, layout) : value;
    return result ? result
                  : remember_version(converter, &converter->versions, value, layout,
                                     make_in_layout(converter, value, layout));
}

/* ---- Ops ---- */

/* A scalar that each of several warps finishes from its own copy of a tile. */
static bool is_finished_apart(const Graph *graph, const Value *value) {
    return value->kind == VALUE_FINISH && !value->axes && graph->thread_bits > LANE_BITS &&
           !(layout_thread_mask(&value->reducer->layout, value->reducer->axes) >> LANE_BITS);
}

/* Whether `root` depends on a load of what the pass writes; or on copies of a tile that the warps
 * reduced apart, whose agreement `check` cannot prove. Values that do not are remembered. */
static bool may_race(Converter *converter, Value *root) {
    bool is_apart = false, is_reduced = false;
    Arena *arena = converter->graph->arena;
    ValueMap seen = {.arena = arena};
    ValueList values = {0};
    VEC_PUSH(arena, &values, root);
    for (int next = 0; next < values.count; next++) {
        const Value *value = values.items[next];
        is_apart |= is_finished_apart(converter->graph, value);
        is_reduced |= value->axes && (value->kind == VALUE_FINISH || value->kind == VALUE_DOT);
        if ((value->kind == VALUE_LOAD && value->pinned) || value->kind == VALUE_ATOMIC_FETCH ||
            (is_apart && is_reduced))
            return true;
        for (int i = 0; i < value->count && (value->axes || value->kind != VALUE_CONVERT_LAYOUT);
             i++) {
            Value *operand = value->operands[i];
            if (!value_map_get(&converter->steady, operand) && !value_map_get(&seen, operand)) {
                value_map_set(&seen, operand, operand);
                VEC_PUSH(arena, &values, operand);
            }
        }
    }
    FOR_EACH (Value *, value, values)
        value_map_set(&converter->steady, *value, *value);
    return false;
}

/* Another block may write between two threads' loads. What steers the block must be one value, or
 * its threads could part ways at a barrier; so the first thread's is handed round. */
static Value *agreed(Converter *converter, Value *value) {
    static const Layout everywhere = {{0}};
    Value *result = recall_version(converter, &converter->versions, value, &everywhere);
    if (result || !may_race(converter, value))
        return result ? result : value;
    return remember_version(converter, &converter->versions, value, &everywhere,
                            convert(converter, value, &everywhere, &everywhere, BY_SHARED));
}

static Value *convert_operand(void *context, Value *user, int index) {
    Converter *converter = context;
    Value *operand = user->operands[index];
    switch (user->kind) {
    case VALUE_BRANCH:
    case VALUE_COUNTER: return agreed(converter, operand);
    case VALUE_ADDRESS:
    case VALUE_FINISH: return operand;
    case VALUE_DOT:
        if (index > 0)
            return as_matrix_operand(converter, user, index);
        charge_in_place(&converter->budget, converter->graph, user, false);
        break;
    case VALUE_FOLD:
        converter->budget.current = index ? converter->budget.current : 0;
        if (index == 1 && user->reducer->engine && !avoids_shared(converter->unit))
            return as_terms(converter, operand, user,
                            &(ValueMap){.arena = converter->graph->arena});
        break;
    case VALUE_LOAD:
    case VALUE_STORE:
    case VALUE_ATOMIC:
    case VALUE_ATOMIC_FETCH:
        if (index == AT_OFFSET) {
            find_owners(converter->unit, user);
            user->operands[AT_WIDE] = widen(converter, user, user->layout, user->transfer);
        }
        break;
    default: break;
    }
    return in_layout(converter, operand, operand_layout(user, index));
}

static int warp_axis(Converter *converter, int bits) {
    if (!converter->warp_axes[bits])
        converter->warp_axes[bits] = 1 + add_axis(&converter->graph->axes, "warp", bits);
    return converter->warp_axes[bits] - 1;
}

/* FINISH crosses only lanes. The warps' results form a tile with one more axis, which a conversion
 * brings into registers for a last FOLD. */
static void finish_across_warps(Converter *converter, Value *finish) {
    Graph *graph = converter->graph;
    const Reducer *reducer = finish->reducer;
    unsigned warps = layout_thread_mask(&reducer->layout, reducer->axes) >> LANE_BITS << LANE_BITS;
    if (!warps)
        return;
    int axis = warp_axis(converter, count_ones(warps));
    Layout spread = *finish->layout;
    for (int i = LANE_BITS, next = 0; i < MAX_THREAD_BITS; i++)
        spread.thread[i] = warps >> i & 1 ? make_bit(axis, next++) : spread.thread[i];
    Value *each = pinned_value(graph, *finish);
    each->axes |= only_axis(axis);
    each->layout = keep_layout(graph, spread);
    Value *gathered = convert(converter, each, &spread, finish->layout, BY_SHARED);
    finish->kind = VALUE_FOLD;
    finish->reducer = NEW(graph->arena, Reducer);
    *finish->reducer = (Reducer){reducer->operation, only_axis(axis), .layout = *finish->layout};
    Value *operands[] = {identity_of(graph, reducer->operation, finish->type), gathered,
                         boolean(graph, true)};
    finish->count = COUNT_OF(operands);
    finish->operands = arena_copy(graph->arena, (const void *)operands, sizeof operands);
}

/* Only the first copy of an element does an atomic, and so knows what was there. */
static void share_what_was_found(Converter *converter, Value *fetch) {
    Graph *graph = converter->graph;
    if (count_ones(layout_thread_mask(fetch->layout, fetch->axes)) == graph->thread_bits)
        return;
    Value *first = pinned_value(graph, *fetch);
    fetch->kind = VALUE_CONVERT_LAYOUT;
    fetch->source = fetch->layout;
    fetch->buffer = new_buffer(graph, fetch, fetch->layout, fetch->layout);
    fetch->operands[0] = first;
    fetch->count = 1;
}

static void convert_op(void *context, Value *op) {
    Converter *converter = context;
    if (op->kind == VALUE_DOT)
        move_signs(converter, op);
    FOR_EACH (Value *, loaded, converter->loads)
        append_op(converter->graph, (*loaded)->scope, *loaded);
    converter->loads.count = 0;
    if (op->kind == VALUE_FINISH)
        finish_across_warps(converter, op);
    if (op->kind == VALUE_ATOMIC_FETCH)
        share_what_was_found(converter, op);
    append_op(converter->graph, converter->graph->current, op);
}

void insert_conversions(Unit *unit) {
    Graph *graph = unit->graph;
    ValueMap empty = {.arena = graph->arena};
    Converter converter = {unit,
                           graph,
                           .origins = empty,
                           .versions = empty,
                           .operands = empty,
                           .placed = empty,
                           .staged = empty,
                           .steady = empty};
    ValueList values = pinned_values(graph, graph->body);
    converter.budget = new_budget(unit);
    converter.spare = spare_shared(unit);
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        converter.has_contractions |= is_contraction(value) && !avoids_shared(unit);
        converter.has_dots |= value->kind == VALUE_DOT;
        if (value->kind == VALUE_DOT)
            charge_in_place(&converter.budget, graph, value, true);
        if (value->kind == VALUE_SHARED_STORE)
            charge(&converter.budget, stage_bytes(graph, value->buffer), true);
    }
    rewrite_graph(graph, &(Rewriter){convert_operand, convert_op, &converter});
}
