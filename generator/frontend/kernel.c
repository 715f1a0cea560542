/* Types a variant as a whole: its signature once, and its passes for each set of tile sizes that
 * its schedules choose. Schedules with the same sizes share one program. */
#include "generator/frontend/typer.h"
#include "generator/target/target.h"

#include <inttypes.h>

typedef enum ScheduleKey {
    SCHEDULE_TARGET,
    SCHEDULE_WHEN,
    SCHEDULE_WARPS,
    SCHEDULE_STAGES,
    SCHEDULE_ENGINE,
    SCHEDULE_PERSISTENT,
    SCHEDULE_CLUSTER,
    SCHEDULE_BAND,
    SCHEDULE_FAST_FP8,
    SCHEDULE_REGISTERS,
    SCHEDULE_PINGPONG,
    SCHEDULE_SPLITS,
    SCHEDULE_AUTO,
    SCHEDULE_KEY_COUNT
} ScheduleKey;

const char *const document_schedule_keys[SCHEDULE_KEY_COUNT + 1] = {
    "target", "when",     "warps",     "stages",   "engine", "persistent", "cluster",
    "band",   "fast_fp8", "registers", "pingpong", "splits", "auto"};

const char *const document_engines[] = {"auto", "direct", "fma",     "wmma",
                                        "mma",  "wgmma",  "tcgen05", NULL};

/* ---- The keys of a schedule ---- */

/* Which of some words a key is set to, directly or through defines; or -1. */
static int key_word(Typer *typer, const Definition *setting, const char *const *words) {
    const Syntax *value = setting->value;
    for (int steps = 0; value->kind == SYNTAX_NAME && steps < LIMIT_ITEMS; steps++) {
        int index = word_index(words, value->name);
        const Binding *define = typer_lookup(typer, value->name);
        if (index >= 0)
            return index;
        if (!define || define->kind != BINDING_DEFINE)
            break;
        typer_note_use(typer, define);
        value = define->definition->value;
    }
    if (value->kind != SYNTAX_BAD) {
        const char *text = syntax_text(typer->job.arena, value);
        typer_fail(typer, value->location, "unknown %s `%s`", setting->name.text, text);
        job_hint_list(&typer->job, words);
    }
    return -1;
}

static const char *key_target(Typer *typer, const Definition *setting) {
    const char **names = NEW_ARRAY(typer->job.arena, const char *, target_count + 1);
    for (int i = 0; i < target_count; i++)
        names[i] = targets[i].name;
    int index = key_word(typer, setting, names);
    return index < 0 ? NULL : names[index];
}

static int key_number(Typer *typer, const Definition *setting, int least, int most,
                      bool power_of_two) {
    const char *what = string_format(typer->job.arena, "`%s`", setting->name.text);
    int64_t number;
    if (!typer_constant_integer(typer, typer_value_in(typer, &context_constant, setting->value),
                                what, &number))
        return 0;
    if (number >= least && number <= most && !(power_of_two && number & (number - 1)))
        return (int)number;
    typer_fail(typer, setting->value->location, "%s must be %sfrom %d to %d, but is %" PRId64, what,
               power_of_two ? "a power of two " : "", least, most, number);
    return 0;
}

bool typer_constant_flag(Typer *typer, const char *key, const Syntax *value) {
    const Expr *flag = typer_alone(typer, typer_value_in(typer, &context_constant, value));
    if (flag && flag->type != TYPE_BOOL)
        typer_fail(typer, value->location, "`%s` must be true or false", key);
    return flag && flag->constant.integer;
}

static bool key_flag(Typer *typer, const Definition *setting) {
    return typer_constant_flag(typer, setting->name.text, setting->value);
}

static void refuse_schedule_key(Typer *typer, Name key) {
    const Binding *binding = typer_lookup(typer, key.text);
    typer_fail(typer, key.location, "`%s` is neither one of `tiles` nor a key of a schedule",
               key.text);
    if (binding) {
        TYPER_HINT(typer, "it is %s; a schedule can set only the names under `tiles`",
                   binding_noun(binding));
        return;
    }
    if (habit_hint(&typer->job, HABIT_KEY, key.text))
        return;
    const char **names =
        NEW_ARRAY(typer->job.arena, const char *, typer->tiles.count + SCHEDULE_KEY_COUNT + 1);
    for (int i = 0; i < typer->tiles.count; i++)
        names[i] = typer->tiles.items[i]->name.text;
    memcpy((void *)(names + typer->tiles.count), (const void *)document_schedule_keys,
           sizeof document_schedule_keys);
    job_hint_choices(&typer->job, key.text, names);
}

static void set_schedule_key(Typer *typer, Schedule *schedule, const Definition *setting) {
    enum { MOST_WARPS = 32, MOST_STAGES = 32, MOST_CLUSTER = 16, MOST_BAND = 65536 };
    switch (word_index(document_schedule_keys, setting->name.text)) {
    case SCHEDULE_TARGET: schedule->target = key_target(typer, setting); break;
    case SCHEDULE_WHEN:
        schedule->when =
            typer_condition(typer, typer_value_in(typer, &context_when, setting->value));
        schedule->when_text = syntax_text(typer->job.arena, setting->value);
        break;
    case SCHEDULE_WARPS: schedule->warps = key_number(typer, setting, 1, MOST_WARPS, true); break;
    case SCHEDULE_STAGES:
        schedule->stages = key_number(typer, setting, 1, MOST_STAGES, false);
        break;
    case SCHEDULE_ENGINE: {
        int engine = key_word(typer, setting, document_engines);
        schedule->engine = engine < 0 ? ENGINE_AUTO : (Engine)engine;
        break;
    }
    case SCHEDULE_PERSISTENT: schedule->persistent = key_flag(typer, setting) ? 1 : -1; break;
    case SCHEDULE_PINGPONG: schedule->pingpong = key_flag(typer, setting) ? 1 : -1; break;
    case SCHEDULE_CLUSTER:
        schedule->cluster = key_number(typer, setting, 1, MOST_CLUSTER, true);
        break;
    case SCHEDULE_BAND: schedule->band = key_number(typer, setting, 1, MOST_BAND, false); break;
    case SCHEDULE_FAST_FP8: schedule->fast_fp8 = key_flag(typer, setting); break;
    case SCHEDULE_REGISTERS:
        schedule->registers = key_number(typer, setting, FEWEST_REGISTERS, MOST_REGISTERS, false);
        break;
    case SCHEDULE_SPLITS:
        schedule->splits = typer_integer(
            typer, typer_value_in(typer, &context_splits, setting->value), "`splits`");
        schedule->splits_text = syntax_text(typer->job.arena, setting->value);
        break;
    case SCHEDULE_AUTO: schedule->automatic = key_flag(typer, setting); break;
    default: refuse_schedule_key(typer, setting->name); break;
    }
}

/* ---- Programs ---- */

static void check_outputs(Typer *typer, const Kernel *kernel, const Location *reference) {
    FOR_EACH (const Param *const, param, kernel->params) {
        if ((*param)->kind != PARAM_OUT || typer_lookup(typer, (*param)->name)->stored)
            continue;
        /* A local that nothing reads is the likelier mistake, and the better place to point at. */
        const Binding *misspelt = NULL;
        FOR_EACH (Binding *, local, typer->locals) {
            Suggestion suggestion = {.written = (*local)->name.text};
            suggestion_offer(&suggestion, (*param)->name);
            if (!misspelt && suggestion.best && !(*local)->declaration->read)
                misspelt = *local;
        }
        if (misspelt) {
            typer_fail(typer, misspelt->name.location,
                       "the local `%s` is never read, and the `out` tensor `%s` is never stored",
                       misspelt->name.text, (*param)->name);
            TYPER_HINT(typer, "did you mean `%s`?", (*param)->name);
        } else {
            typer_fail(typer, reference ? *reference : (*param)->location,
                       "`%s` is `out`, but %s never stores to it", (*param)->name,
                       reference ? "the reference" : "the kernel");
        }
    }
}

static const ScheduleSyntax *keys_of_pass(const ScheduleSyntax *schedule, const char *pass) {
    for (int i = 0; schedule && pass && i < schedule->of_passes.count; i++) {
        if (strcmp(schedule->of_passes.items[i].pass.text, pass) == 0)
            return &schedule->of_passes.items[i];
    }
    return NULL;
}

/* Scratch is shared by the passes, so they must agree on the tile sizes in its shapes. */
static const Pass *type_retiled_pass(Typer *typer, const PassSyntax *syntax,
                                     const ScheduleSyntax *schedule, const ScheduleSyntax *own) {
    TileSizes common = typer_choose_tiles(typer, schedule, NULL);
    TileSizes tiles = typer_choose_tiles(typer, schedule, own);
    for (int i = 0; i < tiles.count; i++) {
        if (!typer->tiles.items[i]->sizes_scratch || tiles.items[i].size == common.items[i].size)
            continue;
        typer_fail(typer, own->location,
                   "`%s` is in the shape of scratch, so one pass cannot have its own",
                   tiles.items[i].name);
        TYPER_HINT(typer, "set it for the whole schedule, or give `%s` a tile size of another name",
                   own->pass.text);
    }
    const Pass *pass = typer_pass(typer, syntax);
    typer_choose_tiles(typer, schedule, NULL);
    return pass;
}

/* `schedule` is NULL for the reference. */
static Program type_program(Typer *typer, const Kernel *kernel, const PassSyntaxList *passes,
                            const ScheduleSyntax *schedule) {
    FOR_EACH (const Param *const, param, kernel->params)
        typer_lookup(typer, (*param)->name)->stored = false;
    int mark = typer->scope.count;
    Program program = {.scratch = typer_scratch(typer)};
    FOR_EACH (const PassSyntax, syntax, *passes) {
        if (syntax->when && !typer_constant_flag(typer, "when", syntax->when))
            continue;
        const ScheduleSyntax *own = keys_of_pass(schedule, syntax->name.text);
        const Pass *pass = own && own->tiles.count ? type_retiled_pass(typer, syntax, schedule, own)
                                                   : typer_pass(typer, syntax);
        VEC_PUSH(typer->job.arena, &program.passes, pass);
    }
    if (passes->count && !program.passes.count && !typer->job.failures)
        typer_fail(typer, VEC_LAST(*passes).when->location, "`when` is false for every pass");
    typer_end_scope(typer, mark);
    if (!typer->job.failures)
        check_outputs(typer, kernel,
                      passes == &typer->document->reference ? &passes->items[0].name.location
                                                            : NULL);
    return program;
}

static bool have_same_tiles(const Schedule *a, const Schedule *b) {
    bool same = true;
    for (int i = 0; i < a->tiles.count; i++)
        same &= a->tiles.items[i].size == b->tiles.items[i].size;
    return same;
}

static bool retiles_a_pass(const Schedule *schedule) {
    bool retiles = false;
    FOR_EACH (const Schedule *const, own, schedule->of_passes)
        retiles |= !have_same_tiles(*own, schedule);
    return retiles;
}

static const Schedule *schedule_with_same_tiles(const Kernel *kernel, const Schedule *schedule) {
    FOR_EACH (const Schedule, earlier, kernel->schedules) {
        if (have_same_tiles(earlier, schedule) && !retiles_a_pass(earlier) &&
            !retiles_a_pass(schedule))
            return earlier;
    }
    return NULL;
}

static void check_pass_name(Typer *typer, Name name) {
    const PassSyntaxList *passes = &typer->document->passes;
    const char **names = NEW_ARRAY(typer->job.arena, const char *, passes->count + 1);
    int count = 0;
    FOR_EACH (const PassSyntax, pass, *passes) {
        if (pass->name.text)
            names[count++] = pass->name.text;
    }
    if (word_index(names, name.text) >= 0)
        return;
    typer_fail(typer, name.location,
               "in a schedule, only the name of a pass takes a map, and `%s` is not one",
               name.text);
    if (count)
        job_hint_choices(&typer->job, name.text, names);
    else
        TYPER_HINT(typer, "this kernel has one pass, so put its keys in the schedule itself");
}

static void set_keys(Typer *typer, Schedule *schedule, TileSizes tiles,
                     const ScheduleSyntax *syntax) {
    schedule->location = syntax->location;
    schedule->tiles.items = tiles.items;
    schedule->tiles.count = schedule->tiles.capacity = tiles.count;
    FOR_EACH (const Definition *const, setting, syntax->keys)
        set_schedule_key(typer, schedule, *setting);
}

/* The first dim under `invariant` that a host expression mentions, or NULL. */
static const Param *invariant_dim_in(const Kernel *kernel, const Expr *expr, Map *seen) {
    if (!expr || map_get_bytes(seen, (const void *)&expr, sizeof(const Expr *)))
        return NULL;
    map_put_bytes(seen, (const void *)&expr, sizeof(const Expr *), seen);
    const Param *found = param_is_invariant(kernel, expr->param) ? expr->param : NULL;
    for (int i = 0; !found && i < COUNT_OF(expr->operands); i++)
        found = invariant_dim_in(kernel, expr->operands[i], seen);
    return found;
}

/* Two schedules may add in different orders, so the choice cannot rest on an invariant dim. */
static bool keeps_invariants(Typer *typer, const Schedule *schedule) {
    const Param *dim =
        invariant_dim_in(typer->kernel, schedule->when, &(Map){.arena = typer->job.arena});
    if (!dim)
        return true;
    report_warning(typer->job.diagnostics, schedule->when->location,
                   "this schedule is left out, as its `when` depends on the invariant dim `%s`",
                   dim->name);
    TYPER_HINT(typer, "schedules may round differently: remove it, or take `%s` out of `invariant`",
               dim->name);
    return false;
}

static void check_splits(Typer *typer, const Schedule *schedule) {
    const Param *dim =
        invariant_dim_in(typer->kernel, schedule->splits, &(Map){.arena = typer->job.arena});
    if (dim)
        typer_fail(
            typer, schedule->splits->location,
            "`splits` changes the order of a sum, so it cannot depend on the invariant dim `%s`",
            dim->name);
}

static void type_schedule(Typer *typer, Kernel *kernel, const ScheduleSyntax *syntax) {
    Arena *arena = typer->job.arena;
    Schedule schedule = {.automatic = syntax->implied};
    set_keys(typer, &schedule, typer_choose_tiles(typer, syntax, NULL), syntax);
    FOR_EACH (Binding *const, tile, typer->tiles)
        schedule.automatic &= !(*tile)->setting && !typer->tile_overrides;
    schedule.conditional = schedule.when || schedule.target;
    if (expr_is_constant(schedule.when)) {
        if (!schedule.when->constant.integer)
            return;
        schedule.when = NULL;
        schedule.when_text = NULL;
    }
    if (!keeps_invariants(typer, &schedule))
        return;
    check_splits(typer, &schedule);
    int count = syntax->of_passes.count;
    Schedule *own = NEW_ARRAY(arena, Schedule, count);
    for (int i = 0; i < count; i++) {
        const ScheduleSyntax *keys = &syntax->of_passes.items[i];
        check_pass_name(typer, keys->pass);
        own[i] = schedule;
        own[i].of_passes.count = 0;
        own[i].pass = keys->pass.text;
        set_keys(typer, &own[i], typer_choose_tiles(typer, syntax, keys), keys);
        if (own[i].splits != schedule.splits)
            check_splits(typer, &own[i]);
        VEC_PUSH(arena, &schedule.of_passes, &own[i]);
    }
    if (count)
        typer_choose_tiles(typer, syntax, NULL);
    /* After a mistake, other tile sizes would only find it again. */
    const Schedule *alike = typer->job.failures && kernel->schedules.count
                                ? kernel->schedules.items
                                : schedule_with_same_tiles(kernel, &schedule);
    schedule.program =
        alike ? alike->program : type_program(typer, kernel, &typer->document->passes, syntax);
    for (int i = 0; i < count; i++)
        own[i].program = schedule.program;
    VEC_PUSH(arena, &kernel->schedules, schedule);
}

/* Adds a copy of the last schedule for each tiling that the spec can be typed with. */
static void type_tilings(Typer *typer, Kernel *kernel) {
    Job job = typer->job;
    int locals = typer->locals.count, terms_left = typer->terms_left;
    Schedule last = kernel->schedules.items[--kernel->schedules.count];
    for (int i = 0; i < typer->tiling_count; i++) {
        int count = kernel->schedules.count;
        typer->job.diagnostics = &(Diagnostics){.text.arena = job.arena};
        typer->tile_overrides = &typer->tilings[i];
        type_schedule(typer, kernel, &VEC_LAST(typer->document->schedules));
        if (typer->job.failures)
            kernel->schedules.count = count;
        else
            VEC_LAST(kernel->schedules).chosen = true;
        typer->job = job;
        typer->stopped = false;
        typer->terms_left = terms_left;
    }
    typer->tile_overrides = NULL;
    typer->locals.count = locals;
    VEC_PUSH(job.arena, &kernel->schedules, last);
}

/* ---- The variant ---- */

void typer_require(Typer *typer, const Expr *condition, const char *text, Location location) {
    if (expr_is_never(condition, true))
        typer_fail(typer, location, "`%s` is required, but never holds", text);
    else if (condition && !expr_is_constant(condition))
        VEC_PUSH(typer->job.arena, &typer->kernel->requirements, (Requirement){condition, text});
}

static void type_requirement(Typer *typer, const Syntax *syntax) {
    const Expr *condition = typer_condition(typer, typer_value_in(typer, &context_require, syntax));
    typer_require(typer, condition, syntax_text(typer->job.arena, syntax), syntax->location);
}

/* The dim that a key names, or NULL after a mistake. */
static const Param *named_dim(Typer *typer, const char *key, Name name) {
    const Binding *binding = typer_lookup(typer, name.text);
    if (binding && binding->kind == BINDING_DIM)
        return binding->param;
    typer_fail(typer, name.location, "`%s` takes a dim, and `%s` is not one", key, name.text);
    Suggestion suggestion = typer_suggest(typer, name.text);
    suggestion_hint(&typer->job, &suggestion);
    return NULL;
}

Kernel *typer_signature(Typer *typer) {
    const Spec *spec = typer->spec;
    Kernel *kernel = typer->kernel = NEW(typer->job.arena, Kernel);
    kernel->variant = spec->variants.items[typer->variant];
    kernel->name = kernel->variant
                       ? string_format(typer->job.arena, "%s_%s", spec->name, kernel->variant)
                       : spec->name;
    kernel->doc = typer->document->doc;
    kernel->location = spec->location;
    kernel->params = typer_params(typer);
    FOR_EACH (const RecordSyntax *const, record, typer->document->records)
        typer_name(typer, (*record)->name.text, (*record)->name.location, false);
    typer_list_records(typer, kernel);
    FOR_EACH (const Syntax *const, requirement, typer->document->requirements)
        type_requirement(typer, *requirement);
    FOR_EACH (const Name, name, typer->document->invariant) {
        const Param *dim = named_dim(typer, "invariant", *name);
        if (dim)
            VEC_PUSH(typer->job.arena, &kernel->invariant, dim);
    }
    return kernel;
}

const Kernel *typer_kernel(Typer *typer) {
    const Document *document = typer->document;
    Kernel *kernel = typer_signature(typer);
    if (typer->stopped)
        return NULL;
    for (int i = 0; i < document->schedules.count && !typer->stopped; i++)
        type_schedule(typer, kernel, &document->schedules.items[i]);
    if (document->reference.count) {
        Program reference = type_program(typer, kernel, &document->reference, NULL);
        kernel->reference = arena_copy(typer->job.arena, &reference, sizeof reference);
    }
    if (!typer->job.failures)
        typer_check_races(typer, kernel);
    if (!typer->job.failures && typer->tiling_count)
        type_tilings(typer, kernel);
    if (document->tests_fit_params)
        typer_check_case_keys(typer);
    if (document->batch.text)
        kernel->batch = named_dim(typer, "batch", document->batch);
    return typer->job.failures ? NULL : kernel;
}
