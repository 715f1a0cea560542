/* Work is counted from the typed tree, without walking any loop. Each axis is put at its middle,
 * and the ranges inside it are measured there. That is exact where they grow linearly with it, so
 * causal attention comes to half of the full kind. */
#include "generator/perf/work.h"

#include "base/map.h"

typedef struct Scope {
    const Axis *axis;
    double length; /* INFINITY if it is not known */
    Constant middle;
    const struct Scope *outer;
} Scope;

typedef struct Counter {
    Arena *arena;
    const Argument *arguments;
    Map counted;            /* expressions */
    Map locals;             /* to their values, where those are known */
    double *loads, *stores; /* bytes, by Param.index */
    Work work;
} Counter;

const char *pipe_name(Pipe pipe) {
    static const char *const names[] = {"8-bit", "16-bit", "tf32", "f32", "f64"};
    return names[pipe];
}

double work_operations(const Work *work) {
    double total = 0;
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++)
        total += work->operations[pipe];
    return total;
}

static bool value_of(const Counter *counter, const Scope *scope, const Expr *expr, int *budget,
                     Constant *value) {
    if (--*budget < 0)
        return false;
    if (expr->kind == EXPR_CONSTANT || expr->kind == EXPR_PARAM) {
        *value = evaluate_constant(expr, counter->arguments);
        return true;
    }
    if (expr->kind == EXPR_LOCAL) {
        const Constant *known = map_get_bytes(&counter->locals, &expr->local, sizeof expr->local);
        *value = known ? *known : *value;
        return known;
    }
    if (expr->kind == EXPR_AXIS || expr->kind == EXPR_FIRST || expr->kind == EXPR_LAST) {
        while (scope && scope->axis != expr->axis)
            scope = scope->outer;
        *value = scope ? scope->middle : *value;
        return scope && isfinite(scope->length);
    }
    if (expr->kind != EXPR_OPERATION)
        return false;
    Constant operands[3] = {{0}};
    ScalarType types[3] = {0};
    for (int i = 0; i < operation_operands(expr->operation); i++) {
        types[i] = expr->operands[i]->type;
        if (!value_of(counter, scope, expr->operands[i], budget, &operands[i]))
            return false;
    }
    return operation_fold(expr->operation, expr->type, types, operands, value);
}

static bool is_known(const Counter *counter, const Scope *scope, const Expr *expr,
                     Constant *value) {
    int budget = 1000; /* a DAG may be huge as a tree */
    return value_of(counter, scope, expr, &budget, value);
}

static const Scope *enter(const Counter *counter, const Scope *outer, const Axis *axis) {
    Scope scope = {axis, INFINITY, .outer = outer};
    Constant low = {0}, high = {0};
    if (is_known(counter, outer, axis->low, &low) && is_known(counter, outer, axis->high, &high)) {
        scope.length = fmax(0, (double)high.integer - (double)low.integer);
        scope.middle.integer = low.integer / 2 + high.integer / 2;
    }
    return arena_copy(counter->arena, &scope, sizeof scope);
}

/* How many times something that varies along these tile axes is worked out. */
static double positions(const Scope *scope, AxisList varies) {
    double count = 1;
    for (; scope; scope = scope->outer) {
        bool counts = !scope->axis->tile;
        FOR_EACH (const Axis *const, axis, varies)
            counts |= *axis == scope->axis;
        if (!scope->length)
            return 0;
        count *= counts ? scope->length : 1;
    }
    return count;
}

static Pipe pipe_of_factor(const Expr *factor) {
    if (factor->kind == EXPR_OPERATION && factor->operation == OP_TF32)
        return PIPE_TF32;
    if (type_bytes(factor->type) == 8)
        return PIPE_F64;
    if (factor->kind == EXPR_OPERATION && factor->operation == OP_CAST)
        factor = factor->operands[0];
    return type_bytes(factor->type) == 1   ? PIPE_8_BIT
           : type_bytes(factor->type) == 2 ? PIPE_16_BIT
                                           : PIPE_F32;
}

static void count_terms(Counter *counter, const Scope *scope, const Expr *term) {
    if (term->kind != EXPR_OPERATION || (term->operation != OP_MUL && term->operation != OP_DOT4))
        return;
    Pipe left = pipe_of_factor(term->operands[0]), right = pipe_of_factor(term->operands[1]);
    double count = 2 * positions(scope, term->varies);
    if (!isfinite(count))
        counter->work.depends_on_data = true;
    else if (term->operation == OP_DOT4)
        counter->work.operations[PIPE_8_BIT] += 4 * count;
    else
        counter->work.operations[left > right ? left : right] += count;
}

static void count_expr(Counter *counter, const Scope *scope, const Expr *expr);

static void count_access(Counter *counter, const Scope *scope, const Access *access,
                         AxisList varies, double *bytes) {
    if (access->tensor->kind != PARAM_SCRATCH)
        bytes[access->tensor->index] += positions(scope, varies) * type_bytes(access->type);
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        count_expr(counter, scope, *subscript);
}

static void count_expr(Counter *counter, const Scope *scope, const Expr *expr) {
    if (!expr || map_get_bytes(&counter->counted, &expr, sizeof expr))
        return;
    map_put_bytes(&counter->counted, &expr, sizeof expr, counter);
    if (expr->kind == EXPR_LOAD)
        count_access(counter, scope, expr->access, expr->varies, counter->loads);
    FOR_EACH (const Binder, binder, expr->binders)
        scope = binder->fresh ? enter(counter, scope, binder->axis) : scope;
    if (expr->kind == EXPR_REDUCE && expr->reduction == REDUCE_SUM)
        count_terms(counter, scope, expr->operands[0]);
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        count_expr(counter, scope, expr->operands[i]);
}

static void count_statements(Counter *counter, const Scope *scope, StatementList statements) {
    FOR_EACH (const Statement *const, each, statements) {
        const Statement *statement = *each;
        Constant value = {0};
        count_expr(counter, scope, statement->condition);
        count_expr(counter, scope, statement->value);
        switch (statement->kind) {
        case STATEMENT_ASSIGN: {
            bool known = statement->declares && is_known(counter, scope, statement->value, &value);
            map_put_bytes(&counter->locals, &statement->local, sizeof statement->local,
                          known ? arena_copy(counter->arena, &value, sizeof value) : NULL);
            break;
        }
        case STATEMENT_STORE:
        case STATEMENT_ATOMIC:
            count_access(counter, scope, statement->access, statement->varies, counter->stores);
            break;
        case STATEMENT_FOR:
            count_statements(counter, enter(counter, scope, statement->axis), statement->body);
            break;
        case STATEMENT_IF: {
            bool fails = is_known(counter, scope, statement->condition, &value) && !value.integer;
            count_statements(counter, scope, fails ? statement->otherwise : statement->body);
            break;
        }
        }
    }
}

/* Positions along a stride of 0 are one element. */
static double tensor_bytes(const Param *param, const Argument *arguments) {
    double bytes = (double)param->type.bytes;
    for (int axis = 0; axis < param->shape.count; axis++)
        if (evaluate_constant(param->strides.items[axis], arguments).integer)
            bytes *= (double)evaluate_constant(param->shape.items[axis], arguments).integer;
    return bytes;
}

Work count_work(Arena *arena, const Kernel *kernel, const Program *program,
                const Argument *arguments) {
    Counter counter = {arena,
                       arguments,
                       .counted.arena = arena,
                       .locals.arena = arena,
                       .loads = NEW_ARRAY(arena, double, kernel->params.count),
                       .stores = NEW_ARRAY(arena, double, kernel->params.count)};
    FOR_EACH (const Pass *const, pass, program->passes) {
        const Scope *scope = NULL;
        FOR_EACH (const Axis *const, axis, (*pass)->grid)
            scope = enter(&counter, scope, *axis);
        FOR_EACH (const Axis *const, axis, (*pass)->axes)
            scope = enter(&counter, scope, *axis);
        count_statements(&counter, scope, (*pass)->body);
    }
    FOR_EACH (const Param *const, param, kernel->params) {
        double whole = param_is_tensor(*param) ? tensor_bytes(*param, arguments) : 0;
        counter.work.bytes += fmin(whole, counter.loads[(*param)->index]) +
                              fmin(whole, counter.stores[(*param)->index]);
    }
    return counter.work;
}
