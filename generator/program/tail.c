/* Splits only the tiles of a product that would leave SMs idle in the last wave, as stream-K does.
 *
 * With 144 tiles on 132 SMs, the first 132 items of the grid are whole tiles, which store their
 * results. The other 12 tiles are the *tail*: each is 11 items, which store parts for a join. So
 * the launch takes 1.09 tiles' time and not 2, and scratch never holds more than a few waves.
 *
 * The grid becomes one axis of items. The spec's own axes are then worked out from an item's tile,
 * in bands as transforms/program/grid.c walks them, and a store says that it is within their
 * ranges.
 */
#include "generator/program/splitter.h"

enum { BAND = 8 };

static const Expr *clamped(const Maker *maker, const Expr *index, const Expr *count) {
    const Expr *last = make_with(maker, OP_SUB, count, 1);
    return make_with(maker, OP_MAX, make_binary(maker, OP_MIN, index, last), 0);
}

/* The step along each of the grid's axes. The clamps change nothing, but show the ranges. */
static const Expr **find_steps(const Maker *maker, AxisList grid, const Expr *tile) {
    const Expr **steps = NEW_ARRAY(maker->arena, const Expr *, grid.count);
    const Expr *rows = make_steps(maker, grid.items[0]),
               *columns = make_steps(maker, grid.items[1]);
    const Expr *plane = make_binary(maker, OP_MUL, rows, columns);
    const Expr *rest = make_binary(maker, OP_DIV, tile, plane);
    tile = grid.count > 2 ? make_binary(maker, OP_MOD, tile, plane) : tile;
    const Expr *band = make_with(maker, OP_MUL, columns, BAND);
    const Expr *top = make_with(maker, OP_MUL, make_binary(maker, OP_DIV, tile, band), BAND);
    const Expr *within = make_binary(maker, OP_MOD, tile, band);
    const Expr *height = make_with(maker, OP_MIN, make_binary(maker, OP_SUB, rows, top), BAND);
    height = make_with(maker, OP_MAX, height, 1);
    const Expr *row = make_binary(maker, OP_ADD, top, make_binary(maker, OP_MOD, within, height));
    steps[0] = clamped(maker, row, rows);
    steps[1] = clamped(maker, make_binary(maker, OP_DIV, within, height), columns);
    for (int i = 2; i < grid.count; i++) {
        const Expr *count = make_steps(maker, grid.items[i]);
        steps[i] = clamped(maker, make_binary(maker, OP_MOD, rest, count), count);
        rest = make_binary(maker, OP_DIV, rest, count);
    }
    return steps;
}

/* Puts the spec's grid at a tile, within which `inner` walk its first two axes. Gives whether a
 * position is present. */
static const Expr *place_tile(Draft *draft, const Expr *tile, const Axis *const *inner) {
    const Maker *maker = &draft->splitter->maker;
    AxisList grid = draft->splitter->pass->grid;
    const Expr **steps = find_steps(maker, grid, tile), *is_present = NULL;
    for (int i = 0; i < grid.count; i++) {
        const Axis *axis = grid.items[i];
        const Expr *position = make_binary(
            maker, OP_ADD, axis->low, make_with(maker, OP_MUL, steps[i], i < 2 ? axis->tile : 1));
        if (i < 2) {
            position = make_binary(maker, OP_ADD, position, make_axis(maker, inner[i]));
            is_present =
                make_both(maker, is_present, make_binary(maker, OP_LT, position, axis->high));
            node_put(&draft->copier.axes, axis, inner[i]);
        }
        node_put(&draft->copier.positions, axis, position);
    }
    return is_present;
}

/* The whole of the spec's body, for one tile. */
static void finish_tile(Draft *draft, const Expr *tile, const Axis *const *inner,
                        const Expr *const *values) {
    const Expr *is_present = place_tile(draft, tile, inner);
    for (int i = 0; i < draft->splitter->pass->body.count; i++)
        add_joined(draft, i, values);
    draft->body = mask_stores(&draft->splitter->maker, draft->body, is_present);
}

static Axis *inner_axis(const Maker *maker, const Axis *axis) {
    return new_axis(maker, axis->name, make_integer(maker, axis->tile), axis->tile);
}

static void add_items(const Splitter *splitter, Schedule *schedule, const Expr *whole,
                      Schedule keys) {
    const Maker *maker = &splitter->maker;
    const Expr *parts = make_binary(maker, OP_MUL, splitter->tail, splitter->count);
    Pass pass = {0};
    VEC_PUSH(maker->arena, &pass.grid,
             new_axis(maker, "item", make_binary(maker, OP_ADD, whole, parts), 0));
    for (int i = 0; i < 2; i++)
        VEC_PUSH(maker->arena, &pass.axes, inner_axis(maker, splitter->pass->grid.items[i]));
    const Expr *item = make_axis(maker, pass.grid.items[0]);
    const Expr *beyond = make_with(maker, OP_MAX, make_binary(maker, OP_SUB, item, whole), 0);
    Draft draft = start_draft(splitter), rest = start_draft(splitter);
    draft.is_whole = make_binary(maker, OP_LT, item, whole);
    draft.part = make_binary(maker, OP_DIV, beyond, splitter->tail);
    draft.slot = make_binary(maker, OP_MOD, beyond, splitter->tail);
    const Expr *tile =
        make_binary(maker, OP_ADD, make_binary(maker, OP_MIN, item, whole), draft.slot);
    place_tile(&draft, tile, pass.axes.items);
    add_parts(&draft, 0);
    finish_tile(&rest, tile, pass.axes.items, draft.values);
    Statement branch = {STATEMENT_IF, .condition = make_not(maker, draft.is_whole),
                        .body = store_parts(&draft, 0), .otherwise = rest.body};
    VEC_PUSH(maker->arena, &draft.body, new_statement(maker, branch));
    add_pass(schedule, &draft, "parts", pass, keys);
}

static void add_join(const Splitter *splitter, Schedule *schedule, const Expr *whole,
                     Schedule keys) {
    const Maker *maker = &splitter->maker;
    const Axis *const *written = splitter->pass->grid.items, *inner[2];
    int first = written[1] == contiguous_axis(splitter->maker.arena, splitter->pass);
    int64_t room = LOADED_AT_ONCE / TAIL_PARTS_AT_ONCE;
    Pass pass = {0};
    for (int i = 0; i < 2; i++) {
        Axis *axis = inner_axis(maker, written[i ^ first]);
        axis->tile = joining_tile(axis, i == 0, &room);
        VEC_PUSH(maker->arena, &pass.grid, inner[i ^ first] = axis);
    }
    VEC_PUSH(maker->arena, &pass.grid, new_axis(maker, "slot", splitter->tail, 0));
    Draft draft = start_draft(splitter);
    draft.slot = make_axis(maker, VEC_LAST(pass.grid));
    finish_tile(&draft, make_binary(maker, OP_ADD, whole, draft.slot), inner, NULL);
    add_pass(schedule, &draft, "join", pass, joining_keys(&draft, keys));
}

static bool suits(const Splitter *splitter) {
    const Pass *pass = splitter->pass;
    Nodes all = nodes_of_statements(splitter->maker.arena, pass->body.items, pass->body.count);
    Nodes uncut = uncut_nodes(splitter, NULL);
    bool suits = splitter->rounds == 1 && pass->grid.count >= 2;
    for (int i = 0; suits && i < pass->grid.count; i++) {
        const Axis *axis = pass->grid.items[i];
        suits = i < 2 ? axis->tile && is_pointwise(&all, axis) && positions_are_apart(&uncut, axis)
                      : !axis->tile;
    }
    /* Several binders are one pipelined loop only where all blocks have the same ranges. */
    FOR_EACH (const Cut, cut, splitter->cuts)
        suits &= !cut->reduction || cut->reduction->binders.count == 1;
    return suits;
}

bool can_split_tail(Arena *arena, const Pass *pass) {
    Splitter splitter = find_cuts(arena, pass);
    return suits(&splitter);
}

void split_tail(Splitter *splitter, Schedule *schedule, const Schedule *keys) {
    const Maker *maker = &splitter->maker;
    const Expr *tiles = make_integer(maker, 1);
    FOR_EACH (const Axis *const, axis, splitter->pass->grid)
        tiles = make_binary(maker, OP_MUL, tiles, make_steps(maker, *axis));
    splitter->tail = make_binary(maker, OP_SUB, tiles, keys->whole_tiles);
    add_scratch(splitter, &schedule->program);
    add_items(splitter, schedule, keys->whole_tiles, *keys);
    add_join(splitter, schedule, keys->whole_tiles, *keys);
}
