/* A producer warp feeds ldmatrix and mma.sync by TMA, on a target with no suffix. Two consumer
 * warpgroups take alternate tiles, in an order that named barriers keep, and store them by TMA.
 * The static checks and the sanitizer must both pass it. */
#include "base/narrow.h"
#include "tests/emulator/support.h"
#include "verifier/check/check.h"

#define FOUND CUDA_ERROR_LAUNCH_FAILED

enum { TILES = 6, ROWS = 64, DEPTH = 16, SUMS = 8, THREADS = 288, FLOAT16 = 6, FLOAT32 = 7 };

static const char *arch = "sm_90";

/* `buffer` holds two stages of 2 KiB, then a tile of results for each warpgroup, and then each
 * stage's full and empty mbarrier. %data points at the two tensor maps. B is all ones. */
static const char body[] =
    "setp.eq.u32 %p0, %t, 0; @!%p0 bra started;"
    "mbarrier.init.shared.b64 [buffer+8192], 1; mbarrier.init.shared.b64 [buffer+8208], 1;"
    "mbarrier.init.shared.b64 [buffer+8200], 4; mbarrier.init.shared.b64 [buffer+8216], 4;"
    "started: bar.sync 0; mov.u32 %r0, buffer; shr.u32 %r1, %t, 7; setp.lt.u32 %p0, %r1, 2;"
    "@%p0 bra consumer;"

    "elect.sync _|%p0, -1; @!%p0 ret; mov.u32 %r2, 0;"
    "produce: and.b32 %r3, %r2, 1; mad.lo.u32 %r4, %r3, 16, %r0; mad.lo.u32 %r5, %r3, 2048, %r0;"
    "shr.u32 %r6, %r2, 1; not.b32 %r6, %r6; and.b32 %r6, %r6, 1;"
    "empty: mbarrier.try_wait.parity.shared.b64 %p0, [%r4+8200], %r6; @!%p0 bra empty;"
    "mbarrier.arrive.expect_tx.shared.b64 _, [%r4+8192], 2048; mul.lo.u32 %r7, %r2, 64;"
    "cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes"
    " [%r5], [%data, {0, %r7}], [%r4+8192];"
    "add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 6; @%p0 bra produce; ret;"

    "consumer: mad.lo.u32 %r4, %r1, 16, %r0; mad.lo.u32 %r5, %r1, 2048, %r0; mov.u32 %r2, %r1;"
    "add.u32 %r20, %r1, 1; sub.u32 %r21, 2, %r1; add.u32 %r22, %r1, 3; add.u64 %d0, %data, 128;"
    "and.b32 %r8, %t, 127; setp.eq.u32 %p1, %r8, 0; and.b32 %r9, %t, 31; setp.eq.u32 %p2, %r9, 0;"
    "and.b32 %r10, %t, 96; mad.lo.u32 %r10, %r10, 16, %r5; mad.lo.u32 %r11, %r9, 8, %r10;"
    "and.b32 %r12, %t, 15; mad.lo.u32 %r10, %r12, 32, %r10; and.b32 %r12, %t, 16;"
    "add.u32 %r10, %r10, %r12; setp.eq.u32 %p3, %r1, 1; @%p3 bar.arrive 1, 256;"
    "consume: shr.u32 %r6, %r2, 1; and.b32 %r6, %r6, 1;"
    "full: mbarrier.try_wait.parity.shared.b64 %p0, [%r4+8192], %r6; @!%p0 bra full;"
    "bar.sync %r20, 256; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r12, %r13, %r14, %r15}, [%r10];"
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r16, %r17, %r18, %r19},"
    " {%r12, %r13, %r14, %r15}, {0x3c003c00, 0x3c003c00}, {0, 0, 0, 0};"
    "setp.lt.u32 %p0, %r2, 5; @%p0 bar.arrive %r21, 256;"
    "@%p2 mbarrier.arrive.shared.b64 _, [%r4+8200];"
    "@%p1 cp.async.bulk.wait_group.read 0; bar.sync %r22, 128;"
    "st.shared.v2.b32 [%r11+4096], {%r16, %r17}; st.shared.v2.b32 [%r11+4352], {%r18, %r19};"
    "fence.proxy.async; barrier.sync.aligned %r22, 128; mul.lo.u32 %r7, %r2, 64;"
    "@%p1 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d0, {0, %r7}], [%r5+4096];"
    "@%p1 cp.async.bulk.commit_group;"
    "add.u32 %r2, %r2, 2; setp.lt.u32 %p0, %r2, 6; @%p0 bra consume;"
    "@%p1 cp.async.bulk.wait_group 0;";

static const char *plain_module(const char *code) {
    const char *ptx = replaced(module_with(code), ") {", ") .reqntid 288 {");
    return FORMAT(".version 8.7\n.target %s\n%s", arch, strstr(ptx, ".address_size"));
}

static void encode_map(void *map, int type, CUdeviceptr tensor, uint32_t columns) {
    void *address;
    memcpy((void *)&address, &tensor, sizeof address);
    OK(cuTensorMapEncodeTiled(map, type, 2, address, (uint64_t[]){columns, (uint64_t)TILES * ROWS},
                              (uint64_t[]){32}, (uint32_t[]){columns, ROWS}, (uint32_t[]){1, 1}, 0,
                              0, 0, 0));
}

TEST(the_static_checks_pass_it) {
    PtxError error;
    const PtxModule *module = ptx_read(&scratch, plain_module(body), PTX_STRICT, &error);
    assert_non_null(module);
    CheckReport reports = check_module(&scratch, module, &(CheckOptions){0});
    FOR_EACH (const Finding, finding, reports.items[0].findings)
        fail_msg("%s", finding->message);
}

TEST(it_sums_its_rows_and_its_mutants_are_caught) {
    uint16_t a[TILES * ROWS][DEPTH];
    float sums[TILES * ROWS][SUMS];
    for (int row = 0; row < TILES * ROWS; row++)
        for (int k = 0; k < DEPTH; k++)
            a[row][k] = (uint16_t)narrow_encode(NARROW_F16, (float)(row + k));
    CUdeviceptr results = device_copy(NULL, sizeof sums);
    _Alignas(64) uint8_t maps[2][128];
    encode_map(maps[0], FLOAT16, device_copy(a, sizeof a), DEPTH);
    encode_map(maps[1], FLOAT32, results, SUMS);
    CUdeviceptr data = device_copy(maps, sizeof maps);
    Shape shape = {1, THREADS, 0};
    OK(run_kernel(load_kernel(plain_module(body)), shape, data));
    OK(cuMemcpyDtoH_v2(sums, results, sizeof sums));
    for (int i = 0; i < TILES * ROWS * SUMS; i++)
        assert_int_equal((int)sums[i / SUMS][i % SUMS], i / SUMS * DEPTH + DEPTH * (DEPTH - 1) / 2);

    const Mutant mutants[] = {
        {"@%p3 bar.arrive 1, 256;", "", CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock"},
        {"@!%p0 bra empty;", "", FOUND, ""},
        {"@%p1 cp.async.bulk.wait_group.read 0;", "", FOUND, "with no wait since"},
        {"bar.sync %r22, 128;", "", FOUND, "shared-memory race"},
        {"fence.proxy.async;", "", FOUND, "missing proxy fence"},
        {"@%p1 cp.async.bulk.wait_group 0;", "", FOUND, "may still be in use"},
    };
    for (const Mutant *each = mutants; each < mutants + COUNT_OF(mutants); each++) {
        CUfunction kernel = load_kernel(plain_module(replaced(body, each->old, each->replacement)));
        check_result(run_kernel(kernel, shape, data), each->code, each->words, each->old, __FILE__,
                     __LINE__);
    }
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_static_checks_pass_it),
        cmocka_unit_test(it_sums_its_rows_and_its_mutants_are_caught),
    };
    arch = count > 1 ? arguments[1] : arch;
    start_emulator(arch);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
