/* Substitution, and the copying of ops on which unrolling, peeling and slicing are built. */
#include "generator/ir/ir.h"

#include <assert.h>

/* ---- Substituting ---- */

static Value *map_value(const Mapper *mapper, Value *value);

static Transfer *map_transfer(const Mapper *mapper, Transfer *old) {
    Arena *arena = mapper->graph->arena;
    if (!mapper->graph->has_subscripts)
        return old;
    Transfer mapped = *old;
    mapped.subscripts = (ValueList){0};
    bool changed = false;
    FOR_EACH (Value *, subscript, old->subscripts) {
        Value *value = map_value(mapper, *subscript);
        VEC_PUSH(arena, &mapped.subscripts, value);
        changed |= value != *subscript;
    }
    Value **parts[] = {&mapped.bounds, &mapped.field, &mapped.record_bounds};
    for (int i = 0; i < COUNT_OF(parts); i++) {
        Value *value = *parts[i] ? map_value(mapper, *parts[i]) : NULL;
        changed |= value != *parts[i];
        *parts[i] = value;
    }
    return changed ? arena_copy(arena, &mapped, sizeof mapped) : old;
}

static Value *map_value(const Mapper *mapper, Value *value) {
    Value *result = value_map_get(mapper->values, value);
    if (result || value->pinned || !value->count)
        return result ? result : value;
    Value *operands[4];
    assert(value->count <= COUNT_OF(operands));
    bool changed = false;
    for (int i = 0; i < value->count; i++) {
        operands[i] = map_value(mapper, value->operands[i]);
        changed |= operands[i] != value->operands[i];
    }
    Value like = *value;
    if (changed && value->kind == VALUE_LOAD) {
        like.transfer = map_transfer(mapper, value->transfer);
        like.axes = 0;
    }
    result = changed ? rebuild(mapper->graph, &like, operands) : value;
    if (mapper->rule)
        result = mapper->rule(mapper->context, value, result);
    value_map_set(mapper->values, value, result);
    return result;
}

Value *substitute(Graph *graph, Value *value, ValueMap *replacements) {
    return map_value(&(Mapper){.graph = graph, .values = replacements}, value);
}

Transfer *substitute_transfer(Graph *graph, Transfer *transfer, ValueMap *replacements) {
    return map_transfer(&(Mapper){.graph = graph, .values = replacements}, transfer);
}

static Value *map_operand(void *context, Value *user, int index) {
    if (is_access(user) && index == AT_START)
        user->transfer = map_transfer(context, user->transfer);
    return map_value(context, user->operands[index]);
}

static void map_op(void *context, Value *op) {
    const Mapper *mapper = context;
    mapper->op(mapper->context, op);
}

void map_graph(const Mapper *mapper) {
    Mapper context = *mapper;
    rewrite_graph(mapper->graph, &(Rewriter){map_operand, mapper->op ? map_op : NULL, &context});
}

/* ---- Cloning ---- */

static bool is_kept(const ValueMap *only, const Value *value) {
    return !only || value_map_get(only, value);
}

void copy_traits(Value *copy, const Value *original, ValueMap *copies) {
    copy->layout = original->layout;
    copy->location = original->location;
    if (!type_is_float(copy->type))
        refine_known(copy, original->known);
    value_map_set(copies, original, copy);
}

void copy_control(Control *copy, const Control *original) {
    Control made = *copy;
    *copy = *original;
    copy->body = made.body, copy->otherwise = made.otherwise, copy->counter = made.counter;
    copy->merges = copy->finals = (ValueList){0};
}

/* Fills and closes a loop that has just been opened. */
static Value *clone_body(Graph *graph, Value *copy, const Control *old, ValueMap *copies,
                         const ValueMap *only) {
    copy_control(copy->control, old);
    FOR_EACH (Value *, merge, old->merges) {
        if (!is_kept(only, *merge))
            continue;
        Value *first = substitute(graph, (*merge)->operands[0], copies);
        Value *carried = add_carried(graph, copy, first, (*merge)->axes);
        carried->reducer = (*merge)->reducer;
        carried->constant = (*merge)->constant;
        copy_traits(carried, *merge, copies);
    }
    clone_ops(graph, old->body->ops, copies, only);
    FOR_EACH (Value *, final, old->finals) {
        Value *merge = (*final)->operands[0];
        if (!is_kept(only, merge))
            continue;
        Value *next = substitute(graph, merge->operands[1], copies);
        copy_traits(carry(graph, value_map_get(copies, merge), next), *final, copies);
    }
    close_control(graph, copy);
    return copy;
}

Value *clone_loop(Graph *graph, const Value *loop, Value *low, Value *high, ValueMap *copies,
                  const ValueMap *only) {
    const Control *old = loop->control;
    graph->location = loop->location;
    Value *copy = open_loop(graph, old->name, low, high, old->counter->constant.integer);
    /* With a narrower range it might be a constant, and loads that count on the loop's running
     * would then seem not to depend on it. */
    copy->control->counter->known = old->counter->known;
    value_map_set(copies, old->counter, copy->control->counter);
    return clone_body(graph, copy, old, copies, only);
}

Value *clone_iterations(Graph *graph, const Value *loop, Value *first, Value *end,
                        ValueMap *copies) {
    const Value *old = loop->control->counter;
    graph->location = loop->location;
    Value *copy = open_loop(graph, loop->control->name, first, end, 1);
    Value *number = copy->control->counter;
    number->known = (Known){0, end->known.high > 1 ? end->known.high : 1, INT64_MAX};
    Value *counter = binary(graph, OP_ADD, old->operands[0],
                            with_integer(graph, OP_MUL, number, old->constant.integer));
    counter = position(graph, counter, old->operands[0], old->operands[1]);
    refine_known(counter, old->known);
    value_map_set(copies, old, counter);
    return clone_body(graph, copy, loop->control, copies, NULL);
}

static Value *clone_branch(Graph *graph, const Value *branch, ValueMap *copies,
                           const ValueMap *only) {
    const Control *old = branch->control;
    Value *condition = substitute(graph, branch->operands[0], copies);
    if (is_constant(condition) && !old->merges.count) {
        clone_ops(graph, (is_number(condition, 1) ? old->body : old->otherwise)->ops, copies, only);
        return NULL;
    }
    Value *copy = open_branch(graph, condition);
    copy_control(copy->control, old);
    clone_ops(graph, old->body->ops, copies, only);
    open_otherwise(graph, copy);
    clone_ops(graph, old->otherwise->ops, copies, only);
    close_control(graph, copy);
    FOR_EACH (Value *, merge, old->merges) {
        if (!is_kept(only, *merge))
            continue;
        Value *from_body = substitute(graph, (*merge)->operands[0], copies);
        Value *from_otherwise = substitute(graph, (*merge)->operands[1], copies);
        Value *join = add_join(graph, copy, from_body, from_otherwise);
        if (from_body == from_otherwise) {
            value_map_set(copies, *merge, join);
        } else {
            join->axes = (*merge)->axes;
            copy_traits(join, *merge, copies);
        }
    }
    return copy;
}

Value *clone_op(Graph *graph, Value *op, ValueMap *copies, const ValueMap *only) {
    graph->location = op->location;
    if (op->kind == VALUE_LOOP) {
        Value *const *ends = op->control->counter->operands;
        Value *low = substitute(graph, ends[0], copies), *high = substitute(graph, ends[1], copies);
        return clone_loop(graph, op, low, high, copies, only);
    }
    if (op->kind == VALUE_BRANCH)
        return clone_branch(graph, op, copies, only);
    assert(!op_has(op, HAS_REGIONS));
    Value pattern = *op;
    pattern.operands = NEW_ARRAY(graph->arena, Value *, op->count);
    for (int i = 0; i < op->count; i++)
        pattern.operands[i] = substitute(graph, op->operands[i], copies);
    if (is_access(op))
        pattern.transfer = substitute_transfer(graph, op->transfer, copies);
    Value *copy = pinned_value(graph, pattern);
    copy_traits(copy, op, copies);
    return copy;
}

void clone_ops(Graph *graph, ValueList ops, ValueMap *copies, const ValueMap *only) {
    FOR_EACH (Value *, op, ops) {
        if (is_kept(only, *op))
            clone_op(graph, *op, copies, only);
    }
}
