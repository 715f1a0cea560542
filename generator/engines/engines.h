/* The MMA engines and the copy engines. ir/engine.h has their interfaces. */
#ifndef PTXLOOM_GENERATOR_ENGINES_ENGINES_H
#define PTXLOOM_GENERATOR_ENGINES_ENGINES_H

#include "generator/ir/engine.h"

extern const MmaEngine tcgen05_engine, wgmma_engine, wmma_engine, mma_sync_engine, fma_engine,
    direct_engine;
extern const CopyEngine tma_engine, gather_engine, cp_async_engine, plain_engine;
extern const Engines engines;

/* For the copy engines: maps each store of a batch to a view of one stage of its buffer. */
void view_stage(Graph *graph, const Batch *batch, Iteration *iteration, Value *stage);

void add_mbarriers(Graph *graph, Pipeline *pipeline);

/* Appends a PRODUCER_ACQUIRE or a CONSUMER_WAIT. */
Value *next_stage(Graph *graph, ValueKind kind, Pipeline *pipeline);

/* A copy engine's `await` and `release`, if it has mbarriers. A negative stage is none. */
Value *await_batch(Unit *unit, Batch *batch, Iteration *iteration, Value *stage, int pending);
void release_batch(Unit *unit, Batch *batch, Value *stage);

/* Appends the ASYNC_COPY that stands for a shared store. */
Value *start_copy(Graph *graph, const Value *store, Iteration *iteration, Value *stage);

/* Takes a cp.async wait from the end of the current region, if nothing but views follows it. */
Value *take_last_wait(Graph *graph);

#endif
