/* Schedules for a pass whose blocks each walk one row, as a softmax's or a norm's do.
 *
 * Under a `when` that bounds the row by the tile, every loop over it runs once, and it is read once
 * into registers. Rows that are too short to keep an SM's loads in flight share a block. Those that
 * are too long for an SM are spread over a cluster, or without one are split if they are few. */
#include "generator/program/chooser.h"
#include "generator/target/target.h"

enum { LANES = 32, MOST_WARPS = 32, MOST_ELEMENTS = 32 /* of a thread */ };
enum { PORTABLE_CLUSTER = 8, MOST_GPCS = 8, VECTOR = 8 };

typedef struct RowTile {
    int width, warps, registers;
    int rows, blocks; /* in a block, and for a row */
    const char *target;
    bool is_uneven; /* it is for rows that are not whole vectors */
} RowTile;

/* An SM holds 32 blocks, and needs about 32 KiB of loads in flight. One warp needs no barrier.
 * Given no limit, ptxas may spill a register to fit an eighth block of 8 warps, or take so many
 * that one of 16 warps has no second to fill its waits. Uneven rows are rare, and get fewer tiles.
 */
/* clang-format off */
static const RowTile menu[] = {
    {  128,  1, 0,              8,  1, NULL,      false},
    {  256,  1, 0,              4,  1, NULL,      false},
    {  512,  1, 0,              2,  1, NULL,      false},
    { 1024,  2, 0,              1,  1, NULL,      false},
    { 2048,  4, 0,              1,  1, NULL,      false},
    { 4096,  8, MOST_REGISTERS, 1,  1, NULL,      false},
    { 8192,  8, 64,             1,  1, NULL,      false},
    {16384, 16, 64,             1,  1, NULL,      false},
    {32768, 32, 0,              1,  1, NULL,      false},
    {16384, 16, 64,             1,  4, "sm_90",   false},
    {16384, 16, 64,             1,  8, "sm_90",   false},
    {16384, 16, 64,             1, 16, "sm_90a",  false},
    {16384, 16, 64,             1, 16, "sm_100f", false},
    {  256,  1, 0,              2,  1, NULL,      true},
    { 1024,  2, 0,              1,  1, NULL,      true},
    { 2048,  4, 0,              1,  1, NULL,      true},
    { 4096,  8, MOST_REGISTERS, 1,  1, NULL,      true},
    { 8192, 16, 64,             1,  1, NULL,      true},
    {16384, 32, 0,              1,  1, NULL,      true},
    { 8192, 16, 64,             1,  4, "sm_90",   true},
    { 8192, 16, 64,             1,  8, "sm_90",   true},
};
/* clang-format on */
static const RowTile split_tile = {2048, 4, 64, 1, 1, NULL, false};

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

/* Whether the reductions load several tensors, which a thread must then hold to the end. */
static bool holds_several_rows(Arena *arena, const Pass *pass) {
    Nodes all = nodes_of_statements(arena, pass->body.items, pass->body.count);
    Nodes reduced = {.seen.arena = arena};
    const Param *first = NULL;
    FOR_EACH (const Expr *const, expr, all.exprs)
        add_expr_nodes(&reduced, (*expr)->kind == EXPR_REDUCE ? *expr : NULL);
    FOR_EACH (const Expr *const, expr, reduced.exprs) {
        if ((*expr)->kind != EXPR_LOAD || !(*expr)->varies.count)
            continue;
        if (first && first != (*expr)->access->tensor)
            return true;
        first = (*expr)->access->tensor;
    }
    return false;
}

/* For half as many elements in a thread, where it would have the most. */
static RowTile lighten(RowTile tile) {
    if (tile.width < tile.warps * LANES * MOST_ELEMENTS)
        return tile;
    if (tile.warps == MOST_WARPS)
        tile.width /= 2;
    else
        tile.warps *= 2;
    return tile;
}

/* False if it takes every launch. */
static bool add_item(Chooser *chooser, const Schedule *typed, int row, RowTile tile) {
    const Maker *maker = &chooser->maker;
    const Pass *pass = chosen_pass(chooser, typed);
    const Axis *axis = tiled_axes(maker->arena, pass).items[row];
    Schedule schedule = start_schedule(chooser, typed);
    schedule.warps = tile.warps;
    schedule.registers = tile.registers;
    schedule.target = tile.target;
    schedule.when = make_with(maker, OP_LE, axis->high, (int64_t)tile.width * tile.blocks);
    if (tile.is_uneven)
        schedule.when =
            make_both(maker, schedule.when,
                      make_with(maker, OP_NE, make_with(maker, OP_MOD, axis->high, VECTOR), 0));
    if (tile.blocks > PORTABLE_CLUSTER) {
        /* A cluster lies in one GPC, and a device has at most 8 of those. */
        const Expr *too_few = make_integer(maker, (int64_t)MOST_GPCS * (tile.blocks - 1));
        schedule.preference = make_binary(maker, OP_LT, too_few, chooser->sms);
        schedule.preference_text = "the device has enough SMs for so large a cluster";
    }
    /* The first tile takes an empty row, so the others' loops need no branch round them. */
    if (tile.width > menu[0].width)
        schedule.when = make_both(
            maker, make_binary(maker, OP_LT, make_integer(maker, 0), axis->high), schedule.when);
    if ((tile.rows > 1 && !pack_rows(maker->arena, &schedule, tile.rows)) ||
        (tile.blocks > 1 && !spread_row(maker->arena, &schedule, axis, tile.blocks)))
        return true;
    schedule.when_text = expr_text(maker->arena, schedule.when);
    return add_schedule(chooser, schedule) || tile.target;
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
    RowTile tiles[COUNT_OF(menu)];
    bool is_heavy = holds_several_rows(arena, pass);
    for (int i = 0; i < COUNT_OF(menu); i++) {
        tiles[i] = is_heavy ? lighten(menu[i]) : menu[i];
        tilings[i] = want_tiling(chooser, names, &row, &(int64_t){tiles[i].width}, 1);
    }
    int split = want_tiling(chooser, names, &row, &(int64_t){split_tile.width}, 1);
    if (!type_tilings(chooser))
        return false;
    for (int i = 0; i < COUNT_OF(menu); i++) {
        const Schedule *typed = chooser->typed[tilings[i]];
        bool repeats = i && tiles[i].blocks == 1 && tiles[i].width == tiles[i - 1].width;
        if (typed && !repeats && !add_item(chooser, typed, row, tiles[i]))
            return true;
    }
    if (chooser->typed[split]) {
        Schedule schedule = start_schedule(chooser, chooser->typed[split]);
        schedule.warps = split_tile.warps;
        schedule.registers = split_tile.registers;
        offer_split(chooser, schedule);
    }
    return true;
}
