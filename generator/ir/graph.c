/* Makes values and regions. Pure values are interned in a hash table, so that pointer equality
 * is structural equality. */
#include "generator/ir/engine.h"

#include <assert.h>

Graph *new_graph(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    graph->arena = graph->specials.arena = arena;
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
    if (!value->location)
        value->location = graph->location;
    return value;
}

/* ---- Pure values ---- */

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t hash_value(const Value *value) {
    uint64_t hash = (uint64_t)value->kind << 16 | value->type << 8 | value->operation;
    hash += (uintptr_t)value->attribute * 31 + value->axes * 0x1000193U;
    for (int i = 0; i < value->count; i++)
        hash = hash * 0x1000193U + (uint64_t)value->operands[i]->id;
    return mix(mix(0, (uint64_t)value->constant.integer), hash);
}

static bool same_value(const Value *a, const Value *b) {
    if (a->kind != b->kind || a->type != b->type || a->operation != b->operation ||
        a->constant.integer != b->constant.integer || a->attribute != b->attribute ||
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
        Value **slot = &graph->pure[at & (uint64_t)(graph->pure_capacity - 1)];
        if (!*slot || same_value(*slot, value))
            return slot;
    }
}

static void grow_table(Graph *graph) {
    Value **old = graph->pure;
    int old_capacity = graph->pure_capacity;
    graph->pure_capacity = old_capacity ? old_capacity * 4 : 1024;
    graph->pure = NEW_ARRAY(graph->arena, Value *, graph->pure_capacity);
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
    if (graph->pure_count * 2 >= graph->pure_capacity)
        grow_table(graph);
    Value **slot = find_slot(graph, pattern);
    if (*slot)
        return *slot;
    Value *value = *slot = new_value(graph, pattern);
    graph->pure_count++;
    value->scope = graph->body;
    value->depth = 1;
    value->launch_invariant = value->kind == VALUE_CONSTANT || value->kind == VALUE_PARAM ||
                              value->kind == VALUE_HOST ||
                              (value->kind == VALUE_OPERATION && host_can_do(value));
    for (int i = 0; i < value->count; i++) {
        const Value *operand = value->operands[i];
        value->launch_invariant &= operand->launch_invariant;
        if (operand->depth >= value->depth)
            value->depth = operand->depth + 1;
        if (operand->scope->depth > value->scope->depth)
            value->scope = operand->scope;
    }
    value->known = infer_known(graph, value);
    return value;
}

Value *pure_value(Graph *graph, Value pattern) {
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
        *recent = pure_value(graph, (Value){VALUE_CONSTANT, type, .constant = constant});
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
    return pure_value(graph, (Value){VALUE_IOTA, type, .axes = axis});
}

Value *special(Graph *graph, const char *name, int64_t high) {
    Value *value = map_get(&graph->specials, name);
    if (!value) {
        value = pure_value(graph, (Value){VALUE_SPECIAL, TYPE_I32, .text = name});
        map_put(&graph->specials, name, value);
    }
    refine_known(value, (Known){0, high, UINT64_MAX});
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
    pattern.scope = graph->current;
    Value *value = new_value(graph, &pattern);
    value->known = infer_known(graph, value);
    return value;
}

void append_op(Graph *graph, Region *region, Value *value) {
    VEC_PUSH(graph->arena, &region->ops, value);
}

Value *pinned_value(Graph *graph, Value pattern) {
    Value *value = detached_value(graph, pattern);
    append_op(graph, graph->current, value);
    return value;
}

Value *new_reduce(Graph *graph, Operation operation, AxisSet axes, Value *terms, Value *mask) {
    Reducer *reducer = NEW(graph->arena, Reducer);
    *reducer = (Reducer){.operation = operation, .axes = axes};
    return pinned_value(graph,
                        (Value){VALUE_REDUCE, terms->type, .reducer = reducer,
                                .axes = (terms->axes | mask->axes) & ~axes,
                                OPERANDS(identity_of(graph, operation, terms->type), terms, mask)});
}

Buffer *new_plain_buffer(Graph *graph, int64_t bytes) {
    Buffer *buffer = NEW(graph->arena, Buffer);
    *buffer = (Buffer){SPACE_SHARED, TYPE_U8, .stages = 1, .arranged = true,
                       .swizzle.element_bytes =
                           (int)(bytes ? (bytes - 1) / VECTOR_BYTES + 1 : 1) * VECTOR_BYTES};
    return buffer;
}

MemorySpace space_of(const Value *value) {
    if (value->kind == VALUE_ADDRESS)
        value = value->operands[0];
    if (op_has(value, GIVES_CONTENTS) || value->kind == VALUE_SHARED_TENSOR)
        return value->buffer->space;
    if (value->kind == VALUE_FINAL || value->kind == VALUE_CARRIED || value->kind == VALUE_JOIN ||
        value->kind == VALUE_DOT_WAIT)
        return space_of(value->operands[0]);
    if ((value->kind == VALUE_DOT || value->kind == VALUE_ACCUMULATOR_STORE) && value->dot->engine)
        return value->dot->engine->accumulator;
    return SPACE_REGISTERS;
}

bool is_pending(const Value *value) {
    if (value->kind == VALUE_FINAL)
        value = value->operands[0];
    if (value->kind == VALUE_CARRIED)
        value = value->operands[1];
    return value->kind == VALUE_DOT && value->dot->asynchronous;
}

const Layout *operand_layout(const Value *op, int index) {
    if (op->kind == VALUE_DOT && index)
        return (const Layout *[]){&op->dot->a, &op->dot->b, &op->dot->a_scales,
                                  &op->dot->b_scales}[index - 1];
    if (op->kind == VALUE_RESHAPE)
        return &op->reshape->source;
    if (op->kind == VALUE_FINISH || op->kind == VALUE_SORT)
        return &op->reducer->layout;
    return op->kind == VALUE_CONVERT_LAYOUT ? op->source : op->layout;
}

/* ---- Control flow ---- */

static Region *enter_region(Graph *graph, Value *owner) {
    Region *region = NEW(graph->arena, Region);
    *region = (Region){.parent = owner->scope, .owner = owner, .depth = owner->scope->depth + 1};
    return graph->current = region;
}

Value *open_control(Graph *graph, ValueKind kind, const char *name) {
    Control *control = NEW(graph->arena, Control);
    Value *op = detached_value(graph, (Value){kind, .control = control});
    control->name = name;
    if (kind == VALUE_ROLE)
        control->otherwise = enter_region(graph, op);
    control->body = enter_region(graph, op);
    return op;
}

Value *open_loop(Graph *graph, const char *name, Value *low, Value *high, int64_t step) {
    Value *loop = open_control(graph, VALUE_LOOP, name);
    loop->control->counter = detached_value(
        graph, (Value){VALUE_COUNTER, low->type, .constant.integer = step, OPERANDS(low, high)});
    return loop;
}

Value *add_carried(Graph *graph, Value *loop, Value *first, AxisSet axes) {
    Value *carried = detached_value(
        graph, (Value){VALUE_CARRIED, first->type, .axes = axes, OPERANDS(first, first)});
    carried->scope = loop->control->body;
    VEC_PUSH(graph->arena, &loop->control->merges, carried);
    return carried;
}

Value *carry(Graph *graph, Value *carried, Value *next) {
    Value *loop = carried->scope->owner;
    assert(next->type == carried->type && !(next->axes & ~carried->axes));
    carried->operands[1] = next;
    Value *final = detached_value(graph, (Value){VALUE_FINAL, carried->type, .axes = carried->axes,
                                                 .reducer = carried->reducer, OPERANDS(carried)});
    final->scope = loop->scope;
    VEC_PUSH(graph->arena, &loop->control->finals, final);
    return final;
}

Value *final_of(const Value *carried) {
    FOR_EACH (Value *, final, carried->scope->owner->control->finals) {
        if ((*final)->operands[0] == carried)
            return *final;
    }
    return NULL;
}

Value *filter_op(const Control *loop) {
    FOR_EACH (Value *const, op, loop->body->ops) {
        if ((*op)->kind == VALUE_FILTER)
            return *op;
    }
    return NULL;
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
    join->scope = branch->scope;
    VEC_PUSH(graph->arena, &branch->control->merges, join);
    return join;
}

static bool is_rare(const Region *region) {
    return region->owner && region->owner->control->rare;
}

void close_control(Graph *graph, Value *control) {
    graph->current = control->scope;
    append_op(graph, graph->current, control);
    for (Region *outer = graph->current; outer && !is_rare(outer); outer = outer->parent)
        outer->has_loops |= is_loop_body(control->control->body);
}

bool region_contains(const Region *outer, const Region *inner) {
    while (inner->depth > outer->depth)
        inner = inner->parent;
    return inner == outer;
}

Region *hoisted_region(Region *here, const Region *scope) {
    for (Region *region = here; region->depth > scope->depth && !is_rare(region);
         region = region->parent) {
        if (is_loop_body(region))
            return region->has_loops ? here : region->parent;
    }
    return here;
}
