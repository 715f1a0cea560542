/* What a request means, and how each kind of mistake comes back. */
#include "tests/compiler_library/support.h"

#include <built/swiglu.h>
#include <fenv.h>

TEST(a_text_or_a_file_with_defines_gives_a_kernel_that_runs) {
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){0});
    assert_true(factor_of(compiled(compiler, (ptxloom_request){.text = SCALE})) == 0.5F);
    write_file("scale.yaml", SCALE);
    ptxloom_request request = {"scale.yaml", .defines = &(ptxloom_define){"FACTOR", "3 + 4"}, 1,
                               .targets = (const char *[]){"sm_80"}, 1};
    const ptxloom_compilation *scale = compiled(compiler, request);
    assert_true(factor_of(scale) == 7);
    assert_string_equal(scale->log, "");
    assert_string_equal(ptxloom_last_error(), "");
    ptxloom_compiler_destroy(compiler);
    remove("scale.yaml");
}

TEST(a_shipped_spec_is_built_in_and_gives_the_code_of_the_program) {
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){.no_file_includes = true});
    ptxloom_request request = {.text = "kernel: swiglu\ninclude: [swiglu.yaml]\n",
                               .variant = "f16"};
    assert_string_equal(ptxloom_kernel_key(compiled(compiler, request)->kernel),
                        ptxloom_kernel_key(&built_swiglu_f16_kernel));
    compiled(compiler, (ptxloom_request){.text = "kernel: k\ninclude: [gemm.yaml]\n",
                                         .variant = "f16_rcr",
                                         .targets = (const char *[]){"sm_80"},
                                         1});
    const ptxloom_compilation *none;
    request.variant = NULL;
    FAILS(ptxloom_compile(compiler, &request, &none), ARGUMENT, "choose one", "f16");
    request.variant = "f17";
    FAILS(ptxloom_compile(compiler, &request, &none), ARGUMENT, "no variant `f17`", "f16");
    assert_null(none);
    ptxloom_compiler_destroy(compiler);
}

TEST(diagnostics_are_data) {
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){0});
    const ptxloom_compilation *bad;
    ptxloom_request request = {"mine.yaml", .text =
                                                "kernel: scale\ndefine: {FACTOR: 2}\n" SCALE_BODY
                                                "  - x[i] = FACTER\n"};
    FAILS(ptxloom_compile(compiler, &request, &bad), SPEC, "mine.yaml:9:12: error:");
    assert_null(bad->kernel);
    assert_int_equal(bad->diagnostic_count, 1);
    const ptxloom_diagnostic *error = bad->diagnostics;
    assert_true(error->is_error && error->line == 9 && error->column == 12);
    assert_string_equal(error->path, "mine.yaml");
    assert_true(strstr(error->message, "FACTER") && strstr(error->hint, "FACTOR"));
    assert_non_null(strstr(bad->log, "^~~~~~"));
    ptxloom_release(bad);

    request.text = "kernel: scale\ndefine: {FACTOR: 2, spare: 1}\n" SCALE_BODY;
    const ptxloom_compilation *warned = compiled(compiler, request);
    assert_true(warned->diagnostic_count == 1 && !warned->diagnostics->is_error);
    ptxloom_compiler_destroy(compiler);
    compiler = new_compiler((ptxloom_compiler_options){.warnings_are_errors = true});
    FAILS(ptxloom_compile(compiler, &request, &bad), SPEC, "spare", "treated as errors");
    ptxloom_compiler_destroy(compiler);
}

TEST(a_bad_request_is_named) {
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){0});
    const ptxloom_compilation *none;
#define COMPILE(...) ptxloom_compile(compiler, &(ptxloom_request){__VA_ARGS__}, &none)
    FAILS(COMPILE(0), ARGUMENT, "neither a path nor a text");
    FAILS(COMPILE(.text = SCALE, .define_count = 1), ARGUMENT, "defines[0]");
    FAILS(COMPILE(.text = SCALE, .target_count = 1), ARGUMENT, "targets[0]");
    FAILS(COMPILE(.text = SCALE, .targets = (const char *[]){"sm_1"}, 1), ARGUMENT, "sm_1",
          "sm_80");
    FAILS(COMPILE(.text = SCALE, .defines = &(ptxloom_define){"FACTER", "1"}, 1), SPEC, "FACTER");
    FAILS(COMPILE(.path = "missing.yaml"), SPEC, "missing.yaml", "cannot read");
    FAILS(COMPILE(.text = ""), SPEC, "empty");
    FAILS(ptxloom_compile(NULL, NULL, &none), ARGUMENT, "compiler is NULL");
    ptxloom_compiler_destroy(compiler);
    assert_null(ptxloom_target_for(70));
    assert_string_equal(ptxloom_target_for(87), "sm_86");
    assert_string_equal(ptxloom_target_for(90), "sm_90a");
}

TEST(a_spec_that_is_not_trusted_learns_nothing_of_the_disk) {
    write_file("factor.yaml", "define: {FACTOR: 5}\n");
    ptxloom_compiler *compiler = new_compiler((ptxloom_compiler_options){.no_file_includes = true});
    char folder[512], text[1024];
    assert_non_null(getcwd(folder, sizeof folder));
    const char *const starts[] = {".", folder, "<shipped>/..", "<shipped>/parts/../.."};
    for (int i = 0; i < COUNT_OF(starts); i++) {
        const ptxloom_compilation *none;
        snprintf(text, sizeof text, "kernel: k\ninclude: ['%s/factor.yaml']\n" SCALE_BODY,
                 starts[i]);
        FAILS(COMPILE(.text = text), SPEC, "cannot find", "turned off");
    }
    const ptxloom_compilation *none;
    FAILS(COMPILE(.text = "kernel: k\ninclude: [facter.yaml]\n"), SPEC, "turned off");
    write_file("scale.yaml", INCLUDING_SCALE);
    FAILS(COMPILE(.path = "scale.yaml"), SPEC, "cannot find `factor.yaml`");
    ptxloom_compiler_destroy(compiler);
    assert_int_equal(remove("factor.yaml") + remove("scale.yaml"), 0);
}

TEST(the_hosts_rounding_mode_does_not_reach_the_code) {
    const char *keys[2];
    ptxloom_compiler *compilers[2];
    for (int i = 0; i < 2; i++) {
        compilers[i] = new_compiler((ptxloom_compiler_options){0});
        fesetround(i ? FE_TOWARDZERO : FE_TONEAREST);
        ptxloom_request request = {.text = SCALE, .defines = &(ptxloom_define){"FACTOR", "0.1"}, 1};
        keys[i] = ptxloom_kernel_key(compiled(compilers[i], request)->kernel);
    }
    assert_int_equal(fegetround(), FE_TOWARDZERO);
    fesetround(FE_TONEAREST);
    assert_string_equal(keys[0], keys[1]);
    ptxloom_compiler_destroy(compilers[0]);
    ptxloom_compiler_destroy(compilers[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_or_a_file_with_defines_gives_a_kernel_that_runs),
        cmocka_unit_test(a_shipped_spec_is_built_in_and_gives_the_code_of_the_program),
        cmocka_unit_test(diagnostics_are_data),
        cmocka_unit_test(a_bad_request_is_named),
        cmocka_unit_test(a_spec_that_is_not_trusted_learns_nothing_of_the_disk),
        cmocka_unit_test(the_hosts_rounding_mode_does_not_reach_the_code),
    };
    return cmocka_run_group_tests(tests, enter_new_folder, remove_folder);
}
