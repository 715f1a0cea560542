/* Races in global memory: each test has a sound kernel, and the mistakes that must be caught. */
#include "tests/emulator/support.h"

#define FOUND CUDA_ERROR_LAUNCH_FAILED
#define WITHIN "global-memory race within a block"
#define BETWEEN "global-memory race between blocks"

/* %r31 is the block's number, %p6 holds in block 0, and %p7 in each block's first warp. */
#define START "mov.u32 %r31, %ctaid.x; setp.eq.u32 %p6, %r31, 0; setp.lt.u32 %p7, %t, 32;"

enum { WORDS = 1024 };

/* Every word is different, so that any store changes what a load would see. */
static CUdeviceptr distinct_words(void) {
    uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = 0x01010101 + i * 0x9e3779b1U;
    return device_copy(words, sizeof words);
}

static CUresult run(const char *body, Shape shape, CUdeviceptr data) {
    return run_kernel(load_kernel(module_with(body)), shape, data);
}

/* As check_mutants, with fresh memory for each run. */
static void check_races(const char *body, Shape shape, const Mutant *mutants) {
    for (const Mutant *each = mutants; each->old; each++)
        check_result(run(replaced(body, each->old, each->replacement), shape, distinct_words()),
                     each->code, each->words, FORMAT("'%s' for '%s'", each->replacement, each->old),
                     __FILE__, __LINE__);
    OK(run(body, shape, distinct_words()));
}

TEST(the_report_names_both_accesses) {
    const char *body = "\n.loc 1 7 1\nld.b32 %r0, [%data]; add.u32 %r0, %r0, 1;\n"
                       ".loc 1 8 1\nst.b32 [%data], %r0;";
    CUdeviceptr data = zeros(4);
    GIVES(run(body, (Shape){2, 1, 0}, data), FOUND,
          FORMAT(BETWEEN ": nothing orders this read of address 0x%llx and\n"
                         "  the write by thread (0, 0, 0) of block (1, 0, 0) at PTX line 14 "
                         "(st.b32; spec.yaml:8)\n"
                         "  in kernel test, block (0, 0, 0), thread (0, 0, 0)\n"
                         "  at PTX line 12 (ld.b32; spec.yaml:7)",
                 data));
}

TEST(a_race_is_found_whichever_access_runs_first) {
    static const char *const sides[] = {"%p6", "!%p6", "%p7", "!%p7"};
    static const char copy[] = "cp.async.ca.shared.global [%own], [%data], 4; cp.async.wait_all;"
                               "ld.shared.b32 %r0, [%own];";
    static const char *const loads[] = {"ld.b32 %r0, [%data];", "ld.u8 %r0, [%data+1];",
                                        "ld.v4.b32 {%r0, _, _, _}, [%data];", copy};
    static const char *const writes[] = {"st.b32 [%data], 0;", "st.b8 [%data+1], 0;",
                                         "red.add.u32 [%data], 256;"};
    for (int side = 0; side < COUNT_OF(sides); side++) {
        for (int i = 0; i < COUNT_OF(loads) * COUNT_OF(writes); i++) {
            const char *body =
                FORMAT("%s @%s bra write; %s st.b32 [%%mine+512], %%r0; ret; write: %s", START,
                       sides[side], loads[i % COUNT_OF(loads)], writes[i / COUNT_OF(loads)]);
            Shape shape = side < 2 ? (Shape){2, 32, 0} : (Shape){1, 64, 0};
            GIVES(run(body, shape, distinct_words()), FOUND, side < 2 ? BETWEEN : WITHIN);
            OK(run(replaced(body, "+512], %r0", "+512], %t"), shape, distinct_words()));
        }
    }
}

TEST(barriers_order_a_block) {
    const char *body = "xor.b32 %r1, %t, 32; mad.wide.u32 %d0, %r1, 4, %data;"
                       "xor.b32 %r1, %t, 1; mad.wide.u32 %d1, %r1, 4, %data;"
                       "ld.b32 %r0, [%d0]; bar.sync 1; st.b32 [%mine], %r0; bar.sync 2;"
                       "ld.b32 %r0, [%d1]; bar.warp.sync -1; st.b32 [%mine], %r0;";
    const Mutant mutants[] = {
        {"bar.sync 1;", "", FOUND, WITHIN},
        {"bar.sync 1;", "bar.warp.sync -1;", FOUND, WITHIN},
        {"bar.sync 1;", "fence.sc.gpu;", FOUND, WITHIN},
        {"bar.sync 2;", "", FOUND, WITHIN},
        {"bar.warp.sync -1;", "", FOUND, WITHIN},
        {0},
    };
    check_races(body, (Shape){1, 64, 0}, mutants);
}

TEST(blocks_may_store_to_one_element_or_update_it) {
    const char *body =
        START "st.b32 [%data], %r31; st.b32 [%data+4], %t; red.add.u32 [%data+8], 1;"
              "st.b32 [%data+12], 7; ld.b32 %r0, [%data+12]; st.b32 [%mine+16], %r0;";
    const Mutant mutants[] = {
        {"12], 7", "12], %r31", FOUND, BETWEEN},
        {"%r0, [%data+12]", "%r0, [%data+8]", FOUND, "the atomic update by"},
        {"st.b32 [%data+12], 7", "@%p6 st.b32 [%data+12], 7", FOUND, BETWEEN},
        {"st.b32 [%data], %r31", "@%p6 st.b32 [%data+8], 0", FOUND, "this atomic update"},
        {0},
    };
    check_races(body, (Shape){3, 64, 0}, mutants);
}

/* Judging it takes three runs, which must leave what one would. */
TEST(a_racing_load_may_be_thrown_away) {
    const char *body = START "mad.wide.u32 %mine, %r31, 128, %mine; ld.b32 %r1, [%data];"
                             "ld.b32 %r0, [%mine]; setp.gt.u32 %p0, %t, 99;"
                             "selp.b32 %r0, %r1, %r0, %p0; add.u32 %r0, %r0, 5;"
                             "st.b32 [%mine], %r0; red.add.u32 [%data+512], 1;";
    uint32_t words[129];
    CUdeviceptr data = zeros(sizeof words);
    OK(run(body, (Shape){4, 32, 0}, data));
    OK(cuMemcpyDtoH_v2(words, data, sizeof words));
    for (int i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(words[i], i < 128 ? 5 : 128);
}

TEST(the_race_that_matters_is_the_one_reported) {
    const char *body =
        START "\n.loc 1 1 1\nld.b32 %r1, [%data];\n.loc 1 2 1\nld.b32 %r2, [%data+4];"
              "\n.loc 1 3 1\nld.b32 %r3, [%data+8];\n.loc 1 4 1\n"
              "st.shared.b32 [%own], %r2; ld.shared.b32 %r2, [%own];"
              "@!%p6 st.v4.b32 [%data], {0, 0, 0, 0}; st.b32 [%data+16], %r2;";
    GIVES(run(body, (Shape){2, 1, 0}, distinct_words()), FOUND, "(ld.b32; spec.yaml:2)");
}

TEST(a_flag_orders_blocks) {
    const char *body =
        START "setp.eq.u32 %p0, %t, 0; @!%p6 bra consume;"
              "st.b32 [%mine+256], %t; bar.sync 0;"
              "@%p0 st.release.gpu.b32 [%data], 1; ret;"
              "consume: @!%p0 bra meet;"
              "spin: ld.acquire.gpu.b32 %r0, [%data]; setp.ne.u32 %p1, %r0, 1;"
              "@%p1 bra spin;"
              "meet: barrier.sync 1; ld.b32 %r0, [%mine+256]; st.b32 [%mine+512], %r0;";
    const Mutant mutants[] = {
        {"@%p0 st.release.gpu", "fence.acq_rel.gpu; @%p0 st.volatile", CUDA_SUCCESS, ""},
        {"@%p0 st.release.gpu.b32", "membar.gl; @%p0 atom.exch.b32 %r0,", CUDA_SUCCESS, ""},
        {"release.gpu", "relaxed.gpu", FOUND, BETWEEN},
        {"release.gpu", "release.cta", FOUND, BETWEEN},
        {"bar.sync 0;", "", FOUND, BETWEEN},
        {"barrier.sync 1;", "", FOUND, BETWEEN},
        {"@!%p0 bra meet;", "fence.sc.gpu; bra meet;", FOUND, BETWEEN},
        {0},
    };
    check_races(body, (Shape){2, 64, 0}, mutants);
}

TEST(a_cluster_barrier_orders_its_blocks) {
    const char *body =
        START "@%p6 ld.b32 %r0, [%mine]; barrier.cluster.arrive; barrier.cluster.wait;"
              "@%p6 st.b32 [%mine+512], %r0; @!%p6 st.b32 [%mine], 0;";
    const Mutant mutants[] = {{"barrier.cluster.wait;", "", FOUND, BETWEEN}, {0}};
    check_races(body, (Shape){2, 32, 2}, mutants);
}

TEST(a_loop_of_swaps_may_start_from_a_plain_load) {
    const char *body = "ld.b32 %r0, [%data]; again: mov.b32 %r1, %r0; add.u32 %r2, %r1, 3;"
                       "atom.cas.b32 %r0, [%data], %r1, %r2; setp.ne.u32 %p0, %r0, %r1;"
                       "@%p0 bra again;";
    uint32_t total;
    CUdeviceptr data = zeros(4);
    OK(run(body, (Shape){3, 64, 0}, data));
    OK(cuMemcpyDtoH_v2(&total, data, sizeof total));
    assert_int_equal(total, 3 * 3 * 64);
}

TEST(a_copy_reads_its_source_until_its_wait) {
    const char *body = "xor.b32 %r1, %t, 32; mad.wide.u32 %d0, %r1, 4, %data;"
                       "cp.async.ca.shared.global [%own], [%d0], 4; cp.async.wait_all; bar.sync 1;"
                       "st.b32 [%mine], 0; bar.sync 2; cp.async.wait_all;"
                       "ld.shared.b32 %r0, [%own]; st.b32 [%mine+512], %r0;";
    const Mutant mutants[] = {{"4; cp.async.wait_all;", "4;", FOUND, WITHIN}, {0}};
    check_races(body, (Shape){1, 64, 0}, mutants);
}

TEST(bulk_copies_race_too) {
    const char *body =
        START "mad.wide.u32 %d0, %r31, 512, %data; mbarrier.init.shared.b64 [buffer+1024], 1;"
              "mbarrier.arrive.expect_tx.shared.b64 _, [buffer+1024], 512;"
              "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
              " [buffer], [%d0], 512, [buffer+1024];"
              "wait: mbarrier.try_wait.parity.shared.b64 %p0, [buffer+1024], 0; @!%p0 bra wait;"
              "ld.shared.b32 %r0, [buffer]; st.b32 [%d0+2048], %r0;"
              "st.shared.b32 [buffer], 0; fence.proxy.async;"
              "cp.async.bulk.global.shared::cta.bulk_group [%d0], [buffer], 512;"
              "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
              "ld.b32 %r0, [%d0]; st.b32 [%d0+2052], %r0;";
    const Mutant mutants[] = {
        {"[buffer], [%d0]", "[buffer], [%data+512]", FOUND, BETWEEN},
        {"[buffer], [%d0]", "[buffer], [%data]", FOUND, BETWEEN},
        {"wait_group 0", "wait_group.read 0", FOUND, WITHIN},
        {0},
    };
    check_races(body, (Shape){2, 1, 0}, mutants);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_names_both_accesses),
        cmocka_unit_test(a_race_is_found_whichever_access_runs_first),
        cmocka_unit_test(barriers_order_a_block),
        cmocka_unit_test(blocks_may_store_to_one_element_or_update_it),
        cmocka_unit_test(a_racing_load_may_be_thrown_away),
        cmocka_unit_test(the_race_that_matters_is_the_one_reported),
        cmocka_unit_test(a_flag_orders_blocks),
        cmocka_unit_test(a_cluster_barrier_orders_its_blocks),
        cmocka_unit_test(a_loop_of_swaps_may_start_from_a_plain_load),
        cmocka_unit_test(a_copy_reads_its_source_until_its_wait),
        cmocka_unit_test(bulk_copies_race_too),
    };
    start_emulator("sm_90");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
