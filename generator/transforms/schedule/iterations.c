#include "generator/transforms/schedule/iterations.h"

Iteration iteration_at(Graph *graph, const Control *loop, Value *counter) {
    Iteration iteration = {{.arena = graph->arena}, boolean(graph, true)};
    value_map_set(&iteration.values, loop->counter, counter);
    return iteration;
}

Value *carried_counter(Graph *graph, const Control *loop, Value *counter) {
    Known known = loop->counter->known;
    refine_known(counter, (Known){known.low, loop_end(loop)->known.high + loop_step(loop),
                                  known.ones | ~(uint64_t)(loop_step(loop) - 1)});
    return cast(graph, TYPE_I64, counter);
}

Value *find_iteration(Graph *graph, const Control *loop, Value *from) {
    Value *filter = filter_of(loop), *low = loop->counter->operands[0];
    int64_t step = loop_step(loop);
    if (!filter)
        return from;
    Value *length = binary(graph, OP_SUB, binary(graph, OP_MAX, loop_end(loop), low), low);
    Value *past =
        binary(graph, OP_ADD, low,
               with_integer(graph, OP_AND, with_integer(graph, OP_ADD, length, step - 1), -step));
    Value *search = open_loop(graph, "search", from, loop_end(loop), step);
    Value *counter = search->control->counter;
    search->control->first_only = search->control->keep_rolled = true;
    counter->known = loop->counter->known;
    Value *found = add_carried(graph, search, cast(graph, TYPE_I32, past), 0);
    Iteration iteration = iteration_at(graph, loop, counter);
    pinned_value(graph,
                 (Value){VALUE_FILTER, OPERANDS(substitute(graph, filter, &iteration.values))});
    found = carry(graph, found, cast(graph, TYPE_I32, counter));
    close_control(graph, search);
    return carried_counter(graph, loop, found);
}

Value *next_iteration(Graph *graph, const Control *loop, Value *counter) {
    return find_iteration(graph, loop, with_integer(graph, OP_ADD, counter, loop_step(loop)));
}

/* Whether a mask is false anyway once the counter has passed its end. */
static bool ends_with_loop(Graph *graph, Value *mask, Value *counter) {
    Value *rest = binary(graph, OP_SUB, counter->operands[1], counter);
    ValueList conjuncts = list_conjuncts(graph, mask);
    FOR_EACH (Value *, conjunct, conjuncts) {
        if (is_operation(*conjunct, OP_LT) && (*conjunct)->operands[1] == rest &&
            known_non_negative((*conjunct)->operands[0]))
            return true;
    }
    return false;
}

Iteration iteration_ahead(Graph *graph, const Control *loop, ValueList users, Value *counter) {
    Value *old = loop->counter;
    Iteration iteration = iteration_at(graph, loop, counter);
    /* Near the ends of i64, a counter past the loop's end may wrap, as may its distance from that.
     */
    bool may_wrap = old->operands[0]->known.high > INT64_MAX / 2;
    bool is_near = !may_wrap && loop_end(loop)->known.low >= INT64_MIN / 4;
    iteration.exists = binary(graph, OP_LT, counter, loop_end(loop));
    if (may_wrap)
        iteration.exists =
            conjoin(graph, iteration.exists, binary(graph, OP_LE, old->operands[0], counter));
    ValueList values = values_used_by(graph, users);
    FOR_EACH (Value *, item, values) {
        Value *load = *item, *operands[AT_START + 1];
        if (load->kind != VALUE_LOAD || load->scope != old->scope)
            continue;
        for (int i = 0; i < load->count; i++)
            operands[i] = substitute(graph, load->operands[i], &iteration.values);
        if (!is_near || !ends_with_loop(graph, load->operands[AT_MASK], old))
            operands[AT_MASK] = conjoin(graph, operands[AT_MASK], iteration.exists);
        value_map_set(&iteration.values, load, rebuild(graph, load, operands));
    }
    return iteration;
}
