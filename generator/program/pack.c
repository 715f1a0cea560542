/* Packs short rows into one block, by making a scalar axis of the grid a tile axis:
 *
 *     grid: {r: ROWS}                    grid: {r: ROWS by 4}
 *     - total = sum[i in N](x[r, i])     - total[r] = sum[i in N](x[r, i])
 *     - if: total > 0                    - taken[r] = total[r] > 0
 *       then:                            - if: max[r](taken[r])
 *         - y[r] = total                   then:
 *                                            - y[r] = total[r] if taken[r]
 *
 * Blocks run in no order, so interleaving several of them is one of the orders that they had. */
#include "generator/program/rewrites.h"

typedef struct Packer {
    Maker maker;
    const Axis *rows;
} Packer;

static bool is_scalar_range(const Axis *axis) {
    return !axis->low->varies.count && !axis->high->varies.count;
}

/* Whether the rows all have the same loops, and each its own stores. */
static bool is_well_formed(const Nodes *nodes, const Axis *rows) {
    FOR_EACH (const Statement *const, each, nodes->statements) {
        const Statement *statement = *each;
        if (statement->kind == STATEMENT_FOR && !is_scalar_range(statement->axis))
            return false;
        if (!statement_writes(statement))
            continue;
        bool is_own = false;
        FOR_EACH (const Expr *const, subscript, statement->access->subscripts)
            is_own |= has_axis((*subscript)->varies, rows);
        if (!is_own || statement->access->tensor->table)
            return false;
    }
    FOR_EACH (const Expr *const, each, nodes->exprs) {
        const Expr *expr = *each;
        if (expr->kind == EXPR_GATHER || (expr->kind == EXPR_GIVEN && expr->operands[0]) ||
            (expr->kind == EXPR_LOAD && expr->access->tensor->table))
            return false;
        FOR_EACH (const Binder, binder, expr->binders) {
            if (!is_scalar_range(binder->axis))
                return false;
        }
    }
    return true;
}

static StatementList mask_statements(const Packer *packer, StatementList list, const Expr *mask);

/* Whether a condition holds in any row, by the maximum, or in all, by the minimum. */
static const Expr *across_rows(const Packer *packer, Reduction reduction, const Expr *condition) {
    const Maker *maker = &packer->maker;
    const Expr *flags = make_cast(maker, TYPE_I32, condition);
    return make_with(maker, OP_EQ,
                     make_reduce(maker, reduction, (Binder){packer->rows, false}, flags), 1);
}

/* An arm runs if any row takes it, and has effect only in those. */
static void add_arm(const Packer *packer, StatementList *list, StatementList arm,
                    const Expr *mask) {
    const Maker *maker = &packer->maker;
    Statement branch = {STATEMENT_IF, .condition = across_rows(packer, REDUCE_MAX, mask),
                        .body = mask_statements(packer, arm, mask)};
    if (arm.count)
        VEC_PUSH(maker->arena, list, new_statement(maker, branch));
}

static void add_branch(const Packer *packer, StatementList *list, const Statement *branch,
                       const Expr *mask) {
    const Maker *maker = &packer->maker;
    Local local = {"taken", branch->location, TYPE_BOOL, branch->condition->varies, NULL};
    Statement assign = {STATEMENT_ASSIGN, branch->location,
                        arena_copy(maker->arena, &local, sizeof local), .declares = true,
                        .value = branch->condition};
    VEC_PUSH(maker->arena, list, new_statement(maker, assign));
    const Expr *taken = make_local(maker, assign.local);
    const Expr *masks[] = {make_both(maker, mask, taken),
                           make_both(maker, mask, make_not(maker, taken))};
    if (mask || !branch->otherwise.count) {
        add_arm(packer, list, branch->body, masks[0]);
        add_arm(packer, list, branch->otherwise, masks[1]);
        return;
    }
    /* As a rule the rows agree, and then the first arm needs no mask. */
    Statement whole = {STATEMENT_IF, .condition = across_rows(packer, REDUCE_MIN, taken),
                       .body = mask_statements(packer, branch->body, NULL)};
    add_arm(packer, &whole.otherwise, branch->body, masks[0]);
    add_arm(packer, &whole.otherwise, branch->otherwise, masks[1]);
    VEC_PUSH(maker->arena, list, new_statement(maker, whole));
}

static StatementList mask_statements(const Packer *packer, StatementList list, const Expr *mask) {
    StatementList masked = {0};
    FOR_EACH (const Statement *const, each, list) {
        Statement statement = **each;
        if (statement.kind == STATEMENT_IF && statement.condition->varies.count) {
            add_branch(packer, &masked, *each, mask);
            continue;
        }
        statement.body = mask_statements(packer, statement.body, mask);
        statement.otherwise = mask_statements(packer, statement.otherwise, mask);
        if (statement_writes(&statement) ||
            (statement.kind == STATEMENT_ASSIGN && !statement.declares))
            statement.condition = make_both(&packer->maker, mask, statement.condition);
        VEC_PUSH(packer->maker.arena, &masked, new_statement(&packer->maker, statement));
    }
    return masked;
}

bool pack_rows(Arena *arena, Schedule *schedule, int rows) {
    const Pass *written = schedule->program.passes.items[0];
    if (!written->grid.count || !is_plain_pass(arena, written))
        return false;
    Axis *axis = arena_copy(arena, written->grid.items[0], sizeof(Axis));
    axis->tile = rows;
    Packer packer = {{arena, written->location}, axis};
    Copier copier = new_copier(&packer.maker);
    node_put(&copier.axes, written->grid.items[0], axis);
    copier.added = axis;
    Pass pass = {written->name, written->location, copy_axes(&copier, written->grid),
                 .axes = written->axes};
    FOR_EACH (const Statement *const, statement, written->body)
        VEC_PUSH(arena, &pass.body, copy_statement(&copier, *statement));
    Nodes nodes = nodes_of_statements(arena, pass.body.items, pass.body.count);
    if (!is_well_formed(&nodes, axis))
        return false;
    pass.body = mask_statements(&packer, pass.body, NULL);
    schedule->unsplit = arena_copy(arena, &schedule->program, sizeof(Program));
    schedule->program = (Program){.scratch = schedule->program.scratch};
    VEC_PUSH(arena, &schedule->program.passes, arena_copy(arena, &pass, sizeof pass));
    return true;
}
