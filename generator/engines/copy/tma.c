/* TMA: one thread asks for a box of a tensor, and an mbarrier counts its bytes in. A batch becomes
 *
 *     stage = producer_acquire;  tma_load each box
 *     stage = consumer_wait;     ...the readers...;  consumer_release stage
 *
 * TMA clips only at the tensor's edge. Where a range ends sooner, the consumers zero the rest of
 * that one tile. */
#include "generator/analysis/boxes.h"
#include "generator/engines/engines.h"

static const char *why_not(Unit *unit, const Value *store) {
    const Buffer *buffer = store->buffer;
    BoxAccess found;
    const char *reason = cp_async_engine.why_not(unit, store);
    if (!reason)
        reason = find_box_access(unit->graph, store->operands[0], &found);
    if (reason)
        return reason;
    if (buffer->async_proxy) {
        Swizzle rows = box_rows(&found, buffer->swizzle_width);
        return bits_start_with(&buffer->swizzle.bits, &rows.bits)
                   ? NULL
                   : "the tensor cores take its axes in another order than the tensor has them";
    }
    int width;
    Swizzle swizzle = box_swizzle(&found, &width);
    if (buffer->arranged || !swizzle.bits.count)
        return "its tile cannot lie in one of the hardware's swizzles";
    return plan_shared_read(&swizzle, &buffer->reader, &buffer->fragment).conflicts > 1
               ? "the hardware's swizzle would make bank conflicts for its readers"
               : NULL;
}

static void adopt(Unit *unit, Value *store) {
    Buffer *buffer = store->buffer;
    BoxAccess found;
    find_box_access(unit->graph, store->operands[0], &found);
    if (!buffer->arranged)
        buffer->swizzle = box_swizzle(&found, &buffer->swizzle_width);
    buffer->vector = store->operands[0]->transfer->vector;
    buffer->copy = &tma_engine;
    buffer->arranged = buffer->async_proxy = buffer->whole_entry = true;
}

typedef struct Load {
    BoxAccess access;
    Box *box;
} Load;

static const Load *loads_of(Unit *unit, Batch *batch) {
    Graph *graph = unit->graph;
    if (batch->plan)
        return batch->plan;
    Load *loads = batch->plan = NEW_ARRAY(graph->arena, Load, batch->stores.count);
    for (int i = 0; i < batch->stores.count; i++) {
        const Value *store = batch->stores.items[i];
        bool multicast = store->buffer->space == SPACE_CLUSTER;
        find_box_access(graph, store->operands[0], &loads[i].access);
        loads[i].box = make_box(unit, &loads[i].access, store->buffer,
                                multicast ? log2_of((uint64_t)graph->cluster) : 0);
        loads[i].box->pipeline = batch->pipeline;
    }
    add_mbarriers(graph, batch->pipeline);
    return loads;
}

/* Pages' corners are loaded, which is started before the wait for a stage. */
static void start(Unit *unit, Batch *batch, Iteration *iteration, Value *stage) {
    Graph *graph = unit->graph;
    const Load *loads = loads_of(unit, batch);
    Value *branch = is_number(iteration->exists, 1) ? NULL : open_branch(graph, iteration->exists);
    ValueList corners = {0}, early = {0};
    for (int i = 0; i < batch->stores.count; i++) {
        FOR_EACH (Value *const, coordinate, loads[i].access.corners) {
            Value *value = substitute(graph, *coordinate, &iteration->values);
            VEC_PUSH(graph->arena, &corners, value);
            if (loads[i].access.page_bits && list_find(early, value) < 0)
                VEC_PUSH(graph->arena, &early, value);
        }
    }
    stage = next_stage(graph, VALUE_PRODUCER_ACQUIRE, batch->pipeline);
    stage->operands = early.items, stage->count = early.count;
    for (int i = 0; i < batch->stores.count; i++) {
        const BoxAccess *access = &loads[i].access;
        corners.count = access->rank;
        for (int page = 0; page < 1 << access->page_bits; page++, corners.items += access->rank)
            with_corner(graph,
                        (Value){VALUE_TMA_LOAD, .constant.integer = page, .box = loads[i].box,
                                .buffer = batch->stores.items[i]->buffer,
                                .location = access->access->location},
                        stage, corners);
    }
    if (branch)
        close_control(graph, branch);
}

static void zero_tails(Graph *graph, const Batch *batch, const Load *loads, Iteration *iteration) {
    Value *whole = boolean(graph, true);
    for (int i = 0; i < batch->stores.count; i++)
        whole = conjoin(graph, whole, substitute(graph, loads[i].access.whole, &iteration->values));
    if (is_number(whole, 1))
        return;
    Value *branch = open_branch(graph, unary(graph, OP_NOT, whole));
    for (int i = 0; i < batch->stores.count; i++) {
        const Value *store = batch->stores.items[i];
        if (is_number(loads[i].access.whole, 1))
            continue;
        Value *mask = substitute(graph, loads[i].access.mask, &iteration->values);
        pinned_value(graph, (Value){VALUE_ZERO_TAIL, store->type, .axes = store->axes,
                                    .buffer = store->buffer, .layout = store->layout,
                                    OPERANDS(value_map_get(&iteration->values, store), mask)});
    }
    pinned_value(graph, (Value){.kind = VALUE_BARRIER});
    close_control(graph, branch);
}

static Value *await(Unit *unit, Batch *batch, Iteration *iteration, Value *stage, int pending) {
    const Load *loads = loads_of(unit, batch);
    stage = await_batch(unit, batch, iteration, stage, pending);
    zero_tails(unit->graph, batch, loads, iteration);
    return stage;
}

const CopyEngine tma_engine = {"TMA",
                               HAS_TMA,
                               .asynchronous = true,
                               .has_mbarriers = true,
                               .why_not = why_not,
                               .adopt = adopt,
                               .start = start,
                               .await = await,
                               .release = release_batch};
