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
    SCHEDULE_KEY_COUNT
} ScheduleKey;

const char *const document_schedule_keys[SCHEDULE_KEY_COUNT + 1] = {
    "target",  "when", "warps",    "stages",    "engine",  "persistent",
    "cluster", "band", "fast_fp8", "registers", "pingpong"};

const char *const document_engines[] = {"auto", "direct", "fma", "wmma", "mma", "wgmma", NULL};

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

static bool constant_flag(Typer *typer, const char *key, const Syntax *value) {
    const Expr *flag = typer_alone(typer, typer_value_in(typer, &context_constant, value));
    if (flag && flag->type != TYPE_BOOL)
        typer_fail(typer, value->location, "`%s` must be true or false", key);
    return flag && flag->constant.integer;
}

static bool key_flag(Typer *typer, const Definition *setting) {
    return constant_flag(typer, setting->name.text, setting->value);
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

static Program type_program(Typer *typer, const Kernel *kernel, const PassSyntaxList *passes) {
    FOR_EACH (const Param *const, param, kernel->params)
        typer_lookup(typer, (*param)->name)->stored = false;
    int mark = typer->scope.count;
    Program program = {.scratch = typer_scratch(typer)};
    FOR_EACH (const PassSyntax, pass, *passes) {
        if (!pass->when || constant_flag(typer, "when", pass->when))
            VEC_PUSH(typer->job.arena, &program.passes, typer_pass(typer, pass));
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

static const Schedule *schedule_with_same_tiles(const Kernel *kernel, const Schedule *schedule) {
    FOR_EACH (const Schedule, earlier, kernel->schedules) {
        int same = 0;
        while (same < schedule->tiles.count &&
               schedule->tiles.items[same].size == earlier->tiles.items[same].size)
            same++;
        if (same == schedule->tiles.count)
            return earlier;
    }
    return NULL;
}

static void type_schedule(Typer *typer, Kernel *kernel, const ScheduleSyntax *syntax) {
    TileSizes tiles = typer_choose_tiles(typer, syntax);
    Schedule schedule = {syntax->location, .tiles = {tiles.items, tiles.count, tiles.capacity}};
    FOR_EACH (const Definition *const, setting, syntax->keys)
        set_schedule_key(typer, &schedule, *setting);
    schedule.conditional = schedule.when || schedule.target;
    if (expr_is_constant(schedule.when)) {
        if (!schedule.when->constant.integer)
            return;
        schedule.when = NULL;
        schedule.when_text = NULL;
    }
    /* After a mistake, other tile sizes would only find it again. */
    const Schedule *alike = typer->job.failures && kernel->schedules.count
                                ? kernel->schedules.items
                                : schedule_with_same_tiles(kernel, &schedule);
    schedule.program =
        alike ? alike->program : type_program(typer, kernel, &typer->document->passes);
    VEC_PUSH(typer->job.arena, &kernel->schedules, schedule);
}

/* ---- The variant ---- */

static void type_requirement(Typer *typer, Kernel *kernel, const Syntax *syntax) {
    Requirement requirement = {
        typer_condition(typer, typer_value_in(typer, &context_require, syntax)),
        syntax_text(typer->job.arena, syntax)};
    if (expr_is_constant(requirement.condition) && !requirement.condition->constant.integer)
        typer_fail(typer, syntax->location, "`%s` is required, but never holds", requirement.text);
    else if (requirement.condition && !expr_is_constant(requirement.condition))
        VEC_PUSH(typer->job.arena, &kernel->requirements, requirement);
}

Kernel *typer_signature(Typer *typer) {
    const Spec *spec = typer->spec;
    Kernel *kernel = NEW(typer->job.arena, Kernel);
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
        type_requirement(typer, kernel, *requirement);
    return kernel;
}

static void check_batch(Typer *typer, Name batch) {
    const Binding *binding = batch.text ? typer_lookup(typer, batch.text) : NULL;
    if (!batch.text || (binding && binding->kind == BINDING_DIM))
        return;
    typer_fail(typer, batch.location, "`batch` takes a dim, and `%s` is not one", batch.text);
    Suggestion suggestion = typer_suggest(typer, batch.text);
    suggestion_hint(&typer->job, &suggestion);
}

const Kernel *typer_kernel(Typer *typer) {
    const Document *document = typer->document;
    Kernel *kernel = typer_signature(typer);
    if (typer->stopped)
        return NULL;
    for (int i = 0; i < document->schedules.count && !typer->stopped; i++)
        type_schedule(typer, kernel, &document->schedules.items[i]);
    if (document->reference.count) {
        Program reference = type_program(typer, kernel, &document->reference);
        kernel->reference = arena_copy(typer->job.arena, &reference, sizeof reference);
    }
    if (!typer->job.failures)
        typer_check_races(typer, kernel);
    if (document->tests_fit_params)
        typer_check_case_keys(typer);
    check_batch(typer, document->batch);
    return typer->job.failures ? NULL : kernel;
}
