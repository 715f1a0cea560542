/* The pieces of a split pass: the scratch, a block's part of a range, and the join. */
#include "generator/program/splitter.h"

/* Each warp of a join takes a vector of results in each lane, and loads 8 parts at once. */
enum { JOINED_BY_A_WARP = 128, LOADED_BY_A_WARP = 1024, MOST_JOINING_WARPS = 16 };

Draft start_draft(const Splitter *splitter) {
    return (Draft){splitter, new_copier(&splitter->maker),
                   .values = NEW_ARRAY(splitter->maker.arena, const Expr *, splitter->cuts.count)};
}

static void add_statement(const Maker *maker, StatementList *list, Statement statement) {
    VEC_PUSH(maker->arena, list, new_statement(maker, statement));
}

/* ---- Scratch ---- */

static AxisList axes_of_cut(const Cut *cut) {
    return cut->reduction ? cut->reduction->varies : cut->accumulator->axes;
}

static void order_subscripts(const Splitter *splitter, Cut *cut, const Axis *last) {
    Arena *arena = splitter->maker.arena;
    AxisList varies = axes_of_cut(cut);
    for (int i = splitter->pass->grid.count - 1; i >= 0 && !splitter->tail; i--) {
        if (!splitter->pass->grid.items[i]->tile)
            VEC_PUSH(arena, &cut->subscripts, splitter->pass->grid.items[i]);
    }
    FOR_EACH (const Axis *const, axis, varies) {
        if (*axis != last)
            VEC_PUSH(arena, &cut->subscripts, *axis);
    }
    if (has_axis(varies, last))
        VEC_PUSH(arena, &cut->subscripts, last);
}

/* One that no tensor of the pass has. */
static const char *scratch_name(const Splitter *splitter, int index) {
    Arena *arena = splitter->maker.arena;
    Nodes nodes =
        nodes_of_statements(arena, splitter->pass->body.items, splitter->pass->body.count);
    Map taken = {.arena = arena};
    FOR_EACH (const Expr *const, expr, nodes.exprs) {
        const Param *param = (*expr)->access ? (*expr)->access->tensor : (*expr)->param;
        map_put(&taken, param ? param->name : "", &taken);
    }
    FOR_EACH (const Statement *const, statement, nodes.statements)
        map_put(&taken, (*statement)->access ? (*statement)->access->tensor->name : "", &taken);
    const char *name = string_format(arena, "parts_%d", index + 1);
    while (map_get(&taken, name))
        name = string_format(arena, "%s_", name);
    return name;
}

static const Param *new_scratch(const Splitter *splitter, const Cut *cut, int index) {
    const Maker *maker = &splitter->maker;
    Arena *arena = maker->arena;
    ScalarType type = cut->reduction ? cut->reduction->type : cut->accumulator->type;
    Param parts = {scratch_name(splitter, index),
                   maker->location,
                   PARAM_SCRATCH,
                   index,
                   {type, NULL, type_bytes(type), type_bytes(type)},
                   .dense = true,
                   .declaration = "the parts of a reduction"};
    VEC_PUSH(arena, &parts.shape, splitter->count);
    if (splitter->tail)
        VEC_PUSH(arena, &parts.shape, splitter->tail);
    FOR_EACH (const Axis *const, axis, cut->subscripts)
        VEC_PUSH(arena, &parts.shape,
                 splitter->tail && has_axis(splitter->pass->grid, *axis)
                     ? make_integer(maker, (*axis)->tile)
                     : make_length(maker, *axis));
    for (int i = 0; i < parts.shape.count; i++)
        VEC_PUSH(arena, &parts.strides, make_integer(maker, 1));
    for (int i = parts.shape.count - 1; i > 0; i--)
        parts.strides.items[i - 1] =
            make_binary(maker, OP_MUL, parts.shape.items[i], parts.strides.items[i]);
    return arena_copy(arena, &parts, sizeof parts);
}

void add_scratch(Splitter *splitter, Program *program) {
    const Axis *last = contiguous_axis(splitter->maker.arena, splitter->pass);
    FOR_EACH (Cut, cut, splitter->cuts) {
        order_subscripts(splitter, cut, last);
        cut->parts = new_scratch(splitter, cut, program->scratch.count);
        VEC_PUSH(splitter->maker.arena, &program->scratch, cut->parts);
    }
}

static const Access *part_at(Draft *draft, const Cut *cut, const Expr *part) {
    const Maker *maker = &draft->splitter->maker;
    Access access = {cut->parts, .type = cut->parts->type.scalar};
    VEC_PUSH(maker->arena, &access.subscripts, part);
    if (draft->slot)
        VEC_PUSH(maker->arena, &access.subscripts, draft->slot);
    AxisList axes = copy_axes(&draft->copier, cut->subscripts);
    FOR_EACH (const Axis *const, axis, axes)
        VEC_PUSH(maker->arena, &access.subscripts,
                 make_binary(maker, OP_SUB, make_axis(maker, *axis), (*axis)->low));
    return arena_copy(maker->arena, &access, sizeof access);
}

/* ---- A block's part ---- */

static const Expr *span_of(const Draft *draft, const Axis *axis) {
    const Maker *maker = &draft->splitter->maker;
    return make_binary(maker, OP_CEIL_DIV, make_steps(maker, axis), draft->splitter->count);
}

/* Both ends are written as whole tiles, which spares the loop a mask. But a range that starts
 * elsewhere than at 0 may end so near the top of i64 that a whole tile would wrap. */
Axis *declare_part(const Draft *draft, Copier *copier, const Axis *axis) {
    const Maker *maker = &draft->splitter->maker;
    Axis *own = (Axis *)declare_axis(copier, axis);
    int64_t tile = own->tile ? own->tile : 1;
    const Expr *span = span_of(draft, own), *first = make_binary(maker, OP_MUL, draft->part, span);
    if (draft->is_whole)
        span = make_where(maker, draft->is_whole, make_steps(maker, own), span);
    const Expr *end = make_with(maker, OP_MUL, make_binary(maker, OP_ADD, first, span), tile);
    const Expr *start = make_with(maker, OP_MUL, first, tile);
    if (expr_is_integer(own->low, 0)) {
        own->high = make_binary(maker, OP_MIN, own->high, end);
        own->low = start;
        return own;
    }
    const Expr *length = make_length(maker, own);
    own->high = make_binary(maker, OP_ADD, own->low, make_binary(maker, OP_MIN, length, end));
    own->low = make_binary(maker, OP_ADD, own->low, make_binary(maker, OP_MIN, length, start));
    return own;
}

/* Several binders become one pipelined loop only if every block has the same ranges. So there the
 * range starts from 0, the position moves instead, and the terms beyond the end are made 0. */
static const Expr *reduce_part(Draft *draft, const Cut *cut) {
    const Maker *maker = &draft->splitter->maker;
    Copier *copier = &draft->copier;
    const Expr *written = cut->reduction;
    if (finds_index(cut))
        return copy_expr(copier, written); /* whose axis has just been given its part */
    for (const Binder *outer = written->binders.items; outer->axis != cut->axis; outer++)
        declare_axis(copier, outer->axis);
    Axis whole = *declare_axis(copier, cut->axis), *axis = declare_part(draft, copier, cut->axis);
    Nodes nodes = nodes_of_expr(maker->arena, written);
    if (written->binders.count == 1 || !expr_is_integer(whole.low, 0) ||
        written->reduction != REDUCE_SUM || !whole.tile ||
        cut->axis != VEC_LAST(written->binders).axis || !is_pointwise(&nodes, cut->axis))
        return copy_expr(copier, written);
    const Expr *start = axis->low;
    *axis = *new_axis(maker, whole.name,
                      make_with(maker, OP_MUL, span_of(draft, &whole), whole.tile), whole.tile);
    const Expr *position = make_binary(maker, OP_ADD, start, make_axis(maker, axis));
    node_put(&copier->positions, cut->axis, position);
    const Expr *terms = copy_expr(copier, written->operands[0]);
    node_put(&copier->exprs, written->operands[0],
             make_where(maker, make_binary(maker, OP_LT, position, whole.high), terms,
                        make_constant(maker, terms->type, 0)));
    return copy_expr(copier, written);
}

/* Declares a local for a cut's part. */
static const Local *declare_value(Draft *draft, const Cut *cut, const Expr *value) {
    const Maker *maker = &draft->splitter->maker;
    Local local = {"part", maker->location, value->type,
                   copy_axes(&draft->copier, axes_of_cut(cut)), NULL};
    Statement assign = {
        STATEMENT_ASSIGN, draft->splitter->pass->body.items[cut->statement]->location,
        arena_copy(maker->arena, &local, sizeof local), .declares = true, .value = value};
    add_statement(maker, &draft->body, assign);
    draft->values[cut - draft->splitter->cuts.items] = make_local(maker, assign.local);
    return assign.local;
}

/* A loop adds to accumulators of its own, which start from 0. */
static void add_parts_of(Draft *draft, int index, int round) {
    const Splitter *splitter = draft->splitter;
    const Statement *written = splitter->pass->body.items[index];
    Copier *copier = &draft->copier;
    VEC(const Local *) replaced = {0};
    FOR_EACH (const Cut, cut, splitter->cuts) {
        if (cut->statement != index || cut->round != round)
            continue;
        if (cut->reduction) {
            declare_value(draft, cut, reduce_part(draft, cut));
            continue;
        }
        VEC_PUSH(splitter->maker.arena, &replaced, cut->accumulator);
        VEC_PUSH(splitter->maker.arena, &replaced, copy_local(copier, cut->accumulator));
        const Expr *zero = make_constant(&splitter->maker, cut->accumulator->type, 0);
        node_put(&copier->locals, cut->accumulator, declare_value(draft, cut, zero));
    }
    if (!replaced.count)
        return;
    Map outer = copier->exprs;
    copier->exprs = (Map){.arena = outer.arena};
    declare_part(draft, copier, written->axis);
    VEC_PUSH(splitter->maker.arena, &draft->body, copy_statement(copier, written));
    copier->exprs = outer;
    for (int i = 0; i < replaced.count; i += 2)
        node_put(&copier->locals, replaced.items[i], replaced.items[i + 1]);
}

void add_parts(Draft *draft, int round) {
    int last = 0;
    FOR_EACH (const Cut, cut, draft->splitter->cuts)
        last = cut->round == round ? cut->statement : last;
    for (int i = 0; i <= last; i++) {
        if (draft->splitter->ready[i] > round)
            add_parts_of(draft, i, round);
        else if (!statement_writes(draft->splitter->pass->body.items[i]))
            add_joined(draft, i, NULL);
    }
}

StatementList store_parts(Draft *draft, int round) {
    const Splitter *splitter = draft->splitter;
    StatementList stores = {0};
    FOR_EACH (const Cut, cut, splitter->cuts) {
        if (cut->round == round)
            add_statement(&splitter->maker, &stores,
                          (Statement){STATEMENT_STORE,
                                      splitter->pass->body.items[cut->statement]->location,
                                      .access = part_at(draft, cut, draft->part),
                                      .value = draft->values[cut - splitter->cuts.items]});
    }
    return stores;
}

/* ---- The join ---- */

static int64_t count_positions(Draft *draft, const Cut *cut) {
    AxisList axes = copy_axes(&draft->copier, axes_of_cut(cut));
    int64_t positions = 1;
    FOR_EACH (const Axis *const, axis, axes)
        positions *= (*axis)->tile;
    return positions;
}

static int64_t count_loaded_parts(Draft *draft, const Cut *cut) {
    return clamp(LOADED_AT_ONCE / count_positions(draft, cut), 1, MOST_PARTS_AT_ONCE);
}

static const Expr *join_parts(Draft *draft, const Cut *cut) {
    const Maker *maker = &draft->splitter->maker;
    const Axis *part =
        new_axis(maker, "part", draft->splitter->count, count_loaded_parts(draft, cut));
    const Cut *compared = finds_index(cut) ? cut - 1 : cut;
    const Expr *joined = make_reduce(
        maker, cut->reduction ? cut->reduction->reduction : REDUCE_SUM, (Binder){part, true},
        make_load(maker, part_at(draft, compared, make_axis(maker, part))));
    return finds_index(cut) ? make_load(maker, part_at(draft, cut, joined)) : joined;
}

void add_joined(Draft *draft, int index, const Expr *const *values) {
    const Splitter *splitter = draft->splitter;
    const Maker *maker = &splitter->maker;
    const Statement *written = splitter->pass->body.items[index];
    bool is_replaced = false;
    FOR_EACH (const Cut, cut, splitter->cuts) {
        if (cut->statement != index)
            continue;
        const Expr *total = values ? values[cut - splitter->cuts.items] : join_parts(draft, cut);
        if (cut->reduction) {
            node_put(&draft->copier.exprs, cut->reduction, total);
            continue;
        }
        const Local *local = copy_local(&draft->copier, cut->accumulator);
        total = make_binary(maker, OP_ADD, make_local(maker, local), total);
        add_statement(maker, &draft->body,
                      (Statement){STATEMENT_ASSIGN, written->location, local, .value = total});
        is_replaced = true;
    }
    if (!is_replaced)
        VEC_PUSH(maker->arena, &draft->body, copy_statement(&draft->copier, written));
}

StatementList mask_stores(const Maker *maker, StatementList list, const Expr *mask) {
    StatementList masked = {0};
    FOR_EACH (const Statement *const, each, list) {
        Statement statement = **each;
        statement.body = mask_stores(maker, statement.body, mask);
        statement.otherwise = mask_stores(maker, statement.otherwise, mask);
        if (statement_writes(&statement))
            statement.condition = make_both(maker, mask, statement.condition);
        VEC_PUSH(maker->arena, &masked, new_statement(maker, statement));
    }
    return masked;
}

int64_t joining_tile(const Axis *axis, bool is_contiguous, int64_t *room) {
    int64_t tile = clamp(axis->tile, 1, is_contiguous ? clamp(*room, 8, JOINED_BY_A_WARP) : *room);
    *room = *room > tile ? *room / tile : 1;
    return tile;
}

Schedule joining_keys(Draft *draft, Schedule keys) {
    keys.cluster = keys.registers = keys.persistent = keys.pingpong = keys.band = 0;
    keys.stages = 1; /* most joins have one iteration, and would fetch a second for nothing */
    keys.engine = ENGINE_AUTO;
    const Cut *cut = draft->splitter->cuts.items;
    int64_t loaded = count_positions(draft, cut) * count_loaded_parts(draft, cut);
    keys.warps = (int)clamp(loaded / LOADED_BY_A_WARP, 1, MOST_JOINING_WARPS);
    return keys;
}

/* ---- The program ---- */

void add_pass(Schedule *schedule, Draft *draft, const char *name, Pass pass, Schedule keys) {
    const Pass *written = draft->splitter->pass;
    Arena *arena = draft->splitter->maker.arena;
    keys.pass = pass.name =
        written->name ? string_format(arena, "%s_%s", written->name, name) : name;
    keys.of_passes.count = 0;
    pass.location = written->location;
    pass.body = draft->body;
    FOR_EACH (const Axis *const, axis, written->axes)
        VEC_PUSH(arena, &pass.axes, *axis);
    VEC_PUSH(arena, &schedule->program.passes, arena_copy(arena, &pass, sizeof pass));
    VEC_PUSH(arena, &schedule->of_passes, arena_copy(arena, &keys, sizeof keys));
}
