/* Scopes, and what names stand for.
 *
 * A spec's names are in one map. A define's arguments and reduction axes are instead on a short
 * list that is searched first, and that is put aside while another define is expanded. So a define
 * sees what is in scope where it is used, but never the private names of the define that uses it.
 */
#include "generator/frontend/typer.h"

#include <inttypes.h>

#define ALWAYS (1U << BINDING_DEFINE | 1U << BINDING_RECORD | 1U << BINDING_ARGUMENT)
#define TILES (1U << BINDING_TILE)
#define DIMS (1U << BINDING_DIM)

const Context context_body = {"a statement", "anything", ~0U, true};
const Context context_param = {"`params`", "dims and constants other than tile sizes", DIMS, false};
const Context context_scratch = {"the shape of scratch", "dims and constants", DIMS | TILES, true};
const Context context_require = {"`require`", "dims, scalars and constants other than tile sizes",
                                 DIMS | 1U << BINDING_SCALAR, false};
const Context context_grid = {"`grid`", "dims and constants", DIMS | TILES, true};
const Context context_when = {"`when`", "dims, constants and types", DIMS | TILES, true};
const Context context_splits = {"`splits`", "dims and constants", DIMS | TILES, true};
const Context context_shared = {"the shape of a shared tensor", "numbers, defines and tile sizes",
                                TILES, false};
const Context context_field = {"a record type", "constants other than tile sizes", 0, false};
const Context context_constant = {"a constant", "numbers, defines and tile sizes", TILES, false};

Value typer_fail(Typer *typer, Location location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_error_list(typer->job.diagnostics, location, format, arguments);
    va_end(arguments);
    /* What is wrong for every variant is reported with the first, and dropped as a repeat here. */
    if (typer->variant > 0)
        TYPER_HINT(typer, "this is in the variant `%s`",
                   typer->spec->variants.items[typer->variant]);
    typer->stopped |= ++typer->job.failures >= LIMIT_FAILURES;
    return value_bad();
}

static int term_budget(const Spec *spec) {
    int share = LIMIT_SPEC_TERMS / spec->variants.count;
    return share < LIMIT_VARIANT_TERMS ? share : LIMIT_VARIANT_TERMS;
}

bool typer_spend(Typer *typer, Location location) {
    if (!typer->stopped && --typer->terms_left < 0) {
        typer_fail(typer, location,
                   "with its defines expanded, this kernel is past the limit of %d terms",
                   term_budget(typer->spec));
        TYPER_HINT(typer, "a define is worked out at each use, and a local only once; a loop with "
                          "`unroll` counts once for each step");
        typer->stopped = true;
    }
    return !typer->stopped;
}

Location typer_location(const Typer *typer, Location location) {
    if (typer->expansion)
        location.used_at = typer->expansion;
    return location;
}

/* ---- Scopes ---- */

const char *binding_noun(const Binding *binding) {
    static const char *const nouns[] = {"a define", "a tile size", "a record type",
                                        "a dim",    "a scalar",    "a tensor",
                                        "an axis",  "a local",     "an argument"};
    return nouns[binding->kind];
}

static Binding *find_private(const Typer *typer, const char *name) {
    Binding *binding = typer->privates;
    while (binding && strcmp(binding->name.text, name) != 0)
        binding = binding->outer;
    return binding;
}

Binding *typer_lookup(const Typer *typer, const char *name) {
    Binding *binding = find_private(typer, name);
    if (!binding)
        binding = map_get(&typer->names, name);
    return binding && !binding->ended ? binding : NULL;
}

static const char *line_of(Typer *typer, Location location, Location from) {
    if (location.source == from.source)
        return string_format(typer->job.arena, "line %d", location.line);
    return string_format(typer->job.arena, "%s:%d", location.source->path, location.line);
}

Binding *typer_declare(Typer *typer, BindingKind kind, Name name) {
    Binding *binding = NEW(typer->job.arena, Binding);
    typer_spend(typer, name.location);
    binding->kind = kind;
    binding->name = (Name){name.text, typer_location(typer, name.location)};
    const Binding *earlier =
        typer->expansion ? find_private(typer, name.text) : typer_lookup(typer, name.text);
    binding->bad = earlier != NULL;
    if (earlier) {
        typer_fail(typer, binding->name.location, "`%s` is already %s, from %s", name.text,
                   binding_noun(earlier), line_of(typer, earlier->name.location, name.location));
        TYPER_HINT(typer, "params, defines, tiles, types, scratch, axes and locals share one "
                          "namespace: rename one of the two");
    }
    syntax_check_name(&typer->job, binding->name);
    if (typer->expansion) {
        binding->outer = typer->privates;
        typer->privates = binding;
        return binding;
    }
    binding->outer = typer_lookup(typer, name.text);
    map_put(&typer->names, name.text, binding);
    VEC_PUSH(typer->job.arena, &typer->scope, binding);
    return binding;
}

void typer_end_scope(Typer *typer, int mark) {
    while (typer->scope.count > mark) {
        Binding *binding = typer->scope.items[--typer->scope.count];
        binding->ended = true;
        if (binding->outer)
            map_put(&typer->names, binding->name.text, binding->outer);
    }
}

/* ---- Unknown names ---- */

static bool may_be_called(const Binding *binding) {
    return binding->kind == BINDING_DEFINE || binding->kind == BINDING_ARGUMENT;
}

static void offer_binding(Suggestion *suggestion, const Binding *binding, bool called) {
    bool is_function =
        binding->kind == BINDING_DEFINE && binding->definition && binding->definition->is_function;
    if (is_function || (called && may_be_called(binding)))
        suggestion_offer_function(suggestion, binding->name.text);
    else if (!called)
        suggestion_offer(suggestion, binding->name.text);
}

static Suggestion suggest(const Typer *typer, const char *written, bool called) {
    enum { MOST_COMPARED = 2000 };
    Suggestion suggestion = {.written = written};
    for (const Binding *binding = typer->privates; binding; binding = binding->outer)
        offer_binding(&suggestion, binding, called);
    for (int i = 1; i <= typer->scope.count && i <= MOST_COMPARED; i++)
        offer_binding(&suggestion, typer->scope.items[typer->scope.count - i], called);
    return suggestion;
}

Suggestion typer_suggest(const Typer *typer, const char *written) {
    return suggest(typer, written, false);
}

static Value refuse_ended(Typer *typer, const Binding *binding, Location location) {
    typer_fail(typer, location, "`%s` is out of scope here: it is %s from %s", binding->name.text,
               binding_noun(binding), line_of(typer, binding->name.location, location));
    if (binding->kind == BINDING_LOCAL)
        TYPER_HINT(typer, "a local lasts until its list of statements ends: assign to it before "
                          "the loop or branch, or carry it between passes in `scratch`");
    else
        TYPER_HINT(typer, "an axis lasts until the end of its loop, reduction or pass");
    return value_bad();
}

static Value refuse_unknown(Typer *typer, const char *name, Location location, bool called) {
    const Binding *ended = map_get(&typer->names, name);
    if (ended && !called)
        return refuse_ended(typer, ended, location);
    typer_fail(typer, location, "unknown %s `%s`", called ? "function" : "name", name);
    Suggestion suggestion = suggest(typer, name, called);
    if (called)
        typer_offer_functions(&suggestion);
    for (int type = 0; type < TYPE_COUNT; type++)
        suggestion_offer_type(&suggestion, type_name((ScalarType)type));
    static const char *const words[] = {"true", "false", "inf", "nan", "dim", "SMS"};
    for (int i = 0; i < COUNT_OF(words); i++)
        suggestion_offer_function(&suggestion, words[i]);
    if (habit_hint(&typer->job, called ? HABIT_CALL : HABIT_NAME, name) ||
        suggestion_hint(&typer->job, &suggestion))
        return value_bad();
    if (called)
        TYPER_HINT(typer, "a spec can add its own under `define`, as `%s(x): ...`", name);
    else if (typer->context->kinds & DIMS)
        TYPER_HINT(typer, "declare it under `params`, as in `%s: dim`, or under `define`%s", name,
                   typer->context->kinds & TILES ? " or `tiles`" : "");
    return value_bad();
}

/* ---- Defines and tile sizes ---- */

static Value evaluate_privately(Typer *typer, Binding *binding, const Definition *definition,
                                const Location *use, const Value *arguments) {
    if (binding->active) {
        Location location = use ? *use : definition->name.location;
        return typer_fail(typer, location,
                          "`%s` is defined in terms of itself, and may not recurse",
                          binding->name.text);
    }
    Binding *privates = typer->privates;
    const Location *expansion = typer->expansion;
    typer->privates = NULL;
    typer->expansion = use;
    for (int i = 0; arguments && i < definition->arguments.count; i++) {
        Binding *argument = typer_declare(typer, BINDING_ARGUMENT, definition->arguments.items[i]);
        argument->value = arguments[i];
    }
    binding->active = true;
    Value value = typer_value(typer, definition->value);
    binding->active = false;
    typer->privates = privates;
    typer->expansion = expansion;
    return value;
}

void typer_note_use(Typer *typer, const Binding *define) {
    if (define->from_variant) {
        typer->variant_uses++;
        map_put(&typer->document->used_defines, define->name.text, typer->document);
    }
}

Value typer_expand(Typer *typer, Binding *define, Location location, const Value *arguments) {
    typer_note_use(typer, define);
    const Location *use = arena_copy(typer->job.arena, &location, sizeof location);
    return evaluate_privately(typer, define, define->definition, use, arguments);
}

int64_t typer_tile_size(Typer *typer, Value value, const char *what) {
    int64_t size;
    if (!typer_constant_integer(typer, value, what, &size))
        return 0;
    if (size > LIMIT_TILE) {
        typer_fail(typer, value.location, "%s is %" PRId64 ", which is past the limit of %d", what,
                   size, LIMIT_TILE);
        return 0;
    }
    if (size > 0 && (size & (size - 1)) == 0)
        return size;
    typer_fail(typer, value.location, "%s must be a power of two, but is %" PRId64, what, size);
    int64_t above = 1;
    while (above < size)
        above *= 2;
    if (size > 0)
        TYPER_HINT(typer, "use %" PRId64 " or %" PRId64 ": a tile need not divide its range",
                   above / 2, above);
    else if (size < 0)
        TYPER_HINT(typer, "`by` gives a tile, not a step: to go down, use N - 1 - i for `i in N`");
    return 0;
}

static Value overridden_tile(Typer *typer, const Binding *tile) {
    for (int i = 0; typer->tile_overrides && i < typer->tile_overrides->count; i++) {
        const TileSize *size = &typer->tile_overrides->items[i];
        if (strcmp(size->name, tile->name.text) == 0)
            return value_of(typer_i64(typer, size->size, tile->name.location));
    }
    return value_bad();
}

static Value tile_value(Typer *typer, Binding *tile) {
    if (tile->known)
        return tile->value;
    const Definition *definition = tile->setting       ? tile->setting
                                   : tile->in_schedule ? tile->in_schedule
                                                       : tile->definition;
    Value value = overridden_tile(typer, tile);
    if (value.kind == VALUE_BAD) {
        const Context *context = typer->context;
        typer->context = &context_constant;
        value = evaluate_privately(typer, tile, definition, NULL, NULL);
        typer->context = context;
    }
    int64_t size = typer_tile_size(
        typer, value, string_format(typer->job.arena, "the tile size `%s`", tile->name.text));
    tile->known = true;
    tile->value =
        (Value){size ? VALUE_LITERAL : VALUE_BAD, .literal = {{size}, .holder = TYPE_I64}};
    return tile->value;
}

static void set_tiles(Typer *typer, const ScheduleSyntax *schedule) {
    for (int i = 0; schedule && i < schedule->tiles.count; i++)
        typer_lookup(typer, schedule->tiles.items[i]->name.text)->in_schedule =
            schedule->tiles.items[i];
}

TileSizes typer_choose_tiles(Typer *typer, const ScheduleSyntax *schedule,
                             const ScheduleSyntax *of_pass) {
    FOR_EACH (Binding *, tile, typer->tiles) {
        (*tile)->known = false;
        (*tile)->in_schedule = NULL;
    }
    set_tiles(typer, schedule);
    set_tiles(typer, of_pass);
    TileSizes sizes = {0};
    FOR_EACH (Binding *, tile, typer->tiles) {
        TileSize size = {(*tile)->name.text, tile_value(typer, *tile).literal.value.integer};
        VEC_PUSH(typer->job.arena, &sizes, size);
    }
    return sizes;
}

/* ---- The value of a name ---- */

static Value binding_value(Typer *typer, Binding *binding, Location location) {
    if (binding->bad)
        return value_bad();
    if (!((typer->context->kinds | ALWAYS) & 1U << binding->kind)) {
        typer_fail(typer, location, "%s cannot mention `%s`, which is %s", typer->context->what,
                   binding->name.text, binding_noun(binding));
        TYPER_HINT(typer, "it takes only %s%s", typer->context->takes,
                   binding->kind == BINDING_SCALAR ? "; declare a size as `dim`" : "");
        return value_bad();
    }
    switch (binding->kind) {
    case BINDING_DEFINE:
        if (!binding->definition->is_function)
            return typer_expand(typer, binding, location, NULL);
        typer_note_use(typer, binding);
        return (Value){VALUE_DEFINE, .binding = binding};
    case BINDING_TILE:
        binding->sizes_scratch |= typer->context == &context_scratch;
        return tile_value(typer, binding);
    case BINDING_RECORD: return typer_record(typer, binding, location);
    case BINDING_LOCAL:
        if (!binding->local)
            return value_bad();
        if (binding->subscripts.count)
            return (Value){VALUE_LOCAL, .binding = binding};
        return typer_read_local(typer, binding, location);
    default: return binding->value;
    }
}

static Value multiprocessors(Typer *typer, Location location) {
    if (!typer->context->has_device) {
        typer_fail(typer, location, "%s cannot mention `SMS`, which depends on the device",
                   typer->context->what);
        TYPER_HINT(typer, "it may stand in `scratch`, `grid`, `when` and statements");
        return value_bad();
    }
    if (!typer->kernel->sms) {
        Param sms = {"SMS",
                     location,
                     PARAM_DIM,
                     typer->kernel->params.count,
                     {TYPE_I64, NULL, 8, 8},
                     .declaration = "dim"};
        typer->kernel->sms = arena_copy(typer->job.arena, &sms, sizeof sms);
    }
    TypedExpr *whole = typer_open(typer, EXPR_SMS, TYPE_I64, location);
    whole->expr.param = typer->kernel->sms;
    return value_of(&whole->expr);
}

Value typer_name(Typer *typer, const char *name, Location location, bool called) {
    Binding *binding = typer_lookup(typer, name);
    if (binding && (!called || may_be_called(binding)))
        return binding_value(typer, binding, location);
    ScalarType type = type_find(name);
    if (type != TYPE_COUNT)
        return (Value){VALUE_TYPE, .type = {type, NULL, type_bytes(type), type_bytes(type)}};
    const Function *function = typer_find_function(name);
    if (function)
        return (Value){VALUE_FUNCTION, .function = function};
    if (binding)
        return binding_value(typer, binding, location);
    if (strcmp(name, "SMS") == 0)
        return multiprocessors(typer, location);
    static const char *const truths[] = {"false", "true", "False", "True", "FALSE", "TRUE", NULL};
    int truth = word_index(truths, name);
    if (truth >= 0)
        return value_of(typer_constant(typer, TYPE_BOOL, (Constant){truth % 2}, location));
    if (called && (syntax_reduction(name) >= 0 || word_index(syntax_scans, name) >= 0))
        return typer_fail(typer, location, "`%s` needs its axes, as in %s[k](...)", name, name);
    return refuse_unknown(typer, name, location, called);
}

/* ---- Starting on a variant ---- */

static void apply_choice(Typer *typer, const Choice *choice) {
    FOR_EACH (const Definition *, setting, choice->settings) {
        Binding *binding = typer_lookup(typer, (*setting)->name.text);
        bool is_tile = binding && binding->kind == BINDING_TILE && !(*setting)->is_function;
        if (!is_tile && (!binding || binding->kind != BINDING_DEFINE))
            binding = typer_declare(typer, BINDING_DEFINE, (*setting)->name);
        binding->definition = *setting;
        binding->from_variant = true;
    }
}

static bool is_set_by_a_variant(const Document *document, const char *name) {
    FOR_EACH (const ChoiceList, table, document->tables) {
        FOR_EACH (const Choice, choice, *table) {
            FOR_EACH (const Definition *, setting, choice->settings) {
                if (strcmp((*setting)->name.text, name) == 0)
                    return true;
            }
        }
    }
    return false;
}

static void apply_setting(Typer *typer, const Definition *setting) {
    const char *name = setting->name.text;
    Binding *binding = typer_lookup(typer, name);
    if (!binding && is_set_by_a_variant(typer->document, name))
        binding = typer_declare(typer, BINDING_DEFINE, setting->name);
    if (binding && binding->kind == BINDING_DEFINE) {
        binding->definition = setting;
    } else if (binding && binding->kind == BINDING_TILE && !setting->is_function) {
        binding->setting = setting;
    } else {
        typer_fail(typer, setting->name.location, "%s has no define or tile size named `%s`",
                   typer->spec->location.source->path, name);
        Suggestion suggestion = typer_suggest(typer, name);
        suggestion_hint(&typer->job, &suggestion);
    }
}

void typer_start(Typer *typer, Arena *arena, Spec *spec, int variant, Diagnostics *diagnostics) {
    const Document *document = spec->document;
    *typer = (Typer){{arena, .diagnostics = diagnostics},
                     spec,
                     spec->document,
                     variant,
                     .names.arena = arena,
                     .context = &context_body,
                     .terms_left = term_budget(spec)};
    FOR_EACH (const RecordSyntax *const, record, document->records)
        typer_declare(typer, BINDING_RECORD, (*record)->name)->record = *record;
    FOR_EACH (const Definition *const, define, document->defines)
        typer_declare(typer, BINDING_DEFINE, (*define)->name)->definition = *define;
    FOR_EACH (const Definition *const, definition, document->tiles) {
        Binding *tile = typer_declare(typer, BINDING_TILE, (*definition)->name);
        tile->definition = *definition;
        VEC_PUSH(arena, &typer->tiles, tile);
    }
    for (int table = 0; table < document->tables.count; table++)
        apply_choice(typer, document_choice(document, variant, table));
    FOR_EACH (const Definition *const, setting, document->settings)
        apply_setting(typer, *setting);
}
