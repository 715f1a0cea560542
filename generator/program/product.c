#include "generator/program/product.h"

#include "generator/program/positions.h"

typedef struct Finder {
    Maker maker;
    Product *product;
    VEC(const Access *) operands;
} Finder;

/* Takes off signs, widening casts, and factors that do not vary along the sum. */
static const Expr *bare_factor(const Expr *factor, const Axis *summed) {
    for (;;) {
        const Expr *const *operands = factor->operands;
        if (expr_is(factor, OP_NEG) ||
            (expr_is(factor, OP_CAST) && type_bytes(operands[0]->type) < type_bytes(factor->type) &&
             type_bytes(factor->type) >= 4))
            factor = operands[0];
        else if (expr_is(factor, OP_MUL) && !has_axis(operands[0]->varies, summed))
            factor = operands[1];
        else if (expr_is(factor, OP_MUL) && !has_axis(operands[1]->varies, summed))
            factor = operands[0];
        else
            return factor;
    }
}

/* Whether it is a scalar, or an axis with scalars added. */
static bool walks_in_step(const Expr *subscript) {
    while (expr_is(subscript, OP_ADD) && subscript->varies.count) {
        int side = !subscript->operands[0]->varies.count;
        if (subscript->operands[!side]->varies.count)
            return false;
        subscript = subscript->operands[side];
    }
    return !subscript->varies.count || subscript->kind == EXPR_AXIS;
}

/* Sums over one range are merged into one loop, so their axes count as one. */
static bool subscripts_match(const Product *product, const Expr *a, const Expr *b) {
    if (a->kind != EXPR_AXIS || b->kind != EXPR_AXIS || !has_axis(product->summed, a->axis) ||
        !has_axis(product->summed, b->axis))
        return exprs_match(a, b);
    return a->axis->tile == b->axis->tile && exprs_match(a->axis->low, b->axis->low) &&
           exprs_match(a->axis->high, b->axis->high);
}

static void note_load(Finder *finder, const Access *access, int *count) {
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        finder->product->has_gathered |= !walks_in_step(*subscript);
    FOR_EACH (const Access *, known, finder->operands) {
        bool same = (*known)->tensor == access->tensor;
        for (int i = 0; same && i < access->subscripts.count; i++)
            same = subscripts_match(finder->product, (*known)->subscripts.items[i],
                                    access->subscripts.items[i]);
        if (same)
            return;
    }
    VEC_PUSH(finder->maker.arena, &finder->operands, access);
    ++*count;
}

/* False for a factor that is neither narrow nor a load, since what that costs is not known. */
static bool note_factor(Finder *finder, const Expr *factor, const Axis *summed, int *count) {
    Product *product = finder->product;
    factor = bare_factor(factor, summed);
    bool is_tf32 = expr_is(factor, OP_TF32);
    factor = is_tf32 ? factor->operands[0] : factor;
    int bytes = type_bytes(factor->type);
    product->operand_bytes = bytes > product->operand_bytes ? bytes : product->operand_bytes;
    product->on_tensor_cores &= is_tf32 || bytes <= 2;
    product->has_fp8 |= type_is_fp8(factor->type);
    product->has_computed |= factor->kind != EXPR_LOAD || type_is_packed(factor->type);
    if (factor->kind == EXPR_LOAD)
        note_load(finder, factor->access, count);
    else
        ++*count;
    return factor->kind == EXPR_LOAD || bytes <= 2;
}

static bool is_side(const Expr *factor, const Axis *own, const Axis *summed) {
    return factor->varies.count == 2 && has_axis(factor->varies, own) &&
           has_axis(factor->varies, summed);
}

/* False unless the terms hold a product of a factor for the rows and one for the columns. */
static bool note_terms(Finder *finder, const Expr *terms, const Axis *summed) {
    Product *product = finder->product;
    Nodes nodes = nodes_of_expr(finder->maker.arena, terms);
    bool found = false;
    FOR_EACH (const Expr *const, each, nodes.exprs) {
        for (int side = 0; expr_is(*each, OP_MUL) && side < 2; side++) {
            const Expr *down = (*each)->operands[side], *across = (*each)->operands[!side];
            if (!is_side(down, product->rows, summed) || !is_side(across, product->columns, summed))
                continue;
            if (!note_factor(finder, down, summed, &product->row_operands) ||
                !note_factor(finder, across, summed, &product->column_operands))
                return false;
            found = true;
        }
    }
    return found;
}

static bool note_dot(Finder *finder, const Expr *dot) {
    Product *product = finder->product;
    const Axis *summed = NULL;
    const Expr *outer = make_integer(&finder->maker, 1);
    FOR_EACH (const Binder, binder, dot->binders) {
        if (binder->axis->tile && summed)
            return false;
        if (binder->axis->tile)
            summed = binder->axis;
        else
            outer = make_binary(&finder->maker, OP_MUL, outer,
                                make_steps(&finder->maker, binder->axis));
    }
    if (dot->reduction != REDUCE_SUM || !summed)
        return false;
    product->outer = product->outer ? product->outer : outer;
    product->accumulators += type_bytes(dot->type) / 4;
    if (!has_axis(product->summed, summed))
        VEC_PUSH(finder->maker.arena, &product->summed, summed);
    return note_terms(finder, dot->operands[0], summed);
}

bool find_product(Arena *arena, const Pass *pass, Product *product) {
    AxisList tiled = {0};
    FOR_EACH (const Axis *const, axis, pass->grid) {
        if ((*axis)->tile)
            VEC_PUSH(arena, &tiled, *axis);
    }
    if (tiled.count != 2 || pass->axes.count || !is_plain_pass(arena, pass))
        return false;
    int down = tiled.items[0] == contiguous_axis(arena, pass);
    *product = (Product){tiled.items[down], tiled.items[!down], .on_tensor_cores = true};
    Finder finder = {{arena, pass->location}, .product = product};
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    FOR_EACH (const Expr *const, each, nodes.exprs) {
        const Expr *expr = *each;
        if (expr->varies.count != 2 || !is_side(expr, product->rows, product->columns))
            continue;
        if (expr->kind == EXPR_SCAN || expr->kind == EXPR_GATHER ||
            (expr->kind == EXPR_REDUCE && !note_dot(&finder, expr)))
            return false;
        product->epilogue +=
            expr->kind == EXPR_OPERATION ? operation_table[expr->operation].cost : 0;
    }
    FOR_EACH (const Statement *const, statement, nodes.statements) {
        int bytes = statement_writes(*statement) && (*statement)->varies.count == 2
                        ? type_bytes((*statement)->access->type)
                        : 0;
        product->result_bytes = bytes > product->result_bytes ? bytes : product->result_bytes;
    }
    return product->outer && is_host_expr(arena, product->outer) &&
           is_host_expr(arena, make_steps(&finder.maker, product->summed.items[0]));
}
