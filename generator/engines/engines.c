#include "generator/engines/engines.h"

const Engines engines = {
    (const MmaEngine *const[]){&wgmma_engine, &wmma_engine, &mma_sync_engine, &fma_engine,
                               &direct_engine, NULL},
    (const CopyEngine *const[]){&tma_engine, &cp_async_engine, &plain_engine, NULL}};

void view_stage(Graph *graph, const Batch *batch, Iteration *iteration, Value *stage) {
    FOR_EACH (Value *const, item, batch->stores) {
        const Value *store = *item;
        value_map_set(&iteration->values, store,
                      pinned_value(graph, (Value){VALUE_VIEW, store->type, .axes = store->axes,
                                                  .buffer = store->buffer, OPERANDS(stage)}));
    }
}
