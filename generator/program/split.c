/* Shares out a pass's long reductions among blocks. Each block reduces a part of the range into
 * scratch, and a later pass joins the parts in a fixed order, so every launch gives the same bits:
 *
 *     grid: {m: M by 128, n: N by 128}
 *     - c[m, n] = gelu(sum[k in K by 64](a[m, k] * b[n, k]))
 *
 *     grid: {m: M by 128, n: N by 128, part: P}
 *     - parts[part, m, n] = sum[k in part * SPAN..min(K, part * SPAN + SPAN) by 64](...)
 *
 *     grid: {m: M by 4, n: N by 128}
 *     - c[m, n] = gelu(sum[part in P by 8](parts[part, m, n]))
 *
 * A loop that only adds to locals is split as a sum is. A reduction that needs an earlier one, as a
 * softmax's sum needs its maximum, starts a further *round*, which is a pass of its own. Each later
 * pass simply does the earlier statements again, but for their stores, which are left to the last.
 * So none is looked at beyond a store that the pass reads back, or that is in a loop or branch.
 *
 * The last pass is spread over more blocks too, where no position can tell: a loop of stores at
 * its end, or at that of an arm of its last branch, is shared out as the reductions were. With no
 * such loop, its tiles shrink. */
#include "generator/program/splitter.h"

/* The grid is the spec's, and then the parts. */
static AxisList grid_with_parts(Draft *draft) {
    const Splitter *splitter = draft->splitter;
    AxisList grid = copy_axes(&draft->copier, splitter->pass->grid);
    VEC_PUSH(splitter->maker.arena, &grid, new_axis(&splitter->maker, "part", splitter->count, 0));
    draft->part = make_axis(&splitter->maker, VEC_LAST(grid));
    return grid;
}

static void add_round(const Splitter *splitter, Schedule *schedule, int round, Schedule keys) {
    Arena *arena = splitter->maker.arena;
    Draft draft = start_draft(splitter);
    AxisList grid = grid_with_parts(&draft);
    add_parts(&draft, round);
    StatementList stores = store_parts(&draft, round);
    FOR_EACH (const Statement *const, store, stores)
        VEC_PUSH(arena, &draft.body, *store);
    add_pass(schedule, &draft, round ? string_format(arena, "parts%d", round + 1) : "parts",
             (Pass){.grid = grid}, keys);
}

/* Gives the join small tiles, long where the stores are contiguous. */
static void shrink_tiles(Draft *draft) {
    enum { FIXED, CONTIGUOUS, OTHER, KINDS };
    const Splitter *splitter = draft->splitter;
    const Axis *along = contiguous_axis(splitter->maker.arena, splitter->pass);
    Nodes nodes = uncut_nodes(splitter, NULL);
    int64_t room = LOADED_AT_ONCE / MOST_PARTS_AT_ONCE;
    for (int kind = 0; kind < KINDS; kind++) {
        FOR_EACH (const Axis *const, each, splitter->pass->grid) {
            const Axis *axis = *each;
            bool is_free = is_pointwise(&nodes, axis) && positions_are_apart(&nodes, axis);
            if (!axis->tile || kind != (!is_free ? FIXED : axis == along ? CONTIGUOUS : OTHER))
                continue;
            Axis *copy = (Axis *)declare_axis(&draft->copier, axis);
            int64_t tile = joining_tile(axis, kind == CONTIGUOUS, &room);
            copy->tile = is_free ? tile : axis->tile;
        }
    }
}

/* The first block makes all other stores, and runs an arm that has no such loop by itself. */
static void share_loops(Draft *draft, StoringLoops shared) {
    const Maker *maker = &draft->splitter->maker;
    const Expr *is_first = make_with(maker, OP_EQ, draft->part, 0);
    draft->body = mask_stores(maker, draft->body, is_first);
    for (int i = 0; i < COUNT_OF(shared.loops); i++) {
        if (shared.loops[i])
            declare_part(draft, &draft->copier, shared.loops[i]->axis);
    }
    Statement *copy = copy_statement(&draft->copier, shared.statement);
    StatementList *arms[] = {&copy->body, &copy->otherwise};
    for (int i = 0; i < COUNT_OF(arms); i++) {
        if (shared.loops[i] || !arms[i]->count)
            continue;
        Statement alone = {STATEMENT_IF, .condition = is_first, .body = *arms[i]};
        *arms[i] = (StatementList){0};
        VEC_PUSH(maker->arena, arms[i], new_statement(maker, alone));
    }
    VEC_PUSH(maker->arena, &draft->body, copy);
}

static void add_join(const Splitter *splitter, Schedule *schedule, Schedule keys) {
    StoringLoops loops = find_storing_loops(splitter);
    const Statement *shared = loops.statement;
    Draft draft = start_draft(splitter);
    if (!shared)
        shrink_tiles(&draft);
    AxisList grid =
        shared ? grid_with_parts(&draft) : copy_axes(&draft.copier, splitter->pass->grid);
    for (int i = 0; i < splitter->pass->body.count; i++) {
        if (splitter->pass->body.items[i] == shared)
            share_loops(&draft, loops);
        else
            add_joined(&draft, i, NULL);
    }
    Schedule own = joining_keys(&draft, keys);
    own.warps = shared ? keys.warps : own.warps;
    own.registers = shared ? keys.registers : own.registers;
    add_pass(schedule, &draft, "join", (Pass){.grid = grid}, own);
}

static bool split_pass(Arena *arena, Schedule *schedule, const Pass *pass, const Schedule *keys) {
    Splitter splitter = find_cuts(arena, pass);
    if (!splitter.cuts.count)
        return false;
    splitter.count = make_with(&splitter.maker, OP_MAX, keys->splits, 1);
    if (keys->whole_tiles) {
        split_tail(&splitter, schedule, keys);
        return true;
    }
    add_scratch(&splitter, &schedule->program);
    for (int round = 0; round < splitter.rounds; round++)
        add_round(&splitter, schedule, round, *keys);
    add_join(&splitter, schedule, *keys);
    return true;
}

bool split_reductions(Arena *arena, Schedule *schedule) {
    const Schedule *written = arena_copy(arena, schedule, sizeof *schedule);
    /* Other schedules may share these lists, so the first push must copy them. */
    schedule->program.scratch.capacity = schedule->program.scratch.count;
    schedule->of_passes.count = schedule->of_passes.capacity = 0;
    schedule->program.passes.count = schedule->program.passes.capacity = 0;
    FOR_EACH (const Schedule *const, keys, written->of_passes)
        VEC_PUSH(arena, &schedule->of_passes, arena_copy(arena, *keys, sizeof **keys));
    FOR_EACH (const Pass *const, pass, written->program.passes) {
        const Schedule *keys = schedule_of_pass(written, *pass);
        if (keys->splits && split_pass(arena, schedule, *pass, keys))
            schedule->unsplit = &written->program;
        else
            VEC_PUSH(arena, &schedule->program.passes, *pass);
    }
    FOR_EACH (const Schedule *const, keys, schedule->of_passes)
        ((Schedule *)*keys)->program = schedule->program;
    return schedule->unsplit;
}
