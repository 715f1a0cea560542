/* Maps a grid of any rank and length onto CUDA's, whose y and z stop at 65,535.
 *
 * A fast entry gives x to the first axis, and numbers the indices of the others with y and z
 * together. The general entry numbers all the points with x and y. Either way the launch may have a
 * few blocks too many, and those do nothing. Persistent blocks, clusters and tiles of unequal cost
 * number all the points with x alone. */
#include "generator/transforms/program/grid.h"

#include "generator/engines/engines.h"
#include "generator/transforms/passes.h"

enum { DEFAULT_BAND = 8, SECTION_TILES = 256, MOST_ALONG_Y = 65535, MOST_ALONG_X = INT32_MAX };

static const char *const block_registers[] = {"%ctaid.x", "%ctaid.y", "%ctaid.z"};

typedef struct Grid {
    Unit *unit;
    Graph *graph;
    Value *op;
    ValueList axes; /* the GRID_INDEX of each */
    Value **counts, **indices;
    Value *sizes[3];
    Value *has_work;
    int slope;   /* 1 or -1 if a tile's cost rises or falls along the first axis; else 0 */
    Value *rank; /* of the block in its cluster, or NULL */
} Grid;

static Grid find_grid(Graph *graph) {
    Grid grid = {.graph = graph, .op = graph->body->ops.items[0]};
    FOR_EACH (Value *, op, grid.op->control->body->ops) {
        if ((*op)->kind == VALUE_GRID_INDEX)
            VEC_PUSH(graph->arena, &grid.axes, *op);
    }
    grid.counts = NEW_ARRAY(graph->arena, Value *, grid.axes.count);
    grid.indices = NEW_ARRAY(graph->arena, Value *, grid.axes.count);
    for (int i = 0; i < grid.axes.count; i++)
        grid.counts[i] = grid.axes.items[i]->operands[0];
    return grid;
}

static Value *product_of_counts(const Grid *grid, int first, int end) {
    Value *product = integer(grid->graph, TYPE_I64, 1);
    for (int i = first; i < end; i++)
        product = binary(grid->graph, OP_MUL, product, grid->counts[i]);
    return product;
}

static Value *block_index(Grid *grid, int dimension, Value *size) {
    Graph *graph = grid->graph;
    grid->sizes[dimension] = size;
    if (size->known.high <= 1 && known_non_negative(size))
        return integer(graph, TYPE_I64, 0);
    int64_t most = dimension ? MOST_ALONG_Y : MOST_ALONG_X;
    return cast(graph, TYPE_I64, special(graph, block_registers[dimension], most - 1));
}

/* This block's number among `total`, from two of CUDA's dimensions. */
static Value *number_blocks(Grid *grid, int dimension, Value *total) {
    Graph *graph = grid->graph;
    int64_t most = dimension ? MOST_ALONG_Y : MOST_ALONG_X;
    if (known_within(total, 0, most))
        return block_index(grid, dimension, total);
    Value *rows = with_integer(graph, OP_CEIL_DIV, total, most);
    Value *width = binary(graph, OP_CEIL_DIV, total, rows);
    refine_known(width, (Known){0, most, UINT64_MAX});
    Value *row_start = binary(graph, OP_MUL, block_index(grid, dimension + 1, rows), width);
    Value *number = binary(graph, OP_ADD, row_start, block_index(grid, dimension, width));
    if (known_within(total, 0, INDEX_LIMIT))
        refine_known(number, (Known){0, INT32_MAX, UINT64_MAX});
    grid->has_work = binary(graph, OP_LT, number, total);
    return position(graph, number, integer(graph, TYPE_I64, 0), total);
}

/* Takes a number apart into the indices of some axes, the first varying fastest. */
static void assign_indices(Grid *grid, int first, int end, Value *number) {
    for (int i = first; i < end; i++) {
        grid->indices[i] =
            i + 1 < end ? binary(grid->graph, OP_MOD, number, grid->counts[i]) : number;
        number = binary(grid->graph, OP_DIV, number, grid->counts[i]);
    }
}

/* Walks `band` tiles of the first axis together along the whole of the second, so that the blocks
 * that run at one time share their operands in the L2. */
static void assign_banded_indices(Grid *grid, Value *number, int band) {
    Graph *graph = grid->graph;
    Unit *unit = grid->unit;
    unit_remark(unit, NULL, "order", "blocks walk bands of %d tiles of %s",
                band * (grid->rank ? graph->cluster : 1), unit->pass->grid.items[0]->name);
    Value *per_band = with_integer(graph, OP_MUL, grid->counts[1], band);
    Value *top = with_integer(graph, OP_MUL, binary(graph, OP_DIV, number, per_band), band);
    Value *location = binary(graph, OP_MOD, number, per_band);
    Value *leftover = with_integer(graph, OP_MOD, grid->counts[0], band);
    Value *whole = binary(graph, OP_LT, top, binary(graph, OP_SUB, grid->counts[0], leftover));
    Value *last_height = with_integer(graph, OP_MAX, leftover, 1);
    Value *heights[] = {integer(graph, TYPE_I64, band), last_height};
    grid->indices[0] = binary(graph, OP_ADD, top,
                              where(graph, whole, binary(graph, OP_MOD, location, heights[0]),
                                    binary(graph, OP_MOD, location, heights[1])));
    grid->indices[1] = where(graph, whole, binary(graph, OP_DIV, location, heights[0]),
                             binary(graph, OP_DIV, location, heights[1]));
}

/* ---- Tiles of unequal cost ---- */

/* Other than through a load, whose result could be anything. */
static bool moves_with(Value *value, const Value *index, ValueMap *seen) {
    if (value == index || value->pinned || value->kind == VALUE_LOAD || value->launch_invariant ||
        value_map_get(seen, value))
        return value == index;
    value_map_set(seen, value, value);
    for (int i = 0; i < value->count; i++) {
        if (moves_with(value->operands[i], index, seen))
            return true;
    }
    return false;
}

/* A dot's loop of which just one end moves with the first axis is a triangle's row, as under a
 * causal mask. The end is taken to rise with the axis; if it falls, the order is merely no better.
 */
static int find_slope(const Grid *grid) {
    Graph *graph = grid->graph;
    if (!grid->axes.count || grid->counts[0]->known.high <= 1 || grid->unit->plan->general ||
        grid->unit->schedule->band || graph->cluster)
        return 0;
    ValueList ops = pinned_values(graph, graph->body);
    FOR_EACH (Value *, op, ops) {
        if (!is_contraction(*op) || !is_loop_body((*op)->scope))
            continue;
        Value *const *ends = (*op)->scope->owner->control->counter->operands;
        int slope = moves_with(ends[1], grid->axes.items[0], &(ValueMap){.arena = graph->arena});
        slope -= moves_with(ends[0], grid->axes.items[0], &(ValueMap){.arena = graph->arena});
        if (slope)
            return slope;
    }
    return 0;
}

static Value *is_odd(Graph *graph, Value *number) {
    return with_integer(graph, OP_EQ, with_integer(graph, OP_MOD, number, 2), 1);
}

/* Counted from the other end of `count` where `reversed` holds. */
static Value *reversed_if(Graph *graph, Value *reversed, Value *index, Value *count) {
    Value *last = with_integer(graph, OP_SUB, count, 1);
    return where(graph, reversed, binary(graph, OP_SUB, last, index), index);
}

/* The longest tiles should run first, but tiles that share their operands should run together. So
 * the other axes' points are cut into sections, and the tiles are in order within each. The last
 * section also takes what is left over, and ends with its shortest tiles. Those before it rise and
 * fall in turn, so that neighbouring numbers always cost about the same. */
static void assign_sorted_indices(Grid *grid, int rank, Value *number) {
    Graph *graph = grid->graph;
    unit_remark(grid->unit, NULL, "order", "tiles of %s differ in cost, and are dealt by it",
                grid->unit->pass->grid.items[0]->name);
    Value *zero = integer(graph, TYPE_I64, 0),
          *count = with_integer(graph, OP_MAX, grid->counts[0], 1);
    Value *points = product_of_counts(grid, 1, rank);
    Value *usual = binary(graph, OP_CEIL_DIV, integer(graph, TYPE_I64, SECTION_TILES), count);
    usual = with_integer(graph, OP_MAX, usual, 1);
    Value *sections = with_integer(graph, OP_MAX, binary(graph, OP_DIV, points, usual), 1);
    Value *last = with_integer(graph, OP_SUB, sections, 1);
    Value *left = binary(graph, OP_SUB, points, binary(graph, OP_MUL, last, usual));
    left = with_integer(graph, OP_MAX, left, 1);
    Value *size = binary(graph, OP_MUL, usual, count);
    Value *section = binary(graph, OP_MIN, binary(graph, OP_DIV, number, size), last);
    Value *within = binary(graph, OP_SUB, number, binary(graph, OP_MUL, section, size));
    refine_known(within, (Known){0, INDEX_LIMIT, UINT64_MAX});
    Value *is_last = binary(graph, OP_EQ, section, last);
    Value *early = binary(graph, OP_DIV, within, usual),
          *late = binary(graph, OP_DIV, within, left);
    Value *step = where(graph, is_last, late, early);
    Value *width = where(graph, is_last, left, usual);
    Value *point = binary(graph, OP_SUB, within, binary(graph, OP_MUL, step, width));
    point = binary(graph, OP_ADD, point, binary(graph, OP_MUL, section, usual));
    Value *rises = is_odd(graph, binary(graph, OP_SUB, last, section));
    Value *reversed = grid->slope > 0 ? unary(graph, OP_NOT, rises) : rises;
    grid->indices[0] =
        position(graph, reversed_if(graph, reversed, step, count), zero, grid->counts[0]);
    assign_indices(grid, 1, rank, position(graph, point, zero, points));
}

/* ---- The whole grid ---- */

/* Bands pay where a contraction has operands that each move with just one of the two axes. */
static bool reuses_operands(const Grid *grid) {
    Graph *graph = grid->graph;
    ValueList ops = pinned_values(graph, graph->body), values = values_used_by(graph, ops);
    bool contracts = false, moves[4] = {false};
    FOR_EACH (Value *, op, ops)
        contracts |= is_contraction(*op);
    for (int i = 0; contracts && i < values.count; i++) {
        const Value *load = values.items[i];
        if (load->kind != VALUE_LOAD || count_ones(load->axes) < 2)
            continue;
        Value *location[] = {load->operands[AT_OFFSET], load->operands[AT_START]};
        ValueList parts = reachable_values(graph, location, COUNT_OF(location));
        moves[(list_find(parts, grid->axes.items[0]) >= 0) |
              (list_find(parts, grid->axes.items[1]) >= 0) << 1] = true;
    }
    return moves[1] && moves[2];
}

static int choose_band(const Grid *grid) {
    Unit *unit = grid->unit;
    if (grid->axes.count < 2 || grid->counts[0]->known.high <= 1 ||
        grid->counts[1]->known.high <= 1)
        return 1;
    unit->outlook.keys_used |= KEY_BAND;
    return unit->schedule->band ? unit->schedule->band : reuses_operands(grid) ? DEFAULT_BAND : 1;
}

/* False if this entry cannot be sure that the counts fit. */
static bool assign_fast_indices(Grid *grid, int rank) {
    Unit *unit = grid->unit;
    int band = choose_band(grid), along_x = band > 1 ? 2 : rank > 0;
    Value *width = product_of_counts(grid, 0, along_x),
          *rest = product_of_counts(grid, along_x, rank);
    if (!unit_guard_range(unit, width, 0, INDEX_LIMIT) ||
        !unit_guard_range(unit, rest, 0, INDEX_LIMIT))
        return false;
    if (band > 1)
        assign_banded_indices(grid, block_index(grid, 0, width), band);
    else
        assign_indices(grid, 0, along_x, block_index(grid, 0, width));
    assign_indices(grid, along_x, rank, number_blocks(grid, 1, rest));
    return true;
}

static void make_loop(const Grid *grid, Value *iterations) {
    Graph *graph = grid->graph;
    Control *control = grid->op->control;
    grid->op->kind = VALUE_LOOP;
    graph->current = control->body;
    control->counter =
        detached_value(graph, (Value){VALUE_COUNTER, TYPE_I64, .constant.integer = 1,
                                      OPERANDS(integer(graph, TYPE_I64, 0), iterations)});
    control->over_grid = graph->body->has_loops = grid->unit->entry->persistent = true;
}

/* A block's place in a round of tiles whose costs slope. Every other round is dealt backward, so
 * that two give each block the same. An odd round that is left over and mostly full joins the two
 * before it: 5 blocks then take the places 0 1 2 3 4, then 2 3 4 0 1, and then 4 2 0 3 1. */
static Value *place_in_round(Graph *graph, Value *round, Value *block, Value *blocks,
                             Value *total) {
    Value *half = with_integer(graph, OP_DIV, blocks, 2);
    Value *last = binary(graph, OP_DIV, with_integer(graph, OP_SUB, total, 1), blocks);
    Value *left = binary(graph, OP_SUB, total, binary(graph, OP_MUL, last, blocks));
    Value *joins = binary(graph, OP_AND, unary(graph, OP_NOT, is_odd(graph, last)),
                          binary(graph, OP_LT, half, left));
    joins = binary(graph, OP_AND, joins, with_integer(graph, OP_NE, last, 0));
    Value *turned = binary(graph, OP_ADD, block, half);
    Value *wraps = binary(graph, OP_LE, blocks, turned);
    turned = where(graph, wraps, binary(graph, OP_SUB, turned, blocks), turned);
    Value *below = binary(graph, OP_SUB, where(graph, wraps, half, blocks), turned);
    Value *spaced = binary(graph, OP_ADD, with_integer(graph, OP_MUL, below, 2),
                           with_integer(graph, OP_SUB, cast(graph, TYPE_I64, wraps), 2));
    Value *is_late = binary(graph, OP_LE, last, with_integer(graph, OP_ADD, round, 1));
    Value *place = where(graph, binary(graph, OP_AND, joins, is_late),
                         where(graph, is_odd(graph, round), turned, spaced),
                         reversed_if(graph, is_odd(graph, round), block, blocks));
    return position(graph, place, integer(graph, TYPE_I64, 0), blocks);
}

/* A persistent block takes every so many of the numbers, for as many iterations as that makes. */
static Value *loop_over_numbers(const Grid *grid, Value *first, Value *total) {
    Graph *graph = grid->graph;
    Value *stride = special(graph, grid->rank ? "%nclusterid.x" : "%nctaid.x", INDEX_LIMIT);
    refine_known(stride, (Known){1, INDEX_LIMIT, UINT64_MAX});
    stride = cast(graph, TYPE_I64, stride);
    Value *after = binary(graph, OP_SUB, with_integer(graph, OP_SUB, total, 1), first);
    refine_known(after, (Known){0, INDEX_LIMIT, UINT64_MAX});
    Value *iterations = with_integer(graph, OP_ADD, binary(graph, OP_DIV, after, stride), 1);
    if (grid->slope) {
        Value *rounds = binary(graph, OP_DIV, total, stride);
        Value *place = place_in_round(graph, rounds, first, stride, total);
        Value *has_more = binary(graph, OP_LT, place, binary(graph, OP_MOD, total, stride));
        iterations = binary(graph, OP_ADD, rounds, cast(graph, TYPE_I64, has_more));
        refine_known(iterations, (Known){1, INDEX_LIMIT, UINT64_MAX});
    }
    make_loop(grid, iterations);
    Value *round = grid->op->control->counter;
    first = grid->slope ? place_in_round(graph, round, first, stride, total) : first;
    return binary(graph, OP_ADD, first, binary(graph, OP_MUL, round, stride));
}

/* Or it takes those of the clusters that it cancels. The producer may be two tiles ahead of the
 * epilogue, so there are three stages of answers. */
static Value *loop_over_stolen_numbers(const Grid *grid, Value *first) {
    enum { STAGES = 3, MBARRIERS_OR_ANSWER = 16 };
    Graph *graph = grid->graph;
    Region *body = grid->op->control->body;
    int cluster = grid->rank ? graph->cluster : 1;
    make_loop(grid, integer(graph, TYPE_I64, INDEX_LIMIT));
    Pipeline *pipeline = NEW(graph->arena, Pipeline);
    pipeline->stages = STAGES;
    add_mbarriers(graph, pipeline);
    pipeline->barriers->swizzle.element_bytes = MBARRIERS_OR_ANSWER;
    Value *block = add_carried(
        graph, grid->op, cast(graph, TYPE_I32, with_integer(graph, OP_MUL, first, cluster)), 0);
    Value *goes_on = add_carried(graph, grid->op, boolean(graph, true), 0);
    goes_on->constant.integer = 1;
    ValueList ops = body->ops;
    body->ops = (ValueList){0};
    pinned_value(graph, (Value){VALUE_TILE_REQUEST, .role = ROLE_PRODUCER, .pipeline = pipeline,
                                .buffer = pipeline->barriers});
    FOR_EACH (Value *, op, ops)
        append_op(graph, body, *op);
    Value *next = pinned_value(graph, (Value){VALUE_NEXT_TILE, TYPE_I32, .pipeline = pipeline,
                                              .buffer = pipeline->barriers, OPERANDS(block)});
    carry(graph, block, next);
    carry(graph, goes_on,
          binary(graph, OP_LT, cast(graph, TYPE_U32, next), cast(graph, TYPE_U32, grid->sizes[0])));
    refine_known(block, (Known){0, INDEX_LIMIT, UINT64_MAX});
    grid->unit->entry->steals = true;
    grid->unit->entry->has_unequal_tiles = grid->slope;
    unit_remark(grid->unit, NULL, "order",
                "running blocks steal the tiles of those that have not started");
    return cast(graph, TYPE_I64, with_integer(graph, OP_DIV, block, cluster));
}

static Value *comes_out_even(const Grid *grid, int cluster) {
    return with_integer(grid->graph, OP_EQ,
                        with_integer(grid->graph, OP_MOD, grid->counts[0], cluster), 0);
}

bool can_number_points(Graph *graph, int cluster) {
    Grid grid = find_grid(graph);
    return product_of_counts(&grid, 0, grid.axes.count)->known.low <= INDEX_LIMIT &&
           (cluster <= 1 || (grid.axes.count && grid.counts[0]->known.high >= cluster &&
                             !is_number(comes_out_even(&grid, cluster), 0)));
}

/* A cluster takes neighbours along the first axis, which must come out even. */
static bool assign_linear_indices(Grid *grid, int rank, bool persistent) {
    Unit *unit = grid->unit;
    Graph *graph = grid->graph;
    int band = choose_band(grid), cluster = graph->cluster;
    if (!unit_guard_range(unit, product_of_counts(grid, 0, rank), 0, INDEX_LIMIT))
        return false;
    if (cluster) {
        unit_guard(unit, comes_out_even(grid, cluster));
        grid->counts[0] = with_integer(graph, OP_DIV, grid->counts[0], cluster);
        grid->rank = cluster_rank(graph, cluster);
        unit->entry->cluster = cluster;
        band /= cluster;
    }
    Value *total = product_of_counts(grid, 0, rank), *zero = integer(graph, TYPE_I64, 0);
    refine_known(total, (Known){0, INDEX_LIMIT, UINT64_MAX});
    grid->sizes[0] = with_integer(graph, OP_MUL, total, grid->rank ? cluster : 1);
    Value *number =
        cast(graph, TYPE_I64,
             special(graph, grid->rank ? "%clusterid.x" : block_registers[0], INDEX_LIMIT));
    if (persistent && graph->specialized && graph->tensor_control && total->known.high > 1 &&
        unit_has(unit, HAS_LAUNCH_CONTROL))
        number = loop_over_stolen_numbers(grid, number);
    else if (persistent)
        number = loop_over_numbers(grid, number, total);
    number = position(graph, number, zero, total);
    if (grid->slope) {
        assign_sorted_indices(grid, rank, number);
        return true;
    }
    if (band > 1) {
        Value *plane = product_of_counts(grid, 0, 2);
        assign_banded_indices(grid, rank > 2 ? binary(graph, OP_MOD, number, plane) : number, band);
        number = binary(graph, OP_DIV, number, plane);
    }
    assign_indices(grid, band > 1 ? 2 : 0, rank, number);
    if (grid->rank)
        grid->indices[0] =
            binary(graph, OP_ADD, with_integer(graph, OP_MUL, grid->indices[0], cluster),
                   cast(graph, TYPE_I64, grid->rank));
    return true;
}

/* Without a loop, the grid's body becomes a branch on whether the block has work. */
static void make_branch(const Grid *grid) {
    Graph *graph = grid->graph;
    Value *op = grid->op;
    op->kind = VALUE_BRANCH;
    op->operands = arena_copy(graph->arena, (const void *)&grid->has_work, sizeof(Value *));
    op->count = 1;
    op->control->otherwise = NEW(graph->arena, Region);
    *op->control->otherwise = (Region){.parent = op->scope, .owner = op, .depth = 1};
}

void map_grid(Unit *unit) {
    Graph *graph = unit->graph;
    Grid grid = find_grid(graph);
    int rank = grid.axes.count, asked = unit->schedule->persistent;
    grid.unit = unit;
    grid.has_work = boolean(graph, true);
    grid.sizes[0] = grid.sizes[1] = grid.sizes[2] = integer(graph, TYPE_I64, 1);
    graph->location = grid.op->location;
    bool persistent = !unit->plan->general && (asked ? asked > 0 : graph->specialized);
    grid.slope = find_slope(&grid);
    bool linear = (persistent || graph->cluster || grid.slope) &&
                  assign_linear_indices(&grid, rank, persistent);
    if (!linear && !assign_fast_indices(&grid, rank))
        assign_indices(&grid, 0, rank, number_blocks(&grid, 0, product_of_counts(&grid, 0, rank)));
    if (grid.op->kind == VALUE_GRID)
        make_branch(&grid);
    for (int i = 0; i < rank; i++)
        grid.axes.items[i]->operands[1] = cast(graph, grid.axes.items[i]->type, grid.indices[i]);
    for (int i = 0; i < COUNT_OF(grid.sizes); i++)
        unit->entry->grid[i] = host_expr(unit, grid.sizes[i]);
}
