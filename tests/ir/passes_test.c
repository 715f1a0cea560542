/* Each file in passes/ tests one pass, on IR in and IR out:
 *
 *     a spec, which gives the params and the schedule
 *     --- PASS TARGET [cluster]
 *     the IR before it
 *     ---
 *     the IR after it, and then its remarks
 *
 * `test_ir_passes --update` rewrites the last part of each. If the IR before is empty, it fills
 * that in too, by running the earlier passes on the spec. Read what changes before you commit it.
 */
#include "base/file.h"
#include "tests/ir/support.h"

#include <stdio.h>

#define FOLDER SOURCE_ROOT "/tests/ir/passes"

static bool updating;

typedef struct PassTest {
    const char *spec, *heading, *before, *after;
    char pass[32], target[32], variant[32];
} PassTest;

static PassTest read_test(const char *path) {
    const char *text = read_file(path), *heading = strstr(text, "\n--- ");
    assert_non_null(heading);
    const char *before = strchr(heading + 1, '\n') + 1, *after = strstr(before - 1, "\n---\n");
    assert_non_null(after);
    PassTest test = {string_slice(&arena, text, (size_t)(heading + 1 - text)),
                     string_slice(&arena, heading + 1, (size_t)(before - heading - 1)),
                     string_slice(&arena, before, (size_t)(after + 1 - before)),
                     .after = after + 5};
    assert_true(sscanf(test.heading, "--- %31s %31s %31s", test.pass, test.target, test.variant) >=
                2);
    return test;
}

static Unit *unit_for(const PassTest *test) {
    const Kernel *kernel = accept_text(test->spec);
    Unit *unit = new_unit(kernel, kernel->schedules.items, test->target);
    unit->variant = strcmp(test->variant, "cluster") == 0 ? VARIANT_CLUSTER : VARIANT_USUAL;
    return unit;
}

static void run_passes(Unit *unit, int first, int end) {
    if (setjmp(unit->failure))
        fail_msg("%s", unit->refusal.message);
    for (int i = first; i < end; i++)
        compiler_passes[i].run(unit);
}

static void assert_sound(const char *path, Graph *graph, int passes) {
    const char *fault = verify_graph(graph, properties_after(passes));
    if (fault)
        fail_msg("%s: %s", path, fault);
}

static const char *output_of(const char *path, const PassTest *test) {
    int pass = pass_number(test->pass);
    Unit *unit = unit_for(test);
    const char *fault = pass ? parse_graph(unit, &engines, test->before) : NULL;
    if (fault)
        fail_msg("%s: %s", path, fault);
    assert_sound(path, unit->graph, pass);
    unit->entry->threads = 1 << unit->graph->thread_bits;
    run_passes(unit, pass, pass + 1);
    assert_sound(path, unit->graph, pass + 1);
    Text after = {.arena = &arena};
    text_append(&after, graph_text(unit->threads ? unit->threads : unit->graph, false));
    FOR_EACH (Remark, remark, unit->entry->remarks)
        text_printf(&after, "; %s: %s\n", remark->topic, remark->text);
    return text_string(&after);
}

static void update(const char *path, PassTest *test) {
    if (!*test->before && pass_number(test->pass)) {
        Unit *unit = unit_for(test);
        run_passes(unit, 0, pass_number(test->pass));
        test->before = graph_text(unit->graph, false);
    }
    test->after = output_of(path, test);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s%s%s---\n%s", test->spec, test->heading, test->before, test->after);
    assert_int_equal(fclose(file), 0);
}

TEST(each_pass_makes_of_its_input_what_is_written) {
    bool *tested = NEW_ARRAY(&arena, bool, compiler_pass_count);
    PathList names = folder_list(&arena, FOLDER);
    FOR_EACH (const char *, name, names) {
        const char *path = string_format(&arena, FOLDER "/%s", *name);
        PassTest test = read_test(path);
        if (updating)
            update(path, &test);
        const char *after = output_of(path, &test);
        if (strcmp(after, test.after) != 0)
            fail_msg("%s gives instead:\n%s", path, after);
        tested[pass_number(test.pass)] |= strcmp(test.before, after) != 0;
    }
    for (int i = 0; i < compiler_pass_count; i++) {
        /* These two leave the IR as it is. */
        bool only_reads =
            !strcmp(compiler_passes[i].name, "tiling") || !strcmp(compiler_passes[i].name, "print");
        if (!tested[i] && !only_reads)
            fail_msg("no file tests the pass `%s`", compiler_passes[i].name);
    }
}

int main(int count, char **arguments) {
    updating = count > 1 && strcmp(arguments[1], "--update") == 0;
    const struct CMUnitTest tests[] = {SPEC_TEST(each_pass_makes_of_its_input_what_is_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
