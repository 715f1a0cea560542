/* Makes a loop whose whole body is one branch into a loop with a filter:
 *
 *     for i: if c(i): body  ->  for i where c(i): body
 *
 * Where c can be worked out for any iteration, the scheduler can then look ahead to the next that
 * will run. Only loops with a contraction gain by it. */
#include "generator/transforms/passes.h"

static bool has_contraction(const Region *region) {
    FOR_EACH (Value *const, op, region->ops) {
        if (is_contraction(*op))
            return true;
    }
    return false;
}

/* Whether all that a condition depends on is the counter and tensors that the pass only reads. */
static bool can_be_foreseen(Graph *graph, Value *condition, const Control *loop) {
    ValueList values = find_needed_values(graph, (ValueList){&condition, 1, 1});
    FOR_EACH (Value *, item, values) {
        const Value *value = *item;
        if (value->pinned && (!op_has(value, CONTROL_FLOW) ||
                              (value->scope == loop->body && value != loop->counter)))
            return false;
    }
    return true;
}

/* The side of the branch on which the loop does all its work, or -1. */
static int working_side(Graph *graph, const Control *loop) {
    const Value *branch = loop->body->ops.count == 1 ? loop->body->ops.items[0] : NULL;
    if (!branch || branch->kind != VALUE_BRANCH ||
        !known_within(loop->counter->operands[0], -INDEX_LIMIT, INDEX_LIMIT) ||
        !known_within(loop->counter->operands[1], -INDEX_LIMIT, INDEX_LIMIT))
        return -1;
    const Region *sides[] = {branch->control->body, branch->control->otherwise};
    int side = !sides[0]->ops.count;
    if (sides[!side]->ops.count || !has_contraction(sides[side]) || sides[side]->has_loops ||
        !can_be_foreseen(graph, branch->operands[0], loop))
        return -1;
    FOR_EACH (Value *const, merge, loop->merges) {
        const Value *next = (*merge)->operands[1];
        if (next->kind != VALUE_JOIN || next->scope != loop->body ||
            next->operands[!side] != *merge)
            return -1;
    }
    return side;
}

static void find_filter(void *context, Value *op) {
    Graph *graph = context;
    int side = op->kind == VALUE_LOOP ? working_side(graph, op->control) : -1;
    if (side >= 0) {
        Control *loop = op->control;
        const Value *branch = loop->body->ops.items[0];
        Value *condition = side ? unary(graph, OP_NOT, branch->operands[0]) : branch->operands[0];
        ValueMap copies = {.arena = graph->arena};
        loop->body->ops = (ValueList){0};
        graph->current = loop->body;
        pinned_value(graph, (Value){VALUE_FILTER, OPERANDS(condition)});
        clone_ops(graph, (side ? branch->control->otherwise : branch->control->body)->ops, &copies,
                  NULL);
        FOR_EACH (Value *, merge, loop->merges)
            (*merge)->operands[1] =
                substitute(graph, (*merge)->operands[1]->operands[side], &copies);
        graph->current = op->scope;
    }
    append_op(graph, graph->current, op);
}

void find_filters(Unit *unit) {
    rewrite_graph(unit->graph, &(Rewriter){.op = find_filter, .context = unit->graph});
}
