/* cp.async: each thread copies its vectors straight to shared memory, in groups that complete in
 * order. */
#include "generator/engines/engines.h"

enum { NARROWEST_COPY = 4 };

/* cp.async has a fallback for vectors that are not aligned, but none for a launch-invariant
 * condition on the vector's width. */
static bool is_sure_of_its_runs(Graph *graph, const Value *load) {
    ValueList conditions = list_conjuncts(graph, load->operands[AT_WIDE]);
    FOR_EACH (Value *, condition, conditions) {
        if ((*condition)->launch_invariant && !is_constant(*condition))
            return false;
    }
    return true;
}

static const char *why_not(Unit *unit, const Value *store) {
    const Value *load = store->operands[0];
    if (load->kind != VALUE_LOAD)
        return "it is worked out in registers, not just loaded";
    if (space_of(load->operands[AT_START]) == SPACE_SHARED)
        return "it comes from a staged tile";
    if (load->pinned)
        return "this pass also writes it";
    const Bits *vector = &load->transfer->vector;
    if (!is_sure_of_its_runs(unit->graph, load) ||
        type_bytes(load->type) << vector->count < NARROWEST_COPY)
        return unit->plan->general ? "the general code counts on no alignment"
                                   : "no 4 aligned bytes of it are known to lie side by side";
    if (store->buffer->arranged && !bits_start_with(&store->buffer->swizzle.bits, vector))
        return "the tensor cores need it transposed";
    return NULL;
}

static void adopt(Unit *unit, Value *store) {
    (void)unit;
    store->buffer->copy = &cp_async_engine;
    store->buffer->vector = store->operands[0]->transfer->vector;
}

Value *take_last_wait(Graph *graph) {
    ValueList *ops = &graph->current->ops;
    int at = ops->count - 1;
    while (at >= 0 && ops->items[at]->kind == VALUE_VIEW)
        at--;
    Value *wait = at >= 0 && ops->items[at]->kind == VALUE_ASYNC_WAIT ? ops->items[at] : NULL;
    if (wait)
        list_remove(ops, wait);
    return wait;
}

Value *start_copy(Graph *graph, const Value *store, Iteration *iteration, Value *stage) {
    const Value *load = substitute(graph, store->operands[0], &iteration->values);
    Value *operands[] = {[AT_STAGE] = stage};
    for (int i = 0; i < load->count; i++)
        operands[i] = load->operands[i];
    return pinned_value(graph, (Value){VALUE_ASYNC_COPY, load->type, .axes = store->axes,
                                       .transfer = load->transfer, .buffer = store->buffer,
                                       .layout = store->layout, .location = load->location,
                                       .operands = operands, .count = COUNT_OF(operands)});
}

static void start(Unit *unit, Batch *batch, Iteration *iteration, Value *stage) {
    Graph *graph = unit->graph;
    FOR_EACH (Value *, store, batch->stores)
        start_copy(graph, *store, iteration, stage);
    pinned_value(graph, (Value){.kind = VALUE_ASYNC_COMMIT});
}

/* A wait that follows another at once takes its place. */
static Value *await(Unit *unit, Batch *batch, Iteration *iteration, Value *stage, int pending) {
    Graph *graph = unit->graph;
    Pipeline *awaited = batch->pipeline;
    const Value *earlier = take_last_wait(graph);
    if (earlier) {
        awaited = NEW(graph->arena, Pipeline);
        for (int i = 0; i < 2; i++) {
            FOR_EACH (Buffer *, buffer, (i ? batch->pipeline : earlier->pipeline)->buffers)
                VEC_PUSH(graph->arena, &awaited->buffers, *buffer);
        }
        pending = earlier->constant.integer < pending ? (int)earlier->constant.integer : pending;
    }
    pinned_value(graph,
                 (Value){VALUE_ASYNC_WAIT, .constant.integer = pending, .pipeline = awaited});
    view_stage(graph, batch, iteration, stage);
    return stage;
}

const CopyEngine cp_async_engine = {"cp.async",         HAS_CP_ASYNC,   .asynchronous = true,
                                    .why_not = why_not, .adopt = adopt, .start = start,
                                    .await = await};
