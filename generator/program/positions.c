#include "generator/program/positions.h"

bool is_pointwise(const Nodes *nodes, const Axis *axis) {
    FOR_EACH (const Statement *const, statement, nodes->statements) {
        if ((*statement)->paired == axis)
            return false;
    }
    FOR_EACH (const Expr *const, each, nodes->exprs) {
        const Expr *expr = *each;
        if (((expr->kind == EXPR_FIRST || expr->kind == EXPR_LAST) && expr->axis == axis) ||
            (expr->kind == EXPR_GATHER && has_axis(expr->local->axes, axis)))
            return false;
        FOR_EACH (const Binder, binder, expr->binders) {
            if (binder->axis == axis && !binder->fresh)
                return false;
        }
    }
    return true;
}

static const Param *memory_of(const Param *tensor) {
    while (tensor->aliases)
        tensor = tensor->aliases;
    return tensor;
}

bool share_memory(const Access *a, const Access *b) {
    return memory_of(a->tensor) == memory_of(b->tensor);
}

/* Whether some subscript is the axis itself in both. Tensors that alias have the same strides. */
static bool agree_along(const Access *a, const Access *b, const Axis *axis) {
    if (a->subscripts.count != b->subscripts.count)
        return false;
    for (int i = 0; i < a->subscripts.count; i++) {
        const Expr *subscript = a->subscripts.items[i];
        if (subscript->kind == EXPR_AXIS && subscript->axis == axis &&
            exprs_match(subscript, b->subscripts.items[i]))
            return true;
    }
    return false;
}

static bool may_meet(const Access *store, const Access *other, const Axis *axis) {
    return store != other && share_memory(store, other) && !agree_along(store, other, axis);
}

bool positions_are_apart(const Nodes *nodes, const Axis *axis) {
    enum { MOST_WRITES = 64 }; /* the search is quadratic */
    int writes = 0;
    FOR_EACH (const Statement *const, each, nodes->statements) {
        const Statement *store = *each;
        if (!statement_writes(store))
            continue;
        if (++writes > MOST_WRITES || !has_axis(store->varies, axis))
            return false;
        FOR_EACH (const Statement *const, other, nodes->statements) {
            if (statement_writes(*other) && may_meet(store->access, (*other)->access, axis))
                return false;
        }
        FOR_EACH (const Expr *const, load, nodes->exprs) {
            if ((*load)->kind == EXPR_LOAD && may_meet(store->access, (*load)->access, axis))
                return false;
        }
    }
    return true;
}

bool reads_stores(const Nodes *readers, const Nodes *writers) {
    FOR_EACH (const Statement *const, store, writers->statements) {
        for (int i = 0; statement_writes(*store) && i < readers->exprs.count; i++) {
            const Access *load = readers->exprs.items[i]->access;
            if (load && share_memory(load, (*store)->access))
                return true;
        }
    }
    return false;
}

bool stands_alone(const Nodes *nodes, const Access *access) {
    int count = 0;
    FOR_EACH (const Statement *const, each, nodes->statements)
        count += (*each)->access && share_memory((*each)->access, access);
    FOR_EACH (const Expr *const, each, nodes->exprs)
        count += (*each)->access && share_memory((*each)->access, access);
    return count == 1;
}

const Axis *contiguous_axis(Arena *arena, const Pass *pass) {
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    FOR_EACH (const Statement *const, statement, nodes.statements) {
        const Access *access = (*statement)->access;
        for (int i = access ? access->subscripts.count - 1 : -1; i >= 0; i--) {
            AxisList varies = access->subscripts.items[i]->varies;
            if (expr_is_integer(access->tensor->strides.items[i], 1) && varies.count == 1)
                return varies.items[0];
        }
    }
    return NULL;
}
