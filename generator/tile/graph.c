/* Makes values and regions. Floating values are interned in a hash table, so that pointer equality
 * is structural equality. */
#include "generator/tile/ir.h"

#include <assert.h>

Graph *new_graph(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    graph->arena = arena;
    graph->body = graph->current = NEW(arena, Region);
    return graph;
}

static Value *new_value(Graph *graph, const Value *pattern) {
    size_t operand_bytes = sizeof(Value *) * (size_t)pattern->count;
    Value *value = arena_alloc(graph->arena, sizeof(Value) + operand_bytes);
    *value = *pattern;
    value->operands = (Value **)(value + 1);
    for (int i = 0; i < pattern->count; i++)
        value->operands[i] = pattern->operands[i];
    value->id = graph->value_count++;
    if (!value->place)
        value->place = graph->place;
    return value;
}

/* ---- Floating values ---- */

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t hash_value(const Value *value) {
    uint64_t hash = (uint64_t)value->kind << 16 | value->type << 8 | value->operation;
    hash += (uintptr_t)value->detail * 31 + value->axes * 0x1000193U;
    for (int i = 0; i < value->count; i++)
        hash = hash * 0x1000193U + (uint64_t)value->operands[i]->id;
    return mix(mix(0, (uint64_t)value->constant.integer), hash);
}

static bool same_value(const Value *a, const Value *b) {
    if (a->kind != b->kind || a->type != b->type || a->operation != b->operation ||
        a->constant.integer != b->constant.integer || a->detail != b->detail ||
        a->axes != b->axes || a->count != b->count)
        return false;
    for (int i = 0; i < a->count; i++) {
        if (a->operands[i] != b->operands[i])
            return false;
    }
    return true;
}

static Value **find_slot(const Graph *graph, const Value *value) {
    for (uint64_t at = hash_value(value);; at++) {
        Value **slot = &graph->floating[at & (uint64_t)(graph->floating_capacity - 1)];
        if (!*slot || same_value(*slot, value))
            return slot;
    }
}

static void grow_table(Graph *graph) {
    Value **old = graph->floating;
    int old_capacity = graph->floating_capacity;
    graph->floating_capacity = old_capacity ? old_capacity * 4 : 1024;
    graph->floating = NEW_ARRAY(graph->arena, Value *, graph->floating_capacity);
    for (int i = 0; i < old_capacity; i++) {
        if (old[i])
            *find_slot(graph, old[i]) = old[i];
    }
}

/* Whether launch tables have this operation; see compile.h. */
static bool host_can_do(const Value *value) {
    Operation operation = value->operation;
    if (value->type != TYPE_BOOL && type_bytes(value->type) < 4)
        return false;
    if (operation == OP_MOD)
        return type_is_integer(value->type);
    return operation_has(operation, HOISTS_TO_HOST);
}

/* Only what tells values apart is worked out before the search, since most searches succeed. */
static Value *intern(Graph *graph, Value *pattern) {
    for (int i = 0; i < pattern->count; i++)
        pattern->axes |= pattern->operands[i]->axes;
    if (graph->floating_count * 2 >= graph->floating_capacity)
        grow_table(graph);
    Value **slot = find_slot(graph, pattern);
    if (*slot)
        return *slot;
    Value *value = *slot = new_value(graph, pattern);
    graph->floating_count++;
    value->home = graph->body;
    value->depth = 1;
    value->fixed = value->kind == VALUE_CONSTANT || value->kind == VALUE_PARAM ||
                   (value->kind == VALUE_OPERATION && host_can_do(value));
    for (int i = 0; i < value->count; i++) {
        const Value *operand = value->operands[i];
        value->fixed &= operand->fixed;
        if (operand->depth >= value->depth)
            value->depth = operand->depth + 1;
        if (operand->home->depth > value->home->depth)
            value->home = operand->home;
    }
    value->facts = infer_facts(graph, value);
    return value;
}

Value *floating_value(Graph *graph, Value pattern) {
    return intern(graph, &pattern);
}

Value *operation_value(Graph *graph, Operation operation, ScalarType type, Value **operands,
                       int count) {
    Value *pattern = &graph->operation_pattern;
    pattern->kind = VALUE_OPERATION;
    pattern->type = type;
    pattern->operation = operation;
    pattern->operands = operands;
    pattern->count = count;
    pattern->axes = 0;
    return intern(graph, pattern);
}

Value *constant_value(Graph *graph, ScalarType type, Constant constant) {
    /* Lowering asks for the same few constants over and over. */
    Value **recent =
        &graph->recent_constants[mix(type, (uint64_t)constant.integer) % RECENT_CONSTANTS];
    if (!*recent || (*recent)->type != type || (*recent)->constant.integer != constant.integer)
        *recent = floating_value(graph, (Value){VALUE_CONSTANT, type, .constant = constant});
    return *recent;
}

Value *integer(Graph *graph, ScalarType type, int64_t value) {
    if (type_is_float(type))
        return real(graph, type, (double)value);
    return constant_value(graph, type, constant_from_bits(type, (uint64_t)value));
}

Value *real(Graph *graph, ScalarType type, double value) {
    return constant_value(graph, type, constant_convert(type, TYPE_F64, (Constant){.real = value}));
}

Value *boolean(Graph *graph, bool value) {
    return constant_value(graph, TYPE_BOOL, (Constant){.integer = value});
}

Value *identity_of(Graph *graph, Operation operation, ScalarType type) {
    if (operation == OP_ADD)
        return integer(graph, type, 0);
    return constant_value(graph, type,
                          operation == OP_MAX ? type_lowest(type) : type_highest(type));
}

Value *iota_along(Graph *graph, ScalarType type, AxisSet axis) {
    return floating_value(graph, (Value){VALUE_IOTA, type, .axes = axis});
}

Value *special(Graph *graph, const char *name, int64_t high) {
    Value *value = floating_value(graph, (Value){VALUE_SPECIAL, TYPE_I32, .text = name});
    refine_facts(value, (Facts){0, high, UINT64_MAX});
    return value;
}

bool is_number(const Value *value, int64_t number) {
    if (!is_constant(value))
        return false;
    return type_is_float(value->type) ? value->constant.real == (double)number
                                      : value->constant.integer == number;
}

/* ---- Pinned values ---- */

Value *detached_value(Graph *graph, Value pattern) {
    pattern.pinned = true;
    pattern.depth = 0;
    pattern.home = graph->current;
    Value *value = new_value(graph, &pattern);
    value->facts = infer_facts(graph, value);
    return value;
}

void append_step(Graph *graph, Region *region, Value *value) {
    VEC_PUSH(graph->arena, &region->steps, value);
}

Value *pinned_value(Graph *graph, Value pattern) {
    Value *value = detached_value(graph, pattern);
    append_step(graph, graph->current, value);
    return value;
}

/* ---- Control flow ---- */

static Region *enter_region(Graph *graph, Value *owner) {
    Region *region = NEW(graph->arena, Region);
    *region = (Region){.parent = owner->home, .owner = owner, .depth = owner->home->depth + 1};
    return graph->current = region;
}

Value *open_loop(Graph *graph, const char *name, Value *low, Value *high, int64_t step) {
    Control *control = NEW(graph->arena, Control);
    for (Region *outer = graph->current; outer; outer = outer->parent)
        outer->has_loops = true;
    Value *loop = detached_value(graph, (Value){VALUE_LOOP, .control = control});
    control->name = name;
    control->body = enter_region(graph, loop);
    control->counter =
        detached_value(graph, (Value){VALUE_COUNTER, low->type, .constant.integer = step,
                                      OPERANDS(low, high, high)});
    return loop;
}

Value *add_carried(Graph *graph, Value *loop, Value *first, AxisSet axes) {
    Value *carried = detached_value(
        graph, (Value){VALUE_CARRIED, first->type, .axes = axes, OPERANDS(first, first)});
    carried->home = loop->control->body;
    VEC_PUSH(graph->arena, &loop->control->merges, carried);
    return carried;
}

Value *carry(Graph *graph, Value *carried, Value *next) {
    Value *loop = carried->home->owner;
    assert(next->type == carried->type && !(next->axes & ~carried->axes));
    carried->operands[1] = next;
    Value *final = detached_value(graph, (Value){VALUE_FINAL, carried->type, .axes = carried->axes,
                                                 .reducer = carried->reducer, OPERANDS(carried)});
    final->home = loop->home;
    VEC_PUSH(graph->arena, &loop->control->finals, final);
    return final;
}

Value *open_branch(Graph *graph, Value *condition) {
    Control *control = NEW(graph->arena, Control);
    Value *branch =
        detached_value(graph, (Value){VALUE_BRANCH, .control = control, OPERANDS(condition)});
    control->otherwise = enter_region(graph, branch);
    control->body = enter_region(graph, branch);
    return branch;
}

void open_otherwise(Graph *graph, Value *branch) {
    graph->current = branch->control->otherwise;
}

Value *add_join(Graph *graph, Value *branch, Value *from_body, Value *from_otherwise) {
    if (from_body == from_otherwise)
        return from_body;
    Value *join =
        detached_value(graph, (Value){VALUE_JOIN, from_body->type, .control = branch->control,
                                      .axes = from_body->axes | from_otherwise->axes,
                                      OPERANDS(from_body, from_otherwise)});
    join->home = branch->home;
    VEC_PUSH(graph->arena, &branch->control->merges, join);
    return join;
}

void close_control(Graph *graph, Value *control) {
    graph->current = control->home;
    append_step(graph, graph->current, control);
}

bool region_contains(const Region *outer, const Region *inner) {
    while (inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

Region *hoisted_region(Region *here, const Region *home) {
    for (Region *region = here; region->depth > home->depth; region = region->parent) {
        if (is_loop_body(region))
            return region->has_loops ? here : region->parent;
    }
    return here;
}
