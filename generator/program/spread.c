/* Spreads a row's tile over the blocks of a cluster, so that a row which is too long for one SM's
 * registers is still read only once:
 *
 *     grid: {r: ROWS}                           grid: {part: 8, r: ROWS}
 *     - total = sum[i in N by W](x[r, i])       - total = sum[part](sum[i in N by W](x[r, i]))
 *     - totals[r] = total                       - totals[r] = total if part == 0
 *
 * Each step of `i` is now 8 W positions, of which the blocks take short runs in turn. A reduction
 * over `part` goes through the cluster's shared memory, and gives every block the same bits. So all
 * of them have the same scalars and take the same branches, as one block with that tile would. */
#include "generator/program/positions.h"
#include "generator/program/rewrites.h"

enum { RUN = 256 }; /* a vector for each lane of a warp */

typedef struct Spreader {
    Maker maker;
    const Axis *row, *part;
    Copier copier;
} Spreader;

static bool walks_row(const Spreader *spreader, const Axis *axis) {
    return axis->tile && exprs_match(axis->low, spreader->row->low) &&
           exprs_match(axis->high, spreader->row->high);
}

static bool varies_along_row(const Spreader *spreader, AxisList varies) {
    return varies.count == 1 && walks_row(spreader, varies.items[0]);
}

/* ---- Whether it can be done ---- */

/* Only an axis of one step may hold a reduction, or an assignment to an outer local. */
static bool may_hold(const Spreader *spreader, const Axis *axis, const Nodes *inside) {
    bool meets = false;
    Map own = {.arena = spreader->maker.arena};
    FOR_EACH (const Expr *const, expr, inside->exprs)
        meets |= (*expr)->kind == EXPR_REDUCE;
    FOR_EACH (const Statement *const, statement, inside->statements) {
        if ((*statement)->declares)
            node_put(&own, (*statement)->local, *statement);
        meets |= (*statement)->local && !node_get(&own, (*statement)->local);
    }
    return walks_row(spreader, axis)
               ? axis->tile == spreader->row->tile || (!meets && axis->tile >= RUN)
               : !meets;
}

static bool has_plain_steps(const Spreader *spreader, const Nodes *nodes) {
    Arena *arena = spreader->maker.arena;
    FOR_EACH (const Statement *const, each, nodes->statements) {
        const Statement *loop = *each;
        if (loop->paired)
            return false;
        if (loop->kind != STATEMENT_FOR)
            continue;
        Nodes inside = nodes_of_statements(arena, loop->body.items, loop->body.count);
        if (!may_hold(spreader, loop->axis, &inside))
            return false;
    }
    FOR_EACH (const Expr *const, each, nodes->exprs) {
        const Expr *expr = *each;
        if (expr->kind == EXPR_FIRST || expr->kind == EXPR_LAST)
            return false;
        if (expr->kind != EXPR_REDUCE)
            continue;
        Nodes inside = nodes_of_expr(arena, expr->operands[0]);
        if (expr->binders.count > 1 || expr->varies.count || expr->reduction > REDUCE_MIN ||
            !may_hold(spreader, expr->binders.items->axis, &inside))
            return false;
    }
    return true;
}

/* The dimension whose subscript is a position along the row, or -1. */
static int row_dimension(const Spreader *spreader, const Access *access) {
    for (int i = 0; i < access->subscripts.count; i++) {
        const Expr *subscript = access->subscripts.items[i];
        if (subscript->kind == EXPR_AXIS && walks_row(spreader, subscript->axis))
            return i;
    }
    return -1;
}

static bool is_apart(const Spreader *spreader, const Access *store, const Access *other) {
    int dimension = row_dimension(spreader, store);
    return !other || other == store || !share_memory(store, other) ||
           (dimension >= 0 && dimension == row_dimension(spreader, other) &&
            store->subscripts.count == other->subscripts.count);
}

/* Whether no access among `others` touches what another block stores. */
static bool keeps_apart(const Spreader *spreader, const Nodes *stores, const Nodes *others) {
    enum { MOST_WRITES = 64 }; /* the search is quadratic */
    int writes = 0;
    FOR_EACH (const Statement *const, store, stores->statements) {
        if (!statement_writes(*store))
            continue;
        bool apart = ++writes <= MOST_WRITES;
        FOR_EACH (const Statement *const, other, others->statements)
            apart &= is_apart(spreader, (*store)->access, (*other)->access);
        FOR_EACH (const Expr *const, other, others->exprs)
            apart &= is_apart(spreader, (*store)->access, (*other)->access);
        if (!apart)
            return false;
    }
    return true;
}

static int count_before_stores(Arena *arena, const Pass *pass) {
    for (int i = 0; i < pass->body.count; i++) {
        Nodes nodes = nodes_of_statements(arena, &pass->body.items[i], 1);
        FOR_EACH (const Statement *const, statement, nodes.statements) {
            if (statement_writes(*statement))
                return i;
        }
    }
    return pass->body.count;
}

/* ---- The rewrite ---- */

static void spread_axis(Spreader *spreader, const Axis *axis) {
    if (walks_row(spreader, axis))
        ((Axis *)declare_axis(&spreader->copier, axis))->run = RUN;
}

static const Expr *across_blocks(const Spreader *spreader, Reduction reduction, const Expr *own) {
    return make_reduce(&spreader->maker, reduction, (Binder){spreader->part, false}, own);
}

/* Inner ones first, since an outer one's copy takes in theirs. */
static void join_reduction(Spreader *spreader, Map *joined, const Expr *reduction) {
    if (reduction->kind != EXPR_REDUCE || node_get(joined, reduction))
        return;
    node_put(joined, reduction, reduction);
    Nodes inside = nodes_of_expr(spreader->maker.arena, reduction);
    FOR_EACH (const Expr *const, expr, inside.exprs)
        join_reduction(spreader, joined, *expr);
    const Expr *own = copy_expr(&spreader->copier, reduction);
    if (walks_row(spreader, reduction->binders.items->axis))
        node_put(&spreader->copier.exprs, reduction,
                 across_blocks(spreader, reduction->reduction, own));
}

/* The first block makes the stores that are not along the row. */
static Statement *spread_statement(Spreader *spreader, const Statement *written) {
    const Maker *maker = &spreader->maker;
    Statement bare = *written;
    bare.body = bare.otherwise = (StatementList){0};
    Statement *copy = copy_statement(&spreader->copier, &bare);
    FOR_EACH (const Statement *const, inner, written->body)
        VEC_PUSH(maker->arena, &copy->body, spread_statement(spreader, *inner));
    FOR_EACH (const Statement *const, inner, written->otherwise)
        VEC_PUSH(maker->arena, &copy->otherwise, spread_statement(spreader, *inner));
    if (statement_writes(written) && !varies_along_row(spreader, written->varies))
        copy->condition = make_both(
            maker, make_with(maker, OP_EQ, make_axis(maker, spreader->part), 0), copy->condition);
    return copy;
}

/* A reduction that is there only for its barrier. */
static Statement *meet(const Spreader *spreader) {
    const Maker *maker = &spreader->maker;
    Local local = {"met", maker->location, .type = TYPE_I32};
    const Expr *value = across_blocks(spreader, REDUCE_MAX, make_constant(maker, TYPE_I32, 0));
    return new_statement(maker, (Statement){STATEMENT_ASSIGN, maker->location,
                                            arena_copy(maker->arena, &local, sizeof local),
                                            .declares = true, .value = value});
}

static Pass *copy_pass(Spreader *spreader, const Pass *written, const Nodes *nodes, int meeting) {
    Arena *arena = spreader->maker.arena;
    Map joined = {.arena = arena};
    FOR_EACH (const Statement *const, statement, nodes->statements) {
        if ((*statement)->kind == STATEMENT_FOR)
            spread_axis(spreader, (*statement)->axis);
    }
    FOR_EACH (const Expr *const, expr, nodes->exprs) {
        FOR_EACH (const Binder, binder, (*expr)->binders)
            spread_axis(spreader, binder->axis);
    }
    FOR_EACH (const Expr *const, expr, nodes->exprs)
        join_reduction(spreader, &joined, *expr);
    Pass pass = {written->name, written->location, .cluster_axis = spreader->part};
    VEC_PUSH(arena, &pass.grid, spreader->part);
    FOR_EACH (const Axis *const, axis, written->grid)
        VEC_PUSH(arena, &pass.grid, *axis);
    for (int i = 0; i < written->body.count; i++) {
        if (i == meeting)
            VEC_PUSH(arena, &pass.body, meet(spreader));
        VEC_PUSH(arena, &pass.body, spread_statement(spreader, written->body.items[i]));
    }
    return arena_copy(arena, &pass, sizeof pass);
}

bool spread_row(Arena *arena, Schedule *schedule, const Axis *row, int blocks) {
    Pass *written = arena_copy(arena, schedule->program.passes.items[0], sizeof(Pass));
    Spreader spreader = {{arena, written->location}, .row = row};
    const Maker *maker = &spreader.maker;
    int early = count_before_stores(arena, written);
    Nodes nodes = nodes_of_statements(arena, written->body.items, written->body.count);
    Nodes late =
        nodes_of_statements(arena, written->body.items + early, written->body.count - early);
    if (!has_plain_steps(&spreader, &nodes) || !keeps_apart(&spreader, &late, &late))
        return false;
    spreader.part = new_axis(maker, "part", make_integer(maker, blocks), 0);
    spreader.copier = new_copier(maker);
    written->spread =
        copy_pass(&spreader, written, &nodes, keeps_apart(&spreader, &late, &nodes) ? -1 : early);
    schedule->cluster = blocks;
    schedule->program = (Program){.scratch = schedule->program.scratch};
    VEC_PUSH(arena, &schedule->program.passes, written);
    return true;
}
