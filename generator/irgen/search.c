/* Looks through the typed tree ahead of building it. */
#include "generator/irgen/builder.h"

typedef struct Walk {
    Map seen;
    ExprVisitor *visit;
    void *context;
} Walk;

static void walk_expr(Walk *walk, const Expr *expr) {
    if (!expr || pointer_get(&walk->seen, expr))
        return;
    pointer_put(&walk->seen, expr, walk);
    if (!walk->visit(walk->context, expr))
        return;
    FOR_EACH (const Binder, binder, expr->binders) {
        walk_expr(walk, binder->fresh ? binder->axis->low : NULL);
        walk_expr(walk, binder->fresh ? binder->axis->high : NULL);
    }
    if (expr->kind == EXPR_LOAD) {
        FOR_EACH (const Expr *const, subscript, expr->access->subscripts)
            walk_expr(walk, *subscript);
        FOR_EACH (const FieldIndex, index, expr->access->field_indices)
            walk_expr(walk, index->index);
    }
    FOR_EACH (const Expr *const, subscript, expr->subscripts)
        walk_expr(walk, *subscript);
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        walk_expr(walk, expr->operands[i]);
}

void visit_expr(Arena *arena, const Expr *expr, ExprVisitor *visit, void *context) {
    Walk walk = {{.arena = arena}, visit, context};
    walk_expr(&walk, expr);
}

void visit_statements(const StatementList *list, void (*visit)(void *, const Statement *),
                      void *context) {
    FOR_EACH (const Statement *const, statement, *list) {
        visit(context, *statement);
        visit_statements(&(*statement)->body, visit, context);
        visit_statements(&(*statement)->otherwise, visit, context);
    }
}

typedef struct ScopeCheck {
    const Builder *builder;
    Map declared; /* by reductions inside the expression */
    bool in_scope;
} ScopeCheck;

static void check_axis(ScopeCheck *check, const Axis *axis) {
    check->in_scope &= pointer_get(&check->declared, axis) || find_binding(check->builder, axis);
}

static bool check_expr(void *context, const Expr *expr) {
    ScopeCheck *check = context;
    FOR_EACH (const Binder, binder, expr->binders) {
        if (binder->fresh)
            pointer_put(&check->declared, binder->axis, check);
        check_axis(check, binder->axis);
    }
    if (expr->kind == EXPR_AXIS || expr->kind == EXPR_FIRST || expr->kind == EXPR_LAST)
        check_axis(check, expr->axis);
    return check->in_scope;
}

bool is_in_scope(const Builder *builder, const Expr *expr) {
    ScopeCheck check = {builder, {.arena = builder->graph->arena}, true};
    visit_expr(builder->graph->arena, expr, check_expr, &check);
    return check.in_scope;
}
