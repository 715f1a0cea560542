/* Parses what the layers left under each key. All that can be checked without choosing a variant is
 * checked here, once. */
#include "generator/frontend/document.h"

#include "generator/frontend/lexer.h"

const char *const document_parity_keys[] = {"single", "batch", NULL};

static const Node *top_node(Job *job, const Layers *layers, Key key, NodeKind kind) {
    const Pair *pair = layers->top[key];
    if (!pair)
        return NULL;
    const char *what = string_format(job->arena, "`%s`", document_keys[key]);
    return node_expect(job, pair->value, kind, what) ? pair->value : NULL;
}

static bool is_word(const char *text) {
    size_t length = lexer_word_length(text);
    return !text[length] && length <= LIMIT_NAME_LENGTH;
}

static void parse_heading(Job *job, const Layers *layers, Spec *spec) {
    const Node *kernel = top_node(job, layers, KEY_KERNEL, NODE_TEXT);
    if (kernel) {
        spec->name = kernel->text;
        spec->location = kernel->location;
        if (!is_word(kernel->text) || *kernel->text <= '9') {
            job_fail(job, kernel->location, "the kernel's name, `%s`, is not a C identifier",
                     kernel->text);
            report_hint(job->diagnostics,
                        "use up to %d letters, digits and `_`, with no digit first",
                        LIMIT_NAME_LENGTH);
        }
    }
    const Node *doc = top_node(job, layers, KEY_DOC, NODE_TEXT);
    if (doc) {
        size_t length = strlen(doc->text);
        while (strchr(" \t\n", doc->text[length - 1]))
            length--;
        spec->document->doc = string_slice(job->arena, doc->text, length);
    }
}

/* ---- Defines, tiles and types, which merge by name ---- */

static const Definition *parse_definition(Job *job, const Pair *pair, KeyForm form) {
    Definition *definition = NEW(job->arena, Definition);
    NameList names = syntax_parse_key(job, pair->key, form, &definition->is_function);
    if (!names.count)
        return NULL;
    definition->name = names.items[0];
    for (int i = 1; i < names.count; i++) {
        FOR_EACH (const Name, earlier, definition->arguments) {
            if (strcmp(earlier->text, names.items[i].text) == 0)
                job_fail(job, names.items[i].location, "`%s` has two arguments named `%s`",
                         definition->name.text, earlier->text);
        }
        VEC_PUSH(job->arena, &definition->arguments, names.items[i]);
    }
    definition->value = form == FORM_DEFINE && !definition->is_function
                            ? syntax_parse_define(job, pair->value, definition->name.text)
                            : syntax_parse_expression(job, pair->value);
    return definition;
}

/* Where a name belongs in a list that merges: in its old slot, or else at the end. */
static int merge_slot(Job *job, Map *slots, Name name, int end) {
    struct Slot {
        int index;
        Location location;
    } *slot = map_get(slots, name.text);
    if (!slot) {
        slot = NEW(job->arena, struct Slot);
        slot->index = end;
        map_put(slots, name.text, slot);
    } else if (slot->location.source == name.location.source) {
        job_fail(job, name.location, "`%s` is repeated: line %d has it already", name.text,
                 slot->location.line);
    }
    slot->location = name.location;
    return slot->index;
}

static DefinitionList merge_definitions(Job *job, const NodeList *maps, KeyForm form,
                                        const char *what, Map *slots) {
    DefinitionList merged = {0};
    FOR_EACH (const Node *, map, *maps) {
        if (!node_expect(job, *map, NODE_MAP, what))
            continue;
        FOR_EACH (const Pair, pair, (*map)->pairs) {
            const Definition *definition = parse_definition(job, pair, form);
            if (!definition)
                continue;
            int slot = merge_slot(job, slots, definition->name, merged.count);
            if (slot == merged.count)
                VEC_PUSH(job->arena, &merged, definition);
            merged.items[slot] = definition;
        }
    }
    return merged;
}

MemberList document_parse_members(Job *job, const Node *map) {
    MemberList members = {0};
    for (int i = 0; map && i < map->pairs.count; i++) {
        NameList names = syntax_parse_key(job, map->pairs.items[i].key, FORM_NAMES, NULL);
        Declaration declaration = syntax_parse_declaration(job, map->pairs.items[i].value);
        FOR_EACH (const Name, name, names)
            VEC_PUSH(job->arena, &members, (Member){*name, declaration});
    }
    return members;
}

static void merge_records(Job *job, const NodeList *maps, Document *document) {
    Map slots = {.arena = job->arena};
    FOR_EACH (const Node *, map, *maps) {
        if (!node_expect(job, *map, NODE_MAP, "`types`"))
            continue;
        FOR_EACH (const Pair, pair, (*map)->pairs) {
            NameList names = syntax_parse_key(job, pair->key, FORM_ONE_NAME, NULL);
            if (!names.count || !node_expect(job, pair->value, NODE_MAP, "a record type"))
                continue;
            RecordSyntax *record = NEW(job->arena, RecordSyntax);
            *record = (RecordSyntax){names.items[0], document_parse_members(job, pair->value)};
            int slot = merge_slot(job, &slots, record->name, document->records.count);
            if (slot == document->records.count)
                VEC_PUSH(job->arena, &document->records, record);
            document->records.items[slot] = record;
        }
    }
}

/* ---- Variants ---- */

static void parse_table(Job *job, const Node *map, Document *document) {
    if (!node_expect(job, map, NODE_MAP, "a table of variants") || !map->pairs.count)
        return;
    ChoiceList table = {0};
    FOR_EACH (const Pair, pair, map->pairs) {
        if (!is_word(pair->key->text))
            job_fail(job, pair->key->location,
                     "`%s` cannot end a C name: a variant's has only letters, digits and `_`",
                     pair->key->text);
        NodeList one = {(const Node *[]){pair->value}, 1, 1};
        Map slots = {.arena = job->arena};
        Choice choice = {{pair->key->text, pair->key->location},
                         merge_definitions(job, &one, FORM_DEFINE, "a variant", &slots)};
        VEC_PUSH(job->arena, &table, choice);
    }
    VEC_PUSH(job->arena, &document->tables, table);
}

const Choice *document_choice(const Document *document, int variant, int table) {
    for (int later = table + 1; later < document->tables.count; later++)
        variant /= document->tables.items[later].count;
    const ChoiceList *choices = &document->tables.items[table];
    return &choices->items[variant % choices->count];
}

static void name_variants(Job *job, Spec *spec, int count) {
    const Document *document = spec->document;
    Map seen = {.arena = job->arena};
    for (int variant = 0; variant < count; variant++) {
        Text name = {.arena = job->arena};
        const Choice *choice = NULL;
        for (int table = 0; table < document->tables.count; table++) {
            choice = document_choice(document, variant, table);
            text_printf(&name, "%s%.*s", table ? "_" : "", LIMIT_NAME_LENGTH, choice->name.text);
        }
        if (choice && map_get(&seen, name.data))
            job_fail(job, choice->name.location, "two variants get the one C name `%s_%s`",
                     spec->name ? spec->name : "", name.data);
        map_put(&seen, text_string(&name), spec);
        VEC_PUSH(job->arena, &spec->variants, name.data);
    }
}

static void parse_variants(Job *job, const Pair *pair, Spec *spec) {
    Document *document = spec->document;
    if (pair && pair->value->kind == NODE_LIST) {
        FOR_EACH (const Node *, table, pair->value->items)
            parse_table(job, *table, document);
    } else if (pair) {
        parse_table(job, pair->value, document);
    }
    int64_t count = 1;
    for (int i = 0; i < document->tables.count && count <= LIMIT_VARIANTS; i++)
        count *= document->tables.items[i].count;
    if (pair && (count > LIMIT_VARIANTS || document->tables.count > LIMIT_ITEMS)) {
        job_fail(job, pair->key->location,
                 "this goes past the limit of %d variants, from %d tables", LIMIT_VARIANTS,
                 LIMIT_ITEMS);
        job->lost_names = true;
        return;
    }
    name_variants(job, spec, (int)count);
}

/* ---- The other keys ---- */

static void parse_requirements(Job *job, const NodeList *lists, Document *document) {
    FOR_EACH (const Node *, list, *lists) {
        if (!node_expect(job, *list, NODE_LIST, "`require`"))
            continue;
        FOR_EACH (const Node *, item, (*list)->items)
            VEC_PUSH(job->arena, &document->requirements, syntax_parse_expression(job, *item));
    }
}

/* `pass` names the pass whose own keys these are, if they are not a whole schedule's. */
static ScheduleSyntax parse_schedule(Job *job, const Node *map, const Map *tiles, bool last,
                                     Name pass) {
    ScheduleSyntax schedule = {.location = map->location, .pass = pass};
    FOR_EACH (const Pair, pair, map->pairs) {
        const char *key = pair->key->text;
        if (pair->value->kind == NODE_MAP && !pass.text) {
            ScheduleSyntax own =
                parse_schedule(job, pair->value, tiles, false, (Name){key, pair->key->location});
            VEC_PUSH(job->arena, &schedule.of_passes, own);
            continue;
        }
        Definition *setting = NEW(job->arena, Definition);
        setting->name = (Name){key, pair->key->location};
        setting->value = syntax_parse_expression(job, pair->value);
        bool is_tile = map_get(tiles, key) != NULL;
        DefinitionList *list = is_tile ? &schedule.tiles : &schedule.keys;
        VEC_PUSH(job->arena, list, setting);
        bool chooses = !is_tile && (strcmp(key, "when") == 0 || strcmp(key, "target") == 0);
        if (chooses && pass.text) {
            job_fail(job, pair->key->location, "`%s` is for a whole schedule, not for one pass",
                     key);
            report_hint(job->diagnostics, "put it beside `%s`", pass.text);
        } else if (!is_tile && !last && strcmp(key, "auto") == 0) {
            job_fail(job, pair->key->location, "only the last schedule can have `auto`");
        } else if (chooses && last) {
            job_fail(job, pair->key->location, "the last schedule cannot have `%s`", key);
            report_hint(job->diagnostics,
                        "add a schedule that serves every other launch, such as `- {}`");
        }
    }
    return schedule;
}

static void parse_schedules(Job *job, const Node *list, const Map *tiles, Spec *spec) {
    Document *document = spec->document;
    for (int i = 0; list && i < list->items.count; i++) {
        const Node *map = list->items.items[i];
        if (i == LIMIT_SCHEDULES) {
            job_fail(job, map->location, "this goes past the limit of %d schedules",
                     LIMIT_SCHEDULES);
            break;
        }
        if (node_expect(job, map, NODE_MAP, "a schedule"))
            VEC_PUSH(job->arena, &document->schedules,
                     parse_schedule(job, map, tiles, i == list->items.count - 1, (Name){0}));
    }
    if (!document->schedules.count)
        VEC_PUSH(job->arena, &document->schedules,
                 (ScheduleSyntax){spec->location, .implied = true});
}

static void parse_reference(Job *job, const Node *map, Document *document) {
    if (!map)
        return;
    node_check_keys(job, map, document_reference_keys, "`reference`");
    document->reference = document_parse_passes(job, map->location, document_pass_keys_in(map),
                                                node_find(map, "passes"));
}

static void parse_tests(Job *job, const Layers *layers, Document *document) {
    const Node *list = top_node(job, layers, KEY_TESTS, NODE_LIST);
    for (int i = 0; list && i < list->items.count; i++) {
        if (node_expect(job, list->items.items[i], NODE_MAP, "a test case"))
            VEC_PUSH(job->arena, &document->tests, list->items.items[i]);
    }
    document->tests_fit_params = layers->height[KEY_TESTS] >= layers->height[KEY_PARAMS];
}

static void parse_parity(Job *job, const Node *map, const SpecOptions *options, Spec *spec) {
    if (!map || !node_check_keys(job, map, document_parity_keys, "`parity`"))
        return;
    const Pair *single = node_find(map, "single"), *batch = node_find(map, "batch");
    if (!single || !batch) {
        job_fail(job, map->location, "`parity` has no `%s`", single ? "batch" : "single");
        report_hint(job->diagnostics, "write {single: FILE, batch: DIM}");
    } else if (node_expect(job, single->value, NODE_TEXT, "`single`") &&
               node_expect(job, batch->value, NODE_TEXT, "`batch`")) {
        spec->parity =
            (Parity){layers_find(job, single->value, options), batch->value->text, map->location};
        spec->document->batch = (Name){batch->value->text, batch->value->location};
    }
}

static void parse_invariant(Job *job, const Node *list, Document *document) {
    for (int i = 0; list && i < list->items.count; i++) {
        const Node *item = list->items.items[i];
        if (node_expect(job, item, NODE_TEXT, "a dim under `invariant`"))
            VEC_PUSH(job->arena, &document->invariant, (Name){item->text, item->location});
    }
}

/* A setting is read as if it were the one line of a file named `--set`. */
static void parse_setting(Job *job, const Setting *setting, Document *document) {
    const char *line = string_format(job->arena, "%s=%s", setting->name, setting->value);
    const Source *source = source_decode(job, "--set", line, strlen(line), NULL);
    const char *equals = source ? strchr(source->text, '=') : NULL;
    if (!equals)
        return;
    int length = (int)(equals - source->text);
    Node key = {NODE_TEXT, .location = {source, 1, 1, length, NULL}, source->text,
                .text = string_slice(job->arena, source->text, (size_t)length)};
    Node value = {NODE_TEXT, .location = {source, 1, length + 2, 1, NULL}, equals + 1,
                  .text = equals + 1};
    const Definition *definition = parse_definition(job, &(Pair){&key, &value}, FORM_DEFINE);
    if (definition)
        VEC_PUSH(job->arena, &document->settings, definition);
}

void document_parse(Job *job, const Layers *layers, const SpecOptions *options, Spec *spec) {
    Document *document = spec->document = NEW(job->arena, Document);
    document->used_defines.arena = job->arena;
    Map defines = {.arena = job->arena}, tiles = {.arena = job->arena};
    const Pair *const *top = layers->top;
    parse_heading(job, layers, spec);
    merge_records(job, &layers->all[KEY_TYPES], document);
    document->defines =
        merge_definitions(job, &layers->all[KEY_DEFINE], FORM_DEFINE, "`define`", &defines);
    document->tiles =
        merge_definitions(job, &layers->all[KEY_TILES], FORM_ONE_NAME, "`tiles`", &tiles);
    document->params = document_parse_members(job, top_node(job, layers, KEY_PARAMS, NODE_MAP));
    parse_requirements(job, &layers->all[KEY_REQUIRE], document);
    document->scratch = document_parse_members(job, top_node(job, layers, KEY_SCRATCH, NODE_MAP));
    if (spec->name || top[KEY_BODY] || top[KEY_PASSES])
        document->passes = document_parse_passes(
            job, spec->location,
            (PassKeys){top[KEY_GRID], top[KEY_AXES], top[KEY_BODY], top[KEY_SHARED]},
            top[KEY_PASSES]);
    document->passes = document_prepend_passes(job, top[KEY_BEFORE], document->passes);
    parse_variants(job, top[KEY_VARIANTS], spec);
    parse_schedules(job, top_node(job, layers, KEY_SCHEDULES, NODE_LIST), &tiles, spec);
    parse_reference(job, top_node(job, layers, KEY_REFERENCE, NODE_MAP), document);
    parse_tests(job, layers, document);
    parse_parity(job, top_node(job, layers, KEY_PARITY, NODE_MAP), options, spec);
    parse_invariant(job, top_node(job, layers, KEY_INVARIANT, NODE_LIST), document);
    document->debug = options->debug;
    document->silent = options->silent;
    FOR_EACH (const Setting, setting, options->settings)
        parse_setting(job, setting, document);
}
