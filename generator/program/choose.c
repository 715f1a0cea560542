#include "generator/program/chooser.h"

enum { MOST_TILE_NAMES = 8, TYPICAL_DIM = 1024 };

/* ---- Tile sizes ---- */

AxisList tiled_axes(Arena *arena, const Pass *pass) {
    AxisList axes = {0};
    FOR_EACH (const Axis *const, axis, pass->grid) {
        if ((*axis)->tile)
            VEC_PUSH(arena, &axes, *axis);
    }
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    FOR_EACH (const Statement *const, statement, nodes.statements) {
        if ((*statement)->kind == STATEMENT_FOR && (*statement)->axis->tile)
            VEC_PUSH(arena, &axes, (*statement)->axis);
    }
    FOR_EACH (const Expr *const, expr, nodes.exprs) {
        FOR_EACH (const Binder, binder, (*expr)->binders) {
            if (binder->fresh && binder->axis->tile)
                VEC_PUSH(arena, &axes, binder->axis);
        }
    }
    return axes;
}

static const Schedule *find_tiling(const Kernel *kernel, TileSizes tiling, int *from) {
    for (int i = *from; i < kernel->schedules.count; i++) {
        const Schedule *schedule = &kernel->schedules.items[i];
        int same = 0;
        FOR_EACH (const TileSize, wanted, tiling) {
            FOR_EACH (const TileSize, tile, schedule->tiles)
                same += strcmp(tile->name, wanted->name) == 0 && tile->size == wanted->size;
        }
        if (!schedule->chosen)
            continue;
        *from = i + (same == tiling.count);
        return same == tiling.count ? schedule : NULL;
    }
    return NULL;
}

static const Kernel *kernel_with_tilings(const Chooser *chooser, Arena *arena,
                                         const TileSizes *tilings, int count) {
    Diagnostics unheard = {.text.arena = arena};
    return spec_kernel_with_tilings(arena, chooser->spec, chooser->variant, tilings, count,
                                    &unheard);
}

/* A tile may be a name, or worked out from one, as in `DEPTH / BYTES`. Doubling each name shows. */
const int *find_tile_names(Chooser *chooser) {
    Arena arena = {0};
    const Schedule *last = chooser->last;
    int count = last->tiles.count < MOST_TILE_NAMES ? last->tiles.count : MOST_TILE_NAMES;
    TileSizes *doubled = NEW_ARRAY(&arena, TileSizes, count);
    for (int i = 0; i < count; i++)
        VEC_PUSH(&arena, &doubled[i],
                 (TileSize){last->tiles.items[i].name, 2 * last->tiles.items[i].size});
    const Kernel *kernel = kernel_with_tilings(chooser, &arena, doubled, count);
    AxisList axes = tiled_axes(&arena, chosen_pass(chooser, last));
    int *names = NEW_ARRAY(chooser->maker.arena, int, axes.count), from = 0;
    memset(names, -1, sizeof *names * (size_t)axes.count);
    for (int name = 0; kernel && name < count; name++) {
        const Schedule *probe = find_tiling(kernel, doubled[name], &from);
        if (!probe || probe->program.passes.count != last->program.passes.count)
            continue;
        AxisList changed = tiled_axes(&arena, chosen_pass(chooser, probe));
        for (int i = 0; changed.count == axes.count && i < axes.count; i++) {
            if (names[i] < 0 && changed.items[i]->tile == 2 * axes.items[i]->tile)
                names[i] = name;
        }
    }
    arena_release(&arena);
    return names;
}

int want_tiling(Chooser *chooser, const int *names, const int *axes, const int64_t *sizes,
                int count) {
    Arena *arena = chooser->maker.arena;
    AxisList written = tiled_axes(arena, chosen_pass(chooser, chooser->last));
    TileSizes tiling = {0};
    for (int i = 0; i < count; i++) {
        if (names[axes[i]] < 0)
            continue;
        TileSize tile = chooser->last->tiles.items[names[axes[i]]];
        tile.size = tile.size * sizes[i] / written.items[axes[i]]->tile;
        VEC_PUSH(arena, &tiling, tile);
    }
    for (int i = 0; i < chooser->tilings.count; i++) {
        TileSizes known = chooser->tilings.items[i];
        bool same = known.count == tiling.count;
        for (int j = 0; same && j < known.count; j++)
            same = known.items[j].name == tiling.items[j].name &&
                   known.items[j].size == tiling.items[j].size;
        if (same)
            return i;
    }
    VEC_PUSH(arena, &chooser->tilings, tiling);
    return chooser->tilings.count - 1;
}

static void adopt_kernel(Chooser *chooser, const Kernel *typed) {
    Arena *arena = chooser->maker.arena;
    Kernel *kernel = chooser->kernel = arena_copy(arena, typed, sizeof *typed);
    chooser->last = &VEC_LAST(typed->schedules);
    kernel->schedules.count = kernel->schedules.capacity = 0;
    FOR_EACH (const Schedule, schedule, typed->schedules) {
        if (!schedule->chosen && schedule != chooser->last)
            VEC_PUSH(arena, &kernel->schedules, *schedule);
    }
    Param sms = {"SMS",
                 kernel->location,
                 PARAM_DIM,
                 kernel->params.count,
                 .type.scalar = TYPE_I64,
                 .declaration = "dim"};
    const Param *param = typed->sms ? typed->sms : arena_copy(arena, &sms, sizeof sms);
    Expr expr = {EXPR_SMS, TYPE_I64, kernel->location, .param = param};
    chooser->sms = arena_copy(arena, &expr, sizeof expr);
}

bool type_tilings(Chooser *chooser) {
    Arena *arena = chooser->maker.arena;
    const Kernel *typed =
        kernel_with_tilings(chooser, arena, chooser->tilings.items, chooser->tilings.count);
    if (!typed)
        return false;
    adopt_kernel(chooser, typed);
    chooser->typed = NEW_ARRAY(arena, const Schedule *, chooser->tilings.count);
    int axes = tiled_axes(arena, chosen_pass(chooser, chooser->last)).count;
    for (int i = 0, from = 0; i < chooser->tilings.count; i++) {
        const Schedule *found = find_tiling(typed, chooser->tilings.items[i], &from);
        if (found && found->program.passes.count == chooser->last->program.passes.count &&
            tiled_axes(arena, chosen_pass(chooser, found)).count == axes)
            chooser->typed[i] = found;
    }
    return true;
}

/* ---- Schedules ---- */

const Expr *steady(const Chooser *chooser, const Expr *expr) {
    if (!chooser->kernel->invariant.count)
        return expr;
    Copier copier = new_copier(&chooser->maker);
    FOR_EACH (const Param *const, dim, chooser->kernel->invariant)
        node_put(&copier.positions, *dim, make_integer(&chooser->maker, TYPICAL_DIM));
    return copy_expr(&copier, expr);
}

const Expr *count_blocks(const Chooser *chooser, const Pass *pass) {
    const Maker *maker = &chooser->maker;
    const Expr *blocks = make_integer(maker, 1);
    FOR_EACH (const Axis *const, axis, pass->grid)
        blocks = make_binary(maker, OP_MUL, blocks, make_steps(maker, *axis));
    return steady(chooser, blocks);
}

Schedule start_schedule(const Chooser *chooser, const Schedule *typed) {
    return (Schedule){chooser->last->location,     .conditional = true, .tiles = typed->tiles,
                      .fast_fp8 = typed->fast_fp8, .chosen = true,      .program = typed->program};
}

/* The keys are for the chosen pass alone, so any others get none. */
static void finish_keys(const Chooser *chooser, Schedule *schedule) {
    Arena *arena = chooser->maker.arena;
    for (int i = 0; i < schedule->program.passes.count; i++) {
        if (i == chooser->pass)
            continue;
        Schedule *keys = NEW(arena, Schedule);
        *keys = start_schedule(chooser, schedule);
        keys->target = schedule->target;
        keys->when = schedule->when;
        keys->pass = schedule->program.passes.items[i]->name;
        VEC_PUSH(arena, &schedule->of_passes, keys);
    }
}

/* False if a condition never holds. One that always does becomes NULL. */
static bool may_hold(const Expr **condition) {
    if (!*condition || (*condition)->kind != EXPR_CONSTANT)
        return true;
    bool holds = (*condition)->constant.integer;
    *condition = NULL;
    return holds;
}

bool add_schedule(Chooser *chooser, Schedule schedule) {
    if (!may_hold(&schedule.when) || !may_hold(&schedule.preference))
        return true;
    schedule.when_text = schedule.when ? schedule.when_text : NULL;
    finish_keys(chooser, &schedule);
    VEC_PUSH(chooser->maker.arena, &chooser->kernel->schedules, schedule);
    if (schedule.preference || schedule.splits)
        chooser->kernel->sms = chooser->sms->param;
    return schedule.when || schedule.preference || schedule.splits;
}

/* The blocks that an SM needs, if it is to keep enough of their loads in flight. */
static int64_t count_busy_blocks(Arena *arena, const Pass *pass, const Axis *walked) {
    enum { BYTES_IN_FLIGHT = 32 << 10, FEWEST = 2, MOST = 8 };
    Nodes nodes = nodes_of_statements(arena, pass->body.items, pass->body.count);
    int64_t most = 1;
    FOR_EACH (const Expr *const, expr, nodes.exprs) {
        if ((*expr)->kind != EXPR_LOAD || !has_axis((*expr)->varies, walked))
            continue;
        int64_t bytes = type_bytes((*expr)->type);
        FOR_EACH (const Axis *const, axis, (*expr)->varies)
            bytes *= (*axis)->tile;
        most = bytes > most ? bytes : most;
    }
    return clamp(BYTES_IN_FLIGHT / most, FEWEST, MOST);
}

/* Each part has several iterations, and the launches that are added must cost less than the loop
 * that is saved. */
void offer_split(Chooser *chooser, Schedule schedule) {
    enum { FEWEST_PARTS = 4, FEWEST_STEPS = 2, STEPS_FOR_A_PASS = 6 };
    enum { MOST_PARTS = 256 };
    const Maker *maker = &chooser->maker;
    const Pass *pass = chosen_pass(chooser, &schedule);
    SplitOutlook outlook = look_for_splits(maker->arena, pass);
    if (!outlook.axis || outlook.leaves_loops || chooser->kernel->invariant.count)
        return;
    const Expr *steps = make_steps(maker, outlook.axis), *blocks = count_blocks(chooser, pass);
    if (!is_host_expr(maker->arena, steps))
        return;
    if (chooser->kernel->batch) {
        /* It must add in the order that the single kernel does. */
        Copier copier = new_copier(maker);
        node_put(&copier.positions, chooser->kernel->batch, make_integer(maker, 1));
        blocks = copy_expr(&copier, blocks);
    }
    const Expr *room =
        make_with(maker, OP_MUL, chooser->sms, count_busy_blocks(maker->arena, pass, outlook.axis));
    const Expr *is_idle =
        make_binary(maker, OP_LE, make_with(maker, OP_MUL, blocks, FEWEST_PARTS), room);
    const Expr *is_long = make_binary(
        maker, OP_LE, make_integer(maker, (int64_t)STEPS_FOR_A_PASS * (outlook.added_passes + 1)),
        steps);
    const Expr *most =
        make_with(maker, OP_MIN, make_with(maker, OP_DIV, steps, FEWEST_STEPS), MOST_PARTS);
    schedule.splits = make_binary(maker, OP_MIN, make_binary(maker, OP_DIV, room, blocks), most);
    schedule.preference = make_both(maker, is_long, is_idle);
    schedule.preference_text = "a long reduction would leave the SMs short of work";
    add_schedule(chooser, schedule);
}

static void choose_for_others(Chooser *chooser) {
    if (chooser->last->program.passes.count > 1)
        return;
    Schedule schedule = *chooser->last;
    schedule.automatic = false;
    schedule.chosen = schedule.conditional = true;
    chooser->pass = 0;
    offer_split(chooser, schedule);
}

const Kernel *schedule_kernel(Arena *arena, Spec *spec, int variant, Diagnostics *diagnostics) {
    const Kernel *written = spec_kernel(arena, spec, variant, NULL, diagnostics);
    const Schedule *last = written ? &VEC_LAST(written->schedules) : NULL;
    if (!last || !last->automatic || !last->tiles.count || last->splits || last->of_passes.count)
        return written;
    Chooser chooser = {{arena, last->location}, spec, .variant = variant};
    adopt_kernel(&chooser, written);
    if (last->engine != ENGINE_AUTO || !(choose_for_product(&chooser) || choose_for_rows(&chooser)))
        choose_for_others(&chooser);
    VEC_PUSH(arena, &chooser.kernel->schedules, *chooser.last);
    return chooser.kernel;
}

static bool asks_for_splits(const Schedule *schedule) {
    bool asks = schedule->splits;
    FOR_EACH (const Schedule *const, keys, schedule->of_passes)
        asks |= (*keys)->splits != NULL;
    return asks && !schedule->unsplit;
}

const Kernel *apply_splits(Arena *arena, const Kernel *kernel, Diagnostics *diagnostics) {
    Kernel *copy = NULL;
    for (int i = 0; i < kernel->schedules.count; i++) {
        if (!asks_for_splits(&kernel->schedules.items[i]))
            continue;
        if (!copy) {
            copy = arena_copy(arena, kernel, sizeof *kernel);
            copy->schedules.items = arena_copy(arena, kernel->schedules.items,
                                               sizeof(Schedule) * (size_t)kernel->schedules.count);
            copy->schedules.capacity = kernel->schedules.count;
        }
        Schedule *schedule = &copy->schedules.items[i];
        if (split_reductions(arena, schedule)) {
            /* A launch that did without the scratch would add in another order. */
            schedule->optional_scratch =
                i + 1 < kernel->schedules.count && !kernel->invariant.count;
            continue;
        }
        report_warning(diagnostics, schedule->location,
                       "`splits` has no effect, as there is no reduction that blocks could share");
        report_hint(diagnostics,
                    "it takes a reduction over a range, or a loop that only "
                    "adds to locals, outside any branch and before any store that is read");
    }
    return copy ? copy : kernel;
}
