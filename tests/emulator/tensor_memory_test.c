/* tcgen05 and cluster launch control: sound kernels, their answers, and a mutant of each wait,
 * commit and fence. tests/peers holds the layouts to other compilers' kernels. */
#include "base/narrow.h"
#include "tests/emulator/support.h"

#include <stdlib.h>

#define FOUND CUDA_ERROR_LAUNCH_FAILED
#define ILLEGAL CUDA_ERROR_ILLEGAL_INSTRUCTION
#define STUCK CUDA_ERROR_LAUNCH_TIMEOUT
#define BEFORE "tcgen05.fence::before_thread_sync;"
#define AFTER "tcgen05.fence::after_thread_sync;"

enum { THREADS = 128, MULTIPROCESSORS = 4 };

/* Each thread stores a row of A, all of the f16 of its number, and B is all ones. The product is
 * then added to itself, and D read back. The comments mark what the mutants take out. */
static const char product[] =
    "setp.lt.u32 %p0, %t, 32; setp.eq.u32 %p1, %t, 0; mov.u32 %r0, buffer;"
    "@%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [buffer+4096], 64;"
    "@%p0 tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"
    "@%p1 mbarrier.init.shared.b64 [buffer+4104], 1;"
    "st.shared.b32 [%own], 0x3c003c00; fence.proxy.async; bar.sync 0;"
    "ld.shared.b32 %r1, [buffer+4096]; and.b32 %r2, %t, 96; mad.lo.u32 %r2, %r2, 65536, %r1;"
    "cvt.rn.f32.u32 %r3, %t; cvt.rn.f16x2.f32 %r3, %r3, %r3;"
    "tcgen05.st.sync.aligned.32x32b.x8.b32 [%r2+32], {%r3, %r3, %r3, %r3, %r3, %r3, %r3, %r3};"
    "tcgen05.wait::st.sync.aligned;/*stored*/" BEFORE "bar.sync 0;/*given*/" AFTER
    "@!%p1 bra multiplied; shr.u32 %r4, %r0, 4; cvt.u64.u32 %d0, %r4;"
    "or.b64 %d0, %d0, 0x0000401000080000;"
    "tcgen05.mma.cta_group::1.kind::f16 [%r1], [%r1+32], %d0, 0x08020010, 0;"
    "tcgen05.mma.cta_group::1.kind::f16 [%r1], [%r1+32], %d0, 0x08020010, 1;"
    "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [buffer+4104];"
    "multiplied: mbarrier.try_wait.parity.shared.b64 %p2, [buffer+4104], 0; @!%p2 bra multiplied;"
    "/*done*/" AFTER "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r5}, [%r2+7];"
    "tcgen05.wait::ld.sync.aligned; st.b32 [%mine], %r5;/*loaded*/" BEFORE
    "bar.sync 0;/*free*/" AFTER "@%p1 tcgen05.cp.cta_group::1.32x128b.warpx4 [%r1+4], %d0;"
    "@%p1 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [buffer+4104];"
    "copied: mbarrier.try_wait.parity.shared.b64 %p2, [buffer+4104], 1; @!%p2 bra copied;"
    "@%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r1, 64;";

static void check_sums(const char *body, Shape shape, float factor) {
    float sums[THREADS];
    CUdeviceptr data = zeros(sizeof sums);
    OK(run_kernel(load_kernel(module_with(body)), shape, data));
    OK(cuMemcpyDtoH_v2(sums, data, sizeof sums));
    for (int row = 0; row < THREADS; row++)
        assert_int_equal(f32_to_bits(sums[row]), f32_to_bits(factor * (float)row));
}

TEST(a_product_and_its_options) {
    Shape shape = {1, THREADS, 0};
    check_sums(product, shape, 32);
    check_sums(replaced(product, "0x08020010, 1;", "0x08020010, 0;"), shape, 16);
    check_sums(replaced(product, "0x08020010, 1;", "0x08020010, 1, 2;"), shape, 20);
    check_sums(replaced(product, "0x08020010, 1;", "0x08020010, {-1, -1, -1, -1}, 1;"), shape, 16);
    check_sums(replaced(product, "0x08020010, 1;", "0x08024010, 1;"), shape, 0);
}

TEST(every_wait_commit_and_fence_is_needed) {
    const Mutant mutants[] = {
        {"tcgen05.wait::st.sync.aligned;", "", FOUND, "no tcgen05.wait::st"},
        {"/*stored*/" BEFORE, "", FOUND, "missing tcgen05.fence::before_thread_sync"},
        {"bar.sync 0;/*given*/", "", FOUND, ""},
        {"/*given*/" AFTER, "", FOUND, "missing tcgen05.fence::after_thread_sync"},
        {"bar.sync 0;/*given*/" AFTER, AFTER "bar.sync 0;", FOUND, "after_thread_sync"},
        {"tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64",
         "mbarrier.arrive.shared.b64 _,", FOUND, "nothing has waited for a tcgen05.commit"},
        {"/*done*/" AFTER, "", FOUND, "missing tcgen05.fence::after_thread_sync"},
        {"tcgen05.wait::ld.sync.aligned;", "", FOUND, "no tcgen05.wait::ld"},
        {"/*loaded*/" BEFORE, "", FOUND, "missing tcgen05.fence::before_thread_sync"},
        {"/*free*/" AFTER, "", FOUND, "missing tcgen05.fence::after_thread_sync"},
        {"copied: mbarrier.try_wait.parity.shared.b64 %p2, [buffer+4104], 1;", "copied:", FOUND,
         "nothing has waited for a tcgen05.commit"},
        {"fence.proxy.async;", "", FOUND, "missing proxy fence"},
        {"0x08020010, 1;", "0x08020010, 1; st.shared.b32 [buffer], 0;", FOUND,
         "with no wait since"},
        /* The tensor core keeps the order only of mmas of one shape, and from a cp to an mma. */
        {"0x08020010, 1;", "0x08040010, 1;", FOUND, "tensor-memory race"},
        {"0x08020010, 1;", "0x08020010, 1; tcgen05.cp.cta_group::1.32x128b.warpx4 [%r1+32], %d0;",
         FOUND, "tensor-memory race"},
        {"0x0000401000080000;",
         "0x0000400800080000; tcgen05.cp.cta_group::1.32x128b.warpx4 [%r1+32], %d0;", CUDA_SUCCESS,
         ""},
        {"0x08020010, 0;", "0x08020010, 1;", FOUND, "uninitialised"},
        {0},
    };
    check_mutants(product, (Shape){1, THREADS, 0}, zeros(512), mutants);
}

TEST(ownership_and_descriptors) {
    const Mutant mutants[] = {
        {"@%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r1, 64;", "", FOUND, "has freed all"},
        {"%r1, 64;", "%r1, 32;", CUDA_ERROR_ILLEGAL_ADDRESS, "no allocation of 32 columns"},
        {"4096], 64", "4096], 96", ILLEGAL, "not a power of two"},
        {"4096], 64", "4096], 32", CUDA_ERROR_ILLEGAL_ADDRESS, "not all allocated"},
        {"ld.shared.b32 %r1, [buffer+4096]", "mov.b32 %r1, 0", CUDA_ERROR_ILLEGAL_ADDRESS,
         "not all allocated"},
        {"[%r2+7]", "[%r1+7]", CUDA_ERROR_ILLEGAL_ADDRESS, "reaches only lanes"},
        {"@%p0 tcgen05.alloc", "@%p1 tcgen05.alloc", ILLEGAL, "the whole warp"},
        {"@%p1 mbarrier.init",
         "@%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [buffer], 32;"
         "@%p1 mbarrier.init",
         ILLEGAL, "follows tcgen05.relinquish"},
        {"4096], 64;",
         "4096], 64; @%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [buffer], 128;",
         ILLEGAL, "more columns than the one before"},
        {"4096], 64;",
         "4096], 512; @%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [buffer], 32;",
         STUCK, "tcgen05.alloc"},
        {"0x0000401000080000", "0x0000001000080000", ILLEGAL, "needs 1 in bits 46"},
        {"0x0000401000080000", "0x2000401000080000", ILLEGAL, "atoms of 32 bytes"},
        {"0x08020010", "0x10020010", ILLEGAL, "M must be"},
        {"0x08020010", "0x08000010", ILLEGAL, "N must be"},
        {"0x08020010", "0x08020090", ILLEGAL, "cannot be mixed"},
        {"0x08020010", "0x08020020", ILLEGAL, "D's type"},
        {"0x08020010", "0x08020014", ILLEGAL, "reserved"},
        {0},
    };
    check_mutants(product, (Shape){1, THREADS, 0}, zeros(512), mutants);
}

/* The same on a pair, whose even block issues everything. */
static const char *pair_product(void) {
    const char *body = product;
    static const char *const edits[][2] = {
        {"cta_group::1", "cta_group::2"},
        {"0x08020010", "0x10040010"},
        {"bar.sync 0;", "barrier.cluster.arrive; barrier.cluster.wait;"},
        {"cluster.b64 [buffer+4104];", "cluster.multicast::cluster.b64 [buffer+4104] , 3;"},
        {"@!%p1 bra",
         "mov.u32 %r4, %cluster_ctarank; setp.eq.and.u32 %p1, %r4, 0, %p1; @!%p1  bra"},
        {"copied;@%p0", "copied; barrier.cluster.arrive; barrier.cluster.wait;/*met*/ @%p0"},
    };
    for (int i = 0; i < COUNT_OF(edits); i++)
        while (strstr(body, edits[i][0]))
            body = replaced(body, edits[i][0], edits[i][1]);
    return body;
}

TEST(a_pair_works_and_frees_together) {
    check_sums(pair_product(), (Shape){2, THREADS, 2}, 32);
    GIVES(run_kernel(load_kernel(module_with(pair_product())), (Shape){1, THREADS, 0}, zeros(512)),
          ILLEGAL, "needs a pair of blocks");
    const Mutant mutants[] = {
        {"[buffer+4104] , 3", "[buffer+4104], 1", STUCK, "deadlock"},
        {"barrier.cluster.arrive; barrier.cluster.wait;/*given*/", "bar.sync 0;", FOUND, ""},
        {"barrier.cluster.arrive; barrier.cluster.wait;/*free*/", "bar.sync 0;", FOUND, ""},
        /* The ISA's own example of a hang. */
        {"barrier.cluster.arrive; barrier.cluster.wait;/*met*/",
         "mov.u32 %r4, %cluster_ctarank; setp.eq.and.u32 %p3, %r4, 0, %p0;"
         "@%p3 tcgen05.dealloc.cta_group::2.sync.aligned.b32 %r1, 64; barrier.cluster.arrive; "
         "barrier.cluster.wait;",
         STUCK, "tcgen05.dealloc"},
        {0},
    };
    check_mutants(pair_product(), (Shape){2, THREADS, 2}, zeros(512), mutants);
}

/* Each cluster adds 1 to the word of every block that it stands for, and counts itself in word 64.
 */
static const char stealing[] =
    "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %cluster_ctarank; setp.eq.u32 %p1, %r1, 0; mov.u32 %r2, 0;"
    "@%p1 red.add.u32 [%data+256], 1; mbarrier.init.shared.b64 [buffer+16], 1; .reg .b128 response;"
    "again: mad.wide.u32 %d0, %r0, 4, %data; red.add.u32 [%d0], 1;"
    "mbarrier.arrive.expect_tx.shared.b64 _, [buffer+16], 16;"
    "barrier.cluster.arrive; barrier.cluster.wait;"
    "@%p1 clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
    ".multicast::cluster::all.b128 [buffer], [buffer+16];"
    "wait: mbarrier.try_wait.parity.shared.b64 %p0, [buffer+16], %r2; @!%p0 bra wait;"
    "xor.b32 %r2, %r2, 1; ld.shared.b128 response, [buffer];"
    "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p0, response;"
    "clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r0, response;"
    "add.u32 %r0, %r0, %r1; @%p0 bra again;";

static void check_stealing(const char *body, uint32_t launched) {
    enum { BLOCKS = 22 };
    uint32_t counts[65];
    CUdeviceptr data = zeros(sizeof counts);
    OK(run_kernel(load_kernel(module_with(body)), (Shape){BLOCKS, 1, 2}, data));
    OK(cuMemcpyDtoH_v2(counts, data, sizeof counts));
    for (int i = 0; i < COUNT_OF(counts); i++)
        assert_int_equal(counts[i], i == 64 ? launched : i < BLOCKS);
}

TEST(every_cluster_runs_or_is_cancelled_once) {
    check_stealing(stealing, MULTIPROCESSORS / 2);
    /* Each that starts takes one more at most, so of 6 and 5 clusters in two queues, 3 and 3 start.
     */
    check_stealing(replaced(stealing, "[%d0], 1;", "[%d0], 1; setp.ne.u32 %p0, %r2, 0; @%p0 ret;"),
                   6);
    const Mutant mutants[] = {
        {"@%p0 bra again", "bra again", FOUND, "an uninitialised value reaches an address"},
        {"add.u32 %r0, %r0, %r1; @%p0 bra", "mov.u32 %r0, 0; bra", ILLEGAL,
         "after it has seen a try fail"},
        {"barrier.cluster.wait;", "barrier.cluster.wait; @!%p1 ret; nanosleep.u32 1;",
         CUDA_ERROR_ILLEGAL_ADDRESS, "has exited"},
        {"@!%p0 bra wait;", "", FOUND, ""},
        {0},
    };
    check_mutants(stealing, (Shape){22, 1, 2}, zeros(260), mutants);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_and_its_options),
        cmocka_unit_test(every_wait_commit_and_fence_is_needed),
        cmocka_unit_test(ownership_and_descriptors),
        cmocka_unit_test(a_pair_works_and_frees_together),
        cmocka_unit_test(every_cluster_runs_or_is_cancelled_once),
    };
    setenv("PTXLOOM_EMULATOR_MULTIPROCESSORS", FORMAT("%d", MULTIPROCESSORS), 1);
    start_emulator("sm_100");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
