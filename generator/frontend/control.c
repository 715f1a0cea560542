/* Types lists of statements, loops, branches, `assert` and `print`, and passes.
 *
 * A loop with `unroll` is typed once for each iteration, so that its variable is a constant there.
 */
#include "generator/frontend/typer.h"

#include <inttypes.h>

Statement *typer_add_statement(Typer *typer, StatementList *list, StatementKind kind,
                               Location location) {
    Statement *statement = NEW(typer->job.arena, Statement);
    statement->kind = kind;
    statement->location = location;
    VEC_PUSH(typer->job.arena, list, statement);
    return statement;
}

static void type_block(Typer *typer, const Block *block, StatementList *list);

/* ---- Loops and branches ---- */

static const Expr *while_condition(Typer *typer, const Syntax *syntax) {
    const Expr *condition = typer_condition(typer, typer_value(typer, syntax));
    if (!condition || !condition->varies.count)
        return condition;
    const char *axis = condition->varies.items[0]->name;
    typer_fail(typer, syntax->location,
               "`while` takes a scalar, but this condition varies along %s", axis);
    TYPER_HINT(typer, "to go on while it holds anywhere, write max[%s](...) > 0", axis);
    return NULL;
}

static bool is_unrolled(Typer *typer, const StatementSyntax *syntax, const Axis *axis) {
    if (!syntax->unroll || !typer_constant_flag(typer, "unroll", syntax->unroll) || !axis->high)
        return false;
    const Expr *end = expr_is_constant(axis->low) ? axis->high : axis->low;
    if (expr_is_constant(end))
        return true;
    typer_fail(typer, end == axis->low ? syntax->axis.low->location : syntax->axis.high->location,
               "the ends of an unrolled loop must be constants, but `%s` is not one",
               expr_text(typer->job.arena, end));
    TYPER_HINT(typer, "unroll an inner loop of constant length, or take out `unroll`");
    return false;
}

/* Where a copy of an unrolled loop's body goes: under `if going`, after `going &= while`. */
static StatementList *guard_copy(Typer *typer, const Syntax *syntax, const Local *going,
                                 StatementList *list) {
    const Expr *condition = while_condition(typer, syntax);
    const Expr *was = typer_local(typer, going, syntax->location);
    Statement *test = typer_add_statement(typer, list, STATEMENT_ASSIGN, syntax->location);
    test->local = going;
    test->value = typer_binary(typer, OP_AND, was, condition);
    Statement *branch = typer_add_statement(typer, list, STATEMENT_IF, syntax->location);
    branch->condition = typer_local(typer, going, syntax->location);
    return &branch->body;
}

/* A tile's copy is a loop of one iteration. A scalar's variable is a constant that knows its axis.
 */
static void type_copy(Typer *typer, const StatementSyntax *syntax, const Axis *step,
                      const Local *going, StatementList *list) {
    int mark = typer->scope.count;
    typer_declare_axis(typer, step, syntax->axis.name);
    if (step->tile) {
        Statement *loop = typer_add_statement(typer, list, STATEMENT_FOR, syntax->location);
        loop->axis = step;
        list = &loop->body;
    } else {
        TypedExpr *whole = typer_open(typer, EXPR_CONSTANT, TYPE_I64, step->location);
        whole->expr.constant = step->low->constant;
        whole->expr.axis = step;
        VEC_LAST(typer->scope)->value = value_of(&whole->expr);
    }
    type_block(typer, &syntax->body,
               going ? guard_copy(typer, syntax->condition, going, list) : list);
    typer_end_scope(typer, mark);
}

static void unroll(Typer *typer, const StatementSyntax *syntax, const Axis *axis,
                   StatementList *list) {
    const Expr *yes = typer_constant(typer, TYPE_BOOL, (Constant){1}, syntax->location);
    const Local *going = syntax->condition ? typer_temporary(typer, "going", yes, list) : NULL;
    int64_t end = axis->high->constant.integer;
    int failures = typer->job.failures;
    typer->copies = typer->unrolling++ ? typer->copies : 0;
    for (int64_t at = axis->low->constant.integer;
         at < end && failures == typer->job.failures && !typer->stopped;) {
        if (++typer->copies > LIMIT_UNROLLED_COPIES) {
            typer_fail(typer, axis->location, "unrolling makes more than the limit of %d copies",
                       LIMIT_UNROLLED_COPIES);
            TYPER_HINT(typer, "unroll only a short inner loop");
            break;
        }
        uint64_t left = (uint64_t)end - (uint64_t)at, tile = axis->tile ? (uint64_t)axis->tile : 1;
        Axis *step = arena_copy(typer->job.arena, axis, sizeof *axis);
        step->low = typer_i64(typer, at, axis->location);
        at += (int64_t)(left < tile ? left : tile);
        step->high = typer_i64(typer, at, axis->location);
        type_copy(typer, syntax, step, going, list);
    }
    typer->unrolling--;
}

static void type_loop(Typer *typer, const StatementSyntax *syntax, StatementList *list) {
    const Axis *axis = typer_range(typer, &syntax->axis);
    bool empty = expr_is_constant(axis->low) && expr_is_constant(axis->high) &&
                 axis->high->constant.integer <= axis->low->constant.integer;
    typer->dead |= empty;
    if (is_unrolled(typer, syntax, axis)) {
        /* What an empty loop reads still counts as read, and its mistakes are still mistakes. */
        if (empty)
            type_copy(typer, syntax, axis, NULL, &(StatementList){0});
        unroll(typer, syntax, axis, list);
        return;
    }
    int mark = typer->scope.count;
    Statement *loop = typer_add_statement(typer, list, STATEMENT_FOR, syntax->location);
    loop->axis = axis;
    typer_declare_axis(typer, axis, syntax->axis.name);
    if (syntax->condition)
        loop->condition = while_condition(typer, syntax->condition);
    type_block(typer, &syntax->body, &loop->body);
    typer_end_scope(typer, mark);
}

static void type_branch(Typer *typer, const StatementSyntax *syntax, StatementList *list) {
    const Expr *condition = typer_condition(typer, typer_value(typer, syntax->condition));
    if (condition && condition->varies.count) {
        typer_fail(typer, syntax->condition->location,
                   "a branch takes a scalar, but this condition varies along %s",
                   condition->varies.items[0]->name);
        TYPER_HINT(typer, "choose by position with `y[i] = value if condition`, or where(c, a, b)");
    }
    bool dead = typer->dead;
    Statement *branch = typer_add_statement(typer, list, STATEMENT_IF, syntax->location);
    branch->condition = condition;
    typer->dead = dead || expr_is_never(condition, true);
    type_block(typer, &syntax->body, &branch->body);
    typer->dead = dead || expr_is_never(condition, false);
    type_block(typer, &syntax->otherwise, &branch->otherwise);
}

/* ---- `assert` and `print` ---- */

/* Each axis in scope that tells where a statement is: of a tile that it does not vary along, the
 * first position. */
static void name_position(Typer *typer, Statement *statement) {
    Arena *arena = typer->job.arena;
    FOR_EACH (Binding *const, item, typer->scope) {
        const Binding *binding = *item;
        if (binding->kind != BINDING_AXIS || !binding->value.kind)
            continue;
        const Axis *axis = binding->value.expr->axis;
        if (!axis->tile || axes_contain(&statement->varies, axis)) {
            VEC_PUSH(arena, &statement->position, (Labelled){axis->name, binding->value.expr});
        } else if (!expr_is_constant(axis->high) || !expr_is_constant(axis->low) ||
                   axis->low->constant.integer || axis->high->constant.integer > axis->tile) {
            TypedExpr *first = typer_open(typer, EXPR_FIRST, TYPE_I64, statement->location);
            first->expr.axis = axis;
            VEC_PUSH(arena, &statement->position,
                     (Labelled){string_format(arena, "first(%s)", axis->name), &first->expr});
        }
    }
}

static void type_check(Typer *typer, const StatementSyntax *syntax, StatementList *list) {
    StatementList dropped = {0};
    bool is_kept =
        typer->document->debug && !(syntax->kind == STATEMENT_PRINT && typer->document->silent);
    Statement *statement =
        typer_add_statement(typer, is_kept ? list : &dropped, syntax->kind, syntax->location);
    TypedExpr positions = {.expr.location = syntax->location};
    if (syntax->condition)
        statement->condition = typer_condition(typer, typer_value(typer, syntax->condition));
    if (statement->condition)
        typer_absorb(typer, &positions, statement->condition);
    typer->dead |= expr_is_never(statement->condition, true);
    FOR_EACH (const Syntax *const, item, syntax->values) {
        Value value = typer_value(typer, *item);
        const Expr *expr = syntax->kind == STATEMENT_ASSERT ? typer_condition(typer, value)
                                                            : typer_alone(typer, value);
        if (!expr)
            continue;
        typer_absorb(typer, &positions, expr);
        VEC_PUSH(typer->job.arena, &statement->values,
                 (Labelled){syntax_text(typer->job.arena, *item), expr});
    }
    statement->varies = positions.expr.varies;
    typer_check_positions(typer, &statement->varies, LIMIT_TILE, syntax->location);
    name_position(typer, statement);
    if (statement->position.count + statement->values.count > LIMIT_PRINTED)
        typer_fail(typer, syntax->location,
                   "with the axes of its position, this prints more than the limit of %d values",
                   LIMIT_PRINTED);
}

/* ---- Lists and passes ---- */

static void type_block(Typer *typer, const Block *block, StatementList *list) {
    int mark = typer->scope.count;
    bool dead = typer->dead;
    for (int i = 0; i < block->count && !typer->stopped; i++) {
        StatementSyntax *syntax = block->items[i];
        switch (syntax->kind) {
        case STATEMENT_FOR: type_loop(typer, syntax, list); break;
        case STATEMENT_IF: type_branch(typer, syntax, list); break;
        case STATEMENT_ASSERT:
        case STATEMENT_PRINT: type_check(typer, syntax, list); break;
        default: typer_assignment(typer, syntax, list); break;
        }
        typer->dead = dead;
    }
    typer_end_scope(typer, mark);
}

static const Axis *whole_axis(Typer *typer, const AxisSyntax *syntax) {
    Axis *axis = NEW(typer->job.arena, Axis);
    Location location = syntax->name.location;
    *axis = (Axis){syntax->name.text, location, typer_i64(typer, 0, location), .tile = 1};
    Value value = typer_value(typer, syntax->high);
    const char *what = string_format(typer->job.arena, "the length of `%s`", axis->name);
    int64_t length;
    if (!typer_constant_integer(typer, value, what, &length))
        return axis;
    if (length < 0 || length > LIMIT_TILE) {
        typer_fail(typer, value.location,
                   "%s is %" PRId64 ", but must be from 0 to the limit of %d", what, length,
                   LIMIT_TILE);
        return axis;
    }
    while (axis->tile < length)
        axis->tile *= 2;
    axis->high = typer_i64(typer, length, value.location);
    return axis;
}

const Pass *typer_pass(Typer *typer, const PassSyntax *syntax) {
    Pass *pass = NEW(typer->job.arena, Pass);
    pass->name = syntax->name.text;
    pass->location = syntax->name.location;
    int mark = typer->scope.count;
    pass->shared = typer_shared(typer, &syntax->shared);
    typer->context = &context_grid;
    for (int i = 0; i < syntax->grid.count; i++) {
        const Axis *axis = typer_range(typer, &syntax->grid.items[i]);
        typer_declare_axis(typer, axis, syntax->grid.items[i].name);
        VEC_PUSH(typer->job.arena, &pass->grid, axis);
    }
    typer->context = &context_body;
    FOR_EACH (const AxisSyntax, entry, syntax->axes) {
        const Axis *axis = whole_axis(typer, entry);
        typer_declare_axis(typer, axis, entry->name);
        VEC_PUSH(typer->job.arena, &pass->axes, axis);
    }
    type_block(typer, &syntax->body, &pass->body);
    typer_end_scope(typer, mark);
    return pass;
}
