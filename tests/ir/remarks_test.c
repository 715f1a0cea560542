/* No cliff is silent: a remark says what was not used and why, and a warning what had no effect. */
#include "generator/driver/compile.h"
#include "tests/frontend/support.h"

typedef struct Case {
    const char *target, *schedule, *terms, *words;
} Case;

/* The warnings of a product, and the remarks of its first entry. */
static const char *report(Case test) {
    const Kernel *kernel = accept_text(string_format(
        &arena,
        "kernel: k\ntiles: {BM: 128, BN: 128, BK: 64}\nparams:\n  a: in f16[M, K]\n"
        "  b: in f16[N, K]\n  f: in f32[N, K]\n  rows: in i32[M]\n  c: inout f16[M, N]\n"
        "  p, q: in e2m1[M, K]\n  s, t: in e4m3[M, K / 16]\n  u: in e8m0[M, K / 32]\n"
        "  M, N, K: dim\ngrid: {m: M by BM, n: N by BN}\n"
        "body:\n  - c[m, n] = sum[k in K by BK](%s)\nschedules: [{%s}]\n",
        test.terms, test.schedule));
    Diagnostics diagnostics = {.text.arena = &arena};
    CompileOptions options = {.verify = true};
    VEC_PUSH(&arena, &options.targets, target_find(test.target));
    const Compiled *compiled = compile_kernel(&arena, kernel, &options, &diagnostics);
    assert_non_null(compiled);
    FOR_EACH (const Remark, remark, compiled->plans.items[0].entries.items[0].remarks)
        text_printf(&diagnostics.text, "%s: %s\n", remark->topic, remark->text);
    return text_string(&diagnostics.text);
}

static void check(const Case *cases, int count) {
    for (int i = 0; i < count; i++)
        assert_mentions(report(cases[i]), cases[i].words);
}

#define PLAIN "a[m, k] * b[n, k]"
#define SCALED "p[m, k] * s[m, k / 16] * q[n, k] * t[n, k / 16]"

TEST(a_remark_says_what_was_used) {
    const Case cases[] = {
        {"sm_90a", "", PLAIN, "engine: wgmma"},
        {"sm_90a", "", PLAIN, "a wgmma group stays in flight"},
        {"sm_90a", "", "a[rows[m], k] * b[n, k]", "a wgmma group stays in flight"},
        {"sm_90a", "warps: 4, pingpong: true", PLAIN, "two warpgroups take alternate tiles"},
        {"sm_90", "", PLAIN, "copy: b by TMA"},
        {"sm_100", "", PLAIN, "copy: b by TMA"},
        {"sm_120", "", PLAIN, "copy: b by TMA"},
        {"sm_100f", "", SCALED, "engine: tcgen05: m128n128, kind::mxf4nvf4"},
        {"sm_120f", "", SCALED, "kind::mxf4nvf4"},
        {"sm_120f", "BK: 128", "p[m, k] * u[m, k >> 5] * q[n, k] * u[n, k / 32]", "kind::mxf4."},
        {"sm_80", "", SCALED, "engine: mma"},
    };
    check(cases, COUNT_OF(cases));
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_null(strstr(report(cases[i]), "warning"));
}

TEST(a_remark_says_why_not_in_terms_of_the_tensors) {
    const Case cases[] = {
        {"sm_80", "BM: 64, BN: 64, BK: 16", "a[m, k] * f[n, k]", "`a` is f16 and `f` is f32"},
        {"sm_90a", "", "a[rows[m], k] * b[n, k]", "no TMA for `a`"},
        {"sm_90a", "warps: 2, BM: 64, BN: 64", PLAIN, "no wgmma: a block has fewer than 4 warps"},
        {"sm_80", "", "c[m, k] * b[n, k]", "`c` is not fetched ahead"},
        {"sm_100f", "BK: 32", SCALED, "the codes are widened: a tile sums fewer than 64 terms"},
        {"sm_90a", "stages: 1", PLAIN, "no TMA: the loop has one stage"},
        {"sm_90a", "stages: 2", "f16(a[m, k] + 1) * b[n, k]", "overlap: none"},
    };
    check(cases, COUNT_OF(cases));
}

TEST(a_narrow_product_off_the_tensor_cores_gets_a_warning) {
    const Case cases[] = {
        {"sm_80", "BM: 64, BN: 64, BK: 4", PLAIN, "warning: this product cannot use the tensor"},
    };
    check(cases, COUNT_OF(cases));
}

TEST(a_key_with_no_effect_gets_a_warning) {
    const Case cases[] = {
        {"sm_80", "BK: 1, stages: 3", "f32(m + k)", "warning: `stages` has no effect"},
        {"sm_80", "BK: 1, engine: mma", "a[m, k] + 1", "warning: `engine` has no effect"},
        {"sm_89", "fast_fp8: true", PLAIN, "warning: `fast_fp8` has no effect"},
        {"sm_90a", "registers: 64, target: sm_90a}, {warps: 4", PLAIN,
         "warning: `registers` has no effect"},
        {"sm_90a", "warps: 8, pingpong: true", PLAIN, "warning: `pingpong` has no effect"},
        {"sm_90a", "cluster: 2", "a[rows[m], k] * b[rows[n], k]",
         "warning: `cluster` has no effect"},
    };
    check(cases, COUNT_OF(cases));
}

/* Every element has instructions of its own, so without a loop this is 600,000 lines. */
TEST(a_costly_reduction_is_rolled_into_a_loop) {
    const Case cases[] = {
        {"sm_80", "BK: 32", "pow(a[m, k], b[n, k])", "to keep the code short"},
    };
    check(cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPEC_TEST(a_remark_says_what_was_used),
        SPEC_TEST(a_remark_says_why_not_in_terms_of_the_tensors),
        SPEC_TEST(a_narrow_product_off_the_tensor_cores_gets_a_warning),
        SPEC_TEST(a_key_with_no_effect_gets_a_warning),
        SPEC_TEST(a_costly_reduction_is_rolled_into_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
