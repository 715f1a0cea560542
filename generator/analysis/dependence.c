#include "generator/analysis/dependence.h"

Dependence find_dependence(Graph *graph, ValueList roots) {
    ValueList values = find_needed_values(graph, roots);
    Dependence dependence = ON_LAUNCH;
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        if (value->axes || (value->pinned && !op_has(value, CONTROL_FLOW)))
            return ON_TILES;
        if (value->kind == VALUE_GRID_INDEX && value->constant.integer == 0)
            dependence = ON_FIRST_AXIS;
    }
    return dependence;
}

bool is_predictable(Graph *graph, Value *value, const Control *loop) {
    ValueList values = reachable_values(graph, &value, 1);
    FOR_EACH (Value *, part, values) {
        if ((*part)->pinned && *part != loop->counter &&
            region_contains(loop->body, (*part)->scope))
            return false;
    }
    return true;
}

bool depends_on_dot(Graph *graph, const Value *dot) {
    ValueList pending = {0};
    VEC_PUSH(graph->arena, &pending, dot->operands[1]);
    VEC_PUSH(graph->arena, &pending, dot->operands[2]);
    graph->visit++;
    while (pending.count) {
        Value *value = pending.items[--pending.count];
        if (value->visit == graph->visit || value->scope != dot->scope || op_has(value, OWNED))
            continue;
        if (value->kind == VALUE_DOT)
            return true;
        value->visit = graph->visit;
        for (int i = 0; i < value->count; i++)
            VEC_PUSH(graph->arena, &pending, value->operands[i]);
    }
    return false;
}
