/* Starts a reduction from the value that it is added to.
 *
 *     x + dot(0, a, b)        ->  dot(x, a, b)         where the dot has one use
 *     x - dot(0, a, b)        ->  dot(x, -a, b)        the engine applies the sign
 *     x + loop(0, adding)     ->  loop(x, adding)
 *     x - loop(0, adding)     ->  -loop(-x, adding)
 *     max(x, reduce(-inf, e)) ->  reduce(x, e)         and so for min and +
 *
 * A contraction takes an x that is in registers already, which saves a second tile of them. Another
 * reduction takes only a carried value, since then it need not cross threads inside the loop. */
#include "generator/analysis/uses.h"
#include "generator/transforms/passes.h"

typedef struct Folder {
    Graph *graph;
    Uses uses;
} Folder;

/* Reductions of which each starts from the last one's result. */
typedef struct Chain {
    ValueList links; /* dots, reductions and FINALs, from the last to the first */
    Value **start;   /* the first one's operand */
    bool contracts, has_loops, only_dots;
} Chain;

/* Follows the chain that ends at `end` for as long as it has no other use. */
static Chain find_chain(const Folder *folder, Value *end, Operation operation) {
    Chain chain = {.only_dots = true};
    for (Value *link = end;
         link->axes == end->axes && link->scope == end->scope && has_one_use(&folder->uses, link);
         link = *chain.start) {
        if (link->kind == VALUE_FINAL) {
            Value *carried = link->operands[0];
            Chain inner = find_chain(folder, carried->operands[1], operation);
            if (!inner.start || *inner.start != carried || !has_one_use(&folder->uses, carried) ||
                carried->operands[1]->axes != carried->axes)
                break;
            chain.contracts |= inner.contracts;
            chain.has_loops = true;
            chain.start = &carried->operands[0];
        } else if (link->kind == VALUE_DOT
                       ? operation == OP_ADD
                       : link->kind == VALUE_REDUCE && link->reducer->operation == operation) {
            chain.contracts |= is_contraction(link);
            chain.start = &link->operands[0];
        } else {
            break;
        }
        chain.only_dots &= link->kind == VALUE_DOT;
        VEC_PUSH(folder->graph->arena, &chain.links, link);
    }
    return chain;
}

static bool is_held(Graph *graph, Value *value, AxisSet axes) {
    ValueList parts = reachable_values(graph, &value, 1);
    FOR_EACH (Value *, part, parts) {
        if ((*part)->pinned && (*part)->kind != VALUE_LOAD && (*part)->axes == axes)
            return true;
    }
    return false;
}

static bool is_defined_before(Graph *graph, Value *value, Value *op) {
    int limit = list_find(op->scope->ops, op);
    ValueList parts = reachable_values(graph, &value, 1);
    FOR_EACH (Value *, part, parts) {
        if ((*part)->pinned && (*part)->scope == op->scope &&
            list_find(op->scope->ops, defining_op(*part)) >= limit)
            return false;
    }
    return true;
}

/* The chain's end once it starts from `value`, or NULL. */
static Value *start_from(Folder *folder, Value *end, Operation operation, Value *value) {
    Graph *graph = folder->graph;
    bool subtracts = operation == OP_SUB;
    Operation combining = subtracts ? OP_ADD : operation;
    Chain chain = find_chain(folder, end, combining);
    if (!chain.start || *chain.start != identity_of(graph, combining, end->type) ||
        (value->axes & ~end->axes) || !region_contains(value->scope, end->scope))
        return NULL;
    bool pays = chain.contracts ? is_held(graph, value, end->axes)
                                : value->kind == VALUE_CARRIED && value->scope == end->scope &&
                                      value->axes == end->axes && has_one_use(&folder->uses, value);
    bool negates_dots = subtracts && chain.only_dots && type_is_float(end->type);
    if (!pays || (subtracts && !negates_dots && !(chain.has_loops && chain.contracts)) ||
        (chain.has_loops && !is_defined_before(graph, value, defining_op(VEC_LAST(chain.links)))))
        return NULL;
    /* Without a loop, the chain moves down to where it is needed. That gives one order to specs
     * that differ only in the order of their lines. */
    for (int i = chain.links.count - 1; i >= 0 && !chain.has_loops; i--) {
        Value *link = chain.links.items[i];
        list_remove(&link->scope->ops, link);
        append_op(graph, link->scope, link);
        if (negates_dots)
            link->dot->negated = !link->dot->negated;
    }
    bool negates_ends = subtracts && !negates_dots;
    *chain.start = negates_ends ? unary(graph, OP_NEG, value) : value;
    return negates_ends ? unary(graph, OP_NEG, end) : end;
}

static Value *fold(Folder *folder, Value *sum) {
    Operation operation = sum->kind == VALUE_OPERATION ? sum->operation : OP_COUNT;
    if (operation != OP_ADD && operation != OP_SUB && operation != OP_MIN && operation != OP_MAX)
        return NULL;
    for (int side = 1; side >= (operation == OP_SUB); side--) {
        Value *end = sum->operands[side];
        Value *folded =
            end->pinned ? start_from(folder, end, operation, sum->operands[!side]) : NULL;
        if (folded) {
            value_map_set(&folder->uses.users, end, NULL); /* its one user is gone */
            return folded;
        }
    }
    return NULL;
}

static Value *fold_value(void *context, Value *original, Value *rebuilt) {
    Folder *folder = context;
    Value *folded = fold(folder, rebuilt), *result = folded ? folded : rebuilt;
    inherit_uses(&folder->uses, original, result);
    return result;
}

void fold_accumulators(Unit *unit) {
    Graph *graph = unit->graph;
    Folder folder = {graph, find_uses(graph, graph->body)};
    map_graph(&(Mapper){graph, &(ValueMap){.arena = graph->arena}, fold_value, .context = &folder});
}
