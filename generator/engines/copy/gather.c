/* cp.async from a producer warpgroup, for operands that are no box, as a convolution's pixels are.
 * An mbarrier counts each thread in as its copies complete. A batch becomes
 *
 *     stage = producer_acquire;  async_copy each tile;  producer_commit stage
 *     stage = consumer_wait;     ...the readers...;     consumer_release stage */
#include "generator/engines/engines.h"

static const char *why_not(Unit *unit, const Value *store) {
    Value *load = store->operands[0];
    const char *reason = cp_async_engine.why_not(unit, store);
    if (reason)
        return reason;
    if (!is_constant(load->operands[AT_WIDE]))
        return "its rows are not known to be aligned";
    ValueList roots = {(Value *[]){load, store->scope->owner}, 2, 2};
    ValueList needed = find_needed_values(unit->graph, roots);
    FOR_EACH (Value *, value, needed) {
        if ((*value)->pinned && ((*value)->axes || !op_has(*value, CONTROL_FLOW)))
            return "where it lies depends on a reduction, or on a tensor that this pass writes";
    }
    return NULL;
}

/* One warpgroup copies what all the consumers would have. */
static void adopt(Unit *unit, Value *store) {
    Buffer *buffer = store->buffer;
    cp_async_engine.adopt(unit, store);
    buffer->copy = &gather_engine;
    buffer->whole_entry = true;
    for (int i = WARPGROUP_BITS; i < MAX_THREAD_BITS; i++)
        buffer->writer.thread[i] = NO_BIT;
}

static void start(Unit *unit, Batch *batch, Iteration *iteration, Value *stage) {
    Graph *graph = unit->graph;
    if (!batch->pipeline->barriers)
        add_mbarriers(graph, batch->pipeline);
    stage = next_stage(graph, VALUE_PRODUCER_ACQUIRE, batch->pipeline);
    FOR_EACH (Value *, store, batch->stores)
        start_copy(graph, *store, iteration, stage)->layout = &(*store)->buffer->writer;
    pinned_value(graph,
                 (Value){VALUE_PRODUCER_COMMIT, .pipeline = batch->pipeline, OPERANDS(stage)});
}

const CopyEngine gather_engine = {"gather",
                                  HAS_CP_ASYNC | HAS_SETMAXNREG,
                                  .asynchronous = true,
                                  .has_mbarriers = true,
                                  .copies_by_threads = true,
                                  .why_not = why_not,
                                  .adopt = adopt,
                                  .start = start,
                                  .await = await_batch,
                                  .release = release_batch};
