/* Schedules for a matrix product: the items of each menu that suit it.
 *
 * Which is best turns on how the tiles fill the SMs, so no bound on M would do. Instead the
 * launcher works out each item's time, by a few multiplications, and takes the least. An item's
 * `preference` is that no later one is faster. So if its guards fail, the best of the later ones
 * runs. */
#include "generator/program/chooser.h"
#include "generator/program/menus.h"
#include "generator/program/positions.h"
#include "generator/program/product.h"

enum {
    LARGEST_AREA = 128 * 256, /* of all the accumulators */
    MOST_AXES = 6,
    FEWEST_ITERATIONS = 4, /* of a part */
    MOST_TAIL_ROUNDS = 4,
    PLAIN_EPILOGUE = 8, /* instructions for each result, which an item's `tile` allows for */
    LANES_A_NANOSECOND = 160,
    PART_BYTES = 4,
    JOIN_LATENCY = 600 /* in nanoseconds, of each round of loads after the first */
};

typedef struct Offer {
    const Menu *menu;
    MenuItem item;
    int tiling;
    Product product; /* under that tiling */
    Schedule schedule;
    const Expr *time; /* NULL if the spec cannot take it */
} Offer;

typedef VEC(Offer) Offers;

/* ---- Which items ---- */

static bool can_share_tiles(const Chooser *chooser, const Pass *pass, const Product *product) {
    Arena *arena = chooser->maker.arena;
    SplitOutlook outlook = look_for_splits(arena, pass);
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    return outlook.added_passes == 1 && !outlook.leaves_loops && !keeps_order(chooser) &&
           is_pointwise(&nodes, product->rows) && is_pointwise(&nodes, product->columns);
}

/* Two products that share an operand, as a gate's do, make up a large item's tile between them.
 * Otherwise each further operand is a further dot in every iteration. */
static void share_tile(const Product *product, MenuItem *item) {
    int dots = product->row_operands + product->column_operands - 1;
    if (dots == 2 && product->accumulators == 2 && item->rows * item->columns >= LARGEST_AREA / 2) {
        item->rows /= product->row_operands;
        item->columns /= product->column_operands;
    } else {
        item->iteration *= dots;
    }
}

/* Fits an item to the product's accumulators and operands. False if it does not suit them. */
static bool adapt_item(const Menu *menu, const Product *product, MenuItem *item) {
    share_tile(product, item);
    int copies = product->accumulators * (product->has_fp8 && menu->moves_fp8_sums ? 2 : 1);
    int room = menu->on_tensor_cores && !product->has_computed ? LARGEST_AREA : LARGEST_AREA / 2;
    int area = item->rows * item->columns * copies;
    /* Under mma.sync the largest tile leaves too few registers for a gather's addresses, or for the
     * two ways in which a split tail stores wide results. No engine has enough for a gather's and a
     * split's together. */
    bool is_crowded =
        area > LARGEST_AREA / 2 &&
        (menu->target ? product->has_gathered && item->splitting
                      : product->has_gathered || (item->splitting && product->result_bytes > 2));
    if (area > room || is_crowded ||
        (item->pairing && (product->has_gathered || product->has_computed)))
        return false;
    /* A thread holds at most 128 accumulators, or 64 beside computed operands. */
    while (area > item->warps * (room / 8)) {
        item->warps *= 2;
        item->hides_epilogue = false;
    }
    int stage = (item->rows * product->row_operands + item->columns * product->column_operands) *
                item->depth;
    int fitting = menu->staged_kib * 1024 / stage;
    item->stages = product->has_computed ? 0 : item->stages < fitting ? item->stages : fitting;
    return fitting >= 2;
}

static int index_of(AxisList axes, const Axis *axis) {
    int index = 0;
    while (index < axes.count && axes.items[index] != axis)
        index++;
    return index;
}

static Offers list_offers(Chooser *chooser, const Product *product) {
    Arena *arena = chooser->maker.arena;
    const Pass *pass = chosen_pass(chooser, chooser->last);
    AxisList tiled = tiled_axes(arena, pass);
    int axes[MOST_AXES] = {index_of(tiled, product->rows), index_of(tiled, product->columns)};
    int count = 2;
    Offers offers = {0};
    FOR_EACH (const Axis *const, summed, product->summed) {
        if (count == MOST_AXES || !has_axis(tiled, *summed))
            return offers;
        axes[count++] = index_of(tiled, *summed);
    }
    const int *names = find_tile_names(chooser);
    bool splits = can_share_tiles(chooser, pass, product);
    bool splits_tail = splits && can_split_tail(arena, pass);
    for (const Menu *menu = menus; menu < menus + menu_count; menu++) {
        if (menu->on_tensor_cores != product->on_tensor_cores)
            continue;
        for (int i = 0; i < menu->count; i++) {
            MenuItem item = menu->items[i];
            if (!adapt_item(menu, product, &item) || (item.splitting && !splits) ||
                (item.pairing && keeps_order(chooser)))
                continue;
            item.splitting = item.splitting && !splits_tail ? SPLIT_ALL : item.splitting;
            int64_t sizes[MOST_AXES] = {item.rows, item.columns};
            for (int axis = 2; axis < count; axis++)
                sizes[axis] = item.depth / product->operand_bytes;
            VEC_PUSH(
                arena, &offers,
                (Offer){menu, item, .tiling = want_tiling(chooser, names, axes, sizes, count)});
        }
    }
    return offers;
}

/* ---- An item's time ---- */

/* What the busiest SM does, as host expressions. */
typedef struct Load {
    const Expr *iterations, *tiles;
    const Expr *chain;  /* the iterations of one block */
    const Expr *parts;  /* that all the SMs store, in tiles; or NULL */
    const Expr *rounds; /* of the join's loads, after the first */
} Load;

static const Expr *add_times(const Maker *maker, const Expr *sum, const Expr *count, int64_t each) {
    return each ? make_binary(maker, OP_ADD, sum, make_with(maker, OP_MUL, count, each)) : sum;
}

/* Where over half of the SMs would have a tile, P parts of each take P - 1 rounds. */
static const Expr *count_parts(const Maker *maker, const MenuItem *item, const Expr *tiles,
                               const Expr *room, const Expr *steps) {
    const Expr *parts = make_binary(maker, OP_DIV, room, tiles);
    if (item->splitting == SPLIT_TAIL) {
        const Expr *idle = make_with(maker, OP_MAX, make_binary(maker, OP_SUB, room, tiles), 1);
        const Expr *rounds = make_binary(maker, OP_CEIL_DIV, room, idle);
        parts =
            make_binary(maker, OP_MAX, parts, make_with(maker, OP_MIN, rounds, MOST_TAIL_ROUNDS));
    }
    parts = make_binary(maker, OP_MIN, parts, make_with(maker, OP_DIV, steps, FEWEST_ITERATIONS));
    /* Beyond one round of the join's loads, only whole rounds are worth having. */
    const Expr *rounded = make_with(maker, OP_AND, parts, -MOST_PARTS_AT_ONCE);
    const Expr *few = make_with(maker, OP_MIN, parts, MOST_PARTS_AT_ONCE);
    if (item->splitting == SPLIT_ALL)
        parts = make_binary(maker, OP_MAX, rounded, few);
    return make_with(maker, OP_MAX, parts, 2);
}

/* Sets the schedule's `splits`, and for the tail also `whole`. */
static Load deal_tiles(const Chooser *chooser, Offer *offer, const Expr **whole) {
    const Maker *maker = &chooser->maker;
    const MenuItem *item = &offer->item;
    const Expr *tiles = count_blocks(chooser, chosen_pass(chooser, &offer->schedule));
    const Expr *steps = steady(chooser, make_steps(maker, offer->product.summed.items[0]));
    const Expr *outer = steady(chooser, offer->product.outer);
    const Expr *length = make_binary(maker, OP_MUL, outer, steps);
    if (!item->splitting) {
        const Expr *each = make_binary(maker, OP_CEIL_DIV, tiles, chooser->sms);
        return (Load){make_binary(maker, OP_MUL, each, length), each, length, NULL, NULL};
    }
    const Expr *room = make_with(maker, OP_MUL, chooser->sms, item->resident);
    const Expr *waves = make_integer(maker, 0), *split = make_with(maker, OP_MAX, tiles, 1);
    if (item->splitting == SPLIT_TAIL) {
        waves = make_binary(maker, OP_DIV, make_with(maker, OP_SUB, split, 1), chooser->sms);
        *whole = make_binary(maker, OP_MUL, waves, chooser->sms);
        split = make_binary(maker, OP_SUB, split, *whole);
    }
    const Expr *count = count_parts(maker, item, split, room, length);
    count = offer->schedule.splits =
        length == steps ? count : make_binary(maker, OP_MIN, count, steps);
    const Expr *parts = make_binary(maker, OP_MUL, split, count);
    const Expr *each = make_binary(maker, OP_CEIL_DIV, parts, chooser->sms);
    const Expr *chain =
        make_binary(maker, OP_MUL, outer, make_binary(maker, OP_CEIL_DIV, steps, count));
    const Expr *rounds =
        make_with(maker, OP_DIV, make_with(maker, OP_SUB, count, 1),
                  item->splitting == SPLIT_TAIL ? TAIL_PARTS_AT_ONCE : MOST_PARTS_AT_ONCE);
    return (Load){make_binary(maker, OP_ADD, make_binary(maker, OP_MUL, waves, length),
                              make_binary(maker, OP_MUL, each, chain)),
                  make_binary(maker, OP_ADD, waves, each), chain, parts, rounds};
}

/* The longer of two times that overlap, and up to an eighth more where they are alike. */
static const Expr *overlapped(const Maker *maker, const Expr *a, const Expr *b) {
    const Expr *longer = make_binary(maker, OP_MAX, a, b);
    const Expr *twice = make_with(maker, OP_MUL, make_binary(maker, OP_MIN, a, b), 2);
    const Expr *excess = make_with(maker, OP_MAX, make_binary(maker, OP_SUB, twice, longer), 0);
    return make_binary(maker, OP_ADD, longer, make_with(maker, OP_DIV, excess, 8));
}

/* What an outer binder adds, such as a convolution's taps, is taken to come from the L2. */
static const Expr *memory_time(const Chooser *chooser, const Offer *offer) {
    const Maker *maker = &chooser->maker;
    const Product *product = &offer->product;
    const Expr *rows = make_length(maker, product->rows);
    const Expr *columns = make_length(maker, product->columns);
    const Expr *depth = make_with(maker, OP_MUL, make_length(maker, product->summed.items[0]),
                                  product->operand_bytes);
    const Expr *bytes = add_times(
        maker, make_binary(maker, OP_MUL, make_binary(maker, OP_ADD, rows, columns), depth),
        make_binary(maker, OP_MUL, rows, columns), product->result_bytes);
    FOR_EACH (const Axis *const, axis, chosen_pass(chooser, &offer->schedule)->grid)
        bytes = (*axis)->tile ? bytes : make_binary(maker, OP_MUL, bytes, make_steps(maker, *axis));
    return steady(chooser, make_with(maker, OP_DIV, bytes, offer->menu->bandwidth));
}

static const Expr *estimate_time(const Chooser *chooser, const Offer *offer, Load load) {
    const Maker *maker = &chooser->maker;
    const MenuItem *item = &offer->item;
    const Product *product = &offer->product;
    int64_t area = (int64_t)item->rows * item->columns;
    int64_t depth = product->summed.items[0]->tile * product->operand_bytes;
    const Expr *rows =
        make_with(maker, OP_MIN, steady(chooser, make_length(maker, product->rows)), item->rows);
    const Expr *each =
        add_times(maker, make_integer(maker, item->iteration * depth / item->depth),
                  make_with(maker, OP_DIV, rows, 16), item->row * depth / item->depth);
    const Expr *time = make_binary(maker, OP_MUL, load.iterations, each);
    if (product->epilogue > PLAIN_EPILOGUE) {
        const Expr *epilogues =
            make_with(maker, OP_MUL, load.tiles,
                      area * (product->epilogue - PLAIN_EPILOGUE) / LANES_A_NANOSECOND);
        time = item->hides_epilogue ? overlapped(maker, time, epilogues)
                                    : make_binary(maker, OP_ADD, time, epilogues);
    }
    time =
        add_times(maker, add_times(maker, time, load.tiles, item->tile), load.chain, item->latency);
    time =
        make_with(maker, OP_ADD, overlapped(maker, time, memory_time(chooser, offer)), item->fixed);
    if (!load.parts)
        return time;
    time = add_times(maker, time, load.parts, 1 + area * PART_BYTES / offer->menu->join_bandwidth);
    return add_times(maker, time, load.rounds, JOIN_LATENCY);
}

/* ---- An item's schedule ---- */

/* Clusters and bands run along the grid's first axis. */
static void put_first(const Chooser *chooser, Schedule *schedule, const Axis *first) {
    Arena *arena = chooser->maker.arena;
    Pass *pass = arena_copy(arena, chosen_pass(chooser, schedule), sizeof *pass);
    AxisList grid = {0};
    VEC_PUSH(arena, &grid, first);
    for (int is_scalar = 0; is_scalar < 2; is_scalar++) {
        FOR_EACH (const Axis *const, axis, pass->grid) {
            if (*axis != first && ((*axis)->tile == 0) == is_scalar)
                VEC_PUSH(arena, &grid, *axis);
        }
    }
    pass->is_transposed = index_of(pass->grid, grid.items[1]) < index_of(pass->grid, first);
    pass->grid = grid;
    Program program = {.scratch = schedule->program.scratch};
    for (int i = 0; i < schedule->program.passes.count; i++)
        VEC_PUSH(arena, &program.passes,
                 i == chooser->pass ? pass : schedule->program.passes.items[i]);
    schedule->program = program;
}

static void prepare_offer(const Chooser *chooser, Offer *offer) {
    const Maker *maker = &chooser->maker;
    const MenuItem *item = &offer->item;
    const Schedule *typed = chooser->typed[offer->tiling];
    Product *product = &offer->product;
    if (!typed || !find_product(maker->arena, chosen_pass(chooser, typed), product) ||
        product->rows->tile != item->rows || product->columns->tile != item->columns)
        return;
    Schedule *schedule = &offer->schedule;
    *schedule = start_schedule(chooser, typed);
    schedule->target = offer->menu->target;
    schedule->warps = item->warps;
    schedule->stages = item->stages;
    schedule->cluster = item->pairing ? 2 : 1;
    const Axis *paired = item->pairing == ALONG_ROWS ? product->rows : product->columns;
    if (item->pairing)
        put_first(chooser, schedule, paired);
    const Expr *whole = NULL;
    offer->time = estimate_time(chooser, offer, deal_tiles(chooser, offer, &whole));
    schedule->whole_tiles = whole;
    if (item->pairing) {
        const Expr *odd = make_with(maker, OP_AND, make_steps(maker, paired), 1);
        offer->time = add_times(maker, offer->time, odd, INT64_C(1) << 60);
    }
}

/* Adds those of one menu, less any at its end that could not take every launch. */
static void add_offers(Chooser *chooser, Offer *first, Offer *end) {
    const Maker *maker = &chooser->maker;
    const Expr *least = NULL;
    for (Offer *offer = end; offer-- > first;) {
        if (!least && (offer->item.pairing || offer->item.splitting))
            offer->time = NULL;
        if (!offer->time)
            continue;
        offer->schedule.preference = least ? make_binary(maker, OP_LT, offer->time, least) : NULL;
        least = least ? make_binary(maker, OP_MIN, offer->time, least) : offer->time;
    }
    for (Offer *offer = first; offer < end; offer++) {
        offer->schedule.preference_text = "no later schedule is estimated to be faster";
        if (offer->time && !add_schedule(chooser, offer->schedule))
            break;
    }
}

bool choose_for_product(Chooser *chooser) {
    Arena *arena = chooser->maker.arena;
    Product product = {0}, each;
    int products = 0;
    for (int i = 0; i < chooser->last->program.passes.count; i++) {
        if (find_product(arena, chooser->last->program.passes.items[i], &each)) {
            product = each;
            chooser->pass = i;
            products++;
        }
    }
    Offers offers = products == 1 ? list_offers(chooser, &product) : (Offers){0};
    if (!offers.count || !type_tilings(chooser))
        return false;
    FOR_EACH (Offer, offer, offers)
        prepare_offer(chooser, offer);
    int before = chooser->kernel->schedules.count;
    for (int first = 0, end = 0; first < offers.count; first = end) {
        while (end < offers.count && offers.items[end].menu == offers.items[first].menu)
            end++;
        add_offers(chooser, offers.items + first, offers.items + end);
    }
    return chooser->kernel->schedules.count > before;
}
