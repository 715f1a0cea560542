/* Masks, as lists of conditions that must all hold. */
#include "generator/ir/ir.h"

/* What varies least is combined first, so that threads and registers share as much as they can. */
static bool comes_before(const Value *a, const Value *b) {
    return a->axes != b->axes ? a->axes < b->axes : a->id < b->id;
}

static void add_conjuncts(Graph *graph, ValueList *list, Value *mask, int depth) {
    enum { DEEPEST = 12 };
    if (is_operation(mask, OP_AND) && !mask->launch_invariant && depth < DEEPEST) {
        add_conjuncts(graph, list, mask->operands[0], depth + 1);
        add_conjuncts(graph, list, mask->operands[1], depth + 1);
        return;
    }
    FOR_EACH (Value *, known, *list) {
        if (*known == mask)
            return;
    }
    if (is_number(mask, 1))
        return;
    VEC_PUSH(graph->arena, list, mask);
    for (int i = list->count - 1; i > 0 && comes_before(mask, list->items[i - 1]); i--) {
        list->items[i] = list->items[i - 1];
        list->items[i - 1] = mask;
    }
}

ValueList list_conjuncts(Graph *graph, Value *mask) {
    ValueList list = {0};
    add_conjuncts(graph, &list, mask, 0);
    return list;
}

Value *conjoin(Graph *graph, Value *a, Value *b) {
    ValueList list = list_conjuncts(graph, a);
    add_conjuncts(graph, &list, b, 0);
    Value *all = boolean(graph, true);
    FOR_EACH (Value *, conjunct, list)
        all = binary(graph, OP_AND, all, *conjunct);
    return all;
}

bool implies(Graph *graph, Value *mask, Value *condition) {
    ValueList list = list_conjuncts(graph, mask);
    int count = list.count;
    add_conjuncts(graph, &list, condition, 0);
    return list.count == count;
}

bool follows_from(Graph *graph, Value *claim, Value *condition, bool truth) {
    if (!is_operation(condition, OP_LT) && !is_operation(condition, OP_LE))
        return false;
    int side = is_constant(condition->operands[0]);
    Value *subject = condition->operands[side], *limit = condition->operands[!side];
    if (subject->type != TYPE_I64 || !is_constant(limit) ||
        !known_within(subject, INT32_MIN, INT32_MAX))
        return false;
    /* It says whether the subject is below `cut`, or whether it is not. */
    Value *cut = with_integer(graph, OP_ADD, limit, (condition->operation == OP_LE) != side);
    Value *low = truth != side ? integer(graph, TYPE_I64, subject->known.low) : cut;
    Value *high = truth != side ? cut : integer(graph, TYPE_I64, subject->known.high + 1);
    ValueMap given = {.arena = graph->arena};
    value_map_set(&given, subject, position(graph, subject, low, high));
    return is_number(substitute(graph, claim, &given), 1);
}

Value *mask_without(Graph *graph, Value *mask, Value *known) {
    ValueList conjuncts = list_conjuncts(graph, mask);
    Value *rest = boolean(graph, true);
    FOR_EACH (Value *, conjunct, conjuncts) {
        if (!implies(graph, known, *conjunct))
            rest = conjoin(graph, rest, *conjunct);
    }
    return rest;
}
