/* Splits a block into its producer and the rest. The producer is one thread, in a warp after all
 * those that hold tiles. */
#include "generator/codegen/lowerer.h"

static void lower_producer(Lowerer *lowerer, Value *thread) {
    Graph *graph = lowerer->graph, *tiles = lowerer->unit->graph;
    ValueList fills = {0}, steps = pinned_values(tiles, tiles->body);
    FOR_EACH (Value *, step, steps) {
        if ((*step)->kind == VALUE_FILL)
            VEC_PUSH(graph->arena, &fills, *step);
    }
    ValueMap needed = {.arena = graph->arena};
    ValueList values = find_needed_values(tiles, fills);
    FOR_EACH (Value *, value, values)
        value_map_set(&needed, *value, *value);
    Value *branch =
        open_branch(graph, with_integer(graph, OP_EQ, thread, 1 << lowerer->unit->thread_bits));
    branch->control->divergent = true;
    lowerer->producer = &needed;
    start_cursors(lowerer);
    lower_region(lowerer, tiles->body);
    lowerer->producer = NULL;
    close_control(graph, branch);
}

static void lower_consumers(Lowerer *lowerer) {
    start_cursors(lowerer);
    lower_region(lowerer, lowerer->unit->graph->body);
    finish_loads(lowerer);
    if (lowerer->unit->sends)
        emit_effect_on(lowerer, "cp.async.bulk.wait_group 0;", NULL, 0,
                       with_integer(lowerer->graph, OP_EQ, lowerer->thread, 0));
}

static void set_registers(Lowerer *lowerer, const char *direction, int count) {
    if (lowerer->unit->thread_registers)
        emit_effect(lowerer, string_format(lowerer->graph->arena,
                                           "setmaxnreg.%s.sync.aligned.u32 %d;", direction, count));
}

void lower_roles(Lowerer *lowerer) {
    Unit *unit = lowerer->unit;
    Graph *graph = lowerer->graph;
    RegisterShares shares = share_registers(unit->thread_bits);
    unit->entry->threads = shares.threads;
    unit->thread_registers = shares.initial;

    /* `lowerer->thread` is known to be a consumer's number, so the producer needs its own. */
    Value *thread = emit_unary(lowerer, "mov.u32 #0, %tid.x;", TYPE_I32, NULL);
    lowerer->first_of_warp = emit_unary(lowerer, FIRST_OF_WARP, TYPE_I32, thread);
    start_rings(lowerer);
    emit_effect(lowerer, unit->multicasts
                             ? "barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;"
                             : "bar.sync 0;");
    Value *branch = open_branch(
        graph, with_integer(graph, OP_LT, lowerer->first_of_warp, 1 << unit->thread_bits));
    set_registers(lowerer, "inc", shares.consumer);
    lower_consumers(lowerer);
    open_otherwise(graph, branch);
    set_registers(lowerer, "dec", shares.producer);
    lower_producer(lowerer, thread);
    close_control(graph, branch);
    /* No block may leave while another can still write to its shared memory. */
    if (unit->multicasts)
        emit_effect(lowerer, "barrier.cluster.arrive;\nbarrier.cluster.wait;");
}
