#include "generator/program/trees.h"

bool has_axis(AxisList axes, const Axis *axis) {
    FOR_EACH (const Axis *const, each, axes) {
        if (*each == axis)
            return true;
    }
    return false;
}

static void add_axes(Arena *arena, AxisList *list, AxisList more) {
    FOR_EACH (const Axis *const, axis, more) {
        if (!has_axis(*list, *axis))
            VEC_PUSH(arena, list, *axis);
    }
}

static void add_access_axes(Arena *arena, AxisList *list, const Access *access) {
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        add_axes(arena, list, (*subscript)->varies);
    FOR_EACH (const FieldIndex, field, access->field_indices)
        add_axes(arena, list, field->index->varies);
}

/* ---- Making ---- */

static const Expr *finish(const Maker *maker, Expr expr) {
    Arena *arena = maker->arena;
    AxisList all = {0};
    if (expr.kind == EXPR_AXIS && expr.axis->tile)
        VEC_PUSH(arena, &all, expr.axis);
    if (expr.kind == EXPR_LOCAL)
        add_axes(arena, &all, expr.local->axes);
    if (expr.kind == EXPR_LOAD)
        add_access_axes(arena, &all, expr.access);
    if (expr.kind == EXPR_SCAN)
        VEC_PUSH(arena, &all, expr.binders.items[0].axis);
    FOR_EACH (const Expr *const, subscript, expr.subscripts)
        add_axes(arena, &all, (*subscript)->varies);
    for (int i = 0; i < COUNT_OF(expr.operands) && expr.operands[i]; i++)
        add_axes(arena, &all, expr.operands[i]->varies);
    expr.varies = (AxisList){0};
    FOR_EACH (const Axis *const, axis, all) {
        bool is_reduced = false;
        FOR_EACH (const Binder, binder, expr.binders)
            is_reduced |= expr.kind == EXPR_REDUCE && binder->axis == *axis;
        if (!is_reduced)
            VEC_PUSH(arena, &expr.varies, *axis);
    }
    expr.location = expr.location.source ? expr.location : maker->location;
    return arena_copy(arena, &expr, sizeof expr);
}

const Expr *make_constant(const Maker *maker, ScalarType type, int64_t value) {
    Constant constant = constant_convert(type, TYPE_I64, (Constant){.integer = value});
    return finish(maker, (Expr){EXPR_CONSTANT, type, .constant = constant});
}

const Expr *make_integer(const Maker *maker, int64_t value) {
    return make_constant(maker, TYPE_I64, value);
}

const Expr *make_axis(const Maker *maker, const Axis *axis) {
    return finish(maker, (Expr){EXPR_AXIS, TYPE_I64, .axis = axis});
}

const Expr *make_local(const Maker *maker, const Local *local) {
    return finish(maker, (Expr){EXPR_LOCAL, local->type, .local = local});
}

const Expr *make_load(const Maker *maker, const Access *access) {
    return finish(maker, (Expr){EXPR_LOAD, access->type, .access = access});
}

const Expr *make_reduce(const Maker *maker, Reduction reduction, Binder binder, const Expr *terms) {
    Expr expr = {EXPR_REDUCE, reduction > REDUCE_MIN ? TYPE_I64 : terms->type,
                 .reduction = reduction, .operands = {terms}};
    VEC_PUSH(maker->arena, &expr.binders, binder);
    return finish(maker, expr);
}

static const Expr *fold(const Maker *maker, Expr expr) {
    ScalarType types[3] = {0};
    Constant operands[3] = {{0}}, result;
    for (int i = 0; i < operation_operands(expr.operation); i++) {
        if (expr.operands[i]->kind != EXPR_CONSTANT)
            return finish(maker, expr);
        types[i] = expr.operands[i]->type;
        operands[i] = expr.operands[i]->constant;
    }
    if (!operation_fold(expr.operation, expr.type, types, operands, &result))
        return finish(maker, expr);
    return finish(maker, (Expr){EXPR_CONSTANT, expr.type, .constant = result});
}

const Expr *make_cast(const Maker *maker, ScalarType type, const Expr *value) {
    return fold(maker, (Expr){EXPR_OPERATION, type, .operation = OP_CAST, .operands = {value}});
}

const Expr *make_not(const Maker *maker, const Expr *condition) {
    return fold(maker,
                (Expr){EXPR_OPERATION, TYPE_BOOL, .operation = OP_NOT, .operands = {condition}});
}

const Expr *make_where(const Maker *maker, const Expr *condition, const Expr *yes, const Expr *no) {
    return fold(maker, (Expr){EXPR_OPERATION, yes->type, .operation = OP_WHERE,
                              .operands = {condition, yes, no}});
}

const Expr *make_binary(const Maker *maker, Operation operation, const Expr *a, const Expr *b) {
    bool adds = operation == OP_ADD || operation == OP_SUB;
    bool scales = operation == OP_MUL || operation == OP_DIV || operation == OP_CEIL_DIV;
    if ((adds || scales) && expr_is_integer(b, scales))
        return a;
    if ((operation == OP_ADD || operation == OP_MUL) && expr_is_integer(a, scales))
        return b;
    return fold(maker,
                (Expr){EXPR_OPERATION, operation_is_comparison(operation) ? TYPE_BOOL : a->type,
                       .operation = operation, .operands = {a, b}});
}

const Expr *make_with(const Maker *maker, Operation operation, const Expr *a, int64_t b) {
    return make_binary(maker, operation, a, make_constant(maker, a->type, b));
}

const Expr *make_both(const Maker *maker, const Expr *a, const Expr *b) {
    if (!a || expr_is_integer(a, 1) || (b && expr_is_integer(b, 0)))
        return b ? b : a;
    return !b || expr_is_integer(b, 1) || expr_is_integer(a, 0) ? a
                                                                : make_binary(maker, OP_AND, a, b);
}

const Expr *make_length(const Maker *maker, const Axis *axis) {
    if (expr_is_integer(axis->low, 0) && axis->high->kind == EXPR_PARAM &&
        axis->high->param->kind == PARAM_DIM)
        return axis->high;
    return make_binary(maker, OP_SUB, make_binary(maker, OP_MAX, axis->high, axis->low), axis->low);
}

const Expr *make_steps(const Maker *maker, const Axis *axis) {
    return make_with(maker, OP_CEIL_DIV, make_length(maker, axis), axis->tile ? axis->tile : 1);
}

Axis *new_axis(const Maker *maker, const char *name, const Expr *high, int64_t tile) {
    Axis axis = {name, maker->location, make_integer(maker, 0), high, .tile = tile};
    return arena_copy(maker->arena, &axis, sizeof axis);
}

Statement *new_statement(const Maker *maker, Statement statement) {
    statement.location = statement.location.source ? statement.location : maker->location;
    statement.varies = (AxisList){0};
    if (statement.kind == STATEMENT_ASSIGN)
        add_axes(maker->arena, &statement.varies, statement.local->axes);
    if (statement_writes(&statement)) {
        add_access_axes(maker->arena, &statement.varies, statement.access);
        add_axes(maker->arena, &statement.varies, statement.value->varies);
        if (statement.condition)
            add_axes(maker->arena, &statement.varies, statement.condition->varies);
    }
    return arena_copy(maker->arena, &statement, sizeof statement);
}

/* ---- Searching ---- */

static void add_access_nodes(Nodes *nodes, const Access *access) {
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        add_expr_nodes(nodes, *subscript);
    FOR_EACH (const FieldIndex, field, access->field_indices)
        add_expr_nodes(nodes, field->index);
}

void add_expr_nodes(Nodes *nodes, const Expr *expr) {
    if (!expr || node_get(&nodes->seen, expr))
        return;
    node_put(&nodes->seen, expr, expr);
    VEC_PUSH(nodes->seen.arena, &nodes->exprs, expr);
    FOR_EACH (const Binder, binder, expr->binders) {
        add_expr_nodes(nodes, binder->fresh ? binder->axis->low : NULL);
        add_expr_nodes(nodes, binder->fresh ? binder->axis->high : NULL);
    }
    if (expr->kind == EXPR_LOAD)
        add_access_nodes(nodes, expr->access);
    FOR_EACH (const Expr *const, subscript, expr->subscripts)
        add_expr_nodes(nodes, *subscript);
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        add_expr_nodes(nodes, expr->operands[i]);
}

void add_statement_nodes(Nodes *nodes, const Statement *statement) {
    VEC_PUSH(nodes->seen.arena, &nodes->statements, statement);
    if (statement_writes(statement))
        add_access_nodes(nodes, statement->access);
    if (statement->kind == STATEMENT_FOR) {
        add_expr_nodes(nodes, statement->axis->low);
        add_expr_nodes(nodes, statement->axis->high);
    }
    add_expr_nodes(nodes, statement->value);
    add_expr_nodes(nodes, statement->condition);
    FOR_EACH (const Statement *const, inner, statement->body)
        add_statement_nodes(nodes, *inner);
    FOR_EACH (const Statement *const, inner, statement->otherwise)
        add_statement_nodes(nodes, *inner);
}

Nodes nodes_of_expr(Arena *arena, const Expr *expr) {
    Nodes nodes = {.seen.arena = arena};
    add_expr_nodes(&nodes, expr);
    return nodes;
}

Nodes nodes_of_statements(Arena *arena, const Statement *const *statements, int count) {
    Nodes nodes = {.seen.arena = arena};
    for (int i = 0; i < count; i++)
        add_statement_nodes(&nodes, statements[i]);
    return nodes;
}

bool is_host_expr(Arena *arena, const Expr *expr) {
    Nodes nodes = nodes_of_expr(arena, expr);
    FOR_EACH (const Expr *const, each, nodes.exprs) {
        ExprKind kind = (*each)->kind;
        if (kind == EXPR_OPERATION
                ? !operation_has((*each)->operation, HOISTS_TO_HOST)
                : kind != EXPR_CONSTANT && kind != EXPR_PARAM && kind != EXPR_SMS)
            return false;
    }
    return true;
}

static bool match(const Expr *a, const Expr *b, int *budget) {
    if (!a || !b || a == b)
        return a == b;
    if (--*budget < 0 || a->kind != b->kind || a->type != b->type)
        return false;
    switch (a->kind) {
    case EXPR_CONSTANT: return a->constant.integer == b->constant.integer;
    case EXPR_PARAM:
    case EXPR_SMS: return a->param == b->param;
    case EXPR_AXIS: return a->axis == b->axis;
    case EXPR_OPERATION:
        for (int i = 0; i < COUNT_OF(a->operands); i++) {
            if (!match(a->operands[i], b->operands[i], budget))
                return false;
        }
        return a->operation == b->operation;
    default: return false;
    }
}

bool exprs_match(const Expr *a, const Expr *b) {
    int budget = 256;
    return match(a, b, &budget);
}

bool is_plain_pass(Arena *arena, const Pass *pass) {
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    FOR_EACH (const Statement *const, each, nodes.statements) {
        const Statement *statement = *each;
        if (statement->kind == STATEMENT_ASSERT || statement->kind == STATEMENT_PRINT ||
            (statement->kind == STATEMENT_ATOMIC && statement->local) ||
            (statement->kind == STATEMENT_FOR && statement->condition))
            return false;
    }
    return !pass->shared.count;
}

/* ---- Copying ---- */

Copier new_copier(const Maker *maker) {
    Map empty = {.arena = maker->arena};
    return (Copier){*maker, empty, empty, empty, empty, NULL};
}

static const Axis *copy_of_axis(const Copier *copier, const Axis *axis) {
    const Axis *copy = node_get(&copier->axes, axis);
    return copy ? copy : axis;
}

AxisList copy_axes(Copier *copier, AxisList axes) {
    AxisList copy = {0};
    FOR_EACH (const Axis *const, axis, axes)
        VEC_PUSH(copier->maker.arena, &copy, copy_of_axis(copier, *axis));
    return copy;
}

const Axis *declare_axis(Copier *copier, const Axis *axis) {
    if (!node_get(&copier->axes, axis)) {
        Axis copy = *axis;
        copy.low = copy_expr(copier, axis->low);
        copy.high = copy_expr(copier, axis->high);
        node_put(&copier->axes, axis, arena_copy(copier->maker.arena, &copy, sizeof copy));
    }
    return copy_of_axis(copier, axis);
}

const Local *copy_local(Copier *copier, const Local *local) {
    Arena *arena = copier->maker.arena;
    Local *copy = node_get(&copier->locals, local);
    if (copy)
        return copy;
    copy = arena_copy(arena, local, sizeof *local);
    copy->axes = (AxisList){0};
    if (copier->added)
        VEC_PUSH(arena, &copy->axes, copier->added);
    add_axes(arena, &copy->axes, copy_axes(copier, local->axes));
    node_put(&copier->locals, local, copy);
    return copy;
}

static ExprList copy_exprs(Copier *copier, ExprList exprs) {
    ExprList copy = {0};
    FOR_EACH (const Expr *const, expr, exprs)
        VEC_PUSH(copier->maker.arena, &copy, copy_expr(copier, *expr));
    return copy;
}

static const Access *copy_access(Copier *copier, const Access *access) {
    Access *copy = arena_copy(copier->maker.arena, access, sizeof *access);
    copy->subscripts = copy_exprs(copier, access->subscripts);
    copy->field_indices.count = copy->field_indices.capacity = 0;
    FOR_EACH (const FieldIndex, field, access->field_indices) {
        FieldIndex index = {copy_expr(copier, field->index), field->extent, field->stride_bytes};
        VEC_PUSH(copier->maker.arena, &copy->field_indices, index);
    }
    return copy;
}

const Expr *copy_expr(Copier *copier, const Expr *expr) {
    if (!expr)
        return NULL;
    const Expr *known = node_get(&copier->exprs, expr);
    if (!known && (expr->kind == EXPR_AXIS || expr->kind == EXPR_PARAM))
        known = node_get(&copier->positions,
                         expr->kind == EXPR_AXIS ? (const void *)expr->axis : expr->param);
    if (known || expr->kind == EXPR_CONSTANT || expr->kind == EXPR_PARAM)
        return known ? known : expr;
    Expr copy = *expr;
    copy.binders.count = copy.binders.capacity = 0;
    FOR_EACH (const Binder, binder, expr->binders) {
        const Axis *axis =
            binder->fresh ? declare_axis(copier, binder->axis) : copy_of_axis(copier, binder->axis);
        VEC_PUSH(copier->maker.arena, &copy.binders, (Binder){axis, binder->fresh});
    }
    copy.axis = copy_of_axis(copier, expr->axis);
    copy.local = expr->local ? copy_local(copier, expr->local) : NULL;
    copy.access = expr->access ? copy_access(copier, expr->access) : NULL;
    copy.subscripts = copy_exprs(copier, expr->subscripts);
    for (int i = 0; i < COUNT_OF(copy.operands); i++)
        copy.operands[i] = copy_expr(copier, expr->operands[i]);
    known =
        expr->kind == EXPR_OPERATION ? fold(&copier->maker, copy) : finish(&copier->maker, copy);
    node_put(&copier->exprs, expr, known);
    return known;
}

static StatementList copy_statements(Copier *copier, StatementList list) {
    StatementList copy = {0};
    FOR_EACH (const Statement *const, statement, list)
        VEC_PUSH(copier->maker.arena, &copy, copy_statement(copier, *statement));
    return copy;
}

Statement *copy_statement(Copier *copier, const Statement *statement) {
    Statement copy = *statement;
    copy.axis = statement->kind == STATEMENT_FOR ? declare_axis(copier, statement->axis) : NULL;
    copy.paired = copy_of_axis(copier, statement->paired);
    copy.local = statement->local ? copy_local(copier, statement->local) : NULL;
    copy.access = statement->access ? copy_access(copier, statement->access) : NULL;
    copy.value = copy_expr(copier, statement->value);
    copy.condition = copy_expr(copier, statement->condition);
    copy.body = copy_statements(copier, statement->body);
    copy.otherwise = copy_statements(copier, statement->otherwise);
    return new_statement(&copier->maker, copy);
}
