/* Moves signs and loop-invariant factors out of a loop that only adds up:
 *
 *     total = first;  for: total += s * x + s * y      ->  part = 0;  for: part += x + y
 *                                                          total = first + s * part
 *
 * What is left can then be folded into the dots' accumulators. A factor moves only out of
 * contractions: another sum's terms may have been scaled so that it does not overflow. */
#include "generator/analysis/uses.h"
#include "generator/transforms/passes.h"

enum { DEEPEST = 8 };

typedef struct Hoister {
    Graph *graph;
    Uses uses;
    ValueMap replacements;
} Hoister;

typedef struct Addend {
    Value *value, *factor; /* the factor is NULL for 1 */
    bool negative;
} Addend;

/* What an iteration adds to a carried value. */
typedef struct Increment {
    const Value *carried;
    bool adds_to_carried;
    VEC(Addend) addends;
} Increment;

static bool is_sum_of_contractions(const Value *value, int depth) {
    if (depth == DEEPEST)
        return false;
    if (value->kind == VALUE_FINAL)
        return is_sum_of_contractions(value->operands[0]->operands[1], depth + 1);
    if (is_operation(value, OP_ADD) || is_operation(value, OP_SUB))
        return is_sum_of_contractions(value->operands[0], depth + 1) ||
               is_sum_of_contractions(value->operands[1], depth + 1);
    return is_contraction(value);
}

/* False unless the value is the carried one plus multiples of reductions that nothing else uses. */
static bool add_addends(Hoister *hoister, Increment *increment, Addend addend, int depth) {
    Value *value = addend.value;
    const Region *body = increment->carried->scope;
    if (value->scope != body || !has_one_use(&hoister->uses, value) || depth == DEEPEST)
        return false;
    if (value == increment->carried)
        return increment->adds_to_carried = !addend.factor && !addend.negative;
    if (value->pinned) {
        VEC_PUSH(hoister->graph->arena, &increment->addends, addend);
        return is_sum_of_contractions(value, 0) || (value->kind == VALUE_REDUCE && !addend.factor);
    }
    if (value->kind != VALUE_OPERATION)
        return false;
    Addend first = {value->operands[0], addend.factor, addend.negative};
    Addend last = {value->operands[value->count - 1], addend.factor,
                   addend.negative != (value->operation == OP_SUB || value->operation == OP_NEG)};
    switch (value->operation) {
    case OP_NEG: return add_addends(hoister, increment, last, depth + 1);
    case OP_ADD:
    case OP_SUB:
        return add_addends(hoister, increment, first, depth + 1) &&
               add_addends(hoister, increment, last, depth + 1);
    case OP_MUL: {
        Value *factor = first.value->scope == body ? last.value : first.value;
        Addend inner = first.value->scope == body ? first : last;
        inner.factor =
            addend.factor ? binary(hoister->graph, OP_MUL, addend.factor, factor) : factor;
        return factor->scope != body && add_addends(hoister, increment, inner, depth + 1);
    }
    default: return false;
    }
}

/* Whether the loop ran at all. If not, its sum is 0 whatever the factor, even an infinite one. */
static Value *has_run(Graph *graph, Value *loop) {
    Value *const *ends = loop->control->counter->operands;
    if (!filter_of(loop->control))
        return binary(graph, OP_LT, ends[0], ends[1]);
    return carry(graph, add_carried(graph, loop, boolean(graph, false), 0), boolean(graph, true));
}

static void hoist_from(Hoister *hoister, Value *loop, Value *carried) {
    Graph *graph = hoister->graph;
    Increment increment = {.carried = carried};
    Value *old = final_of(carried);
    if (!old || !add_addends(hoister, &increment, (Addend){.value = carried->operands[1]}, 0) ||
        !increment.adds_to_carried || !increment.addends.count)
        return;
    Addend common = increment.addends.items[0];
    AxisSet axes = 0;
    FOR_EACH (Addend, addend, increment.addends) {
        if (addend->factor != common.factor)
            return;
        common.negative &= addend->negative;
        axes |= addend->value->axes;
    }
    if (!common.factor && !common.negative && increment.addends.count == 1)
        return;
    bool moves = common.factor || common.negative;
    Value *zero = integer(graph, carried->type, 0), *first = carried->operands[0];
    Value *part = add_carried(graph, loop, moves ? zero : first, moves ? axes : carried->axes);
    Value *next = part;
    FOR_EACH (Addend, addend, increment.addends)
        next = binary(graph, addend->negative != common.negative ? OP_SUB : OP_ADD, next,
                      addend->value);
    Value *total = carry(graph, part, next), *factor = common.factor;
    if (factor && type_is_float(factor->type))
        factor = where(graph, has_run(graph, loop), factor, zero);
    total = factor ? binary(graph, OP_MUL, total, factor) : total;
    total = moves ? binary(graph, common.negative ? OP_SUB : OP_ADD, first, total) : total;
    list_remove(&loop->control->merges, carried);
    list_remove(&loop->control->finals, old);
    inherit_uses(&hoister->uses, old, total);
    value_map_set(&hoister->replacements, old, total);
}

static Value *keep_uses(void *context, Value *original, Value *rebuilt) {
    inherit_uses(&((Hoister *)context)->uses, original, rebuilt);
    return rebuilt;
}

static void hoist_from_loop(void *context, Value *op) {
    Hoister *hoister = context;
    for (int i = op->kind == VALUE_LOOP ? op->control->merges.count - 1 : -1; i >= 0; i--)
        hoist_from(hoister, op, op->control->merges.items[i]);
    append_op(hoister->graph, hoister->graph->current, op);
}

void hoist_factors(Unit *unit) {
    Graph *graph = unit->graph;
    if (!graph->body->has_loops)
        return;
    Hoister hoister = {graph, find_uses(graph, graph->body), {.arena = graph->arena}};
    map_graph(&(Mapper){graph, &hoister.replacements, keep_uses, hoist_from_loop, &hoister});
}
