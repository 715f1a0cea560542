/* Finds stores at which blocks meet. There are three kinds:
 *
 *     y[n] += x[m, n]          an update without `atomic`, which loses some of the updates
 *     y[0] = sum[i](x[i])      a reduction over one tile of the grid, stored as if it were whole
 *     y[0] = x[t]              plain stores of different values, of which the format lets one win
 *
 * Each needs a witness (see witness.h), so a store that one block alone reaches is never reported.
 * The first two are errors where the witness is proof, and warnings where it rests on data, as in
 * `w[id[t]] += g[t]`, or on a size that the caller may never pass, as in `c[m * PITCH + n] += v`.
 * Races between different statements are left to the sanitizer. */
#include "generator/frontend/spec.h"
#include "generator/frontend/typer.h"
#include "generator/frontend/witness.h"

enum { TRACKED_AXES = 64, SEARCH_STEPS = 1000000 };

/* What a value depends on. Bit n of a mask is for the grid's nth axis. */
typedef struct Sources {
    uint64_t follows; /* It differs from block to block along these. */
    uint64_t gathers; /* It comes from a load whose subscripts follow these. */
    uint64_t reduces; /* It comes from a reduction over one tile of these. */
    bool sized;       /* It mentions a dim or a scalar. */
    bool unsettled;   /* It reads a local that is assigned more than once. */
} Sources;

/* Of what a block keeps in shared memory, or finds with an atomic. */
static const Sources own_to_block = {.follows = UINT64_MAX, .unsettled = true};

typedef struct LocalSources {
    Sources sources;
    int nesting; /* of its declaration */
} LocalSources;

typedef struct Checker {
    Typer *typer;
    Path path;
    Map memo;        /* the Sources of each Expr, and the LocalSources of each Local */
    Sources control; /* of the conditions and ranges round the statement at hand */
    int nesting;
} Checker;

/* ---- What values depend on ---- */

static void merge(Sources *into, Sources more) {
    into->follows |= more.follows;
    into->gathers |= more.gathers;
    into->reduces |= more.reduces;
    into->sized |= more.sized;
    into->unsettled |= more.unsettled;
}

static uint64_t grid_bit(const Checker *checker, const Axis *axis) {
    for (int i = 0; i < checker->path.grid_rank && i < TRACKED_AXES; i++) {
        if (checker->path.axes.items[i] == axis)
            return (uint64_t)1 << i;
    }
    return 0;
}

static Sources sources_of(Checker *checker, const Expr *expr);

/* An axis between loaded ends does not count as gathered: such ranges, like the rows of a sparse
 * matrix, usually lie apart. */
static Sources axis_sources(Checker *checker, const Axis *axis) {
    Sources low = sources_of(checker, axis->low), high = sources_of(checker, axis->high);
    return (Sources){grid_bit(checker, axis) | low.follows | high.follows, .sized = low.sized,
                     .unsettled = low.unsettled || high.unsettled};
}

/* Only a subscript that tells blocks apart can fail to do so at some size. */
static Sources access_sources(Checker *checker, const Access *access) {
    Sources all = {0};
    int rank = access->subscripts.count;
    for (int i = 0; i < rank + access->field_indices.count; i++) {
        Sources one = sources_of(checker, i < rank ? access->subscripts.items[i]
                                                   : access->field_indices.items[i - rank].index);
        one.sized &= one.follows != 0;
        merge(&all, one);
    }
    return all;
}

static Sources sources_of(Checker *checker, const Expr *expr) {
    const Sources *known = map_get_pointer(&checker->memo, expr);
    if (known)
        return *known;
    Sources sources = {.sized = expr->kind == EXPR_PARAM || expr->kind == EXPR_SMS};
    if (expr->axis) {
        sources = axis_sources(checker, expr->axis);
    } else if (expr->local) {
        sources = ((const LocalSources *)map_get_pointer(&checker->memo, expr->local))->sources;
        FOR_EACH (const Expr *const, subscript, expr->subscripts)
            merge(&sources, sources_of(checker, *subscript));
    } else if (expr->kind == EXPR_LOAD && expr->access->tensor->kind == PARAM_SHARED) {
        sources = own_to_block;
    } else if (expr->kind == EXPR_LOAD) {
        sources = access_sources(checker, expr->access);
        sources.gathers = sources.follows;
    }
    for (int i = 0; i < COUNT_OF(expr->operands) && expr->operands[i]; i++)
        merge(&sources, sources_of(checker, expr->operands[i]));
    FOR_EACH (const Binder, binder, expr->binders) {
        merge(&sources, axis_sources(checker, binder->axis));
        sources.reduces |= expr->kind == EXPR_REDUCE ? grid_bit(checker, binder->axis) : 0;
    }
    map_put_pointer(&checker->memo, expr,
                    arena_copy(checker->path.arena, &sources, sizeof sources));
    return sources;
}

static void note_assignment(Checker *checker, const Statement *statement) {
    Sources sources =
        statement->kind == STATEMENT_ATOMIC ? own_to_block : sources_of(checker, statement->value);
    const LocalUse *use = map_get_pointer(&checker->path.locals, statement->local);
    sources.unsettled |= use->reassigned;
    LocalSources *local = map_get_pointer(&checker->memo, statement->local);
    if (!local) {
        local = NEW(checker->path.arena, LocalSources);
        local->nesting = checker->nesting;
        map_put_pointer(&checker->memo, statement->local, local);
    }
    if (statement->condition || checker->nesting > local->nesting) {
        merge(&sources, local->sources);
        sources.follows |= checker->control.follows;
        sources.gathers |= checker->control.gathers;
    }
    local->sources = sources;
}

/* ---- One store ---- */

/* Such as `max(y[0], 1)`, which gives the same however often it is applied. */
static bool is_idempotent(const Expr *value) {
    while (expr_is(value, OP_CAST))
        value = value->operands[0];
    return value->kind == EXPR_LOAD || expr_is(value, OP_MAX) || expr_is(value, OP_MIN) ||
           expr_is(value, OP_AND) || expr_is(value, OP_OR);
}

/* The grid axes that are subscripts as they stand, which is the usual way to keep blocks apart. */
static uint64_t bare_axes(const Checker *checker, const Access *access) {
    uint64_t bare = 0;
    FOR_EACH (const Expr *const, subscript, access->subscripts)
        bare |= (*subscript)->axis ? grid_bit(checker, (*subscript)->axis) : 0;
    return bare;
}

typedef enum Kind { KIND_UPDATE, KIND_REDUCTION, KIND_PLAIN } Kind;

typedef struct Collision {
    Kind kind;
    const Statement *store;
    const char *axis, *witness;
    bool on_data, on_sizes;
} Collision;

static bool is_proof(const Collision *found) {
    return found->kind != KIND_PLAIN && !found->on_data && !found->on_sizes;
}

static void report(Typer *typer, Collision found) {
    Arena *arena = typer->job.arena;
    const char *target = access_text(arena, found.store->access), *axis = found.axis;
    bool certain = is_proof(&found);
    const char *message =
        found.kind == KIND_UPDATE
            ? string_format(arena,
                            "blocks along the grid axis %s %s %s at once without `atomic`, which "
                            "loses updates",
                            axis, certain ? "update" : "may update", target)
        : found.kind == KIND_REDUCTION
            ? string_format(arena,
                            "each block reduces only its own tile of the grid axis %s, and several "
                            "%s to %s",
                            axis, certain ? "store" : "may store", target)
            : string_format(
                  arena,
                  "every block along the grid axis %s stores to %s, and any one of them may win",
                  axis, target);
    if (certain)
        typer_fail(typer, found.store->location, "%s", message);
    else
        report_warning(typer->job.diagnostics, found.store->location, "%s", message);
    if (found.kind == KIND_PLAIN)
        TYPER_HINT(typer,
                   "subscript it by %s, add to it with `atomic`, or choose one block with `if`",
                   axis);
    else
        TYPER_HINT(typer,
                   "to add, write `atomic %s += ...` on an `inout` tensor; or take %s out of the "
                   "grid and reduce over "
                   "`%s in RANGE by TILE`; or store each block's part to scratch for a second pass",
                   target, axis, axis);
    if (found.kind != KIND_PLAIN && !found.on_data)
        TYPER_HINT(typer, "%s meet there%s", found.witness,
                   *found.witness == 'w' ? "; if such sizes never occur, say so under `require`"
                                         : "");
}

static void check_store(Checker *checker, const Statement *store) {
    Path *path = &checker->path;
    uint64_t bare = bare_axes(checker, store->access);
    Sources value = sources_of(checker, store->value);
    Sources target = access_sources(checker, store->access), control = checker->control;
    bool updates = store_is_update(path->arena, store);
    Collision worst = {.kind = KIND_PLAIN};
    for (int i = 0; i < path->grid_rank && i < TRACKED_AXES && !is_proof(&worst); i++) {
        uint64_t bit = (uint64_t)1 << i, choosers = target.follows | control.follows;
        Collision found = {KIND_PLAIN, store, .axis = path->axes.items[i]->name};
        if (updates && (value.follows & bit || !is_idempotent(store->value)))
            found.kind = KIND_UPDATE;
        else if (value.reduces & bit)
            found.kind = KIND_REDUCTION;
        else if (!(value.follows & bit) || choosers & bit)
            continue;
        if (bare & bit)
            continue;
        /* The blocks differ along other axes only where this one alone may not be enough. */
        uint64_t free = choosers & bit ? ~bare : 0, differing = free | bit;
        Witness witness = find_witness(path, store->access, i, free);
        Sources assumed = {0};
        FOR_EACH (const Expr *const, expr, witness.unknown)
            merge(&assumed, sources_of(checker, *expr));
        found.witness = witness.text;
        found.on_data = assumed.follows & differing || assumed.unsettled;
        found.on_sizes = target.sized && target.follows & bit;
        bool scatters = found.kind == KIND_UPDATE && (target.gathers | control.gathers) & bit;
        if (witness.text && (!found.on_data || scatters) && (!worst.witness || is_proof(&found)))
            worst = found;
    }
    if (worst.witness)
        report(checker->typer, worst);
}

/* ---- The walk ---- */

static void check_statements(Checker *checker, const StatementList *statements);

static void assume(Checker *checker, const Expr *condition, bool holds) {
    VEC_PUSH(checker->path.arena, &checker->path.conditions, (PathCondition){condition, holds});
    merge(&checker->control, sources_of(checker, condition));
}

static void check_statement(Checker *checker, const Statement *statement) {
    Path *path = &checker->path;
    if (statement->kind == STATEMENT_FOR) {
        VEC_PUSH(path->arena, &path->axes, statement->axis);
        merge(&checker->control, axis_sources(checker, statement->axis));
    }
    if (statement->condition)
        assume(checker, statement->condition, true);
    if (statement->local)
        note_assignment(checker, statement);
    if (statement->kind == STATEMENT_STORE && statement->access->tensor->kind != PARAM_SHARED)
        check_store(checker, statement);
    checker->nesting++;
    check_statements(checker, &statement->body);
    if (statement->kind == STATEMENT_IF)
        VEC_LAST(path->conditions).holds = false;
    check_statements(checker, &statement->otherwise);
    checker->nesting--;
}

static void check_statements(Checker *checker, const StatementList *statements) {
    Path *path = &checker->path;
    int axes = path->axes.count, conditions = path->conditions.count;
    Sources control = checker->control;
    for (int i = 0; i < statements->count && !checker->typer->stopped; i++) {
        check_statement(checker, statements->items[i]);
        path->axes.count = axes;
        path->conditions.count = conditions;
        checker->control = control;
    }
}

/* Notes how each local is assigned. True if some store lacks one of the grid's axes as a bare
 * subscript; most passes have none, and need no more checking. */
static bool survey_statements(Checker *checker, const StatementList *statements) {
    Path *path = &checker->path;
    uint64_t all = path->grid_rank < TRACKED_AXES ? ((uint64_t)1 << path->grid_rank) - 1 : ~0ULL;
    bool suspect = false;
    FOR_EACH (const Statement *const, item, *statements) {
        const Statement *statement = *item;
        LocalUse use = {statement->value, statement->kind == STATEMENT_ATOMIC};
        if (statement->declares)
            map_put_pointer(&path->locals, statement->local,
                            arena_copy(path->arena, &use, sizeof use));
        else if (statement->kind == STATEMENT_ASSIGN)
            ((LocalUse *)map_get_pointer(&path->locals, statement->local))->reassigned = true;
        suspect |=
            statement->kind == STATEMENT_STORE && bare_axes(checker, statement->access) != all;
        suspect |= survey_statements(checker, &statement->body);
        suspect |= survey_statements(checker, &statement->otherwise);
    }
    return suspect;
}

/* The sides of an `and` are easier to meet one at a time. */
static void require(Path *path, const Expr *condition) {
    if (expr_is(condition, OP_AND) && path->assumed.count < LIMIT_PARAMS) {
        require(path, condition->operands[0]);
        require(path, condition->operands[1]);
    } else {
        VEC_PUSH(path->arena, &path->assumed, condition);
    }
}

static void check_program(Typer *typer, const Kernel *kernel, const Program *program,
                          const Expr *when, int *steps_left) {
    FOR_EACH (const Pass *const, pass, program->passes) {
        Arena arena = {0};
        Checker checker = {typer,
                           {&arena, kernel, .grid_rank = (*pass)->grid.count,
                            .locals.arena = &arena, .steps_left = *steps_left},
                           .memo.arena = &arena};
        Path *path = &checker.path;
        FOR_EACH (const Requirement, requirement, kernel->requirements)
            require(path, requirement->condition);
        if (when)
            require(path, when);
        FOR_EACH (const Axis *const, axis, (*pass)->grid)
            VEC_PUSH(&arena, &path->axes, *axis);
        FOR_EACH (const Axis *const, axis, (*pass)->axes)
            VEC_PUSH(&arena, &path->axes, *axis);
        if (survey_statements(&checker, &(*pass)->body))
            check_statements(&checker, &(*pass)->body);
        *steps_left = path->steps_left;
        arena_release(&arena);
    }
}

void typer_check_races(Typer *typer, const Kernel *kernel) {
    int steps_left = SEARCH_STEPS;
    /* The last schedule assumes least, so its witnesses are the plainest. */
    for (int i = kernel->schedules.count - 1; i >= 0 && !typer->job.failures; i--) {
        const Schedule *schedule = &kernel->schedules.items[i];
        if (schedule == &VEC_LAST(kernel->schedules) ||
            schedule->program.passes.items != VEC_LAST(kernel->schedules).program.passes.items)
            check_program(typer, kernel, &schedule->program, schedule->when, &steps_left);
    }
    if (kernel->reference)
        check_program(typer, kernel, kernel->reference, NULL, &steps_left);
}
