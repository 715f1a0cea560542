/* Checks that a store of 4-bit elements covers whole bytes, so that no two threads share one.
 *
 * It does if its last subscript is a tile axis plus an even number, the axis starts at an even
 * position, and nothing else about the store varies along that axis but its value. */
#include "generator/frontend/typer.h"

enum { MOST_STEPS = 1000 };

typedef struct Evenness {
    Typer *typer;
    const Axis *walked; /* counts as its first position */
    int steps_left;
} Evenness;

/* Whether `require` has `expr % n == 0` for an even n. */
static bool is_required_even(const Evenness *evenness, const Expr *condition, const Expr *expr,
                             int depth) {
    if (expr_is(condition, OP_AND) && depth < LIMIT_ITEMS)
        return is_required_even(evenness, condition->operands[0], expr, depth + 1) ||
               is_required_even(evenness, condition->operands[1], expr, depth + 1);
    if (!expr_is(condition, OP_EQ) || !expr_is(condition->operands[0], OP_MOD))
        return false;
    const Expr *const *sides = condition->operands[0]->operands, *rest = condition->operands[1];
    Arena *arena = evenness->typer->job.arena;
    return expr_is_constant(rest) && !rest->constant.integer && expr_is_constant(sides[1]) &&
           sides[1]->constant.integer % 2 == 0 && sides[1]->constant.integer &&
           strcmp(expr_text(arena, sides[0]), expr_text(arena, expr)) == 0;
}

static bool is_even(Evenness *evenness, const Expr *expr);

static bool is_even_operation(Evenness *evenness, const Expr *expr) {
    const Expr *a = expr->operands[0], *b = expr->operands[operation_operands(expr->operation) - 1];
    switch (expr->operation) {
    case OP_MUL:
    case OP_AND: return is_even(evenness, a) || is_even(evenness, b);
    case OP_SHL: return is_even(evenness, a) || (expr_is_constant(b) && b->constant.integer);
    case OP_WHERE: return is_even(evenness, expr->operands[1]) && is_even(evenness, b);
    case OP_CAST: return type_is_integer(a->type) && is_even(evenness, a);
    case OP_ADD:
    case OP_SUB:
    case OP_MOD:
    case OP_NEG:
    case OP_MIN:
    case OP_MAX:
    case OP_OR: return is_even(evenness, a) && (a == b || is_even(evenness, b));
    default: return false;
    }
}

static bool is_even(Evenness *evenness, const Expr *expr) {
    if (--evenness->steps_left < 0)
        return false;
    if (expr_is_constant(expr))
        return expr->constant.integer % 2 == 0;
    if (expr->kind == EXPR_FIRST || (expr->kind == EXPR_AXIS && expr->axis == evenness->walked))
        return expr->axis->tile > 1 && is_even(evenness, expr->axis->low);
    if (expr->kind == EXPR_OPERATION && is_even_operation(evenness, expr))
        return true;
    FOR_EACH (const Requirement, requirement, evenness->typer->kernel->requirements) {
        if (is_required_even(evenness, requirement->condition, expr, 0))
            return true;
    }
    return false;
}

/* Whether a subscript is the axis plus what does not vary along it. */
static bool walks(const Expr *subscript, const Axis *axis) {
    while (expr_is(subscript, OP_ADD) || expr_is(subscript, OP_SUB)) {
        bool right = axes_contain(&subscript->operands[1]->varies, axis);
        if (right &&
            (expr_is(subscript, OP_SUB) || axes_contain(&subscript->operands[0]->varies, axis)))
            return false;
        subscript = subscript->operands[right];
    }
    return subscript->kind == EXPR_AXIS && subscript->axis == axis;
}

/* The first of an access's subscripts but the last, or else the condition, to vary along an axis.
 */
static const Expr *other_along(const Access *access, const Expr *condition, const Axis *axis) {
    int rank = access->subscripts.count;
    for (int i = 0; i + 1 < rank + access->field_indices.count; i++) {
        const Expr *other =
            i < rank ? access->subscripts.items[i] : access->field_indices.items[i - rank].index;
        if (axes_contain(&other->varies, axis))
            return other;
    }
    return condition && axes_contain(&condition->varies, axis) ? condition : NULL;
}

static bool has_odd_length(const Axis *axis) {
    return expr_is_constant(axis->low) && expr_is_constant(axis->high) &&
           axis->high->constant.integer > axis->low->constant.integer &&
           (axis->high->constant.integer ^ axis->low->constant.integer) & 1;
}

const Axis *typer_paired_axis(Typer *typer, const Access *access, const Expr *condition,
                              Location location) {
    Arena *arena = typer->job.arena;
    const Expr *last = access->field_indices.count ? VEC_LAST(access->field_indices).index
                                                   : VEC_LAST(access->subscripts);
    const char *hint = "make its last subscript a tile axis, with or without an even offset";
    FOR_EACH (const Axis *const, item, last->varies) {
        const Axis *axis = *item;
        if (!walks(last, axis))
            continue;
        const Expr *other = other_along(access, condition, axis);
        if (other)
            hint = string_format(arena, "`%s` may not vary along %s", expr_text(arena, other),
                                 axis->name);
        else if (axis->tile < 2 || has_odd_length(axis))
            hint =
                string_format(arena, "give %s an even length, and tiles of 2 or more", axis->name);
        else if (!is_even(&(Evenness){typer, axis, MOST_STEPS}, last))
            hint = string_format(arena,
                                 "`%s` is not known to start at an even position: write its offset "
                                 "as a multiple of 2, or say so under `require`",
                                 expr_text(arena, last));
        else
            return axis;
    }
    if (!typer->dead) {
        typer_fail(typer, location, "%s elements lie two to a byte, and a store must cover both",
                   type_name(access->type));
        TYPER_HINT(typer, "%s", hint);
    }
    return NULL;
}
