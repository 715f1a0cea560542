/* The sanitizer, by mutation: each test has a sound kernel, and the mistakes that it must catch. */
#include "tests/emulator/support.h"

#include <math.h>

#define FOUND CUDA_ERROR_LAUNCH_FAILED

TEST(a_report_says_where) {
    const char *body = "mov.u32 %r0, %ctaid.x; mad.wide.u32 %mine, %r0, 256, %mine;\n"
                       ".loc 1 9 5\nst.global.b32 [%mine], 0;";
    CUdeviceptr data = zeros(900);
    GIVES(
        run_kernel(load_kernel(module_with(body)), (Shape){40, 64, 0}, data),
        CUDA_ERROR_ILLEGAL_ADDRESS,
        FORMAT(
            "out of bounds: a 4-byte write at global address 0x%llx, offset 900 in the allocation "
            "of 900 bytes at 0x%llx, past its end\n"
            "  in kernel test, block (3, 0, 0), thread (33, 0, 0)\n"
            "  at PTX line 12 (st.global.b32; spec.yaml:9)",
            data + 900, data));
}

TEST(bounds_and_alignment) {
    const char *body =
        ".local .align 4 .b8 stack[64]; setp.lt.u32 %p0, %t, 50;"
        "@%p0 ld.global.b32 %r0, [%mine]; st.shared.b32 [%own], %r0;"
        "st.local.b32 [stack+60], %r0; cvt.u64.u32 %d0, %own; cvta.shared.u64 %d0, %d0;"
        "ld.b32 %r0, [%d0]; ld.param.b32 %r1, [pointer+4];";
    const Mutant mutants[] = {
        {"@%p0 ld", "ld", CUDA_ERROR_ILLEGAL_ADDRESS, "past its end"},
        {"[%mine]", "[%mine+-4]", CUDA_ERROR_ILLEGAL_ADDRESS, "before its start"},
        {"[%mine]", "[0]", CUDA_ERROR_ILLEGAL_ADDRESS, "in no allocation"},
        {"[%mine]", "[%mine+2]", CUDA_ERROR_MISALIGNED_ADDRESS, "not a multiple of 4"},
        {"b32 %r0, [%mine]", "v2.b32 {%r0, _}, [%mine]", CUDA_ERROR_MISALIGNED_ADDRESS, "of 8"},
        {"[%own], %r0", "[%own+16380], %r0", CUDA_ERROR_ILLEGAL_ADDRESS,
         "the block has 16384 bytes"},
        {"[%own], %r0", "[0], %r0", CUDA_ERROR_ILLEGAL_ADDRESS, "shared address 0x0"},
        {"[stack+60]", "[stack+64]", CUDA_ERROR_ILLEGAL_ADDRESS, "local address 0x40"},
        {"cvta.shared.u64 %d0, %d0;", "", CUDA_ERROR_ILLEGAL_ADDRESS, "global address 0x4"},
        {"ld.b32 %r0, [%d0]", "ld.shared.b32 %r0, [%d0]", CUDA_ERROR_ILLEGAL_ADDRESS,
         "shared address"},
        {"[pointer+4]", "[pointer+8]", CUDA_ERROR_ILLEGAL_ADDRESS, "parameter address"},
        {0},
    };
    check_mutants(body, (Shape){1, 64, 0}, zeros(200), mutants);
}

TEST(fences_cut_rows_out_of_an_allocation) {
    CUdeviceptr data = zeros(4096);
    OK(ptxloom_emulator_fence(data, 4096, 1));
    for (CUdeviceptr row = 32; row--;)
        OK(ptxloom_emulator_fence(data + 128 * row, 6, 0));
    const Mutant mutants[] = {
        {"[%mine]", "[%mine+4]", CUDA_ERROR_ILLEGAL_ADDRESS, "fenced off"},
        {"[%mine]", "[%mine+8]", CUDA_ERROR_ILLEGAL_ADDRESS, "fenced off"},
        {"%t, 128", "%t, 64", CUDA_ERROR_ILLEGAL_ADDRESS, "thread (1, 0, 0)"},
        {0},
    };
    check_mutants("mad.wide.u32 %mine, %t, 128, %data; ld.b32 %r0, [%mine]; st.b16 [%mine+4], %r0;",
                  (Shape){1, 32, 0}, data, mutants);
}

TEST(races_in_shared_memory) {
    const char *body = "xor.b32 %r1, %own, 128; xor.b32 %r2, %own, 4;"
                       "st.shared.b32 [%own], %t; bar.sync 1; ld.shared.b32 %r0, [%r1]; bar.sync 2;"
                       "st.shared.b32 [%own], %r0; bar.warp.sync -1; ld.shared.b32 %r0, [%r2];"
                       "st.shared.b32 [buffer+512], 7;" /* one value, by all */
                       "mov.b32 %r3, buffer; add.u32 %r3, %r3, %t; st.shared.b8 [%r3+1024], %t;"
                       "bar.sync 3; red.shared.add.u32 [buffer+512], %r0;";
    const Mutant mutants[] = {
        {"bar.sync 1;", "", FOUND,
         "with no barrier since\n  the read by thread (0, 0, 0) at PTX line 10"},
        {"bar.sync 1;", "bar.warp.sync -1;", FOUND, "shared-memory race"},
        {"bar.sync 2;", "", FOUND, "shared-memory race: a read"},
        {"bar.warp.sync -1;", "", FOUND, "the write by thread (1, 0, 0)"},
        {"512], 7", "512], %t", FOUND, "shared-memory race: a write"},
        {"b8 [%r3+1024]", "b8 [buffer+1025]", FOUND, "shared address 0x801"},
        {"bar.sync 3;", "", FOUND, "shared-memory race"},
        {0},
    };
    check_mutants(body, (Shape){1, 64, 0}, 0, mutants);
}

TEST(a_word_remembers_that_many_lanes_read_it) {
    const char *body = "setp.eq.u32 %p0, %t, 1; ld.shared.b32 %r0, [buffer]; bar.warp.sync -1;"
                       "@%p0 st.shared.b32 [buffer], 5;";
    const Mutant mutants[] = {{"bar.warp.sync -1;", "", FOUND, "the read by warp 0"}, {0}};
    check_mutants(body, (Shape){1, 32, 0}, 0, mutants);
}

TEST(named_barriers_order_only_those_that_wait) {
    const char *body = "and.b32 %own, %own, ~128; setp.lt.u32 %p0, %t, 32; @%p0 bra consume;"
                       "st.shared.b32 [%own], %t; bar.arrive 1, 64; ret;"
                       "consume: bar.sync 1, 64; ld.shared.b32 %r0, [%own]; st.b32 [%mine], %r0;";
    const Mutant mutants[] = {
        {"bar.arrive 1, 64;", "", CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: every thread that is left"},
        {"bar.arrive 1, 64;", "bar.arrive 2, 64;", CUDA_ERROR_LAUNCH_TIMEOUT, "(bar.sync)"},
        {"bar.arrive 1, 64;", "bar.arrive 1, 32;", FOUND, "a different count of threads"},
        {"bar.arrive 1, 64;", "bar.arrive 1, 48;", CUDA_ERROR_ILLEGAL_INSTRUCTION, "48 threads"},
        {"bar.arrive 1, 64;", "bar.arrive 1, 64; st.shared.b32 [%own], 0;", FOUND, "race"},
        {"bar.sync 1, 64;", "bar.arrive 2, 64; bar.sync 2, 64;", FOUND, "arrives twice"},
        {0},
    };
    check_mutants(body, (Shape){1, 64, 0}, zeros(256), mutants);
}

TEST(divergent_barriers) {
    const char *body = "setp.lt.u32 %p0, %t, 16; setp.lt.u32 %p1, %t, 32;"
                       "@%p0 bra other; barrier.sync 1; bar.warp.sync -1; bra join;"
                       "other: barrier.sync 1; bar.warp.sync -1; join: bar.sync 0;";
    const Mutant mutants[] = {
        {"bar.sync 0", "@%p0 bar.sync 0", CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "only the lanes 0x0000ffff do"},
        {"other: barrier.sync", "other: bar.sync", CUDA_ERROR_LAUNCH_TIMEOUT,
         "in a divergent warp"},
        {"bar.sync 0", "@%p0 ret; bar.sync 0", FOUND, "some threads have exited"},
        {"bar.sync 0", "@!%p1 ret; bar.sync 0", FOUND, "some threads have exited"},
        {"bar.sync 0", "@%p1 bar.sync 0; @!%p1 bar.sync 0", FOUND, "waits in a different one"},
        {"bar.sync 0", "shfl.sync.idx.b32 %r0, %t, 0, 31, 1", CUDA_ERROR_ILLEGAL_INSTRUCTION,
         "member mask"},
        {0},
    };
    check_mutants(body, (Shape){1, 64, 0}, 0, mutants);
}

TEST(a_thread_waits_even_for_copies_that_an_mbarrier_counts) {
    const char *body = "setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32; mov.u32 %r1, buffer;"
                       "@%p0 mbarrier.init.shared.b64 [%r1+512], 32; bar.sync 0; @%p1 bra consume;"
                       "cp.async.ca.shared.global [%own], [%data], 4;"
                       "cp.async.mbarrier.arrive.noinc.shared.b64 [%r1+512];"
                       "cp.async.wait_all; ret;"
                       "consume: mbarrier.test_wait.parity.shared.b64 %p0, [%r1+512], 0;"
                       "@!%p0 bra consume; ld.shared.b32 %r0, [%own+128];";
    const Mutant mutants[] = {
        {"cp.async.wait_all;", "", FOUND, "exits before it has waited for its cp.async"},
        {"wait_all", "wait_group 0", FOUND, "exits before it has waited for its cp.async"},
        {"cp.async.wait_all; ret;", "sub.u32 %own, %own, 128;", CUDA_SUCCESS, ""},
        {0},
    };
    check_mutants(body, (Shape){1, 64, 0}, device_copy(NULL, 4), mutants);
}

TEST(asynchronous_copies_own_their_buffers) {
    const char *body = "setp.ge.u32 %p0, %t, 60; xor.b32 %r1, %own, 128;"
                       "cp.async.ca.shared.global [%own], [%mine], 4, %p0; cp.async.commit_group;"
                       "cp.async.ca.shared.global [%own+256], [%data], 4, 3; cp.async.commit_group;"
                       "cp.async.wait_group 1; bar.sync 1; ld.shared.b32 %r0, [%r1];"
                       "cp.async.wait_all; ld.shared.b32 %r2, [%own+256]; bar.sync 2;"
                       "cp.async.ca.shared.global [%own], [%data], 4; add.u32 %r0, %r0, %r2;"
                       "@!%p0 st.b32 [%mine], %r0; cp.async.commit_group; cp.async.wait_group 0;";
    const Mutant mutants[] = {
        {"wait_group 0", "wait_group 1", FOUND, "exits before it has waited for its cp.async"},
        {"wait_group 1", "wait_group 2", FOUND, "race with an asynchronous operation: a read"},
        {"cp.async.commit_group;", "", FOUND, "with no wait since"},
        {"cp.async.wait_all;", "", FOUND, "(cp.async.ca.shared.global)"},
        {"bar.sync 1;", "", FOUND, "shared-memory race"},
        {"bar.sync 2;", "", FOUND, "shared-memory race"},
        {"4, %p0", "4", CUDA_ERROR_ILLEGAL_ADDRESS, "past its end"},
        {"4, 3", "4, 5", CUDA_ERROR_ILLEGAL_INSTRUCTION, "source size of 5"},
        {0},
    };
    CUdeviceptr data = device_copy(NULL, 240);
    OK(cuMemsetD32_v2(data, 0x01020304, 60));
    check_mutants(body, (Shape){1, 64, 0}, data, mutants);
    uint32_t sums[60];
    OK(cuMemsetD32_v2(data, 0x01020304, 60));
    OK(run_kernel(load_kernel(module_with(body)), (Shape){1, 64, 0}, data));
    OK(cuMemcpyDtoH_v2(sums, data, sizeof sums));
    assert_int_equal(sums[0], 0x01020304 + 0x020304);
    assert_int_equal(sums[31], 0x020304);
}

TEST(junk_may_be_computed_with_but_not_used) {
    /* %r0 is half junk, and %r1 and %p1 are all junk. */
    const char *body =
        "st.shared.b16 [%own], 1; ld.shared.b32 %r0, [%own]; ld.global.b32 %r1, [%data+256];"
        "setp.ne.u32 %p1, %r1, 0; setp.gt.u32 %p0, %t, 99; and.pred %p2, %p0, %p1;"
        "@%p2 trap; selp.b32 %r2, %r1, 0, %p0; and.b32 %r3, %r0, 0xffff;"
        "prmt.b32 %r4, %r0, %r1, 0x1010; add.f16x2 %r5, %r0, %r0; shl.b32 %r5, %r5, 16;"
        "cvt.rn.f16x2.f32 %r6, %r1, %r2; mov.b32 {%h0, %h1}, %r6; @%p1 mov.b32 %r7, 0;"
        "shfl.sync.bfly.b32 %r3, %r3, 1, 31, -1; st.shared.b32 [%own], %r1;"
        "st.v4.b32 [%data], {%r2, %r3, %r4, %r5}; st.b16 [%data+16], %h0;";
    const Mutant mutants[] = {
        {"and.pred", "or.pred", FOUND, "reaches a branch or a guard"},
        {"%r1, 0, %p0", "0, %r1, %p0", FOUND,
         "reaches a store to global memory\n  from memory that was never written, read at PTX line "
         "10 (ld.global"},
        {"%r1, 0, %p0", "0, 0, %p1", FOUND, "reaches a store"},
        {"0xffff", "0x1ffff", FOUND, "(ld.shared.b32)"},
        {"0x1010", "0x1012", FOUND, "reaches a store"},
        {"%r5, 16", "%r5, 15", FOUND, "reaches a store"},
        {"], %h0", "], %h1", FOUND, "reaches a store"},
        {"], %h0", "], %r7", FOUND, "reaches a store"},
        {"], %h0", "], %r9", FOUND, "from a register that was never written"},
        {"[%own], %r1", "[%r1], %r1", FOUND, "reaches an address"},
        {"shfl.sync.bfly.b32 %r3, %r3, 1, 31, -1",
         "setp.eq.u32 %p3, %t, 0; @%p3 shfl.sync.bfly.b32 %r3, %r3, 1, 31, 1", FOUND,
         "a lane that took no part"},
        {"st.b16 [%data+16], %h0", "red.add.u32 [%data+260], 1", FOUND,
         "the element that it updates"},
        {0},
    };
    check_mutants(body, (Shape){1, 32, 0}, device_copy(NULL, 512), mutants);
}

TEST(junk_spoils_only_its_own_rows_of_a_product) {
    const char *body = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3},"
                       "{%t, %r9}, {0}, {0, 0, 0, 0}; st.b32 [%mine], %r1;"
                       "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%r0, %r1, %r2, %r3},"
                       "{%t, %r9}, {0x0}, {0, 0, 0, 0}; st.b32 [%mine], %r3;";
    const Mutant mutants[] = {
        {"[%mine], %r1", "[%mine], %r2", FOUND, "reaches a store"},
        {"{0}", "{%r9}", FOUND, "reaches a store"},
        {"{0x0}", "{1}", FOUND, "reaches a store"},
        {0},
    };
    check_mutants(body, (Shape){1, 32, 0}, zeros(128), mutants);
}

TEST(products_carry_infinities_and_nans) {
    /* Rows 0 to 7 of A are infinite. B's columns are 0 in the first quad of lanes, and then -1. */
    const char *body =
        "setp.lt.u32 %p0, %t, 4; selp.b32 %r4, 0, 0xbc00bc00, %p0;"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3},"
        "{0x7c007c00, 0x3c003c00}, {%r4}, {0, 0, 0x7f800000, 0x40000000};"
        "@%p0 mad.wide.u32 %mine, %t, 16, %data; @%p0 st.v4.b32 [%mine], {%r0, %r1, %r2, %r3};";
    float results[16];
    CUdeviceptr data = device_copy(NULL, sizeof results);
    OK(run_kernel(load_kernel(module_with(body)), (Shape){1, 32, 0}, data));
    OK(cuMemcpyDtoH_v2(results, data, sizeof results));
    assert_true(isnan(results[0]) && results[1] == -INFINITY && results[2] == INFINITY &&
                results[3] == -6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_says_where),
        cmocka_unit_test(bounds_and_alignment),
        cmocka_unit_test(fences_cut_rows_out_of_an_allocation),
        cmocka_unit_test(races_in_shared_memory),
        cmocka_unit_test(a_word_remembers_that_many_lanes_read_it),
        cmocka_unit_test(named_barriers_order_only_those_that_wait),
        cmocka_unit_test(divergent_barriers),
        cmocka_unit_test(a_thread_waits_even_for_copies_that_an_mbarrier_counts),
        cmocka_unit_test(asynchronous_copies_own_their_buffers),
        cmocka_unit_test(junk_may_be_computed_with_but_not_used),
        cmocka_unit_test(junk_spoils_only_its_own_rows_of_a_product),
        cmocka_unit_test(products_carry_infinities_and_nans),
    };
    start_emulator("sm_90");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
