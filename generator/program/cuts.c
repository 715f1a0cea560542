/* Finds the reductions of a pass that blocks could share. */
#include "generator/program/splitter.h"

enum { MOST_ROUNDS = 3, MOST_CUTS = 16, LONGEST_PREFIX = 256 };

/* The longest-running binder is taken to be the last with a tile. */
static const Axis *axis_to_share(const Expr *reduction) {
    const Axis *axis = NULL;
    FOR_EACH (const Binder, binder, reduction->binders) {
        if (binder->fresh && (binder->axis->tile || !axis || !axis->tile))
            axis = binder->axis;
    }
    return axis;
}

static bool is_one_step(const Maker *maker, const Axis *axis) {
    const Expr *steps = make_steps(maker, axis);
    return steps->kind == EXPR_CONSTANT && steps->constant.integer <= 1;
}

/* Every block must have parts of its own. */
static bool covers_grid(const Pass *pass, AxisList varies) {
    FOR_EACH (const Axis *const, axis, pass->grid) {
        if ((*axis)->tile && !has_axis(varies, *axis))
            return false;
    }
    return true;
}

static bool can_cut(const Splitter *splitter, const Expr *expr) {
    const Axis *axis = expr->kind == EXPR_REDUCE ? axis_to_share(expr) : NULL;
    if (!axis || is_one_step(&splitter->maker, axis) || !covers_grid(splitter->pass, expr->varies))
        return false;
    FOR_EACH (const Binder, binder, expr->binders) {
        if (!binder->fresh)
            return false;
    }
    return true;
}

static int round_of_locals(const Map *ready, const Nodes *nodes) {
    int round = 0;
    FOR_EACH (const Expr *const, expr, nodes->exprs) {
        const int *own = (*expr)->local ? node_get(ready, (*expr)->local) : NULL;
        round = own && *own > round ? *own : round;
    }
    return round;
}

static void add_cut(Splitter *splitter, Cut cut) {
    VEC_PUSH(splitter->maker.arena, &splitter->cuts, cut);
    splitter->rounds = cut.round >= splitter->rounds ? cut.round + 1 : splitter->rounds;
    if (splitter->ready[cut.statement] <= cut.round)
        splitter->ready[cut.statement] = cut.round + 1;
}

static Cut cut_of_extreme(const Splitter *splitter, Cut cut) {
    const Expr *search = cut.reduction;
    cut.reduction =
        make_reduce(&splitter->maker, search->reduction == REDUCE_ARGMAX ? REDUCE_MAX : REDUCE_MIN,
                    search->binders.items[0], search->operands[0]);
    return cut;
}

/* The outermost reductions of an assignment's value. */
static void cut_reductions(Splitter *splitter, int index, const Map *ready) {
    Arena *arena = splitter->maker.arena;
    Nodes all = nodes_of_expr(arena, splitter->pass->body.items[index]->value);
    Nodes inner = {.seen.arena = arena};
    FOR_EACH (const Expr *const, expr, all.exprs) {
        if ((*expr)->kind != EXPR_REDUCE)
            continue;
        Nodes below = nodes_of_expr(arena, *expr);
        for (int i = 1; i < below.exprs.count; i++)
            add_expr_nodes(&inner, below.exprs.items[i]);
    }
    FOR_EACH (const Expr *const, expr, all.exprs) {
        if (node_get(&inner.seen, *expr) || !can_cut(splitter, *expr))
            continue;
        Nodes nodes = nodes_of_expr(arena, *expr);
        Cut cut = {round_of_locals(ready, &nodes), index, .reduction = *expr,
                   .axis = axis_to_share(*expr)};
        if (finds_index(&cut))
            add_cut(splitter, cut_of_extreme(splitter, cut));
        add_cut(splitter, cut);
    }
}

/* Of `x = x + e` or `x = x - e`, the x on the right; else NULL. */
static const Expr *accumulated(const Statement *assign) {
    const Expr *value = assign->value;
    int places = expr_is(value, OP_ADD) ? 2 : expr_is(value, OP_SUB);
    for (int i = 0; i < places; i++) {
        if (value->operands[i]->kind == EXPR_LOCAL && value->operands[i]->local == assign->local)
            return value->operands[i];
    }
    return NULL;
}

/* A loop whose only effect is to add to locals that it does not otherwise read. */
static void cut_loop(Splitter *splitter, int index, const Nodes *nodes, int round) {
    Arena *arena = splitter->maker.arena;
    const Statement *loop = splitter->pass->body.items[index];
    Nodes rest = {.seen.arena = arena};
    Map own = {.arena = arena}, sums = {.arena = arena};
    VEC(const Local *) accumulators = {0};
    FOR_EACH (const Statement *const, each, nodes->statements) {
        const Statement *statement = *each;
        const Expr *value = statement->value;
        if (statement->declares)
            node_put(&own, statement->local, statement);
        if (statement->kind == STATEMENT_ASSIGN && !node_get(&own, statement->local)) {
            const Expr *sum = accumulated(statement);
            if (!sum || !covers_grid(splitter->pass, sum->varies))
                return;
            if (!node_get(&sums, sum->local))
                VEC_PUSH(arena, &accumulators, sum->local);
            node_put(&sums, sum->local, sum);
            value = value->operands[value->operands[0] == sum];
        }
        add_expr_nodes(&rest, value);
        add_expr_nodes(&rest, statement->condition);
        add_expr_nodes(&rest, statement->axis ? statement->axis->low : NULL);
        add_expr_nodes(&rest, statement->axis ? statement->axis->high : NULL);
    }
    FOR_EACH (const Expr *const, expr, rest.exprs) {
        if ((*expr)->local && node_get(&sums, (*expr)->local))
            return;
    }
    FOR_EACH (const Local *const, local, accumulators)
        add_cut(splitter, (Cut){round, index, .accumulator = *local, .axis = loop->axis});
}

Splitter find_cuts(Arena *arena, const Pass *pass) {
    Splitter splitter = {
        {arena, pass->location}, pass, .ready = NEW_ARRAY(arena, int, pass->body.count)};
    Map ready = {.arena = arena}; /* by local */
    bool goes_on = is_plain_pass(arena, pass);
    Nodes all = nodes_of_statements(arena, pass->body.items, pass->body.count);
    for (int i = 0; goes_on && i < pass->body.count && i < LONGEST_PREFIX; i++) {
        const Statement *statement = pass->body.items[i];
        Nodes nodes = nodes_of_statements(arena, &statement, 1);
        int round = round_of_locals(&ready, &nodes);
        FOR_EACH (const Statement *const, inner, nodes.statements) {
            const int *before = (*inner)->local ? node_get(&ready, (*inner)->local) : NULL;
            round = before && *before > round ? *before : round;
            goes_on &= !statement_writes(*inner) ||
                       (statement->kind == STATEMENT_STORE && !reads_stores(&all, &nodes));
        }
        splitter.ready[i] = round;
        if (statement->value)
            cut_reductions(&splitter, i, &ready);
        else if (statement->kind == STATEMENT_FOR && goes_on &&
                 !is_one_step(&splitter.maker, statement->axis))
            cut_loop(&splitter, i, &nodes, round);
        FOR_EACH (const Statement *const, inner, nodes.statements) {
            if ((*inner)->local)
                node_put(&ready, (*inner)->local, &splitter.ready[i]);
        }
    }
    if (splitter.rounds > MOST_ROUNDS || splitter.cuts.count > MOST_CUTS)
        splitter.rounds = splitter.cuts.count = 0;
    return splitter;
}

Nodes uncut_nodes(const Splitter *splitter, const Statement *skipped) {
    const StatementList *body = &splitter->pass->body;
    Nodes nodes = {.seen.arena = splitter->maker.arena};
    FOR_EACH (const Cut, cut, splitter->cuts)
        node_put(&nodes.seen, cut->reduction, cut);
    for (int i = 0; i < body->count; i++) {
        bool is_cut = body->items[i] == skipped;
        FOR_EACH (const Cut, cut, splitter->cuts)
            is_cut |= cut->statement == i && cut->accumulator;
        if (!is_cut)
            add_statement_nodes(&nodes, body->items[i]);
    }
    return nodes;
}

/* Whether a list ends in a loop of independent iterations, and only assigns before that. */
static bool ends_in_storing_loop(Arena *arena, StatementList list) {
    const Statement *loop = list.count ? VEC_LAST(list) : NULL;
    if (!loop || loop->kind != STATEMENT_FOR || !loop->axis->tile)
        return false;
    Nodes before = nodes_of_statements(arena, list.items, list.count - 1);
    Nodes inside = nodes_of_statements(arena, &loop, 1);
    Map own = {.arena = arena};
    bool suits = positions_are_apart(&inside, loop->axis) && !reads_stores(&before, &inside);
    FOR_EACH (const Statement *const, statement, before.statements)
        suits &= (*statement)->kind == STATEMENT_ASSIGN;
    FOR_EACH (const Expr *const, expr, before.exprs)
        suits &= (*expr)->kind != EXPR_REDUCE;
    FOR_EACH (const Statement *const, statement, inside.statements) {
        if ((*statement)->declares)
            node_put(&own, (*statement)->local, *statement);
        suits &= !(*statement)->local || node_get(&own, (*statement)->local);
    }
    return suits;
}

StoringLoops find_storing_loops(const Splitter *splitter) {
    Arena *arena = splitter->maker.arena;
    const Statement *last = VEC_LAST(splitter->pass->body);
    Nodes all = uncut_nodes(splitter, NULL), before = uncut_nodes(splitter, last);
    Nodes inside = nodes_of_statements(arena, &last, 1);
    add_expr_nodes(&before, last->condition);
    bool suits = !reads_stores(&before, &inside);
    FOR_EACH (const Statement *const, statement, before.statements)
        suits &= !statement_writes(*statement) || stands_alone(&all, (*statement)->access);
    bool is_branch = last->kind == STATEMENT_IF;
    StatementList arms[] = {is_branch ? last->body : (StatementList){&last, 1, 1}, last->otherwise};
    StoringLoops found = {0};
    for (int i = 0; suits && i < COUNT_OF(arms); i++) {
        found.loops[i] = ends_in_storing_loop(arena, arms[i]) ? VEC_LAST(arms[i]) : NULL;
        found.statement = found.loops[i] ? last : found.statement;
    }
    return found;
}

SplitOutlook look_for_splits(Arena *arena, const Pass *pass) {
    Splitter splitter = find_cuts(arena, pass);
    if (!splitter.cuts.count)
        return (SplitOutlook){0};
    SplitOutlook outlook = {splitter.cuts.items[0].axis, splitter.rounds, false};
    Nodes nodes = uncut_nodes(&splitter, find_storing_loops(&splitter).statement);
    FOR_EACH (const Statement *const, statement, nodes.statements)
        outlook.leaves_loops |= (*statement)->kind == STATEMENT_FOR;
    FOR_EACH (const Expr *const, expr, nodes.exprs)
        outlook.leaves_loops |= (*expr)->kind == EXPR_REDUCE && axis_to_share(*expr);
    return outlook;
}
