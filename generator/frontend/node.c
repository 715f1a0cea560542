/* Builds nodes from libyaml's events, and refuses the parts of YAML that a spec does not use.
 *
 * Events are pulled one at a time, so deep nesting is stopped long before libyaml, whose cost grows
 * with the square of the depth, feels it. Its errors speak of tokens and contexts; they are put
 * here in terms of what a spec's author is likely to have done. */
#include "generator/frontend/node.h"

#include "base/map.h"
#include "generator/frontend/habits.h"

#include <yaml.h>

#define QUOTING_HINT "put the value in quotes, or write it in block style, one entry to a line"

typedef struct NodeReader {
    Job *job;
    Location file;
    yaml_parser_t parser;
    yaml_event_t event;
    Cursor cursor;
    size_t index; /* the cursor's, in characters, as libyaml counts */
    bool stopped;
} NodeReader;

static Location location_of(NodeReader *reader, yaml_mark_t mark) {
    if (mark.index < reader->index) {
        reader->cursor = (Cursor){reader->file.source->text, 1, 1};
        reader->index = 0;
    }
    for (; reader->index < mark.index; reader->index++)
        cursor_step(&reader->cursor);
    Location location = reader->file;
    location.line = reader->cursor.line;
    location.column = reader->cursor.column;
    return location;
}

/* ---- libyaml's errors ---- */

typedef struct Explanation {
    const char *problem;    /* part of libyaml's message */
    const char *characters; /* one of which it stopped at; NULL for any */
    bool at_start;          /* the cause is where the construct began, not where libyaml gave up */
    const char *message, *hint;
} Explanation;

static const Explanation explanations[] = {
    {"", "\t", false, "YAML does not allow a tab here", "indent with spaces, not tabs"},
    {"mapping values are not allowed", NULL, false, "YAML reads this `:` as the end of a key",
     "if it is part of a value, put the value in quotes; if it ends a key, line the key up with "
     "those beside it, and see that the line above has its own `: `"},
    {"did not find expected ','", "[{", false,
     "inside {} or [], YAML ends a value at a bracket or a comma", QUOTING_HINT},
    {"did not find expected ','", NULL, true, "YAML cannot find where this bracket closes",
     "close it, and part its entries with commas; if an entry holds `:` or a bracket, quote it"},
    {"unexpected ':'", NULL, false, "YAML cannot read this `:`", "put a space after it"},
    {"could not find expected ':'", NULL, true, "YAML expected a `key: value` or a `- item` here",
     "put a space after `:` or `-`; to continue the line above, indent this one further"},
    {"did not find expected key", NULL, false, "YAML cannot fit this into the map above it",
     "check its indentation, and that a list of statements has its `do:` or `then:`; a value that "
     "starts with a bracket or a quote must end with it"},
    {"did not find expected '-'", NULL, false, "YAML cannot fit this into the list above it",
     "check its indentation: `do`, `then` and `else` line up under the `for` or `if`; and the "
     "entries of a map, such as `params`, have no `-`"},
    {"unexpected end of stream", NULL, true, "this quote is never closed", NULL},
    {"unknown escape", NULL, false, "YAML reads `\\` as an escape between double quotes",
     "use single quotes"},
    {"sequence entries are not allowed", NULL, false, "YAML reads `- ` as the start of a list",
     "start a list on a new line; for a minus sign, leave out the space"},
    {"cannot start any token", "`", false, "YAML does not let a value start with this character",
     "put the value in quotes; if this is a fence from Markdown, remove it"},
    {"cannot start any token", NULL, false, "YAML does not let a value start with this character",
     "put the value in quotes"},
    {"alphabetic or numeric", NULL, true, "YAML reads `*` or `&` here as an alias or an anchor",
     "to continue an expression, indent this line further than the one above"},
    {"comment or line break", NULL, true, "YAML reads `>` or `|` here as the start of a block",
     "put the value in quotes"},
};

static bool follows_question_mark(const NodeReader *reader) {
    const char *at = reader->cursor.at;
    while (at > reader->file.source->text && at[-1] != '\n' && at[-1] != '?')
        at--;
    return *reader->cursor.at == ':' && at > reader->file.source->text && at[-1] == '?';
}

static void explain_error(NodeReader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    const char *problem = parser->problem;
    if (!problem)
        arena_exhausted();
    Location location = location_of(reader, parser->problem_mark);
    char character = *reader->cursor.at;
    bool conditional = follows_question_mark(reader);
    for (int i = 0; i < COUNT_OF(explanations); i++) {
        const Explanation *row = &explanations[i];
        if (!strstr(problem, row->problem) ||
            (row->characters && (!character || !strchr(row->characters, character))))
            continue;
        job_fail(reader->job, row->at_start ? location_of(reader, parser->context_mark) : location,
                 "%s", row->message);
        if (conditional)
            report_hint(reader->job->diagnostics, "for `c ? a : b`, write where(c, a, b)");
        if (row->hint)
            report_hint(reader->job->diagnostics, "%s", row->hint);
        return;
    }
    job_fail(reader->job, location, "YAML cannot read this: %s%s%s", problem,
             parser->context ? " " : "", parser->context ? parser->context : "");
}

/* ---- Events to nodes ---- */

static bool next_event(NodeReader *reader) {
    yaml_event_delete(&reader->event);
    if (!reader->stopped && !yaml_parser_parse(&reader->parser, &reader->event)) {
        explain_error(reader);
        reader->stopped = true;
    }
    return !reader->stopped;
}

/* The event is a scalar, or starts a list or map; all three begin with these two members. */
static bool refuse_properties(NodeReader *reader, Location location) {
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT || event->data.scalar.anchor) {
        job_fail(reader->job, location, "YAML's anchors (`&`) and aliases (`*`) are not allowed");
        report_hint(reader->job->diagnostics, "share text through `define` or `include`");
        return true;
    }
    if (event->data.scalar.tag) {
        job_fail(reader->job, location, "YAML reads `!` here as a tag, and tags are not allowed");
        report_hint(reader->job->diagnostics, "for negation, write `not`");
    }
    return event->data.scalar.tag != NULL;
}

static bool has_open_parenthesis(const char *text) {
    int open = 0;
    for (; *text; text++)
        open += (*text == '(') - (*text == ')');
    return open > 0;
}

static void read_text(NodeReader *reader, Node *node) {
    const yaml_event_t *event = &reader->event;
    yaml_scalar_style_t style = event->data.scalar.style;
    node->kind = NODE_TEXT;
    node->text = string_slice(reader->job->arena, (const char *)event->data.scalar.value,
                              event->data.scalar.length);
    if (style != YAML_PLAIN_SCALAR_STYLE)
        node->quote = (char)(style >= YAML_LITERAL_SCALAR_STYLE ? '|' : *node->start);
    Location end = location_of(reader, event->end_mark);
    end.length = 0;
    node->location = location_through(node->location, end);
    if (strlen(node->text) != event->data.scalar.length) {
        job_fail(reader->job, node->location, "a spec cannot hold the character U+0000");
        node->kind = NODE_BAD;
    }
}

static Node *read_node(NodeReader *reader, int depth);

/* The next key, value or item of a list or map. One that YAML has cut short spoils the whole. */
static Node *read_part(NodeReader *reader, Node *whole, bool flow, int depth) {
    Node *part = read_node(reader, depth + 1);
    if (flow && whole->kind != NODE_BAD && part->kind == NODE_TEXT && !part->quote &&
        reader->cursor.at[strspn(reader->cursor.at, " ")] == ',' &&
        has_open_parenthesis(part->text)) {
        job_fail(reader->job, part->location,
                 "inside {} or [], YAML ends `%s` at the comma after it", part->text);
        report_hint(reader->job->diagnostics, QUOTING_HINT);
        whole->kind = NODE_BAD;
    }
    return part;
}

static bool is_empty(const Node *node) {
    return node->kind == NODE_TEXT && !node->text[strspn(node->text, " \t\n")];
}

static void read_list(NodeReader *reader, Node *list, int depth) {
    bool flow = reader->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    list->kind = NODE_LIST;
    while (next_event(reader) && reader->event.type != YAML_SEQUENCE_END_EVENT) {
        Node *item = read_part(reader, list, flow, depth);
        if (is_empty(item)) {
            job_fail(reader->job, item->location, "this item is empty");
            item->kind = NODE_BAD;
        }
        VEC_PUSH(reader->job->arena, &list->items, item);
    }
}

static void refuse_empty_value(Job *job, const Node *key, bool flow) {
    job_fail(job, key->location, "`%s` has no value", key->text);
    if (flow && strchr(key->text, ':'))
        report_hint(job->diagnostics, "put a space after the `:`");
    else if (flow && (strchr(key->text, '=') || strstr(key->text, " in ")))
        report_hint(job->diagnostics, "write each entry as `key: value`");
    else if (flow)
        report_hint(job->diagnostics, "inside {}, YAML ends a key or value at a comma: %s",
                    QUOTING_HINT);
}

static void add_pair(Job *job, Node *map, Map *keys, Node *key, Node *value, bool flow) {
    if (key->kind != NODE_TEXT || is_empty(key)) {
        if (key->kind != NODE_BAD)
            job_fail(job, key->location, "a key must be a name");
        job->lost_names = true;
        return;
    }
    const Node *earlier = map_get(keys, key->text);
    if (earlier) {
        job_fail(job, key->location, "`%s` is repeated: line %d has it already", key->text,
                 earlier->location.line);
        return;
    }
    if (is_empty(value)) {
        refuse_empty_value(job, key, flow);
        value->kind = NODE_BAD;
        job->lost_names = true;
        if (flow)
            return; /* the key is most likely a piece of something else */
    }
    map_put(keys, key->text, key);
    VEC_PUSH(job->arena, &map->pairs, (Pair){key, value});
}

static void read_map(NodeReader *reader, Node *map, int depth) {
    bool flow = reader->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    Map keys = {.arena = reader->job->arena};
    map->kind = NODE_MAP;
    while (next_event(reader) && reader->event.type != YAML_MAPPING_END_EVENT) {
        Node *key = read_part(reader, map, flow, depth);
        if (!next_event(reader))
            return;
        Node *value = read_part(reader, map, flow, depth);
        if (map->kind == NODE_MAP)
            add_pair(reader->job, map, &keys, key, value, flow);
    }
}

/* Reads the node that the current event starts. */
static Node *read_node(NodeReader *reader, int depth) {
    Node *node = NEW(reader->job->arena, Node);
    node->location = location_of(reader, reader->event.start_mark);
    node->start = reader->cursor.at;
    if (depth > LIMIT_YAML_DEPTH && reader->event.type != YAML_SCALAR_EVENT) {
        job_fail(reader->job, node->location, "lists and maps nest deeper than the limit of %d",
                 LIMIT_YAML_DEPTH);
        reader->stopped = true;
        return node;
    }
    bool refused = refuse_properties(reader, node->location);
    switch (reader->event.type) {
    case YAML_SCALAR_EVENT: read_text(reader, node); break;
    case YAML_SEQUENCE_START_EVENT: read_list(reader, node, depth); break;
    case YAML_MAPPING_START_EVENT: read_map(reader, node, depth); break;
    default: break;
    }
    reader->stopped |= reader->job->failures > LIMIT_FAILURES;
    if (refused || reader->stopped)
        node->kind = NODE_BAD;
    return node;
}

/* libyaml reads all of these before its first event, in quadratic time. */
static bool refuse_tag_directive(NodeReader *reader) {
    const char *text = reader->file.source->text;
    for (const char *at = strstr(text, "%TAG"); at; at = strstr(at + 1, "%TAG")) {
        if (at != text && at[-1] != '\n' && !(at[-1] & 0x80))
            continue;
        yaml_mark_t mark = {0};
        for (const char *byte = text; byte < at; byte++)
            mark.index += (*byte & 0xc0) != 0x80;
        job_fail(reader->job, location_of(reader, mark), "YAML's tags are not allowed");
        return true;
    }
    return false;
}

/* Steps over the start of the stream or the end of a document, to what follows it. */
static bool pass_boundary(NodeReader *reader) {
    next_event(reader);
    return next_event(reader);
}

static const Node *read_stream(NodeReader *reader) {
    if (refuse_tag_directive(reader) || !pass_boundary(reader))
        return NULL;
    const Node *root = NULL;
    if (reader->event.type == YAML_DOCUMENT_START_EVENT) {
        if (!next_event(reader))
            return NULL;
        root = read_node(reader, 1);
    }
    if (!root || is_empty(root)) {
        job_fail(reader->job, reader->file, "this spec is empty");
        return NULL;
    }
    if (!pass_boundary(reader))
        return NULL;
    if (reader->event.type == YAML_DOCUMENT_START_EVENT) {
        job_fail(reader->job, location_of(reader, reader->event.start_mark),
                 "a second document starts here, and a spec is one");
        report_hint(reader->job->diagnostics, "remove the `---`, or give each kernel its own file");
    }
    return root;
}

static void close_reader(void *resource) {
    NodeReader *reader = resource;
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

const Node *node_read(Job *job, const Source *source, const Location *included_at) {
    NodeReader reader = {job, {source, 1, 1, 1, included_at}, .cursor = {source->text, 1, 1}};
    if (!yaml_parser_initialize(&reader.parser))
        arena_exhausted();
    ArenaCleanup cleanup;
    arena_push_cleanup(&cleanup, close_reader, &reader);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)source->text,
                                 source->length);
    const Node *root = read_stream(&reader);
    arena_pop_cleanup(&cleanup);
    return root ? root : NEW(job->arena, Node);
}

/* ---- Checks on nodes ---- */

bool node_expect(Job *job, const Node *node, NodeKind kind, const char *what) {
    static const char *const kinds[] = {
        [NODE_TEXT] = "a single value", [NODE_LIST] = "a list", [NODE_MAP] = "a map"};
    if (node->kind == kind)
        return true;
    job->lost_names = true;
    if (node->kind == NODE_BAD)
        return false;
    job_fail(job, node->location, "%s must be %s, but YAML reads this as %s", what, kinds[kind],
             kinds[node->kind]);
    const char *hint = "write each entry as `key: value`, with a space after the `:` and no `-`";
    if (kind == NODE_LIST)
        hint = "start each item on a line of its own, with `- `";
    else if (kind == NODE_TEXT && node->kind == NODE_MAP && node->pairs.count &&
             strchr(node->pairs.items[0].key->text, '?'))
        hint = "for `c ? a : b`, write where(c, a, b)";
    else if (kind == NODE_TEXT && *node->start == '[')
        hint = "write just one value here, in quotes if it starts with a bracket";
    else if (kind == NODE_TEXT && *node->start == '{')
        hint = "write just one value here, with no braces";
    else if (kind == NODE_TEXT)
        hint = "put a value in quotes if it holds `: `";
    report_hint(job->diagnostics, "%s", hint);
    return false;
}

const Pair *node_find(const Node *map, const char *key) {
    FOR_EACH (const Pair, pair, map->pairs) {
        if (strcmp(pair->key->text, key) == 0)
            return pair;
    }
    return NULL;
}

bool node_check_keys(Job *job, const Node *map, const char *const *keys, const char *what) {
    int failures = job->failures;
    FOR_EACH (const Pair, pair, map->pairs) {
        if (word_index(keys, pair->key->text) < 0) {
            job_fail(job, pair->key->location, "`%s` is not a key of %s", pair->key->text, what);
            if (!habit_hint(job, HABIT_KEY, pair->key->text))
                job_hint_choices(job, pair->key->text, keys);
            job->lost_names = true;
        }
    }
    return job->failures == failures;
}
