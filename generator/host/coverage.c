/* The proof is one store with no condition whose subscripts are different axes, each running over
 * the whole of its extent, and which is reached whenever the tensor has an element. */
#include "generator/host/coverage.h"

#include "generator/host/shardability.h"

/* The loops round a statement, from the innermost. */
typedef struct Nest {
    const Axis *axis;
    const struct Nest *outer;
} Nest;

static bool is_number(const Expr *expr, int64_t number) {
    return expr->kind == EXPR_CONSTANT && expr->constant.integer == number;
}

static int count_uses(const Access *access, const Axis *axis) {
    int uses = 0;
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        uses += (*subscript)->kind == EXPR_AXIS && (*subscript)->axis == axis;
    return uses;
}

static bool covers_extent(const Access *access, int dimension) {
    const Expr *subscript = access->subscripts.items[dimension];
    const Expr *extent = access->tensor->shape.items[dimension];
    if (subscript->kind != EXPR_AXIS)
        return is_number(subscript, 0) && is_number(extent, 1);
    return count_uses(access, subscript->axis) == 1 && is_number(subscript->axis->low, 0) &&
           same_host_value(subscript->axis->high, extent);
}

/* An axis that is no subscript may have no steps while the tensor has elements. */
static bool always_runs(const Access *access, const Axis *axis) {
    return count_uses(access, axis) ||
           (axis->low->kind == EXPR_CONSTANT && axis->high->kind == EXPR_CONSTANT &&
            axis->low->constant.integer < axis->high->constant.integer);
}

static bool store_covers(const Pass *pass, const Nest *nest, const Statement *store) {
    const Access *access = store->access;
    bool covers = !store->condition;
    for (int i = 0; i < access->subscripts.count; i++)
        covers &= covers_extent(access, i);
    FOR_EACH (const Axis *const, axis, pass->grid)
        covers &= always_runs(access, *axis);
    FOR_EACH (const Axis *const, axis, store->varies)
        covers &= always_runs(access, *axis);
    for (; nest; nest = nest->outer)
        covers &= always_runs(access, nest->axis);
    return covers;
}

static bool body_covers(const Pass *pass, const Nest *nest, const StatementList *body,
                        const Param *tensor) {
    FOR_EACH (const Statement *const, item, *body) {
        const Statement *statement = *item;
        if (statement->kind == STATEMENT_STORE && statement->access->tensor == tensor &&
            store_covers(pass, nest, statement))
            return true;
        if (statement->kind == STATEMENT_FOR && !statement->condition &&
            body_covers(pass, &(Nest){statement->axis, nest}, &statement->body, tensor))
            return true;
    }
    return false;
}

bool stores_every_element(const Kernel *kernel, const Param *tensor) {
    bool stores = !tensor->type.record;
    FOR_EACH (const Schedule, schedule, kernel->schedules) {
        bool covered = schedule->chosen;
        FOR_EACH (const Pass *const, pass, written_program(schedule)->passes)
            covered |= body_covers(*pass, NULL, &(*pass)->body, tensor);
        stores &= covered;
    }
    return stores;
}
