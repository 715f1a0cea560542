/* Added cases start from one written case, cut down so that they run quickly. Each is a wish, such
 * as "every tiled length one past its tile", which the search bends until the launcher takes it.
 *
 * An odd length often rules out the fast code, which is where an edge is most likely to be wrong.
 * So each wish is made once as it stands, and again for each plan that can be bent to take it.
 *
 * Every plan also gets some thin cases that are meant to put all of its code to use: so short that
 * each mask matters, and so long that each buffer is used again. For those, the launcher is made to
 * pass over earlier plans, as it would on a lesser device. The schedules that the compiler chose
 * are many, and no part of the spec, so each gets only a few of these. */
#include "generator/testing/harness/cases.h"

#include "generator/testing/harness/search.h"
#include "generator/testing/harness/survey.h"

/* Added cases keep a dim that no tile cuts to this, and make the cut ones this many steps long. */
enum { UNCUT_DIM = 3, GRID_STEPS = 2, RAGGED_STEPS = 3, SERIAL_STEPS = 5, LONGEST = 1 << 19 };

/* The cases with unusual data are many, so they keep a block's tile and the other dims to these. */
enum { SMALL_DIM = 13, SMALL_UNCUT_DIM = 2 };

enum {
    MANY_MULTIPROCESSORS = 132,
    MULTIPROCESSOR_THREADS = 2048,
    RESERVED_SHARED = 1024 /* for each block */
};

typedef struct Maker {
    Arena *arena;
    const Runnable *runnable;
    const Kernel *kernel;
    Cases *cases;
    const TestCase *source;
    Argument *base;
    bool *free; /* by Param.index */
} Maker;

/* ---- Where to start from ---- */

static Argument *new_arguments(Arena *arena, const Runnable *runnable) {
    const Kernel *kernel = runnable->compiled->kernel;
    Argument *arguments = NEW_ARRAY(arena, Argument, argument_count(kernel));
    arguments[kernel->params.count].value.integer = runnable->device->multiprocessors;
    return arguments;
}

Case written_case(Arena *arena, const Runnable *runnable, const TestCase *source) {
    const Kernel *kernel = runnable->compiled->kernel;
    Argument *arguments = new_arguments(arena, runnable);
    for (int i = 0; i < kernel->params.count; i++)
        arguments[i].value = source->given[i].scalar;
    return (Case){source, .arguments = arguments, .typical = true};
}

static Argument *copy_of(const Maker *maker, const Argument *arguments) {
    return arena_copy(maker->arena, arguments,
                      sizeof *arguments * (size_t)argument_count(maker->kernel));
}

static bool is_given(const TestCase *source, int param) {
    TestValueKind kind = source->given[param].kind;
    return kind == TEST_VALUE_LITERAL || kind == TEST_VALUE_FILE;
}

/* Frees the dims that size no given tensor. Says how good a start this is: the more that is free
 * the better, and then the fewer dims of 0 or 1. */
static int start_from(Maker *maker, const TestCase *source) {
    const ParamList *params = &maker->kernel->params;
    maker->source = source;
    maker->base = copy_of(maker, written_case(maker->arena, maker->runnable, source).arguments);
    maker->free = NEW_ARRAY(maker->arena, bool, params->count);
    Mentions fixed = {0};
    for (int i = 0; i < params->count; i++) {
        maker->free[i] = params->items[i]->kind == PARAM_DIM;
        if (is_given(source, i)) {
            FOR_EACH (const Expr *const, extent, params->items[i]->shape)
                find_mentions(maker->arena, *extent, &fixed);
        }
    }
    FOR_EACH (const Param *const, param, fixed.params)
        maker->free[(*param)->index] = false;
    int merit = 0;
    for (int i = 0; i < params->count; i++)
        merit += maker->free[i] ? params->count + (maker->base[i].value.integer > 1) : 0;
    return merit;
}

/* With no written case, scalars too may move until `require` holds. */
static bool start_from_nothing(Maker *maker) {
    const ParamList *params = &maker->kernel->params;
    Argument *wish = new_arguments(maker->arena, maker->runnable);
    maker->free = NEW_ARRAY(maker->arena, bool, params->count);
    for (int i = 0; i < params->count; i++) {
        const Param *param = params->items[i];
        maker->free[i] = !param_is_tensor(param);
        if (param->kind == PARAM_SCALAR && type_is_float(param->type.scalar))
            wish[i].value.real = 0.75;
        else
            wish[i].value.integer = 3 + i % 3;
    }
    maker->base = nearest_arguments(maker->arena, maker->runnable, wish, maker->free, ANY_PLAN);
    for (int i = 0; i < params->count; i++)
        maker->free[i] = params->items[i]->kind == PARAM_DIM;
    return maker->base != NULL;
}

/* ---- Wishes ---- */

/* Gives a dim the least value at which an expression reaches `length`, if that grows with it. */
static bool reach(const Expr *expr, int64_t length, Argument *arguments, int dim) {
    int64_t *value = &arguments[dim].value.integer, before = *value, low = 1, high = LONGEST;
    *value = high;
    if (evaluate_constant(expr, arguments).integer < length) {
        *value = before;
        return false;
    }
    while (low < high) {
        *value = (low + high) / 2;
        if (evaluate_constant(expr, arguments).integer < length)
            low = *value + 1;
        else
            high = *value;
    }
    *value = low;
    return true;
}

typedef enum Edge {
    EDGE_UNDER,
    EDGE_OVER,
    EDGE_PART,
    EDGE_STEPS,
    EDGE_RAGGED,
    EDGE_VECTOR,
    EDGE_ITERATION,
    EDGE_LONG,
    EDGE_SMALL
} Edge;

static const char *const edge_names[] = {"one less than each tile", "one more than each tile",
                                         "part of each tile",       "several whole tiles",
                                         "several ragged tiles",    "one vector",
                                         "one whole iteration",     "long loops"};

static int64_t edge_length(const Cut *cut, Edge edge) {
    int64_t steps = cut->serial && cut->tile <= 256 ? SERIAL_STEPS : GRID_STEPS;
    switch (edge) {
    case EDGE_UNDER: return cut->tile - 1;
    case EDGE_OVER: return cut->tile + 1;
    case EDGE_PART: return cut->tile / 2 + 1; /* still ragged once it is rounded up for a guard */
    case EDGE_STEPS: return cut->tile * steps;
    case EDGE_RAGGED: return cut->tile * (steps == SERIAL_STEPS ? RAGGED_STEPS : 1) + 1;
    case EDGE_VECTOR: return cut->tile < cut->vector ? cut->tile : cut->vector;
    case EDGE_ITERATION: return cut->tile;
    case EDGE_SMALL: /* two iterations of each loop, in one block */
        return cut->serial ? cut->tile + 1 : cut->tile < SMALL_DIM ? cut->tile : SMALL_DIM;
    default: return cut->tile * steps + 1;
    }
}

/* Puts each length that the schedule cuts at an edge. Where several tiles cut one dim, `choice`
 * says which of them counts; false once every one has been chosen. */
static bool wish_for_edge(const Maker *maker, const Schedule *schedule, Edge edge, int choice,
                          Argument *wish) {
    Arena *arena = maker->arena;
    int count = maker->kernel->params.count;
    Survey survey = survey_program(arena, maker->kernel, &schedule->program);
    Extents *values = NEW_ARRAY(arena, Extents, count);
    FOR_EACH (const Cut, cut, survey.cuts) {
        bool of_loops = edge == EDGE_ITERATION || edge == EDGE_LONG;
        if ((edge == EDGE_VECTOR && !cut->vector) || (of_loops && !cut->serial))
            continue;
        Mentions mentions = {0};
        find_mentions(arena, cut->length, &mentions);
        FOR_EACH (const Param *const, param, mentions.params) {
            int dim = (*param)->index, known = 0;
            Argument *trial = copy_of(maker, wish);
            if (!maker->free[dim] || !reach(cut->length, edge_length(cut, edge), trial, dim))
                continue;
            while (known < values[dim].count &&
                   values[dim].items[known] != trial[dim].value.integer)
                known++;
            if (known == values[dim].count)
                VEC_PUSH(arena, &values[dim], trial[dim].value.integer);
            break;
        }
    }
    bool fresh = choice == 0;
    for (int dim = 0; dim < count; dim++) {
        if (values[dim].count)
            wish[dim].value.integer = values[dim].items[choice < values[dim].count ? choice : 0];
        fresh = fresh || choice < values[dim].count;
    }
    return fresh;
}

/* Cuts down the dims that size a tensor to those of `limits`, or to 1 if that is NULL. */
static Argument *shortened(const Maker *maker, const Argument *arguments, const Argument *limits) {
    Argument *small = copy_of(maker, arguments);
    Mentions extents = {0};
    FOR_EACH (const Param *const, param, maker->kernel->params) {
        FOR_EACH (const Expr *const, extent, (*param)->shape)
            find_mentions(maker->arena, *extent, &extents);
    }
    FOR_EACH (const Param *const, param, extents.params) {
        int64_t *value = &small[(*param)->index].value.integer;
        int64_t most = limits ? limits[(*param)->index].value.integer : 1;
        *value = *value > most && maker->free[(*param)->index] ? most : *value;
    }
    return small;
}

/* The base, with its dims kept short unless tiles cut them or they are only in strides. */
static Argument *small_base(const Maker *maker) {
    Argument *limits = copy_of(maker, maker->base);
    for (int i = 0; i < maker->kernel->params.count; i++)
        limits[i].value.integer = maker->free[i] ? UNCUT_DIM : limits[i].value.integer;
    wish_for_edge(maker, &VEC_LAST(maker->kernel->schedules), EDGE_UNDER, 0, limits);
    for (int i = 0; i < maker->kernel->params.count; i++)
        limits[i].value.integer =
            limits[i].value.integer > UNCUT_DIM ? limits[i].value.integer : UNCUT_DIM;
    Argument *small = shortened(maker, maker->base, limits);
    Argument *near = nearest_arguments(maker->arena, maker->runnable, small, maker->free, ANY_PLAN);
    return near ? near : maker->base;
}

/* ---- Cases ---- */

static void add(const Maker *maker, Case test) {
    size_t size = sizeof *test.arguments * (size_t)argument_count(maker->kernel);
    test.source = maker->source;
    FOR_EACH (const Case, other, *maker->cases)
        if (other->source == test.source && other->shift == test.shift &&
            other->forced == test.forced && other->first_plan == test.first_plan &&
            other->aliased == test.aliased && other->data == test.data &&
            other->only == test.only && other->left_out == test.left_out &&
            other->leaves_out_entries == test.leaves_out_entries &&
            memcmp(other->arguments, test.arguments, size) == 0)
            return;
    VEC_PUSH(maker->arena, maker->cases, test);
}

static void add_near(const Maker *maker, const Argument *wish, const char *purpose) {
    Argument *near = nearest_arguments(maker->arena, maker->runnable, wish, maker->free, ANY_PLAN);
    if (near)
        add(maker, (Case){.purpose = purpose, .arguments = near});
}

static void add_zeros_and_ones(const Maker *maker) {
    FOR_EACH (const Param *const, param, maker->kernel->params) {
        int dim = (*param)->index;
        if (!maker->free[dim])
            continue;
        maker->free[dim] = false;
        for (int value = 0; value <= 1; value++) {
            Argument *wish = copy_of(maker, maker->base);
            wish[dim].value.integer = value;
            add_near(maker, wish, value ? "a dim of 1" : "a dim of 0");
        }
        maker->free[dim] = true;
    }
}

static void add_edges(const Maker *maker, const Schedule *schedule, Edge edge) {
    for (int choice = 0;; choice++) {
        Argument *wish = copy_of(maker, maker->base);
        if (!wish_for_edge(maker, schedule, edge, choice, wish))
            return;
        add_near(maker, wish, edge_names[edge]);
    }
}

static bool starts_blocks(const Plan *plan, const Argument *arguments) {
    FOR_EACH (const Entry, entry, plan->entries) {
        bool starts = true;
        for (int i = 0; i < COUNT_OF(entry->grid); i++)
            starts = starts && evaluate_constant(entry->grid[i], arguments).integer > 0;
        if (starts)
            return true;
    }
    return false;
}

/* NULL if the launcher cannot be brought to run the plan. */
static const Argument *arguments_for_plan(const Maker *maker, int number, Edge edge) {
    const Plan *plan = &maker->runnable->compiled->plans.items[number];
    Argument *wish = copy_of(maker, maker->base);
    wish_for_edge(maker, plan->schedule, edge, 0, wish);
    bool is_forced = plan->schedule->chosen;
    Argument *near = nearest_arguments(
        maker->arena,
        is_forced ? runnable_from_plan(maker->arena, maker->runnable, number) : maker->runnable,
        wish, maker->free, is_forced ? 0 : number);
    return near && starts_blocks(plan, near) ? near : NULL;
}

static const Argument *add_for_plan(const Maker *maker, int number, Edge edge) {
    const Argument *near = arguments_for_plan(maker, number, edge);
    if (!near)
        return NULL;
    add(maker, (Case){.purpose = edge == EDGE_OVER ? "just over each tile" : edge_names[edge],
                      .arguments = near});
    return near;
}

/* ---- Cases that are forced on one plan ---- */

typedef struct Aim {
    const Maker *maker;
    int number;
    const Plan *plan;
    const Runnable *forced; /* it passes over the earlier plans */
} Aim;

static Argument *nearest_forced(const Aim *aim, const Argument *wish) {
    return nearest_arguments(aim->maker->arena, aim->forced, wish, aim->maker->free, 0);
}

static void add_forced(const Aim *aim, const char *purpose, const Argument *arguments,
                       Shift shift) {
    bool taken = runnable_plan(aim->maker->arena, aim->maker->runnable, arguments) == aim->number;
    add(aim->maker, (Case){NULL, purpose, arguments, shift, .forced = !taken,
                           .first_plan = taken ? 0 : aim->number});
}

static int64_t count_outputs(const Maker *maker, const Argument *arguments) {
    int64_t count = 0;
    FOR_EACH (const Param *const, param, maker->kernel->params) {
        Tensor tensor;
        if (param_is_tensor(*param) && (*param)->kind != PARAM_IN &&
            tensor_measure(maker->arena, *param, arguments, ADDED_CASE_BYTES, &tensor))
            count += tensor.count;
    }
    return count;
}

/* No fewer than the device runs at once. */
static int64_t resident_blocks(const ptxloom_device_info *device, const Entry *entry) {
    int by_threads = MULTIPROCESSOR_THREADS / entry->threads;
    int by_memory =
        (device->shared_bytes + RESERVED_SHARED) / (entry->shared_bytes + RESERVED_SHARED);
    return (int64_t)device->multiprocessors * (by_threads < by_memory ? by_threads : by_memory);
}

/* Lengthens whichever dim most cheaply makes a persistent block take more than `each` tiles.
 * Those that an edge has already moved from `least` stay. */
static const Argument *with_many_tiles(const Aim *aim, const Entry *entry, const Argument *start,
                                       const Argument *least, int each) {
    const Maker *maker = aim->maker;
    const Argument *best = start;
    int64_t tiles = resident_blocks(maker->runnable->device, entry) * each + 1;
    if (!entry->persistent || evaluate_constant(entry->grid[0], start).integer >= tiles)
        return start;
    for (int dim = 0; dim < maker->kernel->params.count; dim++) {
        Argument *wish = copy_of(maker, start);
        if (!maker->free[dim] || start[dim].value.integer != least[dim].value.integer ||
            !reach(entry->grid[0], tiles, wish, dim))
            continue;
        const Argument *near = nearest_forced(aim, wish);
        if (near && evaluate_constant(entry->grid[0], near).integer >= tiles &&
            (best == start || count_outputs(maker, near) < count_outputs(maker, best)))
            best = near;
    }
    return best;
}

/* A persistent block is to take more than `tiles` tiles. */
static void add_thin(const Aim *aim, Edge edge, const Argument *least, int tiles) {
    for (int choice = 0;; choice++) {
        Argument *wish = copy_of(aim->maker, least);
        if (!wish_for_edge(aim->maker, aim->plan->schedule, edge, choice, wish))
            return;
        const Argument *near = nearest_forced(aim, wish);
        if (!near)
            continue;
        FOR_EACH (const Entry, entry, aim->plan->entries)
            near = with_many_tiles(aim, entry, near, least, tiles);
        add_forced(aim, edge_names[edge], near, SHIFT_NONE);
    }
}

/* A tensor that the written case gives must keep its shape, or else be left with no elements. */
static bool suits_given_tensors(const Maker *maker, const Argument *arguments) {
    for (int i = 0; maker->source && i < maker->kernel->params.count; i++) {
        const Param *param = maker->kernel->params.items[i];
        Tensor written, added;
        if (is_given(maker->source, i) &&
            !(tensor_measure(maker->arena, param, maker->base, INT64_MAX, &written) &&
              tensor_measure(maker->arena, param, arguments, INT64_MAX, &added) &&
              (!added.count || same_extents(&added.shape, &written.shape))))
            return false;
    }
    return true;
}

/* False unless the plan takes that, and still starts a block. */
static bool add_with_zero(const Aim *aim, const Argument *others, int dim) {
    const Maker *maker = aim->maker;
    Argument *wish = copy_of(maker, others);
    bool *none_free = NEW_ARRAY(maker->arena, bool, maker->kernel->params.count);
    wish[dim].value.integer = 0;
    if (!nearest_arguments(maker->arena, aim->forced, wish, none_free, 0) ||
        !starts_blocks(aim->plan, wish) || !suits_given_tensors(maker, wish))
        return false;
    add_forced(aim, "a dim of 0", wish, SHIFT_NONE);
    return true;
}

/* Where a guard lets only some dims be 1 at once, each is tried. Gives the first case. */
static const Argument *add_least(const Aim *aim) {
    const Maker *maker = aim->maker;
    Shift shift = aim->plan->general ? SHIFT_NONE : SHIFT_UNGUARDED;
    const Argument *wish = shortened(maker, maker->base, NULL), *least = nearest_forced(aim, wish);
    if (!least)
        return NULL;
    add_forced(aim, "the least sizes", least, shift);
    for (int dim = 0; dim < maker->kernel->params.count; dim++) {
        if (!maker->free[dim] || least[dim].value.integer == wish[dim].value.integer)
            continue;
        Argument *pinned = copy_of(maker, least);
        pinned[dim] = wish[dim];
        maker->free[dim] = false;
        const Argument *other = nearest_forced(aim, pinned);
        maker->free[dim] = true;
        if (other && starts_blocks(aim->plan, other))
            add_forced(aim, "the least sizes", other, shift);
    }
    return least;
}

/* A fast entry may choose an access's width at run time, so it must meet both kinds of pointer and
 * pitch. */
static void add_forced_cases(const Maker *maker, int plan) {
    const Runnable *forced = runnable_from_plan(maker->arena, maker->runnable, plan);
    const Aim *aim = &(Aim){maker, plan, forced->compiled->plans.items, forced};
    const Argument *least = add_least(aim);
    if (!least)
        return;
    if (!aim->plan->general) {
        add_thin(aim, EDGE_VECTOR, least, 0);
        add_thin(aim, EDGE_ITERATION, least, SERIAL_STEPS);
    }
    add_thin(aim, EDGE_LONG, least, 1);
    Argument *wish = copy_of(maker, least);
    wish_for_edge(maker, aim->plan->schedule, EDGE_RAGGED, 0, wish);
    const Argument *ragged = nearest_forced(aim, wish);
    if (ragged)
        add_forced(aim, edge_names[EDGE_RAGGED], ragged, SHIFT_NONE);
    if (ragged && !aim->plan->general) /* a `when` may keep the least sizes from being small */
        add_thin(aim, EDGE_VECTOR, ragged, 0);
    FOR_EACH (const Param *const, param, maker->kernel->params) {
        if ((*param)->kind == PARAM_DIM && !add_with_zero(aim, least, (*param)->index) && ragged)
            add_with_zero(aim, ragged, (*param)->index);
    }
}

/* A tile that a `when` makes whole is ragged only if the length is short of it. A plan for an older
 * device gets just the thin case. */
static void add_chosen_cases(const Maker *maker, int plan, const Target *newest) {
    const Runnable *forced = runnable_from_plan(maker->arena, maker->runnable, plan);
    const Aim *aim = &(Aim){maker, plan, forced->compiled->plans.items, forced};
    const Schedule *schedule = aim->plan->schedule;
    const Argument *least = nearest_forced(aim, shortened(maker, maker->base, NULL));
    if (!least)
        return;
    if (!schedule->when)
        add_thin(aim, EDGE_LONG, least, 1);
    Edge edge = schedule->when ? EDGE_UNDER : EDGE_OVER;
    Argument *wish = copy_of(maker, maker->base);
    wish_for_edge(maker, schedule, edge, 0, wish);
    const Argument *ragged =
        schedule->when || aim->plan->target == newest ? nearest_forced(aim, wish) : NULL;
    if (ragged)
        add_forced(aim, edge_names[edge], ragged, SHIFT_NONE);
}

/* ---- All of them ---- */

static void add_placements(const Maker *maker, const Argument *arguments) {
    add(maker, (Case){NULL, "unaligned pointers", arguments, SHIFT_ALL, .aliased = false});
    add(maker, (Case){NULL, "unaligned outputs", arguments, SHIFT_WRITTEN, .aliased = false});
    add(maker, (Case){NULL, "one unaligned pointer", arguments, SHIFT_FIRST, .aliased = false});
    FOR_EACH (const Param *const, param, maker->kernel->params)
        if ((*param)->aliases)
            add(maker, (Case){NULL, "in place", arguments, SHIFT_NONE, .aliased = true});
}

static void add_nulls(const Maker *maker, const Argument *arguments) {
    FOR_EACH (const Param *const, item, maker->kernel->params) {
        const Param *param = *item;
        if (param->optional)
            add(maker, (Case){NULL, string_format(maker->arena, "a null %s", param->name),
                              arguments, .left_out = param});
        if (param->table)
            add(maker, (Case){NULL, string_format(maker->arena, "null entries in %s", param->name),
                              arguments, .left_out = param, .leaves_out_entries = true});
    }
}

/* Only the emulator can be another device. NULL where the launch would be refused. */
static Argument *on_device_of(const Maker *maker, const Argument *arguments, int multiprocessors) {
    Argument *moved = copy_of(maker, arguments);
    moved[maker->kernel->params.count].value.integer = multiprocessors;
    bool runs = maker->kernel->sms && maker->runnable->device->emulated &&
                runnable_plan(maker->arena, maker->runnable, moved) >= 0;
    return runs ? moved : NULL;
}

static void add_devices(const Maker *maker, const Argument *arguments) {
    static const int counts[] = {1, 7, MANY_MULTIPROCESSORS};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        const Argument *moved = on_device_of(maker, arguments, counts[i]);
        if (moved)
            add(maker,
                (Case){NULL, "another number of multiprocessors", moved, .shift = SHIFT_NONE});
    }
}

/* Adds one case for all the tensors that the data apply to, or one for each of them. */
static void add_data(const Maker *maker, const Argument *arguments, Data data, bool apart) {
    static const char *const names[] = {[DATA_LARGE] = "large values",
                                        [DATA_TINY] = "tiny values",
                                        [DATA_CONSTANT] = "constant values",
                                        [DATA_OFFSET] = "values far from 0",
                                        [DATA_ZERO] = "zeros",
                                        [DATA_COLLIDING] = "equal indices"};
    const Kernel *kernel = maker->kernel;
    Survey survey = survey_program(maker->arena, kernel, &VEC_LAST(kernel->schedules).program);
    FOR_EACH (const Param *const, item, kernel->params) {
        const Param *tensor = *item;
        if (!data_apply(data, maker->source, tensor, survey.steers[tensor->index]))
            continue;
        const char *purpose =
            apart ? string_format(maker->arena, "%s in %s", names[data], tensor->name)
                  : names[data];
        add(maker, (Case){NULL, purpose, arguments, .data = data, .only = apart ? tensor : NULL});
    }
}

/* Against a reference the tensors go to extremes one at a time, since the product of two extremes
 * is more than a narrow type inside a right kernel need hold. Indices collide across `blocks`. */
static void add_unusual_data(const Maker *maker, const Argument *blocks) {
    Maker shorter = *maker;
    Argument *limits = copy_of(maker, maker->base);
    for (int i = 0; i < maker->kernel->params.count; i++)
        limits[i].value.integer = SMALL_UNCUT_DIM;
    shorter.base = shortened(maker, maker->base, limits);
    const Argument *small = NULL;
    for (int i = 0; !small && i < maker->runnable->compiled->plans.count; i++)
        small = arguments_for_plan(&shorter, i, EDGE_SMALL);
    small = small ? small : maker->base;
    bool apart = maker->kernel->reference;
    add_data(maker, small, DATA_LARGE, apart);
    add_data(maker, small, DATA_TINY, apart);
    add_data(maker, small, DATA_ZERO, false);
    add_data(maker, small, DATA_CONSTANT, false);
    if (apart) {
        add_data(maker, small, DATA_CONSTANT, true);
        add_data(maker, small, DATA_OFFSET, true);
    }
    add_data(maker, blocks, DATA_COLLIDING, false);
}

static bool is_reached(const Maker *maker, int plan) {
    FOR_EACH (const Case, test, *maker->cases)
        if (!test->forced && runnable_plan(maker->arena, maker->runnable, test->arguments) == plan)
            return true;
    return false;
}

/* Mutation testing uses a long launch only after a short one of the same entry. So where the wide
 * cases are few, they go after the thin ones. */
static void move_to_end(const Maker *maker, int count) {
    Cases all = *maker->cases;
    *maker->cases = (Cases){0};
    for (int i = 0; i < all.count; i++)
        VEC_PUSH(maker->arena, maker->cases, all.items[(i + count) % all.count]);
}

static void add_from_base(Maker *maker, bool brief) {
    const Compiled *compiled = maker->runnable->compiled;
    maker->base = small_base(maker);
    const Argument *aligned = NULL;
    const Schedule *schedule = NULL; /* the latest that was reached */
    bool stepped = false;
    for (int i = 0; i < compiled->plans.count && !(brief && aligned); i++) {
        const Plan *plan = &compiled->plans.items[i];
        if (plan->schedule->chosen) {
            aligned = aligned ? aligned : arguments_for_plan(maker, i, EDGE_SMALL);
            continue;
        }
        const Argument *found = add_for_plan(maker, i, EDGE_OVER);
        Maker larger = *maker;
        larger.base = found ? NULL : on_device_of(maker, maker->base, MANY_MULTIPROCESSORS);
        if (larger.base)
            add_for_plan(&larger, i, EDGE_OVER);
        aligned = aligned ? aligned : found;
        if (!found || brief)
            continue;
        if (!plan->general || !stepped) {
            add_for_plan(maker, i, EDGE_PART);
            stepped = add_for_plan(maker, i, EDGE_STEPS) || stepped;
        }
        if (plan->schedule != schedule) {
            schedule = plan->schedule;
            add_edges(maker, schedule, EDGE_UNDER);
            add_edges(maker, schedule, EDGE_OVER);
        }
    }
    if (!schedule)
        add_edges(maker, &VEC_LAST(maker->kernel->schedules), EDGE_OVER);
    if (!brief) {
        add_zeros_and_ones(maker);
        add_placements(maker, aligned ? aligned : maker->base);
        add_nulls(maker, aligned ? aligned : maker->base);
        add_devices(maker, aligned ? aligned : maker->base);
    }
    int wide_cases = maker->cases->count;
    const Target *newest = NULL;
    for (int i = 0; i < compiled->plans.count; i++) {
        const Plan *plan = &compiled->plans.items[i];
        if (!target_runs_on(plan->target, maker->runnable->device->capability))
            continue;
        newest = newest ? newest : plan->target;
        if (plan->schedule->chosen)
            add_chosen_cases(maker, i, newest);
        else if (!brief || is_reached(maker, i))
            add_forced_cases(maker, i);
    }
    if (brief)
        move_to_end(maker, wide_cases);
    else
        add_unusual_data(maker, aligned ? aligned : maker->base);
}

void add_cases(Arena *arena, const Runnable *runnable, const TestCases *written, bool brief,
               Cases *cases) {
    Maker maker = {arena, runnable, runnable->compiled->kernel, cases, .source = NULL};
    Maker best = maker;
    int most = -1;
    FOR_EACH (const TestCase, source, *written) {
        int merit = start_from(&maker, source);
        if (merit > most) {
            most = merit;
            best = maker;
        }
    }
    if (written->count || start_from_nothing(&best))
        add_from_base(&best, brief);
}
