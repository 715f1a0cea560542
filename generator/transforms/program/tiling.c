/* Tells the entry about its main contraction, for those who estimate or report on it. */
#include "generator/transforms/passes.h"

void note_tiling(Unit *unit) {
    Graph *graph = unit->graph;
    Tiling *tiling = &unit->entry->tiling;
    int stages = 1;
    bool overlapped = graph->alternating || has_mma_role(graph);
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        overlapped |= op->kind == VALUE_SCHED_BARRIER;
        tiling->unpacks_beside |= op->kind == VALUE_DOT && op->dot->asynchronous &&
                                  op->operands[1]->axes && !op->operands[1]->pinned;
        if (op->kind == VALUE_VIEW && space_of(op) != SPACE_TENSOR && op->buffer->stages > stages)
            stages = op->buffer->stages;
        if (!is_contraction(op) || !op->axes || tiling->m)
            continue;
        AxisSet first = op->axes & (0 - op->axes);
        first = unit->pass->is_transposed ? op->axes & ~first : first;
        tiling->m = 1 << count_axis_bits(&graph->axes, first);
        tiling->n = 1 << count_axis_bits(&graph->axes, op->axes & ~first);
        tiling->k = 1 << count_axis_bits(&graph->axes, op->kind == VALUE_DOT ? op->dot->summed
                                                                             : op->reducer->axes);
        tiling->k <<= op->kind == VALUE_DOT && op->dot->runs && op->dot->instruction->a == TYPE_U8;
    }
    if (tiling->m)
        tiling->stages = stages, tiling->overlapped = overlapped;
}
