/* Splits a contraction's loop where some conditions matter only in its first or last iterations.
 *
 * In causal attention, n <= m holds at every position until n's tile reaches the diagonal. With a
 * sliding window, n + W >= m holds from the tile after the window's edge. So the loop becomes two:
 * one for the middle part, with those conditions decided, and one for the rest. What it carries, a
 * pipeline's stages included, runs on from one into the other. Where there is a rest at both ends,
 * the two loops run twice, so that one copy of the masked code serves both:
 *
 *     for part in 0..2:   middle loop (empty in part 0);   masked loop (head, then tail) */
#include "generator/analysis/affine.h"
#include "generator/transforms/passes.h"

#include <math.h>

enum { DEEPEST = 8 };

typedef struct Splitter {
    Graph *graph;
    ValueMap *results; /* what stands for the FINALs of loops that are gone */
    const Control *loop;
    Value *start, *end; /* of the middle part; NULL for the loop's own */
    ValueMap decided;
} Splitter;

/* ---- Conditions ---- */

/* Cuts the middle part to where `excess` is at most 0 at every position. */
static bool keep_within(Splitter *splitter, Value *excess, bool only_asks) {
    Graph *graph = splitter->graph;
    int64_t slope;
    Value *rest = affine_maximum(graph, excess, splitter->loop, &slope);
    if (!rest || !slope || only_asks)
        return rest && slope;
    Value **limit = slope > 0 ? &splitter->end : &splitter->start;
    Value *cut =
        slope > 0 ? with_integer(graph, OP_ADD,
                                 with_integer(graph, OP_DIV, unary(graph, OP_NEG, rest), slope), 1)
                  : with_integer(graph, OP_CEIL_DIV, rest, -slope);
    *limit = *limit ? binary(graph, slope > 0 ? OP_MIN : OP_MAX, *limit, cut) : cut;
    return true;
}

static bool decide_comparison(Splitter *splitter, Value *comparison, bool truth) {
    Graph *graph = splitter->graph;
    Value *less = comparison->operands[!truth], *more = comparison->operands[truth];
    Value *limit = with_integer(graph, OP_SUB, more, (comparison->operation == OP_LT) == truth);
    if (!is_operation(less, OP_ABS))
        return keep_within(splitter, binary(graph, OP_SUB, less, limit), false);
    Value *above = binary(graph, OP_SUB, less->operands[0], limit);
    Value *below = binary(graph, OP_SUB, unary(graph, OP_NEG, less->operands[0]), limit);
    return keep_within(splitter, below, true) && keep_within(splitter, above, false) &&
           keep_within(splitter, below, false);
}

/* Makes as much of a condition as it can have this truth in the middle part. True if that is all.
 */
static bool decide(Splitter *splitter, Value *condition, bool truth, int depth) {
    Value *known = value_map_get(&splitter->decided, condition);
    if (known || condition->kind != VALUE_OPERATION || depth == DEEPEST)
        return known && is_number(known, truth);
    Value *const *operands = condition->operands;
    switch (condition->operation) {
    case OP_NOT: return decide(splitter, operands[0], !truth, depth + 1);
    case OP_AND:
    case OP_OR: {
        bool needs_both = (condition->operation == OP_AND) == truth;
        bool first = decide(splitter, operands[0], truth, depth + 1);
        if (first && !needs_both)
            return true;
        return decide(splitter, operands[1], truth, depth + 1) && (first || !needs_both);
    }
    case OP_LT:
    case OP_LE:
        if (operands[0]->type != TYPE_I64 ||
            !known_within(operands[0], INT64_MIN / 4, INT64_MAX / 4) ||
            !known_within(operands[1], INT64_MIN / 4, INT64_MAX / 4) ||
            !decide_comparison(splitter, condition, truth))
            return false;
        value_map_set(&splitter->decided, condition, boolean(splitter->graph, truth));
        return true;
    default: return false;
    }
}

/* How much a side of a select looks like what stands in for a masked element. */
static int likeness_to_filler(const Value *side) {
    if (!is_constant(side))
        return side->axes ? 0 : 1;
    return type_is_float(side->type) && fabs(side->constant.real) > 1000 ? 4
           : is_number(side, 0)                                          ? 3
                                                                         : 2;
}

static void decide_conditions(Splitter *splitter, ValueList ops) {
    ValueList values = values_used_by(splitter->graph, ops);
    FOR_EACH (Value *, item, values) {
        Value *const *operands = (*item)->operands;
        if (is_operation(*item, OP_WHERE) && (*item)->axes)
            decide(splitter, operands[0],
                   likeness_to_filler(operands[1]) <= likeness_to_filler(operands[2]), 0);
    }
    FOR_EACH (Value *, item, ops) {
        const Value *op = *item;
        if (op->kind == VALUE_FOLD)
            decide(splitter, op->operands[2], true, 0);
        if (op->kind == VALUE_ZERO_TAIL && op->scope->owner->kind == VALUE_BRANCH)
            decide(splitter, op->scope->owner->operands[0], false, 0);
    }
}

/* ---- Parts ---- */

/* The first counter that is not below `end`. */
static Value *counter_from(Graph *graph, const Control *loop, Value *end) {
    Value *low = loop->counter->operands[0];
    int64_t step = loop->counter->constant.integer;
    Value *length = binary(graph, OP_SUB, binary(graph, OP_MAX, end, low), low);
    return binary(
        graph, OP_ADD, low,
        with_integer(graph, OP_AND, with_integer(graph, OP_ADD, length, step - 1), -step));
}

/* How many of a loop's iterations start below `end`, which is not past the loop's. */
static Value *iterations_below(Graph *graph, const Control *loop, Value *end) {
    Value *length = binary(graph, OP_SUB, end, loop->counter->operands[0]);
    return with_integer(graph, OP_CEIL_DIV, with_integer(graph, OP_MAX, length, 0),
                        loop->counter->constant.integer);
}

/* The loop's carried values now start from the results of a copy of it. */
static void follow_on(const Value *loop, const ValueMap *copies) {
    FOR_EACH (Value *const, merge, loop->control->merges)
        (*merge)->operands[0] = value_map_get(copies, final_of(*merge));
}

/* Carrying a count makes it be worked out before the loop, and not from all its parts within. */
static Value *hold(Graph *graph, Value *loop, Value *count) {
    ScalarType type = known_within(count, 0, INT32_MAX) ? TYPE_I32 : TYPE_I64;
    Value *carried = add_carried(graph, loop, cast(graph, type, count), 0);
    refine_known(carried, count->known);
    carry(graph, carried, carried);
    return cast(graph, TYPE_I64, carried);
}

static void run_both_ends(Splitter *splitter, const Value *loop, Value *end) {
    Graph *graph = splitter->graph;
    const Control *control = loop->control;
    Value *high = control->counter->operands[1], *zero = integer(graph, TYPE_I64, 0);
    Value *head = iterations_below(graph, control, binary(graph, OP_MIN, splitter->start, high));
    Value *tail = binary(graph, OP_MAX, iterations_below(graph, control, end), head);
    Value *all = iterations_below(graph, control, high);
    Value *parts = open_loop(graph, "part", zero, integer(graph, TYPE_I64, 2), 1);
    Value *is_head = with_integer(graph, OP_EQ, parts->control->counter, 0);
    parts->control->keep_rolled = true;
    FOR_EACH (Value *const, merge, control->merges) {
        Value *carried = add_carried(graph, parts, (*merge)->operands[0], (*merge)->axes);
        carried->layout = (*merge)->layout, carried->reducer = (*merge)->reducer;
        refine_known(carried, (*merge)->known);
        (*merge)->operands[0] = carried;
    }
    head = hold(graph, parts, head);
    tail = hold(graph, parts, tail);
    all = hold(graph, parts, all);
    clone_iterations(graph, loop, head, where(graph, is_head, head, tail), &splitter->decided);
    follow_on(loop, &splitter->decided);
    ValueMap masked = {.arena = graph->arena};
    Value *from = where(graph, is_head, zero, tail);
    clone_iterations(graph, loop, from, where(graph, is_head, head, all), &masked);
    follow_on(loop, &masked);
    for (int i = 0; i < control->merges.count; i++) {
        const Value *merge = control->merges.items[i];
        Value *result = carry(graph, parts->control->merges.items[i], merge->operands[0]);
        result->layout = merge->layout;
        value_map_set(splitter->results, final_of(merge), result);
    }
    close_control(graph, parts);
}

static void split_op(void *context, Value *op) {
    const Splitter *pass = context;
    Graph *graph = pass->graph;
    const Control *loop = op->kind == VALUE_LOOP ? op->control : NULL;
    ValueList ops = loop && !loop->body->has_loops && !loop->over_grid
                        ? pinned_values(graph, loop->body)
                        : (ValueList){0};
    bool contracts = false;
    FOR_EACH (Value *, inner, ops)
        contracts |= is_contraction(*inner);
    for (int i = 0; contracts && i < loop->merges.count; i++) {
        contracts = !is_pending(loop->merges.items[i]);
        VEC_PUSH(graph->arena, &ops, loop->merges.items[i]);
    }
    Splitter splitter = {graph, pass->results, loop, .decided.arena = graph->arena};
    if (contracts)
        decide_conditions(&splitter, ops);
    Value *end =
        splitter.end ? binary(graph, OP_MIN, splitter.end, loop->counter->operands[1]) : NULL;
    if (splitter.start || end)
        op->control->never_skipped = false; /* a part may be empty */
    if (splitter.start) {
        run_both_ends(&splitter, op, end ? end : loop->counter->operands[1]);
        return;
    }
    if (end && !is_number(binary(graph, OP_LT, loop->counter->operands[0], end), 0)) {
        clone_loop(graph, op, loop->counter->operands[0], end, &splitter.decided, NULL);
        follow_on(op, &splitter.decided);
        loop->counter->operands[0] = counter_from(graph, loop, end);
    }
    append_op(graph, graph->current, op);
}

void split_loops(Unit *unit) {
    Graph *graph = unit->graph;
    ValueMap results = {.arena = graph->arena};
    if (!unit->plan->general && graph->body->has_loops)
        map_graph(&(Mapper){graph, &results, .op = split_op,
                            &(Splitter){.graph = graph, .results = &results}});
}
