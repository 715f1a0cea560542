/* Finds subscripts that are always outside their dimension, such as x[-1], x[N] and x[i + N].
 *
 * A subscript is read as a sum of terms with integer factors, and its distance from an end of the
 * dimension is bounded from below. Only what is written out counts: with a define, a tile size or
 * an argument in it, the same text may be inside for one variant and stand for a zero in another.
 */
#include "generator/frontend/typer.h"

/* Larger numbers might wrap, here or in the kernel. */
#define LARGEST 0x1p40

enum { MOST_TERMS = 16 };

typedef struct Sum {
    Typer *typer;
    struct {
        const Expr *expr;
        double factor;
    } terms[MOST_TERMS];
    int count, steps_left;
    double constant;
    bool failed;
} Sum;

/* Whether it is made of literals, dims and axes by operators alone. */
static bool is_written_out(const Typer *typer, const Syntax *syntax) {
    if (syntax->kind == SYNTAX_NAME) {
        const Binding *binding = typer_lookup(typer, syntax->name);
        return binding &&
               (binding->kind == BINDING_DIM ||
                (binding->kind == BINDING_AXIS && !expr_is_constant(binding->value.expr)));
    }
    bool written = syntax->kind == SYNTAX_LITERAL || syntax->kind == SYNTAX_OPERATOR;
    for (int i = 0; written && i < syntax->items.count; i++)
        written = is_written_out(typer, syntax->items.items[i]);
    return written;
}

static bool is_same_term(Arena *arena, const Expr *a, const Expr *b) {
    if (a->kind != EXPR_OPERATION || b->kind != EXPR_OPERATION)
        return a->kind == b->kind && a->param == b->param && a->axis == b->axis;
    return strcmp(expr_text(arena, a), expr_text(arena, b)) == 0;
}

static void add(Sum *sum, const Expr *expr, double factor) {
    const Expr *const *operands = expr->operands;
    sum->failed |= --sum->steps_left < 0 || factor > LARGEST || factor < -LARGEST;
    if (sum->failed)
        return;
    if (expr_is_constant(expr)) {
        sum->constant += factor * (double)expr->constant.integer;
    } else if (expr_is(expr, OP_ADD) || expr_is(expr, OP_SUB)) {
        add(sum, operands[0], factor);
        add(sum, operands[1], expr_is(expr, OP_ADD) ? factor : -factor);
    } else if (expr_is(expr, OP_NEG)) {
        add(sum, operands[0], -factor);
    } else if (expr_is(expr, OP_MUL) &&
               (expr_is_constant(operands[0]) || expr_is_constant(operands[1]))) {
        int number = expr_is_constant(operands[1]);
        add(sum, operands[!number], factor * (double)operands[number]->constant.integer);
    } else {
        int at = 0;
        while (at < sum->count && !is_same_term(sum->typer->job.arena, sum->terms[at].expr, expr))
            at++;
        if ((sum->failed = at == MOST_TERMS))
            return;
        sum->count += at == sum->count;
        sum->terms[at].expr = expr;
        sum->terms[at].factor += factor;
    }
}

static bool is_dim(const Expr *expr) {
    return expr->kind == EXPR_PARAM && expr->param->kind == PARAM_DIM;
}

/* Whether sign * subscript - extent + constant is never negative. The extent may be NULL. */
static bool is_never_negative(Typer *typer, double sign, const Expr *subscript, const Expr *extent,
                              double constant) {
    Sum sum = {typer, .steps_left = 8 * MOST_TERMS, .constant = constant};
    add(&sum, subscript, sign);
    if (extent)
        add(&sum, extent, -1);
    /* Each axis gives way to the end of its range that makes the sum least. A start other than 0,
     * or an end other than a dim, may come from a define. */
    for (int i = 0; i < sum.count; i++) {
        const Expr *term = sum.terms[i].expr;
        double factor = sum.terms[i].factor;
        if (term->kind != EXPR_AXIS || factor == 0)
            continue;
        const Expr *end = factor > 0 ? term->axis->low : term->axis->high;
        if (factor > 0 ? !expr_is_constant(end) || end->constant.integer : !is_dim(end))
            return false;
        sum.terms[i].factor = 0;
        sum.constant -= factor < 0 ? factor : 0;
        add(&sum, end, factor);
    }
    for (int i = 0; i < sum.count; i++)
        sum.failed |=
            sum.terms[i].factor < 0 || (sum.terms[i].factor > 0 && !is_dim(sum.terms[i].expr));
    return !sum.failed && sum.constant >= 0;
}

/* As in x[D] for `x: in f32[D]`, whatever the define D is. */
static bool repeats_extent(const Typer *typer, const Syntax *written, const Syntax *extent) {
    if (written->kind != SYNTAX_NAME || extent->kind != SYNTAX_NAME ||
        strcmp(written->name, extent->name) != 0)
        return false;
    const Binding *binding = typer_lookup(typer, written->name);
    return binding && (binding->kind == BINDING_DEFINE || binding->kind == BINDING_TILE);
}

void typer_check_inside(Typer *typer, const Syntax *written, const Expr *subscript,
                        const Syntax *written_extent, const Expr *extent, const char *name) {
    if (typer->dead)
        return;
    bool outside = repeats_extent(typer, written, written_extent);
    if (!outside && is_written_out(typer, written))
        outside = is_never_negative(typer, -1, subscript, NULL, -1) ||
                  (is_written_out(typer, written_extent) &&
                   !(expr_is_constant(extent) && !extent->constant.integer) &&
                   is_never_negative(typer, 1, subscript, extent, 0));
    if (!outside)
        return;
    const char *text = syntax_text(typer->job.arena, written);
    typer_fail(typer, typer_location(typer, written->location),
               "`%s` is always outside `%s`, where a load gives 0 and a store does nothing", text,
               name);
    TYPER_HINT(typer,
               "subscripts run from 0 to %s, and none counts from the end; to go outside on "
               "purpose, write i64(%s)",
               expr_text(typer->job.arena, typer_binary(typer, OP_SUB, extent,
                                                        typer_i64(typer, 1, extent->location))),
               text);
}
