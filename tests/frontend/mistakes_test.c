/* Specs that must be refused, or warned about, at the right place and in the right words. */
#include "tests/frontend/support.h"

#include <stdio.h>
#include <stdlib.h>

#define MARK "§"

/* The first line of each file is `# expect: line N, mentions WORD`. */
static void check_bad_file(const char *path) {
    const char *text = read_file(path), *word = strstr(text, "mentions ") + strlen("mentions ");
    long line = strtol(text + strlen("# expect: line "), NULL, 10);
    Outcome outcome = try_file(path, NULL);
    assert_int_equal(outcome.diagnostics.errors, 1);
    const char *heading = string_slice(&arena, outcome.messages, strcspn(outcome.messages, "\n"));
    assert_mentions(heading, string_format(&arena, "%s:%ld:", path, line));
    assert_mentions(strstr(heading, " error: "), string_slice(&arena, word, strcspn(word, "\n")));
}

TEST(each_bad_file_is_refused_at_its_line_with_its_word) {
    assert_true(for_each_spec(SPEC_FOLDER "/bad", check_bad_file) >= 12);
}

typedef VEC(const char *) Strings;

/* Takes the marks out of a spec, and gives the heading of a message at each. */
static const char *remove_marks(const char *at, const char *kind, Strings *headings) {
    Text text = {.arena = &arena};
    for (int line = 1, column = 1; *at; at++) {
        if (strncmp(at, MARK, strlen(MARK)) == 0) {
            VEC_PUSH(&arena, headings,
                     string_format(&arena, "test.yaml:%d:%d: %s: ", line, column, kind));
            at += strlen(MARK) - 1;
            continue;
        }
        text_append_bytes(&text, at, 1);
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    return text_string(&text);
}

/* See the head of mistakes.txt for the form of a paragraph. */
static bool check_paragraph(const char *paragraph) {
    const char *spec = strchr(paragraph, '\n') + 1;
    bool whole = strncmp(paragraph, "whole", 5) == 0, warns = strncmp(paragraph, "warning", 7) == 0;
    Strings wanted = {0};
    const char *text = remove_marks(spec, warns ? "warning" : "error", &wanted);
    Outcome outcome = try_text(whole ? text : string_format(&arena, "%s%s", text, ON_BASE));
    bool good = outcome.diagnostics.errors == (warns ? 0 : wanted.count) &&
                outcome.diagnostics.warnings == (warns ? wanted.count : 0);
    for (const char *at = strchr(paragraph, ':') + 2; at < spec && *paragraph != 'r';) {
        const char *bar = strstr(at, " | "), *end = bar && bar < spec ? bar : spec - 1;
        VEC_PUSH(&arena, &wanted, string_slice(&arena, at, (size_t)(end - at)));
        at = end + 3;
    }
    FOR_EACH (const char *, words, wanted)
        good &= strncmp(*words, "no did", 6) == 0 ? !strstr(outcome.messages, *words + 3)
                                                  : strstr(outcome.messages, *words) != NULL;
    if (!good)
        print_error("%sgave\n%s\n", paragraph, outcome.messages);
    return good;
}

TEST(each_listed_mistake_gets_its_message_and_no_other) {
    const char *at = strstr(read_file(SPEC_FOLDER "/mistakes.txt"), "\n\n");
    int checked = 0, failed = 0;
    for (const char *end; at; at = end) {
        at += 2;
        end = strstr(at, "\n\n");
        if (*at == '#')
            continue;
        failed +=
            !check_paragraph(string_slice(&arena, at, end ? (size_t)(end + 1 - at) : strlen(at)));
        checked++;
    }
    assert_int_equal(failed, 0);
    assert_true(checked > 150);
}

TEST(a_message_shows_the_line_a_caret_and_a_hint) {
    assert_string_equal(
        try_text(ON_BASE "body:\n  - y[i] = a[d, i] * x[i]\n").messages,
        SPEC_FOLDER "/include/test.yaml:4:12: error: this value varies along d, but y[i] does not\n"
                    "    4 |   - y[i] = a[d, i] * x[i]\n"
                    "      |            ^~~~~~~~~~~~~~\n"
                    "  hint: reduce it, as in sum[d](...), or add d to the left\n");
}

TEST(the_caret_allows_for_wide_characters_and_long_lines) {
    assert_refused(try_text("{doc: 行列é, kernel: 9}"), "1 | {doc: 行列é, kernel: 9}\n"
                                                        "      |                      ^\n");
    Text text = {.arena = &arena};
    text_append(&text, ON_BASE "body:\n  - y[i] = ");
    for (int i = 0; i < 300; i++)
        text_append(&text, "alpha + ");
    text_append(&text, "beta\n");
    Outcome outcome = try_text(text.data);
    assert_refused(outcome, "test.yaml:4:2412: error");
    const char *line = strstr(outcome.messages, "    4 |"), *caret = strchr(line, '\n') + 1;
    assert_int_equal(strstr(line, "beta") - line, strchr(caret, '^') - caret);
    assert_true(caret - line < 200);
}

TEST(an_error_in_a_define_or_include_shows_where_it_was_used) {
    Outcome outcome = try_text("kernel: k\ninclude: [base.yaml, bad_define.yaml]\n"
                               "body:\n  - y[i] = 1 + outer(x[i])\n");
    assert_refused(outcome, "bad_define.yaml:2:25: error: unknown name `missing`");
    assert_mentions(outcome.messages, "bad_define.yaml:3:21: note: used here");
    assert_mentions(outcome.messages, "test.yaml:4:16: note: used here");
    outcome = try_text("kernel: k\ninclude: [base.yaml, bad_syntax.yaml]\n");
    assert_refused(outcome, "bad_syntax.yaml:2:24: error: `**`");
    assert_mentions(outcome.messages, "test.yaml:2:22: note: used here");
}

TEST(a_file_that_cannot_be_read_is_named) {
    assert_refused(try_file("/no/such/spec.yaml", NULL), "/no/such/spec.yaml: error: cannot read");
    assert_refused(try_file(SPEC_FOLDER, NULL), "cannot read this file");
    assert_refused(try_text(""), "test.yaml:1:1: error: this spec is empty");
}

TEST(no_control_character_reaches_the_terminal) {
    Outcome outcome = try_text(ON_BASE "\"\\e[2J\\nforged\": 1\n");
    assert_refused(outcome, "` [2J forged` is not a key");
    assert_null(strchr(outcome.messages, '\x1b'));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(each_bad_file_is_refused_at_its_line_with_its_word),
        SPEC_TEST(each_listed_mistake_gets_its_message_and_no_other),
        SPEC_TEST(a_message_shows_the_line_a_caret_and_a_hint),
        SPEC_TEST(the_caret_allows_for_wide_characters_and_long_lines),
        SPEC_TEST(an_error_in_a_define_or_include_shows_where_it_was_used),
        SPEC_TEST(a_file_that_cannot_be_read_is_named),
        SPEC_TEST(no_control_character_reaches_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
