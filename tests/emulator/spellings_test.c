/* Valid PTX that compilers seldom write, and what a module must say to use a feature. */
#include "tests/emulator/support.h"

#include <math.h>

/* The word that one thread leaves in %r0. */
static uint32_t answer_of(const char *functions, const char *body) {
    const char *ptx = replaced(module_with(FORMAT("%s; st.b32 [%%data], %%r0;", body)), ".entry",
                               FORMAT("%s .entry", functions));
    uint32_t answer = 0;
    CUdeviceptr data = device_copy(NULL, sizeof answer);
    OK(run_kernel(load_kernel(ptx), (Shape){1, 1, 0}, data));
    OK(cuMemcpyDtoH_v2(&answer, data, sizeof answer));
    return answer;
}

static CUresult load(const char *ptx) {
    CUmodule module;
    return cuModuleLoadData(&module, ptx);
}

TEST(numbered_vector_registers) {
    assert_int_equal(answer_of("", ".reg .v2 .u32 pair<2>; mov.v2.u32 pair0, {7, 8};"
                                   "{ mov.v2.u32 pair1, {pair0.y, 3}; }"
                                   "mad.lo.u32 %r0, pair1.x, 10, pair0.x"),
                     87);
}

TEST(vectors_and_predicates_in_calls) {
    const char *swap = ".func (.reg .v2 .u32 to) swap(.reg .v2 .u32 pair) {"
                       "mov.u32 to.x, pair.y; mov.u32 to.y, pair.x; }";
    assert_int_equal(answer_of(swap, ".reg .v2 .u32 a, b; mov.v2.u32 a, {1, 2};"
                                     "call (b), swap, (a); mad.lo.u32 %r0, b.x, 10, b.y"),
                     21);
    const char *odd =
        ".func (.reg .pred is_odd, .reg .u32 half) split(.reg .pred up, .reg .u32 x) {"
        ".reg .u32 bit; @up add.u32 x, x, 1; and.b32 bit, x, 1;"
        "setp.ne.u32 is_odd, bit, 0; shr.u32 half, x, 1; }";
    for (uint32_t up = 0; up < 2; up++)
        assert_int_equal(answer_of(odd, FORMAT("setp.ne.u32 %%p1, %%t, %u;"
                                               "call (%%p0, %%r0), split, (%%p1, 9);"
                                               "@%%p0 add.u32 %%r0, %%r0, 100",
                                               up)),
                         up ? 5 : 104);
}

TEST(a_register_plus_a_constant) {
    assert_int_equal(answer_of("", "mov.u32 %r1, 6; bra on; on: mul.lo.u32 %r0, %r1 + 1, %r1+-2*2"),
                     14);
    assert_int_equal(answer_of("", "mov.u64 %d0, 0xffffffff; mov.b64 {_, %r0}, %d0 + 1"), 1);
    GIVES(load(module_with("mov.u32 %r0 + 1, 4;")), CUDA_ERROR_INVALID_PTX, "nothing can be added");
    GIVES(load(module_with("st.v2.u32 [%data], {%t + 1, %t};")), CUDA_ERROR_INVALID_PTX,
          "nothing can be added");
}

TEST(shared_memory_that_is_never_named) {
    const char *ptx = replaced(
        module_with("st.shared.u32 [16380], 7; ld.shared.u32 %r0, [16380]; st.u32 [%data], %r0;"),
        "%own, buffer", "%own, 0");
    uint32_t answer = 0;
    CUdeviceptr data = zeros(4);
    OK(run_kernel(load_kernel(ptx), (Shape){1, 1, 0}, data));
    OK(cuMemcpyDtoH_v2(&answer, data, sizeof answer));
    assert_int_equal(answer, 7);
    GIVES(run_kernel(load_kernel(replaced(ptx, "16380", "16384")), (Shape){1, 1, 0}, data),
          CUDA_ERROR_ILLEGAL_ADDRESS, "the block has 16384 bytes");
    int bytes = 0;
    OK(cuFuncGetAttribute(&bytes, 1, load_kernel(module_with(".shared .b8 spare[20];"))));
    assert_int_equal(bytes, 16384 + 20);
}

TEST(ex2_is_as_far_off_as_the_isa_allows) {
    float values[1024];
    for (int i = 0; i < COUNT_OF(values); i++)
        values[i] = (float)(i - 512) / 32;
    CUdeviceptr data = device_copy(values, sizeof values);
    const char *body = "ld.f32 %r0, [%mine]; ex2.approx.ftz.f32 %r0, %r0; st.f32 [%mine], %r0;";
    OK(run_kernel(load_kernel(module_with(body)), (Shape){1, COUNT_OF(values), 0}, data));
    OK(cuMemcpyDtoH_v2(values, data, sizeof values));
    double least = 0, most = 0;
    for (int i = 0; i < COUNT_OF(values); i++) {
        double exact = exp2((i - 512) / 32.0), error = ldexp(values[i] - exact, 23 - ilogb(exact));
        assert_true(i % 32 || error == 0);
        least = fmin(least, error);
        most = fmax(most, error);
    }
    assert_true(least >= -2.5 && least < -2.25 && most > 2.25 && most <= 2.5);
}

TEST(fp8_needs_a_later_version_for_mma_than_for_wgmma) {
    const char *by_group = module_with("wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3"
                                       "{%r0, %r1, %r2, %r3}, %d0, %d1, 1, 1, 1;");
    const char *by_warp = module_with("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32"
                                      "{%r0, %r1, %r2, %r3}, {0, 0, 0, 0}, {0, 0}, {0, 0, 0, 0};");
    OK(load(replaced(by_group, "8.8", "8.0")));
    OK(load(replaced(by_warp, "8.8", "8.4")));
    GIVES(load(replaced(by_warp, "8.8", "8.3")), CUDA_ERROR_INVALID_PTX, ".version 8.4");
}

TEST(what_a_cluster_needs) {
    const CUresult refused = CUDA_ERROR_INVALID_CLUSTER_SIZE;
    const char *ptx = module_with("barrier.cluster.arrive; barrier.cluster.wait;");
    CUfunction kernel = load_kernel(replaced(ptx, ") {", ") .explicitcluster {"));
    GIVES(run_kernel(kernel, (Shape){8, 32, 0}, 0), refused,
          "the cluster that the kernel requires");
    OK(run_kernel(kernel, (Shape){8, 32, 8}, 0));
    GIVES(run_kernel(kernel, (Shape){9, 32, 9}, 0), refused, "NON_PORTABLE_CLUSTER_SIZE_ALLOWED");
    OK(cuFuncSetAttribute(kernel, CU_FUNC_NON_PORTABLE_CLUSTER, 1));
    OK(run_kernel(kernel, (Shape){16, 32, 16}, 0));
    GIVES(run_kernel(kernel, (Shape){17, 32, 17}, 0), refused, "from 1 to 16");
    kernel = load_kernel(replaced(ptx, ") {", ") .maxclusterrank 2 {"));
    GIVES(run_kernel(kernel, (Shape){4, 32, 4}, 0), refused, "from 1 to 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbered_vector_registers),
        cmocka_unit_test(vectors_and_predicates_in_calls),
        cmocka_unit_test(a_register_plus_a_constant),
        cmocka_unit_test(shared_memory_that_is_never_named),
        cmocka_unit_test(ex2_is_as_far_off_as_the_isa_allows),
        cmocka_unit_test(fp8_needs_a_later_version_for_mma_than_for_wgmma),
        cmocka_unit_test(what_a_cluster_needs),
    };
    start_emulator("sm_90");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
