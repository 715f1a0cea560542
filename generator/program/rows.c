/* Schedules for a pass whose blocks each walk one row, as a softmax's or a norm's do.
 *
 * Under a `when` that bounds the row by the tile, every loop over it runs once, and it is read once
 * into registers. Rows that are too short to keep an SM's loads in flight share a block, and a few
 * very long ones are split. */
#include "generator/program/chooser.h"
#include "generator/target/target.h"

typedef struct RowTile {
    int width, warps, rows;
} RowTile;

/* An SM holds 32 blocks, and needs about 32 KiB of loads in flight. One warp needs no barrier. */
static const RowTile menu[] = {{128, 1, 8},   {256, 1, 4},    {512, 1, 2},
                               {1024, 2, 1},  {2048, 4, 1},   {4096, 8, 1},
                               {8192, 16, 1}, {16384, 16, 1}, {32768, 32, 1}};
static const RowTile split_tile = {2048, 4, 1};

static bool has_only_rows(Arena *arena, const Pass *pass) {
    FOR_EACH (const Axis *const, axis, pass->grid) {
        if ((*axis)->tile)
            return false;
    }
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    FOR_EACH (const Expr *const, expr, nodes.exprs) {
        if ((*expr)->varies.count > 1 || (*expr)->kind == EXPR_SCAN || (*expr)->kind == EXPR_GATHER)
            return false;
    }
    return !pass->axes.count && is_plain_pass(arena, pass);
}

/* The first axis that a name sizes, if all those of that name walk the same range; else -1. */
static int find_row(Arena *arena, AxisList axes, const int *names) {
    int row = 0;
    while (row < axes.count && names[row] < 0)
        row++;
    for (int i = row; i < axes.count; i++) {
        const Axis *axis = axes.items[i], *first = axes.items[row];
        if (names[i] == names[row] &&
            !(axis->tile == first->tile && exprs_match(axis->low, first->low) &&
              exprs_match(axis->high, first->high)))
            return -1;
    }
    return row < axes.count && expr_is_integer(axes.items[row]->low, 0) &&
                   is_host_expr(arena, axes.items[row]->high)
               ? row
               : -1;
}

/* False if it takes every launch. */
static bool add_item(Chooser *chooser, const Schedule *typed, int row, RowTile tile) {
    const Maker *maker = &chooser->maker;
    const Pass *pass = chosen_pass(chooser, typed);
    const Expr *length = tiled_axes(maker->arena, pass).items[row]->high;
    Schedule schedule = start_schedule(chooser, typed);
    schedule.warps = tile.warps;
    /* Given no limit, ptxas may spill a register to fit an eighth block of this size. */
    schedule.registers = tile.warps == 8 ? MOST_REGISTERS : 0;
    schedule.when = make_with(maker, OP_LE, length, tile.width);
    schedule.when_text =
        string_format(maker->arena, "%s <= %d", expr_text(maker->arena, length), tile.width);
    if (tile.rows > 1 && !pack_rows(maker->arena, &schedule, tile.rows))
        return true;
    return add_schedule(chooser, schedule);
}

bool choose_for_rows(Chooser *chooser) {
    Arena *arena = chooser->maker.arena;
    chooser->pass = 0;
    const Pass *pass = chosen_pass(chooser, chooser->last);
    AxisList axes = tiled_axes(arena, pass);
    if (chooser->last->program.passes.count > 1 || !axes.count || !has_only_rows(arena, pass))
        return false;
    const int *names = find_tile_names(chooser);
    int row = find_row(arena, axes, names);
    if (row < 0 || !exprs_match(steady(chooser, axes.items[row]->high), axes.items[row]->high))
        return false;
    int tilings[COUNT_OF(menu)];
    for (int i = 0; i < COUNT_OF(menu); i++)
        tilings[i] = want_tiling(chooser, names, &row, &(int64_t){menu[i].width}, 1);
    int split = want_tiling(chooser, names, &row, &(int64_t){split_tile.width}, 1);
    if (!type_tilings(chooser))
        return false;
    for (int i = 0; i < COUNT_OF(menu); i++) {
        const Schedule *typed = chooser->typed[tilings[i]];
        if (typed && !add_item(chooser, typed, row, menu[i]))
            return true;
    }
    if (chooser->typed[split]) {
        Schedule schedule = start_schedule(chooser, chooser->typed[split]);
        schedule.warps = split_tile.warps;
        offer_split(chooser, schedule);
    }
    return true;
}
