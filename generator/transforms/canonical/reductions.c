/* Expands each REDUCE into a FOLD within each thread and a FINISH across the threads.
 *
 * Where loops do nothing with a reduction but carry it round, they carry the threads' partial
 * results instead, and the one FINISH comes after the outermost of them. */
#include "generator/analysis/uses.h"
#include "generator/transforms/canonical/absent.h"
#include "generator/transforms/passes.h"

/* Where a reduction's partial results start and end. */
typedef struct Extent {
    struct Extent *next; /* of those that the same op holds */
    Value *fold, *end, **start;
} Extent;

typedef struct Expander {
    Graph *graph;
    ValueMap extents, replacements;
} Expander;

static void find_extent(Expander *expander, const Uses *uses, Value *fold) {
    Extent *extent = NEW(expander->graph->arena, Extent);
    *extent = (Extent){NULL, fold, fold, &fold->operands[0]};
    for (Value *carried = *extent->start;
         carried->kind == VALUE_CARRIED && carried->operands[1] == extent->end &&
         carried->axes == fold->axes && has_one_use(uses, carried) &&
         has_one_use(uses, extent->end) && final_of(carried);
         carried = *extent->start) {
        extent->end = final_of(carried);
        extent->start = &carried->operands[0];
        carried->reducer = extent->end->reducer = fold->reducer;
    }
    extent->next = value_map_get(&expander->extents, defining_op(extent->end));
    value_map_set(&expander->extents, defining_op(extent->end), extent);
}

/* A sum needs no select where its loads' masks make its absent terms 0. */
static void drop_needless_masks(Graph *graph, Value *fold) {
    ValueList conditions = list_conjuncts(graph, fold->operands[2]);
    fold->operands[2] = boolean(graph, true);
    FOR_EACH (Value *, condition, conditions) {
        Value *zeroed = zero_by_masks(graph, fold->operands[1], *condition, is_contraction(fold));
        if (zeroed)
            fold->operands[1] = zeroed;
        else
            fold->operands[2] = conjoin(graph, fold->operands[2], *condition);
    }
}

static Value *add_part(Graph *graph, ValueKind kind, const Value *fold, Value *operand) {
    return pinned_value(graph,
                        (Value){kind, fold->type, .axes = fold->axes, .location = fold->location,
                                .reducer = fold->reducer, OPERANDS(operand)});
}

static bool crosses_threads(const Value *op) {
    return op->kind == VALUE_FINISH || op->kind == VALUE_CLUSTER_REDUCE;
}

/* A fold to a scalar, which is the last op, goes before the finishes that it does not need. Then
 * terms that it shares with their folds are not held through their barriers. */
static void hoist_fold(Graph *graph, Value *fold) {
    Value **ops = graph->current->ops.items;
    int at = graph->current->ops.count - 1;
    if (fold->axes || !at || !crosses_threads(ops[at - 1]))
        return;
    ValueList needed = reachable_values(graph, fold->operands, fold->count);
    for (; at > 0 && crosses_threads(ops[at - 1]) && list_find(needed, ops[at - 1]) < 0; at--) {
        ops[at] = ops[at - 1];
        ops[at - 1] = fold;
    }
}

static void expand(void *context, Value *op) {
    Expander *expander = context;
    Graph *graph = expander->graph;
    if (op->kind == VALUE_REDUCE) {
        op->kind = VALUE_FOLD;
        if (op->reducer->operation == OP_ADD)
            drop_needless_masks(graph, op);
    }
    Extent *extents = value_map_get(&expander->extents, op);
    for (const Extent *extent = extents; extent; extent = extent->next) {
        const Value *fold = extent->fold;
        if (*extent->start != identity_of(graph, fold->reducer->operation, fold->type))
            *extent->start = add_part(graph, VALUE_START, fold, *extent->start);
    }
    append_op(graph, graph->current, op);
    if (op->kind == VALUE_FOLD)
        hoist_fold(graph, op);
    for (const Extent *extent = extents; extent; extent = extent->next)
        value_map_set(&expander->replacements, extent->end,
                      add_part(graph, VALUE_FINISH, extent->fold, extent->end));
}

void expand_reductions(Unit *unit) {
    Graph *graph = unit->graph;
    Expander expander = {graph, {.arena = graph->arena}, {.arena = graph->arena}};
    Uses uses = graph->body->has_loops ? find_uses(graph, graph->body) : (Uses){{0}};
    ValueList ops = pinned_values(graph, graph->body);
    /* An extent goes before those already listed, so this keeps them in order. */
    for (int i = ops.count - 1; i >= 0; i--) {
        if (ops.items[i]->kind == VALUE_REDUCE)
            find_extent(&expander, &uses, ops.items[i]);
    }
    map_graph(&(Mapper){graph, &expander.replacements, .op = expand, &expander});
}
