/* A loop's body as it would be in some other iteration than the one that is running. */
#ifndef PTXLOOM_GENERATOR_TRANSFORMS_SCHEDULE_ITERATIONS_H
#define PTXLOOM_GENERATOR_TRANSFORMS_SCHEDULE_ITERATIONS_H

#include "generator/ir/engine.h"

static inline int64_t loop_step(const Control *loop) {
    return loop->counter->constant.integer;
}

static inline Value *loop_end(const Control *loop) {
    return loop->counter->operands[1];
}

/* One that is known to run. */
Iteration iteration_at(Graph *graph, const Control *loop, Value *counter);

/* One to come, for the operands of some ops. It may never come, and bounds that were proved from
 * the counter's range do not hold there, so every load on the way is masked by it. */
Iteration iteration_ahead(Graph *graph, const Control *loop, ValueList users, Value *counter);

/* The first counter from `from` on, or after `counter`, that passes the loop's filter; or one that
 * is past the end. */
Value *find_iteration(Graph *graph, const Control *loop, Value *from);
Value *next_iteration(Graph *graph, const Control *loop, Value *counter);

/* Counters are carried in 32 bits, which a loop with a filter is known to allow. */
Value *carried_counter(Graph *graph, const Control *loop, Value *counter);

#endif
