/* Moves accumulators to and from where their engine keeps them, if that is not plain registers. A
 * loop that only accumulates leaves them there from its first iteration to its last. */
#include "generator/analysis/uses.h"
#include "generator/ir/engine.h"
#include "generator/transforms/passes.h"

typedef struct Placer {
    Graph *graph;
    ValueMap kept; /* the dots of such loops, and for each carried value one of its dots */
    ValueMap replacements;
} Placer;

static bool needs_moving(const Value *op) {
    return op->kind == VALUE_DOT && op->dot->engine->accumulator != SPACE_REGISTERS;
}

static Value *move(Graph *graph, ValueKind kind, const Value *dot, Value *accumulator) {
    return pinned_value(graph, (Value){kind, dot->type, .axes = dot->axes, .dot = dot->dot,
                                       .buffer = dot->dot->scratch, .layout = dot->layout,
                                       OPERANDS(accumulator)});
}

static void place(void *context, Value *op) {
    Placer *placer = context;
    Graph *graph = placer->graph;
    bool alone = needs_moving(op) && !value_map_get(&placer->kept, op);
    ValueList merges = op->kind == VALUE_LOOP ? op->control->merges : (ValueList){0};
    if (alone)
        op->operands[0] = move(graph, VALUE_ACCUMULATOR_STORE, op, op->operands[0]);
    FOR_EACH (Value *, merge, merges) {
        const Value *dot = value_map_get(&placer->kept, *merge);
        if (dot)
            (*merge)->operands[0] =
                move(graph, VALUE_ACCUMULATOR_STORE, dot, (*merge)->operands[0]);
    }
    append_op(graph, graph->current, op);
    if (alone)
        value_map_set(&placer->replacements, op, move(graph, VALUE_ACCUMULATOR_LOAD, op, op));
    FOR_EACH (Value *, merge, merges) {
        const Value *dot = value_map_get(&placer->kept, *merge);
        if (dot)
            value_map_set(&placer->replacements, final_of(*merge),
                          move(graph, VALUE_ACCUMULATOR_LOAD, dot, final_of(*merge)));
    }
}

void place_accumulators(Unit *unit) {
    Graph *graph = unit->graph;
    Placer placer = {graph, {.arena = graph->arena}, {.arena = graph->arena}};
    ValueList ops = pinned_values(graph, graph->body);
    bool any = false;
    FOR_EACH (Value *, op, ops)
        any |= needs_moving(*op);
    if (!any)
        return;
    Uses uses = find_uses(graph, graph->body);
    FOR_EACH (Value *, op, ops) {
        ValueList dots =
            (*op)->kind == VALUE_CARRIED ? accumulating_dots(graph, &uses, *op) : (ValueList){0};
        if (dots.count == 1 && needs_moving(dots.items[0])) {
            value_map_set(&placer.kept, dots.items[0], dots.items[0]);
            value_map_set(&placer.kept, *op, dots.items[0]);
        }
    }
    map_graph(&(Mapper){graph, &placer.replacements, .op = place, &placer});
}
