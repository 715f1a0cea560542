/* Parses grids, axes and lists of statements. An assignment is text, and a loop or branch is a map.
 * A stray `: ` also makes a map, so one that is neither gets a guess at what was meant. */
#include "generator/frontend/document.h"

const char *const document_pass_keys[] = {"when", "grid", "axes", "body", "shared", NULL};
const char *const document_reference_keys[] = {"grid", "axes", "body", "passes", "shared", NULL};
const char *const document_loop_keys[] = {"for", "do", "while", "unroll", NULL};
const char *const document_branch_keys[] = {"if", "then", "else", NULL};

static Block parse_block(Job *job, const Pair *pair);

/* The statements under a key that a loop or branch must have. */
static Block required_block(Job *job, const Node *map, const Pair *head, const char *key) {
    const Pair *pair = node_find(map, key);
    if (pair)
        return parse_block(job, pair);
    job_fail(job, head->key->location, "this `%s` has no `%s`", head->key->text, key);
    report_hint(job->diagnostics, "list its statements under `%s:`, lined up with `%s:`", key,
                head->key->text);
    return (Block){0};
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *guess_statement(const char *key) {
    if (starts_with(key, "for ") || starts_with(key, "for("))
        return "a loop is `for: i in N`, with its statements under `do:`";
    if (starts_with(key, "if ") || starts_with(key, "if("))
        return "a branch is `if: condition`, with its statements under `then:`";
    if (strcmp(key, "else") == 0 || strcmp(key, "then") == 0 || strcmp(key, "do") == 0)
        return "it belongs to the item above: line it up under that `if` or `for`, with no `-`";
    if (strcmp(key, "unroll") == 0)
        return "it is a key of a loop: line it up under the `for`, with no `-`";
    if (strchr(key, '?'))
        return "for `c ? a : b`, write where(c, a, b)";
    if (strchr(key, '='))
        return "YAML has split the statement at `: `; a range is LOW..HIGH, and there are no "
               "slices";
    return "a statement is `x = value`, `for: ...`, `if: ...`, `assert: ...` or `print: ...`";
}

static const Syntax *optional_expression(Job *job, const Node *map, const char *key) {
    const Pair *pair = node_find(map, key);
    return pair ? syntax_parse_expression(job, pair->value) : NULL;
}

static StatementSyntax *parse_check(Job *job, const Node *map, const Pair *check) {
    const char *key = check->key->text;
    FOR_EACH (const Pair, pair, map->pairs) {
        if (pair == check)
            continue;
        job_fail(job, pair->key->location, "`%s` takes no other key, such as `%s`", key,
                 pair->key->text);
        report_hint(job->diagnostics, "write it on one line, as in `%s: x[i] > 0 if i < N`", key);
        break;
    }
    return syntax_parse_check(job, check->value,
                              strcmp(key, "print") == 0 ? STATEMENT_PRINT : STATEMENT_ASSERT);
}

static StatementSyntax *parse_compound(Job *job, const Node *map) {
    const Pair *loop = node_find(map, "for"), *branch = node_find(map, "if");
    const Pair *check =
        node_find(map, "assert") ? node_find(map, "assert") : node_find(map, "print");
    if (check && !loop)
        return parse_check(job, map, check);
    StatementSyntax *statement = NEW(job->arena, StatementSyntax);
    if (loop) {
        statement->kind = STATEMENT_FOR;
        statement->location = location_through(loop->key->location, loop->value->location);
        statement->axis = syntax_parse_loop(job, loop->value);
        statement->condition = optional_expression(job, map, "while");
        statement->unroll = optional_expression(job, map, "unroll");
        if (node_check_keys(job, map, document_loop_keys, "a loop") || node_find(map, "do"))
            statement->body = required_block(job, map, loop, "do");
    } else if (branch) {
        statement->kind = STATEMENT_IF;
        statement->location = location_through(branch->key->location, branch->value->location);
        statement->condition = syntax_parse_expression(job, branch->value);
        if (node_check_keys(job, map, document_branch_keys, "a branch") || node_find(map, "then"))
            statement->body = required_block(job, map, branch, "then");
        statement->otherwise = parse_block(job, node_find(map, "else"));
    } else {
        const Node *key = map->pairs.items[0].key;
        job_fail(job, key->location, "`%s:` does not start a statement", key->text);
        const char *word = string_slice(job->arena, key->text, strcspn(key->text, " ("));
        if (!habit_hint(job, HABIT_STATEMENT, word))
            report_hint(job->diagnostics, "%s", guess_statement(key->text));
        job->lost_names = true;
    }
    return statement;
}

static Block parse_block(Job *job, const Pair *pair) {
    Block block = {0};
    if (!pair || !node_expect(job, pair->value, NODE_LIST,
                              string_format(job->arena, "`%s`", pair->key->text)))
        return block;
    FOR_EACH (const Node *, item, pair->value->items) {
        bool compound = (*item)->kind == NODE_MAP && (*item)->pairs.count;
        StatementSyntax *statement =
            compound ? parse_compound(job, *item) : syntax_parse_assignment(job, *item);
        VEC_PUSH(job->arena, &block, statement);
    }
    return block;
}

static AxisSyntaxList parse_axes(Job *job, const Pair *pair, bool is_grid) {
    AxisSyntaxList axes = {0};
    if (!pair || !node_expect(job, pair->value, NODE_MAP, is_grid ? "`grid`" : "`axes`"))
        return axes;
    FOR_EACH (const Pair, entry, pair->value->pairs) {
        NameList names = syntax_parse_key(job, entry->key, FORM_ONE_NAME, NULL);
        AxisSyntax axis = syntax_parse_range(job, entry->value);
        if (!is_grid && (axis.low || axis.tile)) {
            job_fail(job, entry->value->location, "an axis under `axes` has only a length");
            report_hint(job->diagnostics, "one tile covers it; for more, use `grid` or `for`");
        }
        FOR_EACH (const Name, name, names) {
            axis.name = *name;
            VEC_PUSH(job->arena, &axes, axis);
        }
    }
    return axes;
}

PassKeys document_pass_keys_in(const Node *map) {
    return (PassKeys){node_find(map, "grid"), node_find(map, "axes"), node_find(map, "body"),
                      node_find(map, "shared")};
}

static PassSyntax parse_pass(Job *job, Name name, PassKeys keys) {
    const Pair *body = keys.body;
    PassSyntax pass = {.name = name};
    if (keys.shared && node_expect(job, keys.shared->value, NODE_MAP, "`shared`"))
        pass.shared = document_parse_members(job, keys.shared->value);
    pass.grid = parse_axes(job, keys.grid, true);
    pass.axes = parse_axes(job, keys.axes, false);
    pass.body = parse_block(job, body);
    if (!body && !job->lost_names)
        job_fail(job, name.location, "there is no `body` to say what this does");
    job->lost_names |= !body;
    return pass;
}

static PassSyntaxList parse_named_passes(Job *job, const Node *map, const char *key) {
    PassSyntaxList passes = {0};
    if (!node_expect(job, map, NODE_MAP, key))
        return passes;
    FOR_EACH (const Pair, pair, map->pairs) {
        NameList names = syntax_parse_key(job, pair->key, FORM_ONE_NAME, NULL);
        const Node *keys = pair->value;
        if (!names.count || !node_expect(job, keys, NODE_MAP, "a pass"))
            continue;
        node_check_keys(job, keys, document_pass_keys, "a pass");
        VEC_PUSH(job->arena, &passes, parse_pass(job, names.items[0], document_pass_keys_in(keys)));
        VEC_LAST(passes).when = optional_expression(job, keys, "when");
    }
    return passes;
}

PassSyntaxList document_parse_passes(Job *job, Location owner, PassKeys keys, const Pair *passes) {
    if (!passes) {
        PassSyntaxList only = {0};
        Name name = {NULL, keys.body ? keys.body->key->location : owner};
        VEC_PUSH(job->arena, &only, parse_pass(job, name, keys));
        return only;
    }
    const Pair *stray = keys.body   ? keys.body
                        : keys.grid ? keys.grid
                        : keys.axes ? keys.axes
                                    : keys.shared;
    if (stray) {
        job_fail(job, stray->key->location, "`%s` cannot stand beside `passes`", stray->key->text);
        report_hint(job->diagnostics, "each pass has its own `grid`, `axes`, `shared` and `body`");
        job->lost_names = true;
    }
    if (passes->value->kind == NODE_MAP && !passes->value->pairs.count)
        job_fail(job, passes->value->location, "`passes` needs at least one pass");
    return parse_named_passes(job, passes->value, "`passes`");
}

PassSyntaxList document_prepend_passes(Job *job, const Pair *before, PassSyntaxList own) {
    if (!before)
        return own;
    PassSyntaxList passes = parse_named_passes(job, before->value, "`before`");
    FOR_EACH (const PassSyntax, pass, own) {
        if (pass->name.text && before->value->kind == NODE_MAP &&
            node_find(before->value, pass->name.text))
            job_fail(job, pass->name.location, "`before` has a pass named `%s` too",
                     pass->name.text);
        VEC_PUSH(job->arena, &passes, *pass);
    }
    return passes;
}
