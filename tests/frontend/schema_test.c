/* The JSON Schema and the manual list the same words as the parser's own tables. JSON is YAML, so
 * the front end reads the schema itself. validate_schema.py puts the schema to use. */
#include "generator/frontend/document.h"
#include "generator/target/target.h"
#include "tests/frontend/support.h"

/* The node at a path such as `$defs/schedule`. The first item of a list stands for the list. */
static const Node *schema_at(const char *path) {
    Diagnostics diagnostics = {.text.arena = &arena};
    Job job = {&arena, .diagnostics = &diagnostics, .files = &disk_file_system};
    const Source *source =
        source_read(&job, SOURCE_ROOT "/generator/frontend/spec.schema.json", NULL);
    assert_non_null(source);
    const Node *node = node_read(&job, source, NULL);
    assert_string_equal(text_string(&diagnostics.text), "");
    while (*path) {
        size_t length = strcspn(path, "/");
        const Pair *pair = node_find(node->kind == NODE_LIST ? node->items.items[0] : node,
                                     string_slice(&arena, path, length));
        assert_non_null(pair);
        node = pair->value;
        path += length + (path[length] == '/');
    }
    return node;
}

static void assert_words(const char *path, const char *const *words) {
    const Node *node = schema_at(path);
    const char *manual = read_file(SOURCE_ROOT "/docs/spec-format.md");
    int count = node->kind == NODE_LIST ? node->items.count : node->pairs.count;
    for (int i = 0; i < count; i++) {
        assert_non_null(words[i]);
        assert_string_equal(node->kind == NODE_LIST ? node->items.items[i]->text
                                                    : node->pairs.items[i].key->text,
                            words[i]);
        if (!strstr(manual, string_format(&arena, "`%s`", words[i])))
            assert_mentions(manual, string_format(&arena, "%s:", words[i]));
    }
    assert_null(words[count]);
}

TEST(they_have_the_parsers_keys) {
    assert_words("properties", document_keys);
    assert_words("$defs/pass/properties", document_pass_keys);
    assert_words("$defs/reference/properties", document_reference_keys);
    assert_words("$defs/loop/properties", document_loop_keys);
    assert_words("$defs/branch/properties", document_branch_keys);
    assert_words("$defs/parity/properties", document_parity_keys);
    assert_words("$defs/schedule/properties", document_schedule_keys);
    assert_words("$defs/case/properties", document_case_keys);
}

TEST(they_have_the_engines_and_targets) {
    assert_words("$defs/schedule/properties/engine/anyOf/enum", document_engines);
    const char **names = NEW_ARRAY(&arena, const char *, target_count + 1);
    for (int i = 0; i < target_count; i++)
        names[i] = targets[i].name;
    assert_words("$defs/schedule/properties/target/anyOf/enum", names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(they_have_the_parsers_keys),
        SPEC_TEST(they_have_the_engines_and_targets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
