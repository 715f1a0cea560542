/* Hands a result's store to TMA, which takes it from shared memory while the block goes on. */
#include "generator/analysis/boxes.h"
#include "generator/analysis/budget.h"
#include "generator/engines/engines.h"
#include "generator/transforms/passes.h"

typedef struct Storer {
    Unit *unit;
    ValueList ops;
    int64_t spare; /* shared memory, for each group of consumers */
    int tensor_maps;
    bool any;
} Storer;

/* TMA's stores keep no order with any later access, nor with another store. So the tensor may only
 * be loaded before this one, which must be reached once for each point of the grid. The conversion
 * that it replaces must have no other user. */
static bool stands_alone(Graph *graph, ValueList ops, const Value *store) {
    for (const Region *region = store->scope; region; region = region->parent) {
        if (is_loop_body(region))
            return false;
    }
    bool before = true;
    FOR_EACH (Value *, item, ops) {
        const Value *other = *item;
        before &= other != store;
        if (other != store && is_access(other) && !(before && other->kind == VALUE_LOAD) &&
            alias_root(other->transfer->tensor) == alias_root(store->transfer->tensor))
            return false;
        ValueList used =
            reachable_values(graph, other->operands, other == store ? AT_VALUE : other->count);
        if (list_find(used, store->operands[AT_VALUE]) >= 0)
            return false;
    }
    return true;
}

/* One box, and all the bits up to the highest that numbers threads. */
static int64_t least_bytes(const Swizzle *swizzle, const Layout *writer, int box_bits) {
    int bits = swizzle->bits.count;
    while (bits > box_bits && layout_find(writer, swizzle->bits.items[bits - 1]) < 0)
        bits--;
    return (int64_t)swizzle->element_bytes << bits;
}

static const char *why_not(const Storer *storer, const Value *store, BoxAccess *found) {
    Graph *graph = storer->unit->graph;
    const Value *conversion = store->operands[AT_VALUE];
    const ValueList *ops = &graph->current->ops;
    if (conversion->kind != VALUE_CONVERT_LAYOUT || !conversion->buffer || !ops->count ||
        VEC_LAST(*ops) != conversion || conversion->axes != store->axes)
        return "it is stored straight from the registers that hold it";
    const char *reason = find_box_access(graph, store, found);
    if (reason)
        return reason;
    if (found->page_bits)
        return "it is scattered over pages";
    FOR_EACH (Value *, coordinate, found->corners) {
        if (!known_non_negative(*coordinate))
            return "it may start before the tensor";
    }
    if (!is_number(found->mask, 1))
        return "its range may end before the tensor does";
    if (!stands_alone(graph, storer->ops, store))
        return "it must keep its order with another access";
    return storer->tensor_maps < MOST_TENSOR_MAPS ? NULL : "a launch has at most 32 tensor maps";
}

/* Makes the store a TMA_STORE if it can be, in place of the conversion just before it. */
static bool try_tma(Storer *storer, Value *store) {
    Unit *unit = storer->unit;
    Graph *graph = unit->graph;
    const Value *conversion = store->operands[AT_VALUE];
    BoxAccess found;
    int width = 0;
    const char *reason = why_not(storer, store, &found);
    Swizzle swizzle = reason ? (Swizzle){0} : box_swizzle(&found, &width);
    int64_t bytes = swizzle.bits.count
                        ? least_bytes(&swizzle, conversion->source, largest_box_bits(&found, width))
                        : INT64_MAX;
    if (!reason && bytes > storer->spare)
        reason =
            "its tile is too small for a swizzle, or too large for the shared memory that is left";
    if (reason && count_ones(store->axes) > 1)
        unit_remark(unit, store->location, "store", "no TMA for `%s`: %s",
                    store->transfer->tensor->name, reason);
    unit->outlook.suits_cluster_variant |= !reason;
    if (reason || unit->variant != VARIANT_CLUSTER)
        return false;
    Buffer *buffer = conversion->buffer;
    buffer->swizzle = swizzle;
    buffer->swizzle_width = width;
    buffer->arranged = buffer->whole_entry = buffer->async_proxy = true;
    graph->current->ops.count--;
    with_corner(graph,
                (Value){VALUE_TMA_STORE, store->type, .axes = store->axes,
                        .box = make_box(unit, &found, buffer, 0), .buffer = buffer,
                        .layout = &buffer->writer},
                conversion->operands[0], found.corners);
    unit_remark(unit, store->location, "store", "%s by TMA", store->transfer->tensor->name);
    storer->spare -= bytes;
    storer->tensor_maps++;
    return storer->any = true;
}

static void store_op(void *context, Value *op) {
    Storer *storer = context;
    if (op->kind != VALUE_STORE || !try_tma(storer, op))
        append_op(storer->unit->graph, storer->unit->graph->current, op);
}

void use_tma_stores(Unit *unit) {
    enum { KEPT_FOR_THE_REST = 1024 };
    Graph *graph = unit->graph;
    if (!graph->specialized)
        return;
    Storer storer = {unit, pinned_values(graph, graph->body),
                     .spare = unit->shared_limit - (working_bytes(graph) << graph->alternating)};
    FOR_EACH (Value *, op, storer.ops) {
        const Buffer *buffer = (*op)->buffer;
        if ((*op)->kind != VALUE_SHARED_STORE)
            continue;
        bool is_common = buffer->copy->has_mbarriers;
        storer.spare -= stage_bytes(graph, buffer) * buffer->stages
                        << (graph->alternating && !is_common);
        storer.tensor_maps += is_common;
    }
    storer.spare = (storer.spare >> graph->alternating) - KEPT_FOR_THE_REST;
    rewrite_graph(graph, &(Rewriter){.op = store_op, .context = &storer});
    graph->current = graph->body;
    if (storer.any)
        pinned_value(graph, (Value){.kind = VALUE_TMA_STORE_WAIT});
}
