/* An entry's dealings with its launcher and its author: guards, host expressions and remarks. */
#include "generator/ir/unit.h"

#include "base/map.h"
#include "generator/frontend/spec.h"

#include <assert.h>

static const char *format_text(Arena *arena, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);

static const char *format_text(Arena *arena, const char *format, va_list arguments) {
    Text text = {.arena = arena};
    text_vprintf(&text, format, arguments);
    return text_string(&text);
}

void unit_fail(Unit *unit, const Location *location, const char *hint, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    unit->refusal.message = format_text(unit->arena, format, arguments);
    va_end(arguments);
    unit->refusal.location = location && location->source ? *location : unit->kernel->location;
    unit->refusal.hint = hint;
    longjmp(unit->failure, 1);
}

void unit_remark(Unit *unit, const Location *location, const char *topic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Remark remark = {location ? *location : unit->pass->location, topic,
                     format_text(unit->arena, format, arguments)};
    va_end(arguments);
    FOR_EACH (const Remark, made, unit->entry->remarks) {
        if (made->location.line == remark.location.line &&
            made->location.source == remark.location.source && strcmp(made->text, remark.text) == 0)
            return;
    }
    VEC_PUSH(unit->arena, &unit->entry->remarks, remark);
}

const char *describe_tile(Unit *unit, Value *tile) {
    Arena *arena = unit->graph->arena;
    while (op_has(tile, GIVES_CONTENTS | READS_SHARED) && tile->count == 1)
        tile = tile->operands[0];
    if (tile->kind == VALUE_LOAD)
        return string_format(arena, "`%s`", tile->transfer->tensor->name);
    Text names = {.arena = arena};
    ValueList values = reachable_values(unit->graph, &tile, 1);
    FOR_EACH (Value *, item, values) {
        Value *part = *item;
        while (op_has(part, GIVES_CONTENTS | READS_SHARED) && part->count == 1)
            part = part->operands[0];
        const char *name = part->kind == VALUE_LOAD ? describe_tile(unit, part) : NULL;
        if (name && !strstr(text_string(&names), name))
            text_printf(&names, "%s%s", names.length ? " and " : "", name);
    }
    return names.length ? string_format(arena, "the tile made from %s", text_string(&names))
                        : "the computed tile";
}

bool unit_has(Unit *unit, unsigned features) {
    unit->outlook.features_wanted |= features;
    return (unit->plan->target->features & features) == features;
}

const Expr *host_expr(Unit *unit, Value *value) {
    Expr *expr = value_map_get(&unit->host_exprs, value);
    if (expr)
        return expr;
    assert(value->launch_invariant);
    expr = NEW(unit->arena, Expr);
    expr->type = value->type;
    if (is_constant(value)) {
        expr->kind = EXPR_CONSTANT;
        expr->constant = value->constant;
    } else if (value->kind == VALUE_PARAM) {
        expr->kind = param_is_tensor(value->param)       ? EXPR_ADDRESS
                     : value->param == unit->kernel->sms ? EXPR_SMS
                                                         : EXPR_PARAM;
        expr->param = value->param;
    } else {
        expr->kind = EXPR_OPERATION;
        expr->operation = value->operation;
        for (int i = 0; i < value->count; i++)
            expr->operands[i] = host_expr(unit, value->operands[i]);
    }
    /* People read guards, and `K % 8` says more than `K & 7`. */
    Value *mask = is_operation(value, OP_AND) ? value->operands[1] : NULL;
    if (mask && is_constant(mask) && known_within(mask, 1, 255) &&
        is_power_of_two(mask->known.low + 1)) {
        expr->operation = OP_MOD;
        expr->operands[1] = host_expr(unit, with_integer(unit->graph, OP_ADD, mask, 1));
    }
    value_map_set(&unit->host_exprs, value, expr);
    return expr;
}

static bool same_host_expr(const Expr *a, const Expr *b, int *fuel) {
    if (a == b)
        return true;
    bool same = a && b && --*fuel > 0 && a->kind == b->kind && a->type == b->type &&
                a->operation == b->operation && a->param == b->param &&
                a->constant.integer == b->constant.integer;
    for (int i = 0; same && i < COUNT_OF(a->operands); i++)
        same = same_host_expr(a->operands[i], b->operands[i], fuel);
    return same;
}

static void add_guard(Unit *unit, const Expr *expr) {
    Plan *plan = unit->plan;
    const char *text = expr_text(unit->graph->arena, expr);
    plan->guard_numbers.arena = unit->arena;
    const int *number = map_get(&plan->guard_numbers, text);
    if (number && same_host_expr(plan->guards.items[*number].condition, expr, &(int){1000}))
        return;
    map_put(&plan->guard_numbers, text, arena_copy(unit->arena, &plan->guards.count, sizeof(int)));
    VEC_PUSH(unit->arena, &plan->guards, (Guard){expr, string_copy(unit->arena, text)});
}

bool unit_guard(Unit *unit, Value *condition) {
    if (is_constant(condition) || unit->plan->general)
        return is_number(condition, 1);
    add_guard(unit, host_expr(unit, condition));
    assume(condition);
    return true;
}

bool unit_guard_range(Unit *unit, Value *value, int64_t low, int64_t high) {
    Graph *graph = unit->graph;
    if (known_within(value, low, high))
        return true;
    return value->launch_invariant && value->known.low <= high && value->known.high >= low &&
           unit_guard(unit, binary(graph, OP_LE, integer(graph, value->type, low), value)) &&
           unit_guard(unit, with_integer(graph, OP_LE, value, high));
}

bool varies_with_invariant_dim(Unit *unit, Value *value) {
    ValueList parts =
        unit->kernel->invariant.count ? reachable_values(unit->graph, &value, 1) : (ValueList){0};
    FOR_EACH (Value *, part, parts) {
        if ((*part)->kind == VALUE_PARAM && param_is_invariant(unit->kernel, (*part)->param))
            return true;
    }
    return false;
}

Value *param_value(Unit *unit, const Param *param) {
    enum { SCRATCH_ALIGNMENT = 256, MOST_MULTIPROCESSORS = 1 << 16 };
    Value *value = pure_value(unit->graph, (Value){VALUE_PARAM, param_type(param), .param = param});
    if (param == unit->kernel->sms) {
        refine_known(value, (Known){1, MOST_MULTIPROCESSORS, UINT64_MAX});
    } else if (param->kind == PARAM_DIM) {
        refine_known(value, (Known){0, INT64_MAX, UINT64_MAX});
    } else if (param_is_tensor(param)) {
        int alignment = param->kind == PARAM_SCRATCH ? SCRATCH_ALIGNMENT : param->type.alignment;
        refine_known(value, (Known){INT64_MIN, INT64_MAX, 0 - (uint64_t)alignment});
    }
    return value;
}

static Value *remembered_invariant_value(Unit *unit, const Expr *expr, Map *memo) {
    if (expr->kind == EXPR_CONSTANT)
        return constant_value(unit->graph, expr->type, expr->constant);
    if (expr->kind == EXPR_PARAM || expr->kind == EXPR_SMS)
        return param_value(unit, expr->param);
    assert(expr->kind == EXPR_OPERATION);
    uintptr_t key = (uintptr_t)expr;
    Value *value = map_get_bytes(memo, &key, sizeof key), *operands[4] = {0};
    if (value)
        return value;
    for (int i = 0; i < operation_operands(expr->operation); i++)
        operands[i] = remembered_invariant_value(unit, expr->operands[i], memo);
    value = operate(unit->graph, expr->operation, expr->type, operands);
    if (!value->launch_invariant)
        value = pure_value(unit->graph,
                           (Value){VALUE_HOST, expr->type, expr->operation, .operands = operands,
                                   .count = operation_operands(expr->operation)});
    map_put_bytes(memo, &key, sizeof key, value);
    return value;
}

Value *invariant_value(Unit *unit, const Expr *expr) {
    Map memo = {.arena = unit->graph->arena};
    return remembered_invariant_value(unit, expr, &memo);
}

const Param *alias_root(const Param *tensor) {
    /* Two tensors may name each other, so take the first of all that the chain reaches. */
    const Param *root = tensor;
    for (int steps = 0; tensor->aliases && steps < 64; steps++) {
        tensor = tensor->aliases;
        root = !tensor->aliases || tensor->index < root->index ? tensor : root;
    }
    return root;
}
