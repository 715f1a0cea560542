/* The printer, the parser and the verifier. */
#include "tests/ir/support.h"

#include <stdlib.h>

/* ---- Round trips ---- */

static int graphs;

static void check_round_trip(const Kernel *kernel, const char *heading, const char *text) {
    const char *number = strstr(heading, "_row");
    const Schedule *schedule = number ? &kernel->schedules.items[strtol(number + 4, NULL, 10) - 1]
                                      : &VEC_LAST(kernel->schedules);
    Unit *unit = new_unit(kernel, schedule, "sm_90a");
    const char *fault = parse_graph(unit, &engines, text);
    int pass = pass_number(strrchr(heading, ' ') + 1);
    if (!fault && pass < pass_number("lower"))
        fault = verify_graph(unit->graph, properties_after(pass + 1));
    if (fault)
        fail_msg("%s: %s", heading, fault);
    const char *again = graph_text(unit->graph, true);
    size_t same = 0;
    while (text[same] && text[same] == again[same])
        same++;
    if (text[same] != again[same])
        fail_msg("%s: `%.100s` came back as `%.100s`", heading, text + same, again + same);
    graphs++;
}

static void check_spec(const char *path) {
    Outcome outcome = try_file(string_format(&arena, SOURCE_ROOT "/tests/%s.yaml", path), NULL);
    assert_true(outcome.accepted);
    Text dump = {.arena = &arena};
    CompileOptions options = {.dump_after = "all", .dump = &dump};
    VEC_PUSH(&arena, &options.targets, target_find("sm_90a"));
    assert_non_null(
        compile_kernel(&arena, outcome.kernels.items[0], &options, &outcome.diagnostics));
    for (const char *at = text_string(&dump); *at;) {
        const char *text = strchr(at, '\n') + 1, *next = strstr(text, "\n; ");
        next = next ? next + 1 : text + strlen(text);
        check_round_trip(outcome.kernels.items[0],
                         string_slice(&arena, at, (size_t)(text - at - 1)),
                         string_slice(&arena, text, (size_t)(next - text)));
        at = next;
    }
}

TEST(what_is_printed_after_any_pass_is_parsed_back_whole) {
    static const char *const specs[] = {"examples/argmax",        "examples/q4_k_gemv",
                                        "kernels/block_sparse",   "kernels/pingpong",
                                        "kernels/grid_of_floats", "kernels/product_wmma"};
    for (int i = 0; i < COUNT_OF(specs); i++)
        check_spec(specs[i]);
    assert_true(graphs > 300);
}

/* ---- Faults ---- */

static const char *fault_in(const char *body, unsigned properties) {
    const Kernel *kernel =
        accept_text("kernel: k\nparams: {x: 'out f32[N]', N: dim}\nbody:\n  - x[0] = 1");
    Unit *unit = new_unit(kernel, kernel->schedules.items, "sm_90a");
    const char *fault =
        parse_graph(unit, &engines, string_format(&arena, "graph [m = 64, k = 16]\n%s\n", body));
    fault = fault ? fault : verify_graph(unit->graph, properties);
    return fault ? fault : "";
}

#define STORE(value) "f32: store 0:i64, true, true, 0:i64, " value " {transfer = #0 {tensor = x}}"
#define TILE(value) "f32[m]: store 0:i64, true, true, 0:i64, " value " {transfer = #0 {tensor = x}"
#define SUM "%0: f32[m] = reduce 0:f32, 1:f32, true {reducer = #1 {operation = add, axes = [k]}"
#define DOT                                                          \
    "%0: f32[m] = dot 0:f32, 1:f16, 1:f16 {dot = #1 {instruction = " \
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32, asynchronous"

TEST(the_parser_says_where_text_goes_wrong) {
    static const char *const cases[][2] = {
        {"%0: f33 = iota", "line 2: no such type"},    {"%0: i64[j] = iota", "no such axis"},
        {"%0: i64 = frobnicate", "no such op"},        {"%0: i64 = add %7, $N", "no such value"},
        {"%0: i64 = add $M, $N", "no such param"},     {"%0: i64 = add $N", "too few operands"},
        {"%0: i64 = carried $N", "no loop or branch"}, {"barrier {layout = (m^6)}", "no such bit"},
        {"barrier {colour = 3}", "no such attribute"}, {"branch true {", "a region has no end"},
        {"barrier\n}", "line 3: nothing is open"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_mentions(fault_in(cases[i][0], 0), cases[i][1]);
}

TEST(the_verifier_finds_each_kind_of_fault) {
    static const struct {
        const char *body;
        unsigned properties;
        const char *words;
    } cases[] = {
        {"barrier true", 0, "wrong number of operands"},
        {STORE("1:i32"), 0, "wrong type"},
        {"%0: f32 = add 1:f32, $N\n" STORE("%0"), 0, "wrong type"},
        {"f32: store 0:i64, true, true, 0:i64, 1:f32", 0, "lacks its attribute"},
        {SUM "}\n" STORE("%0"), 0, "varies along another axis"},
        {"branch true {\n" SUM "}\n}\n" TILE("%0") "}", 0, "out of scope"},
        {"barrier\nfilter true", 0, "not the first in a loop"},
        {SUM "}", REDUCTIONS_EXPANDED, "should be gone"},
        {"grid {\n}", GRID_MAPPED, "should be gone"},
        {TILE("1:f32") "}", LAYOUTS_ASSIGNED, "has no layout"},
        {SUM ", layout = (m^0)}\n" TILE("%0") ", layout = (m^1)}", LAYOUTS_AGREE, "another layout"},
        {DOT ", engine = wgmma}}", SPACES_AGREE, "a space that its engine does not take"},
        {DOT "}}\n" TILE("%0") "}", DOTS_AWAITED, "before its wait"},
        {"%0: f32 = shared_store 1:f32 {buffer = #1 {space = shared}}", COPIES_PLANNED,
         "has no engine"},
        {"%0: f32 = view 0:i32 {buffer = #1 {space = shared}}", BUFFERS_PLACED, "not placed"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_mentions(fault_in(cases[i].body, cases[i].properties), cases[i].words);
        if (cases[i].properties)
            assert_string_equal(fault_in(cases[i].body, 0), "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(what_is_printed_after_any_pass_is_parsed_back_whole),
        SPEC_TEST(the_parser_says_where_text_goes_wrong),
        SPEC_TEST(the_verifier_finds_each_kind_of_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
