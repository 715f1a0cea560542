#include "generator/engines/engines.h"

const Engines engines = {(const MmaEngine *const[]){&tcgen05_engine, &wgmma_engine, &wmma_engine,
                                                    &mma_sync_engine, &fma_engine, &direct_engine,
                                                    NULL},
                         (const CopyEngine *const[]){&tma_engine, &gather_engine, &cp_async_engine,
                                                     &plain_engine, NULL}};

void view_stage(Graph *graph, const Batch *batch, Iteration *iteration, Value *stage) {
    FOR_EACH (Value *const, item, batch->stores) {
        const Value *store = *item;
        value_map_set(&iteration->values, store,
                      pinned_value(graph, (Value){VALUE_VIEW, store->type, .axes = store->axes,
                                                  .buffer = store->buffer, OPERANDS(stage)}));
    }
}

void add_mbarriers(Graph *graph, Pipeline *pipeline) {
    enum { MBARRIER_BYTES = 8 };
    pipeline->barriers = NEW(graph->arena, Buffer);
    *pipeline->barriers = (Buffer){SPACE_SHARED,
                                   TYPE_U64,
                                   .stages = 2 * pipeline->stages,
                                   .arranged = true,
                                   .whole_entry = true,
                                   .swizzle.element_bytes = MBARRIER_BYTES};
}

Value *next_stage(Graph *graph, ValueKind kind, Pipeline *pipeline) {
    Value *stage = pinned_value(
        graph, (Value){kind, TYPE_I32, .pipeline = pipeline, .buffer = pipeline->barriers});
    refine_known(stage, (Known){0, pipeline->stages - 1, UINT64_MAX});
    return stage;
}

Value *await_batch(Unit *unit, Batch *batch, Iteration *iteration, Value *stage, int pending) {
    (void)pending;
    stage = next_stage(unit->graph, VALUE_CONSUMER_WAIT, batch->pipeline);
    view_stage(unit->graph, batch, iteration, stage);
    return stage;
}

void release_batch(Unit *unit, Batch *batch, Value *stage) {
    Graph *graph = unit->graph;
    Value *is_one = binary(graph, OP_LE, integer(graph, TYPE_I32, 0), stage);
    pinned_value(graph, (Value){VALUE_CONSUMER_RELEASE, .pipeline = batch->pipeline,
                                OPERANDS(stage, is_one)});
}
