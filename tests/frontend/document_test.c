/* Files, includes, variants, schedules, settings and test cases. */
#include "tests/frontend/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* ---- How a file was saved ---- */

static const char *replace(const char *text, const char *old, const char *fresh) {
    Text result = {.arena = &arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        text_printf(&result, "%.*s%s", (int)(at - text), text, fresh);
    text_append(&result, text);
    return result.data;
}

static const char clean[] =
    "kernel: k\ndoc: |\n  Größe\n  in two lines \xf0\x9f\x98\x80\nparams:\n"
    "  y: out f32[N]\n  N: dim\n\ngrid: {i: N by 8}\nbody:\n  - y[i] = 1 +\n      i\n";

static void assert_reads_as_clean(const char *bytes, size_t length) {
    Outcome outcome = try_bytes(bytes, length, NULL);
    assert_string_equal(outcome.messages, "");
    assert_string_equal(kernel_text(outcome.kernels.items[0]), kernel_text(accept_text(clean)));
}

static void assert_utf16_reads_as_clean(bool big_endian, bool marked) {
    static const uint_least16_t units[] =
        u"\ufeffkernel: k\r\ndoc: |\r\n  Größe\r\n  in two lines \U0001f600\r\nparams:\r\n"
        u"  y: out f32[N]\r\n  N: dim\r\ngrid: {i: N by 8}\r\nbody:\r\n  - y[i] = 1 + i\r\n";
    Text bytes = {.arena = &arena};
    for (const uint_least16_t *unit = units + !marked; *unit; unit++) {
        char pair[2];
        pair[big_endian] = (char)(*unit & 0xff);
        pair[!big_endian] = (char)(*unit >> 8);
        text_append_bytes(&bytes, pair, 2);
    }
    assert_reads_as_clean(bytes.data, bytes.length);
}

TEST(however_a_spec_is_saved_it_reads_the_same) {
    assert_string_equal(accept_text(clean)->doc, "Größe\nin two lines \xf0\x9f\x98\x80");
    const char *forms[] = {
        replace(clean, "\n", "\r\n"),
        replace(clean, "\n", "\r"),
        replace(clean, " ", "\xc2\xa0"),
        replace(clean, "\n", " \t \n"),
        string_format(&arena, "\xef\xbb\xbf%s", clean),
        string_format(&arena, "---\n%s...\n", clean),
        string_format(&arena, "\xef\xbb\xbf%%YAML 1.1\r\n--- \r\n%s\n\n", clean),
        string_slice(&arena, clean, strlen(clean) - 1),
    };
    for (int i = 0; i < COUNT_OF(forms); i++)
        assert_reads_as_clean(forms[i], strlen(forms[i]));
    for (int form = 0; form < 4; form++)
        assert_utf16_reads_as_clean(form & 1, form & 2);
}

TEST(other_encodings_are_refused_where_they_go_wrong) {
    assert_refused(try_text("kernel: k\r\ndoc: Gr\xf6\xdf"),
                   "test.yaml:2:8: error: the text here is neither");
    assert_refused(try_text("kernel: k\n\x1a"),
                   "test.yaml:2:1: error: a spec cannot hold the control");
    assert_refused(try_bytes("\xff\xfe\0\0k\0\0\0", 8, NULL),
                   "save the file as plain text in UTF-8");
    assert_refused(try_bytes("\xff\xfek\0e", 5, NULL), "neither UTF-8 nor UTF-16");
}

TEST(a_files_name_is_safe_in_generated_text) {
    Diagnostics diagnostics = {.text.arena = &arena};
    Spec *spec =
        spec_load_text(&arena, "a/*\"b\\\n?.yaml", clean, strlen(clean), NULL, &diagnostics);
    assert_string_equal(spec->files.items[0]->name, "__b___.yaml");
}

/* ---- Includes ---- */

static const char *write_file(const char *path, const char *text) {
    path = string_format(&arena, WORK_FOLDER "/%s", path);
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(string_slice(&arena, path, (size_t)(slash - path)), 0777);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
    return path;
}

TEST(includes_lie_in_order_and_are_read_once) {
    write_file("layers/low.yaml",
               "kernel: low\ndoc: low\ndefine: {A: 1, B: 1, C: 1}\ntiles: {W: 2}\n"
               "require: [N > 1]\nparams: {N: dim, y: 'out i64[N]'}\ngrid: {i: N by W}\n"
               "body: ['y[i] = 0']\nreference: {body: ['y[0] = 0']}\n"
               "parity: {single: left.yaml, batch: N}\n");
    write_file("layers/left.yaml", "include: [low.yaml]\ndefine: {B: 2, C: 2}\nrequire: [N > 2]\n");
    write_file("layers/sub/right.yaml", "include: [../low.yaml]\ndefine: {C: 3}\ntiles: {W: 4}\n");
    Outcome top =
        try_file(write_file("layers/top.yaml", "kernel: top\ninclude: [left.yaml, sub/right.yaml]\n"
                                               "body: ['y[i] = A * 100 + B * 10 + C']\n"),
                 NULL);
    assert_string_equal(kernel_text(top.kernels.items[0]),
                        "top: low\nN: dim\ny: out i64[N]\nrequire N > 1\nrequire N > 2\n"
                        "i in 0..N by 4: y[i] = 123\n");
    assert_int_equal(top.spec->files.count, 4);
    assert_null(top.kernels.items[0]->reference);
    assert_null(top.spec->parity.single);

    Outcome kept =
        try_file(write_file("layers/kept.yaml", "kernel: kept\ninclude: [low.yaml]\n"), NULL);
    assert_non_null(kept.kernels.items[0]->reference);
    assert_string_equal(kept.spec->parity.single, WORK_FOLDER "/layers/left.yaml");
    Outcome passes =
        try_file(write_file("layers/passes.yaml", "kernel: p\ninclude: [low.yaml]\n"
                                                  "passes: {one: {body: ['y[0] = 5']}}\n"),
                 NULL);
    assert_mentions(kernel_text(passes.kernels.items[0]), "\n: y[0] = 5\n");
    assert_refused(try_file(WORK_FOLDER "/layers/left.yaml", NULL), "can only be included");
}

TEST(files_are_found_beside_then_on_the_path_then_among_the_shipped) {
    write_file("find/user/a.yaml", "define: {A: 1}\n");
    write_file("find/path/a.yaml", "define: {A: 2}\n");
    write_file("find/path/b.yaml", "define: {B: 2}\n");
    write_file("find/shipped/b.yaml", "define: {B: 3}\n");
    write_file("find/shipped/family/k.yaml",
               "params: {y: 'out i64[1]'}\nbody: ['y[0] = A * 10 + B']\n");
    SpecOptions options = {.shipped_folder = WORK_FOLDER "/find/shipped"};
    VEC_PUSH(&arena, &options.include_folders, WORK_FOLDER "/find/path");
    const char *path =
        write_file("find/user/k.yaml", "kernel: k\ninclude: [a.yaml, b.yaml, k.yaml]\n");
    assert_mentions(kernel_text(try_file(path, &options).kernels.items[0]), "y[0] = 12\n");
    assert_refused(try_file(path, NULL), "cannot find `b.yaml`");
}

TEST(includes_may_not_loop_or_go_on_for_ever) {
    assert_refused(try_file(write_file("cycle/self.yaml", "include: [self.yaml]\n"), NULL),
                   "a cycle");
    write_file("cycle/b.yaml", "include: [a.yaml]\n");
    assert_refused(try_file(write_file("cycle/a.yaml", "include: [b.yaml]\n"), NULL),
                   "b.yaml:1:11: error: `a.yaml` includes this file in turn");
    write_file("chain/0.yaml", clean);
    for (int i = 1; i <= 33; i++)
        write_file(string_format(&arena, "chain/%d.yaml", i),
                   string_format(&arena, "kernel: k\ninclude: [%d.yaml]\n", i - 1));
    assert_true(try_file(WORK_FOLDER "/chain/32.yaml", NULL).accepted);
    assert_refused(try_file(WORK_FOLDER "/chain/33.yaml", NULL), "limit of 32 on the depth");
}

/* ---- Variants, schedules and settings ---- */

TEST(tables_of_variants_multiply) {
    Outcome outcome =
        try_text(ON_BASE "define: {T: f32}\nbody:\n  - spare = 2.0\n  - y[i] = act(T(x[i]))\n"
                         "variants:\n  - {single: {}, half: {T: f16, WIDTH: 8}}\n"
                         "  - {plain: {act(p): p}, 2x: {act(p): p * spare * BY, BY: 3}}\n");
    assert_string_equal(outcome.messages, "");
    const char *names[] = {"k_single_plain", "k_single_2x", "k_half_plain", "k_half_2x"};
    assert_int_equal(outcome.kernels.count, 4);
    for (int i = 0; i < 4; i++)
        assert_string_equal(outcome.kernels.items[i]->name, names[i]);
    assert_mentions(kernel_text(outcome.kernels.items[3]),
                    "by 8r in 0..M by 0: spare := 2.0; y[i] = f16(x[i]) * spare * 3.0");
    assert_int_equal(spec_find_variant(outcome.spec, "half_plain"), 2);
    assert_int_equal(spec_find_variant(outcome.spec, "half"), -1);
}

TEST(a_variant_may_set_what_only_its_cases_use) {
    Outcome outcome = try_text(ON_BASE "variants: {rough: {SLACK: 0.25}}\n"
                                       "tests: [{M: 1, N: 1, alpha: 1, tolerance: 2 * SLACK}]\n");
    assert_string_equal(outcome.messages, "");
    assert_true(outcome.cases.items[0].tolerance == 0.5);
}

TEST(a_record_that_differs_between_variants_is_named_for_each) {
    Outcome outcome =
        try_text(ON_BASE "types: {pair: {a: T}}\nvariants: {one: {T: u8}, two: {T: f64}}\n");
    assert_string_equal(outcome.kernels.items[0]->records.items[1]->name, "block_one");
    assert_string_equal(outcome.kernels.items[1]->records.items[0]->name, "pair_two");
    assert_int_equal(outcome.kernels.items[1]->records.items[1]->bytes, 56);
}

#define ROWS                                                                              \
    ON_BASE                                                                               \
    "define: {T: f32, HOW: fma}\ntiles: {HALF: WIDTH / 2}\nscratch: {s: 'T[N / HALF]'}\n" \
    "schedules:\n  - {when: T == f16, WIDTH: 8}\n"                                        \
    "  - {when: T == f32 and N <= WIDTH, WIDTH: 64, engine: HOW, warps: 2, stages: 3}\n"  \
    "  - {target: sm_90a, persistent: true, cluster: 2, band: 8, fast_fp8: true}\n  - {}\n"

TEST(rows_choose_tiles_and_tuning) {
    const Kernel *kernel = accept_text(ROWS);
    assert_int_equal(kernel->schedules.count, 3);
    const Schedule *schedules = kernel->schedules.items;
    assert_string_equal(expr_text(&arena, schedules[0].when), "N <= 64");
    assert_true(schedules[0].engine == ENGINE_FMA && schedules[0].warps == 2 &&
                schedules[0].stages == 3);
    assert_string_equal(schedules[0].program.scratch.items[0]->declaration, "f32[N / 32]");
    assert_string_equal(schedules[1].target, "sm_90a");
    assert_true(schedules[1].persistent && schedules[1].fast_fp8 && schedules[1].cluster == 2 &&
                schedules[1].band == 8);
    assert_string_equal(schedules[2].program.scratch.items[0]->declaration, "f32[N / 128]");
    assert_true(!schedules[2].when && !schedules[2].target && !schedules[2].warps &&
                !schedules[2].persistent);
}

static Outcome try_setting(const char *name, const char *value) {
    SpecOptions options = {0};
    VEC_PUSH(&arena, &options.settings, (Setting){name, value});
    return try_bytes(ROWS, strlen(ROWS), &options);
}

TEST(settings_and_overrides_reach_every_row) {
    Outcome outcome = try_setting("WIDTH", "1 << 4");
    FOR_EACH (const Schedule, schedule, outcome.kernels.items[0]->schedules)
        assert_int_equal(schedule->program.passes.items[0]->grid.items[0]->tile, 16);
    TileSizes tiles = {0};
    VEC_PUSH(&arena, &tiles, (TileSize){"WIDTH", 4});
    const Kernel *kernel = spec_kernel(&arena, outcome.spec, 0, &tiles, &outcome.diagnostics);
    FOR_EACH (const Schedule, schedule, kernel->schedules)
        assert_int_equal(schedule->tiles.items[1].size, 2);
    const Schedule *first = try_setting("T", "f16").kernels.items[0]->schedules.items;
    assert_true(!first->when && first->tiles.items[0].size == 8);
    assert_refused(try_setting("WIDHT", "4"), "did you mean `WIDTH`?");
    assert_refused(try_setting("WIDTH", "3"),
                   "--set:1:7: error: the tile size `WIDTH` must be a power");
    assert_refused(try_setting("N", "3"), "no define or tile size named `N`");
}

/* ---- Test cases ---- */

TEST(cases_give_their_values) {
    Outcome outcome =
        try_text("kernel: k\ndefine: {D: 2}\ntypes: {two: {p: u8, q: u8}}\nparams:\n"
                 "  a: in f16[D, N]\n  b, c: in i8[N]\n  w: in two[1]\n  y: out f32[N]\n"
                 "  N: dim\n  s: f32\nbody: ['y[0] = 0']\ntests:\n"
                 "  - N: D + 1\n    s: 1e-1\n    a: [[1, -inf, 0.1], [4, 5, 6]]\n"
                 "    b: random(-3, 4)\n    w: [[1, 0xff]]\n    tolerance: 0\n"
                 "    expect: {y: data/y.npy}\n  - {N: 0, s: 1, a: [[], []]}\n");
    assert_string_equal(outcome.messages, "");
    assert_int_equal(outcome.cases.count, 2);
    const TestCase *first = outcome.cases.items;
    const TestValue *given = first->given;
    assert_int_equal(first->location.line, 13);
    assert_true(given[0].kind == TEST_VALUE_LITERAL && given[0].elements.count == 6);
    assert_true(given[0].elements.items[2].real == 0.0999755859375);
    assert_true(given[1].kind == TEST_VALUE_RANDOM && given[1].low == -3 && given[1].high == 4);
    assert_true(given[2].kind == TEST_VALUE_ABSENT && given[2].shape.items[0] == 3);
    assert_int_equal(given[3].elements.items[1].integer, 255);
    assert_true(given[5].scalar.integer == 3 && given[6].scalar.real == (double)0.1F);
    assert_string_equal(first->expected[4].path, SPEC_FOLDER "/include/data/y.npy");
    assert_true(first->has_tolerance && first->tolerance == 0 && !first[1].has_tolerance);
}

TEST(inherited_cases_do_not_stop_a_build_with_other_params) {
    const char *text = "kernel: k\ninclude: [../../examples/matmul.yaml]\n"
                       "params: {M: dim, N: dim, c: 'out T[M, N]'}\nbody: ['c[m, n] = 0']\n";
    Outcome outcome = try_text(text);
    assert_non_null(outcome.kernels.items[0]);
    assert_refused(outcome, "a test case names `K`");
}

static void check_valid_file(const char *path) {
    SpecOptions options = {.shipped_folder = SOURCE_ROOT "/specs"};
    Diagnostics diagnostics = {.text.arena = &arena};
    const Spec *spec = spec_load(&arena, path, &options, &diagnostics);
    assert_string_equal(text_string(&diagnostics.text), "");
    if (spec->name)
        assert_string_equal(try_file(path, &options).messages, "");
}

TEST(the_examples_and_shipped_specs_draw_no_message) {
    assert_true(for_each_spec(SOURCE_ROOT "/tests/examples", check_valid_file) >= 11);
    for_each_spec(SOURCE_ROOT "/specs", check_valid_file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(however_a_spec_is_saved_it_reads_the_same),
        SPEC_TEST(other_encodings_are_refused_where_they_go_wrong),
        SPEC_TEST(a_files_name_is_safe_in_generated_text),
        SPEC_TEST(includes_lie_in_order_and_are_read_once),
        SPEC_TEST(files_are_found_beside_then_on_the_path_then_among_the_shipped),
        SPEC_TEST(includes_may_not_loop_or_go_on_for_ever),
        SPEC_TEST(tables_of_variants_multiply),
        SPEC_TEST(a_variant_may_set_what_only_its_cases_use),
        SPEC_TEST(a_record_that_differs_between_variants_is_named_for_each),
        SPEC_TEST(rows_choose_tiles_and_tuning),
        SPEC_TEST(settings_and_overrides_reach_every_row),
        SPEC_TEST(cases_give_their_values),
        SPEC_TEST(inherited_cases_do_not_stop_a_build_with_other_params),
        SPEC_TEST(the_examples_and_shipped_specs_draw_no_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
