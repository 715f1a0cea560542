/* Which dims can be split, and why the others cannot. shard_test.c runs some that can. */
#include "generator/frontend/spec.h"
#include "generator/host/shardability.h"
#include "tests/unit.h"

typedef struct Case {
    const char *spec; /* a file in tests/examples, or a pass over the params below */
    const char *dim;
    int64_t multiple;
    const char *reason;
} Case;

static const char preamble[] = "kernel: k\nparams:\n  x: in f32[M, N]\n  s: in f32[M, N / 32]\n"
                               "  at: in i32[M]\n  y: inout f32[M, N]\n  z: inout f32[4]\n"
                               "  M, N, unused: dim\n";

#define EACH(statement) "grid: {n: N by 64, m: M}\nbody:\n  - " statement "\n"
#define BLOCKS(statement) "grid: {b: N / 32, m: M}\naxes: {i: 32}\nbody:\n  - " statement "\n"
#define LOOP(statement)                                                              \
    "grid: {m: M}\nbody:\n  - t = 0.0\n  - for: n in N\n    do:\n      - " statement \
    "\n      - y[m, n] = t\n"

#define STAGED(pass)                                 \
    "scratch:\n  t: f32[1]\npasses:\n  fill: {" pass \
    "}\n  use:\n    grid: {m: M}\n    body: ['y[m, 0] = t[0]']\n"

static const Case cases[] = {
    {"matmul", "M", 1, NULL},
    {"matmul", "N", 1, NULL},
    {"matmul", "K", 0, "reduced over, along k (matmul.yaml:16)"},
    {"batched_4d_gemm", "HEADS", 1, NULL},
    {"batched_4d_gemm", "K", 0, "reduced over"},
    {"rmsnorm", "ROWS", 1, NULL},
    {"rmsnorm", "N", 0, "reduced over"},
    {"argmax", "ROWS", 1, NULL},
    {"argmax", "N", 0, "reduced over"},
    {"attention", "B", 1, NULL},
    {"attention", "S", 0, "not in proportion"},
    {"attention", "H", 0, "depends"},
    {"conv2d_fprop", "N", 1, NULL},
    {"conv2d_fprop", "K", 1, NULL},
    {"conv2d_fprop", "H", 0, "not in proportion"},
    {"grouped_gemm", "N", 1, NULL},
    {"grouped_gemm", "M", 0, "not in proportion"},
    {"kv_scatter", "B", 1, NULL},
    {"kv_scatter", "L", 0, "may cross between shards"},
    {"q4_k_gemv", "N", 1, NULL},
    {"q4_k_gemv", "K", 0, "reduced over"},
    {EACH("y[m, n] = x[m, n] * s[m, n / 32]"), "N", 32, NULL},
    {EACH("y[m, n] = x[m, n] * z[n % 3]"), "N", 96, NULL},
    {EACH("y[m, n] = x[m, n] * z[n & 3]") "require: [N % 256 == 0 and M > 0]\n", "N", 256, NULL},
    {BLOCKS("y[m, b * 32 + i] = x[m, b * 32 + i] * s[m, b]"), "N", 32, NULL},
    {LOOP("y[m, n] = x[m, n]"), "N", 32, NULL},
    {LOOP("t += x[m, n]"), "N", 0, "reduced over, into t"},
    {BLOCKS("y[m, b * 32 + i] = x[m, b * 32 + i + 1]"), "N", 0, "position"},
    {BLOCKS("y[m, b * 16 + i] = 1"), "N", 0, "position"},
    {EACH("y[m, n] = x[m, n]"), "unused", 0, "no tensor has it"},
    {EACH("y[m, n] = x[m, n] + m"), "M", 0, "position"},
    {EACH("y[m, n] = x[m, n] if m < 7"), "M", 0, "position"},
    {EACH("y[m, n] = x[m, n] / M"), "M", 0, "its value"},
    {EACH("y[m, n] = x[m + 1, n]"), "M", 0, "position"},
    {EACH("y[m, n] = x[0, n]"), "M", 0, "may cross"},
    {EACH("y[m, n] = x[at[m], n]"), "M", 0, "may cross"},
    {EACH("y[m, n] = x[m, n / 2]"), "N", 0, "may cross"},
    {EACH("y[m, n] = x[n, m]"), "M", 0, "may cross"},
    {EACH("y[m, n] = x[m, first(n)]"), "N", 0, "tiles"},
    {EACH("atomic z[0] += x[m, n]"), "M", 0, "z is written and does not have it"},
    {STAGED("body: ['t[0] = z[0] * 2']"), "M", 1, NULL},
    {STAGED("grid: {m: M}, body: ['t[0] = x[m, 0]']"), "M", 0, "t is written"},
    {"scratch:\n  t: f32[ceil_div(M, 8) * 8]\npasses:\n"
     "  fill: {grid: {m: 'ceil_div(M, 8) * 8'}, body: ['t[m] = x[m, 0]']}\n"
     "  use: {grid: {m: M}, body: ['y[m, 0] = t[m]']}\n",
     "M", 1, NULL},
    {"grid: {i: M, j: M}\nbody:\n  - y[i, 0] = x[j, 0]\n", "M", 0, "both i and j"},
    {"grid: {m: 1..M}\nbody:\n  - y[m, 0] = x[m, 0]\n", "M", 0, "its value"},
};

static Split analyse(Arena *arena, const Case *item) {
    Diagnostics diagnostics = {.text.arena = arena};
    const char *text = string_format(arena, "%s%s", preamble, item->spec);
    const char *path = string_format(arena, EXAMPLES "/%s.yaml", item->spec);
    Spec *spec = strchr(item->spec, ':')
                     ? spec_load_text(arena, "k.yaml", text, strlen(text), NULL, &diagnostics)
                     : spec_load(arena, path, NULL, &diagnostics);
    const Kernel *kernel = spec ? spec_kernel(arena, spec, 0, NULL, &diagnostics) : NULL;
    for (int i = 0; kernel && i < kernel->params.count; i++) {
        if (strcmp(kernel->params.items[i]->name, item->dim) == 0)
            return analyse_split(arena, kernel, kernel->params.items[i]);
    }
    return (Split){-1, text_string(&diagnostics.text)};
}

TEST(each_dim_gets_its_verdict) {
    int wrong = 0;
    for (const Case *item = cases; item < cases + COUNT_OF(cases); item++) {
        Arena arena = {0};
        Split split = analyse(&arena, item);
        if (split.multiple != item->multiple ||
            (item->reason && !strstr(split.refusal, item->reason))) {
            print_error("%s of %s: %lld, %s\n", item->dim, item->spec, (long long)split.multiple,
                        split.refusal ? split.refusal : "no refusal");
            wrong++;
        }
        arena_release(&arena);
    }
    assert_int_equal(wrong, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_dim_gets_its_verdict)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
