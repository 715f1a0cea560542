#include "tests/frontend/support.h"

#include <dirent.h>
#include <stdio.h>

Arena arena;

int release_arena(void **state) {
    (void)state;
    arena_release(&arena);
    return 0;
}

static Outcome finish(Spec *spec, Diagnostics diagnostics) {
    Outcome outcome = {spec, .accepted = spec != NULL};
    for (int i = 0; spec && i < spec->variants.count; i++) {
        const Kernel *kernel = spec_kernel(&arena, spec, i, NULL, &diagnostics);
        TestCases cases = {0};
        outcome.accepted &= kernel && spec_tests(&arena, spec, i, &cases, &diagnostics);
        VEC_PUSH(&arena, &outcome.kernels, kernel);
        if (i == 0)
            outcome.cases = cases;
    }
    outcome.diagnostics = diagnostics;
    outcome.messages = text_string(&diagnostics.text);
    assert_int_equal(outcome.accepted, diagnostics.errors == 0);
    return outcome;
}

Outcome try_bytes(const char *bytes, size_t length, const SpecOptions *options) {
    Diagnostics diagnostics = {.text.arena = &arena};
    Spec *spec = spec_load_text(&arena, SPEC_FOLDER "/include/test.yaml", bytes, length, options,
                                &diagnostics);
    return finish(spec, diagnostics);
}

Outcome try_text(const char *text) {
    return try_bytes(text, strlen(text), NULL);
}

Outcome try_file(const char *path, const SpecOptions *options) {
    Diagnostics diagnostics = {.text.arena = &arena};
    Spec *spec = spec_load(&arena, path, options, &diagnostics);
    return finish(spec, diagnostics);
}

const char *repeat(const char *piece, int count) {
    Text text = {.arena = &arena};
    for (int i = 0; i < count; i++) {
        for (const char *at = piece; *at; at++) {
            if (*at == '#' || *at == '@')
                text_printf(&text, "%d", i + (*at == '@'));
            else
                text_append_bytes(&text, at, 1);
        }
    }
    return text_string(&text);
}

Outcome try_repeated(const char *form, const char *piece, int count, size_t *bytes) {
    int before = (int)strcspn(form, "$");
    const char *text = string_format(&arena, ON_BASE "%.*s%s%s\n", before, form,
                                     repeat(piece, count), form + before + 1);
    size_t used = arena.used;
    Outcome outcome = try_text(text);
    *bytes = arena.used - used;
    return outcome;
}

const Kernel *accept_text(const char *text) {
    Outcome outcome = try_text(text);
    assert_string_equal(outcome.messages, "");
    return outcome.kernels.items[0];
}

void assert_mentions(const char *text, const char *words) {
    if (!strstr(text, words))
        fail_msg("expected \"%s\" in:\n%.2000s", words, text);
}

void assert_refused(Outcome outcome, const char *words) {
    assert_mentions(outcome.messages, words);
    assert_false(outcome.accepted);
}

static void print_axis(Text *text, const Axis *axis) {
    text_printf(text, "%s in %s..%s by %d", axis->name, expr_text(&arena, axis->low),
                expr_text(&arena, axis->high), (int)axis->tile);
}

static void print_statement(Text *text, const Statement *statement) {
    if (statement->kind == STATEMENT_FOR) {
        text_append(text, "for ");
        print_axis(text, statement->axis);
        text_printf(text, " {%s}", statements_text(&statement->body));
    } else if (statement->kind == STATEMENT_IF) {
        text_printf(text, "if %s {%s} else {%s}", expr_text(&arena, statement->condition),
                    statements_text(&statement->body), statements_text(&statement->otherwise));
    } else {
        Expr target = {statement->local ? EXPR_LOCAL : EXPR_LOAD, .local = statement->local,
                       .access = statement->access};
        const char *sign = statement->declares                   ? ":="
                           : statement->kind == STATEMENT_ATOMIC ? "+="
                                                                 : "=";
        text_printf(text, "%s %s %s", expr_text(&arena, &target), sign,
                    expr_text(&arena, statement->value));
        if (statement->condition)
            text_printf(text, " if %s", expr_text(&arena, statement->condition));
    }
}

const char *statements_text(const StatementList *statements) {
    Text text = {.arena = &arena};
    for (int i = 0; i < statements->count; i++) {
        text_append(&text, i ? "; " : "");
        print_statement(&text, statements->items[i]);
    }
    return text_string(&text);
}

static void print_params(Text *text, const ParamList *params) {
    FOR_EACH (const Param *const, param, *params)
        text_printf(text, "%s: %s\n", (*param)->name, (*param)->declaration);
}

const char *kernel_text(const Kernel *kernel) {
    Text text = {.arena = &arena};
    text_printf(&text, "%s: %s\n", kernel->name, kernel->doc ? kernel->doc : "");
    print_params(&text, &kernel->params);
    FOR_EACH (const Requirement, requirement, kernel->requirements)
        text_printf(&text, "require %s\n", requirement->text);
    FOR_EACH (const Schedule, schedule, kernel->schedules) {
        print_params(&text, &schedule->program.scratch);
        FOR_EACH (const Pass *const, pass, schedule->program.passes) {
            FOR_EACH (const Axis *const, axis, (*pass)->grid)
                print_axis(&text, *axis);
            text_printf(&text, ": %s\n", statements_text(&(*pass)->body));
        }
    }
    return text.data;
}

const char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    Text text = {.arena = &arena};
    char chunk[4096];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, file));)
        text_append_bytes(&text, chunk, count);
    assert_int_equal(fclose(file), 0);
    return text_string(&text);
}

int for_each_spec(const char *folder, void (*visit)(const char *path)) {
    DIR *directory = opendir(folder);
    int count = 0;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        const char *path = string_format(&arena, "%s/%s", folder, entry->d_name);
        const char *extension = strrchr(entry->d_name, '.');
        if (!extension) {
            count += for_each_spec(path, visit);
        } else if (strcmp(extension, ".yaml") == 0) {
            visit(path);
            count++;
        }
    }
    if (directory)
        closedir(directory);
    return count;
}
