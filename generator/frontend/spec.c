/* The front end's entry points, and the two checks that concern all variants at once: that some
 * variant reads each local, and each define that a variant sets. The variant at hand usually reads
 * them all. Only where it does not are the others typed, in silence and once, to see. */
#include "generator/frontend/lexer.h"
#include "generator/frontend/typer.h"

#include <assert.h>

/* ---- Loading ---- */

/* Counts the words of a text under those that the map has. */
static void count_words(const Map *counts, const char *at) {
    while (*at) {
        size_t length = lexer_word_length(at);
        int *count = length ? map_get_bytes(counts, at, length) : NULL;
        if (count)
            ++*count;
        at += length ? length : 1;
    }
}

static void count_mentions(const Map *counts, const Node *node) {
    if (node->kind == NODE_LIST) {
        FOR_EACH (const Node *const, item, node->items)
            count_mentions(counts, *item);
    } else if (node->kind == NODE_MAP) {
        FOR_EACH (const Pair, pair, node->pairs) {
            count_mentions(counts, pair->key);
            count_mentions(counts, pair->value);
        }
    } else if (node->kind == NODE_TEXT) {
        count_words(counts, node->text);
    }
}

static void offer_included(Suggestion *suggestion, const Definition *unused,
                           const DefinitionList *definitions) {
    FOR_EACH (const Definition *const, other, *definitions) {
        if ((*other)->name.location.source == unused->name.location.source)
            continue;
        if (unused->is_function || (*other)->is_function)
            suggestion_offer_function(suggestion, (*other)->name.text);
        else
            suggestion_offer(suggestion, (*other)->name.text);
    }
}

static void report_unused(Job *job, const Document *document, const Definition *unused,
                          bool is_tile) {
    Name name = unused->name;
    Suggestion suggestion = {.written = name.text};
    offer_included(&suggestion, unused, &document->defines);
    offer_included(&suggestion, unused, &document->tiles);
    FOR_EACH (const ChoiceList, table, document->tables) {
        FOR_EACH (const Choice, choice, *table)
            offer_included(&suggestion, unused, &choice->settings);
    }
    if (!suggestion.best) {
        if (!is_tile)
            report_warning(job->diagnostics, name.location,
                           "nothing uses the define `%s`, so it is not checked", name.text);
        return;
    }
    job_fail(job, name.location,
             "nothing uses the %s `%s`, and it does not replace the included `%s`",
             is_tile ? "tile size" : "define", name.text, suggestion.best);
    report_hint(job->diagnostics, "did you mean `%s`? If not, use it, remove it or rename it",
                suggestion.best);
}

/* A define is typed where it is used, since its names mean what they do there. So one that is never
 * used goes unchecked. If nothing else holds its name, it may be a misspelt replacement for an
 * included one; the included files' own may well be there for other specs. */
static void check_defines(Job *job, const Spec *spec, const Layers *layers,
                          const SpecOptions *options, bool of_tiles) {
    Map mentions = {.arena = job->arena};
    const DefinitionList *defines = of_tiles ? &spec->document->tiles : &spec->document->defines;
    int *counts = NEW_ARRAY(job->arena, int, defines->count);
    for (int i = 0; i < defines->count; i++) {
        if (defines->items[i]->name.location.source == spec->files.items[0])
            map_put(&mentions, defines->items[i]->name.text, &counts[i]);
    }
    for (int key = KEY_TYPES; mentions.count && key < KEY_COUNT; key++) {
        FOR_EACH (const Node *const, node, layers->all[key])
            count_mentions(&mentions, *node);
    }
    FOR_EACH (const Setting, setting, options->settings)
        count_words(&mentions, setting->value);
    for (int i = 0, reported = 0; i < defines->count && reported < LIMIT_FAILURES; i++) {
        if (counts[i] != 1)
            continue;
        reported++;
        report_unused(job, spec->document, defines->items[i], of_tiles);
    }
}

static Spec *load(Job *job, Source *source, const SpecOptions *options) {
    if (!source)
        return NULL;
    const SpecOptions none = {0};
    options = options ? options : &none;
    Spec *spec = NEW(job->arena, Spec);
    spec->location = (Location){source, 1, 1, 1, NULL};
    Layers layers = {0};
    if (!layers_read(job, source, options, spec, &layers))
        return NULL;
    document_parse(job, &layers, options, spec);
    if (!job->failures && spec->name) {
        check_defines(job, spec, &layers, options, false);
        check_defines(job, spec, &layers, options, true);
    }
    if (!job->failures)
        return spec;
    if (spec->name && !job->lost_names && job->failures < LIMIT_FAILURES) {
        /* Mistakes of meaning are reported along with those of form. */
        Typer typer;
        typer_start(&typer, job->arena, spec, 0, job->diagnostics);
        typer.job.failures += job->failures;
        typer_kernel(&typer);
    }
    return NULL;
}

static const FileSystem *files_of(const SpecOptions *options) {
    return options && options->files ? options->files : &disk_file_system;
}

Spec *spec_load(Arena *arena, const char *path, const SpecOptions *options,
                Diagnostics *diagnostics) {
    Job job = {arena, .diagnostics = diagnostics, .files = files_of(options)};
    return load(&job, source_read(&job, path, NULL), options);
}

Spec *spec_load_text(Arena *arena, const char *path, const char *bytes, size_t length,
                     const SpecOptions *options, Diagnostics *diagnostics) {
    Job job = {arena, .diagnostics = diagnostics, .files = files_of(options)};
    return load(&job, source_decode(&job, path, bytes, length, NULL), options);
}

int spec_find_variant(const Spec *spec, const char *name) {
    for (int i = 0; i < spec->variants.count; i++) {
        if (spec->variants.items[i] && strcmp(spec->variants.items[i], name) == 0)
            return i;
    }
    return -1;
}

/* ---- What no variant reads ---- */

/* A test case may use a define too, as its tolerance. Its words show that without typing it. */
static void note_words(Document *document, const Node *node) {
    if (node->kind == NODE_LIST) {
        FOR_EACH (const Node *const, item, node->items)
            note_words(document, *item);
    } else if (node->kind == NODE_MAP) {
        FOR_EACH (const Pair, pair, node->pairs)
            note_words(document, pair->value);
    } else {
        for (const char *at = node->text; *at;) {
            size_t length = lexer_word_length(at);
            if (length && *at > '9')
                map_put_bytes(&document->used_defines, at, length, document);
            at += length ? length : 1;
        }
    }
}

/* False if some variant has a mistake, which hides what it would read. */
static bool survey(Spec *spec) {
    Document *document = spec->document;
    if (document->surveyed)
        return !document->survey_failed;
    FOR_EACH (const Node *, map, document->tests)
        note_words(document, *map);
    for (int i = 0; !document->survey_failed && i < spec->variants.count; i++) {
        Arena arena = {0};
        Diagnostics unheard = {.text.arena = &arena};
        Typer typer;
        typer_start(&typer, &arena, spec, i, &unheard);
        document->survey_failed = !typer_kernel(&typer);
        arena_release(&arena);
    }
    document->surveyed = true;
    return !document->survey_failed;
}

static void check_locals(Typer *typer) {
    for (int i = 0; i < typer->locals.count && !typer->stopped; i++) {
        const Binding *local = typer->locals.items[i];
        if (local->declaration->read || !survey(typer->spec) || local->declaration->read)
            continue;
        typer_fail(typer, local->name.location, "the local `%s` is never read", local->name.text);
        Suggestion suggestion = typer_suggest(typer, local->name.text);
        for (int j = i > LIMIT_PARAMS ? i - LIMIT_PARAMS : 0; j < i; j++)
            suggestion_offer(&suggestion, typer->locals.items[j]->name.text);
        FOR_EACH (const Member, scratch, typer->document->scratch)
            suggestion_offer(&suggestion, scratch->name.text);
        if (!suggestion_hint(&typer->job, &suggestion))
            TYPER_HINT(typer, "an assignment to a new name declares a local: check its spelling");
    }
}

static void check_setting(Typer *typer, Name name) {
    const Map *used = &typer->document->used_defines;
    const Binding *binding = typer_lookup(typer, name.text);
    if (typer->stopped || (binding && binding->kind == BINDING_TILE) || map_get(used, name.text) ||
        !survey(typer->spec) || map_get(used, name.text))
        return;
    typer_fail(typer, name.location, "this variant sets `%s`, which nothing uses", name.text);
    Suggestion suggestion = typer_suggest(typer, name.text);
    suggestion_hint(&typer->job, &suggestion);
}

static void check_settings(Typer *typer) {
    Document *document = typer->document;
    if (document->settings_checked)
        return;
    FOR_EACH (const ChoiceList, table, document->tables) {
        FOR_EACH (const Choice, choice, *table) {
            FOR_EACH (const Definition *, setting, choice->settings)
                check_setting(typer, (*setting)->name);
        }
    }
    document->settings_checked = !typer->job.failures;
}

/* ---- Typing ---- */

bool typer_start_kernel(Typer *typer, Arena *arena, Spec *spec, int variant,
                        Diagnostics *diagnostics) {
    assert(variant >= 0 && variant < spec->variants.count);
    if (!spec->name) {
        report_error(diagnostics, spec->location,
                     "this file has no `kernel`, so it can only be included");
        report_hint(diagnostics, "name its kernel, as in `kernel: scale`");
        return false;
    }
    /* Once one variant has been stopped by a limit, no time is spent on the others. */
    if (spec->document->exhausted && diagnostics->errors)
        return false;
    typer_start(typer, arena, spec, variant, diagnostics);
    return true;
}

static const Kernel *checked_kernel(Typer *typer) {
    const Kernel *kernel = typer_kernel(typer);
    if (kernel) {
        check_locals(typer);
        check_settings(typer);
    }
    typer->document->exhausted = typer->stopped && !typer->tile_overrides;
    return typer->job.failures ? NULL : kernel;
}

const Kernel *spec_kernel(Arena *arena, Spec *spec, int variant, const TileSizes *tiles,
                          Diagnostics *diagnostics) {
    Typer typer;
    if (!typer_start_kernel(&typer, arena, spec, variant, diagnostics))
        return NULL;
    typer.tile_overrides = tiles;
    return checked_kernel(&typer);
}

const Kernel *spec_kernel_with_tilings(Arena *arena, Spec *spec, int variant,
                                       const TileSizes *tilings, int count,
                                       Diagnostics *diagnostics) {
    Typer typer;
    if (!typer_start_kernel(&typer, arena, spec, variant, diagnostics))
        return NULL;
    typer.tilings = tilings;
    typer.tiling_count = count;
    return checked_kernel(&typer);
}
