#include "generator/analysis/uses.h"

static ValueList *list_of(Uses *uses, const Value *value) {
    ValueList *list = value_map_get(&uses->users, value);
    if (!list) {
        list = NEW(uses->users.arena, ValueList);
        value_map_set(&uses->users, value, list);
    }
    return list;
}

/* No pass asks who uses a constant or a dim. */
static void note_operands(Uses *uses, Value *user) {
    for (int i = 0; i < user->count; i++) {
        const Value *operand = user->operands[i];
        if (operand->pinned || (operand->count && !operand->launch_invariant)) {
            ValueList *list = list_of(uses, operand);
            VEC_PUSH(uses->users.arena, list, user);
        }
    }
}

Uses find_uses(Graph *graph, const Region *region) {
    Uses uses = {{.arena = graph->arena}};
    ValueList ops = pinned_values(graph, region);
    if (is_loop_body(region)) {
        FOR_EACH (Value *, merge, region->owner->control->merges)
            VEC_PUSH(graph->arena, &ops, *merge);
    }
    ValueList values = values_used_by(graph, ops);
    FOR_EACH (Value *, op, ops)
        note_operands(&uses, *op);
    FOR_EACH (Value *, value, values) {
        if (!(*value)->pinned)
            note_operands(&uses, *value);
    }
    return uses;
}

ValueList users_of(const Uses *uses, const Value *value) {
    const ValueList *list = value_map_get(&uses->users, value);
    return list ? *list : (ValueList){0};
}

void inherit_uses(Uses *uses, const Value *value, const Value *replacement) {
    if (value == replacement)
        return;
    ValueList users = users_of(uses, value), *list = list_of(uses, replacement);
    FOR_EACH (Value *, user, users)
        VEC_PUSH(uses->users.arena, list, *user);
}

bool is_made_from(Graph *graph, Value *value, const Value *part) {
    return list_find(reachable_values(graph, &value, 1), part) >= 0;
}

static bool follow_uses(const Uses *uses, const Value *value, const Value *user, ValueList others,
                        int *fuel) {
    ValueList users = users_of(uses, value);
    FOR_EACH (Value *, item, users) {
        if (*item == user || list_find(others, *item) >= 0)
            continue;
        if ((*item)->pinned || --*fuel < 0 || !follow_uses(uses, *item, user, others, fuel))
            return false;
    }
    return true;
}

bool goes_only_into(const Uses *uses, const Value *value, const Value *user, ValueList others) {
    enum { FUEL = 256 };
    return follow_uses(uses, value, user, others, &(int){FUEL});
}

ValueList accumulating_dots(Graph *graph, const Uses *uses, const Value *carried) {
    ValueList dots = {0};
    for (const Value *sum = carried;; sum = VEC_LAST(dots)) {
        ValueList users = users_of(uses, sum);
        Value *user = users.count == 1 ? users.items[0] : NULL;
        if (user == carried && sum == carried->operands[1])
            return dots;
        if (!user || user->kind != VALUE_DOT || user->operands[0] != sum ||
            user->scope != carried->scope || user->axes != carried->axes)
            return (ValueList){0};
        VEC_PUSH(graph->arena, &dots, user);
    }
}

static void add_contents(Graph *graph, BufferList *buffers, Value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        const Value *value = values[i]->kind == VALUE_ADDRESS ? values[i]->operands[0] : values[i];
        if (op_has(value, GIVES_CONTENTS) || value->kind == VALUE_SHARED_TENSOR)
            VEC_PUSH(graph->arena, buffers, value->buffer);
    }
}

BufferList buffers_read_by(Graph *graph, Value *op, bool through_loads) {
    BufferList buffers = {0};
    if (op->kind == VALUE_DOT_WAIT) {
        const Value *dot =
            op->operands[0]->kind == VALUE_FINAL ? op->operands[0]->operands[0] : op->operands[0];
        dot = dot->kind == VALUE_CARRIED ? dot->operands[1] : dot;
        for (; dot->kind == VALUE_DOT; dot = dot->operands[0])
            add_contents(graph, &buffers, dot->operands, dot->count);
    } else if (through_loads) {
        ValueList users = {0};
        VEC_PUSH(graph->arena, &users, op->kind == VALUE_LOOP ? op->control->counter : op);
        for (int i = 0; op_has(op, HAS_REGIONS) && i < op->control->merges.count; i++)
            VEC_PUSH(graph->arena, &users, op->control->merges.items[i]);
        ValueList values = values_used_by(graph, users);
        add_contents(graph, &buffers, values.items, values.count);
    } else {
        add_contents(graph, &buffers, op->operands, op->count);
    }
    return buffers;
}

bool has_shared_loads(ValueList ops) {
    FOR_EACH (Value *, op, ops) {
        if ((*op)->kind == VALUE_ADDRESS)
            return true;
    }
    return false;
}
