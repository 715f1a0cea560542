/* The tensor cores give, bit for bit, the dot products that were recorded on the device that is
 * emulated. A line of a file holds a, b, c and d = a . b + c, each value as the bits of an f32. */
#include "base/narrow.h"
#include "tests/emulator/support.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Recording {
    const char *arch, *file, *type;
    int bits, count;
} Recording;

static const Recording recordings[] = {
    {"sm_80", "a100_f16", "f16", 16, 8},     {"sm_80", "a100_bf16", "bf16", 16, 8},
    {"sm_80", "a100_tf32", "tf32", 32, 4},   {"sm_89", "a100_f16", "f16", 16, 8},
    {"sm_89", "ada_e4m3", "e4m3", 8, 32},    {"sm_89", "ada_e5m2", "e5m2", 8, 32},
    {"sm_90", "h100_f16", "f16", 16, 16},    {"sm_90", "h100_bf16", "bf16", 16, 16},
    {"sm_90", "h100_tf32", "tf32", 32, 4},   {"sm_90", "h100_e4m3", "e4m3", 8, 32},
    {"sm_90", "h100_e5m2", "e5m2", 8, 32},   {"sm_100", "b200_f16", "f16", 16, 16},
    {"sm_100", "b200_bf16", "bf16", 16, 16}, {"sm_100", "b200_tf32", "tf32", 32, 4},
    {"sm_100", "b200_e4m3", "e4m3", 8, 32},  {"sm_100", "b200_e5m2", "e5m2", 8, 32},
};

static const char *arch = "sm_90", *folder;

/* One row of A, and one column of B, which the kernels repeat. */
typedef struct Dot {
    uint8_t a[32], b[32];
    uint32_t c, d;
} Dot;

static const char load[] =
    "and.b32 %r9, %t, 3; mad.wide.u32 %mine, %r9, 4, %data; ld.b32 %r0, [%data+64];"
    "ld.b32 %r4, [%mine]; ld.b32 %r5, [%mine+16]; ld.b32 %r6, [%mine+32]; ld.b32 %r7, [%mine+48];"
    "mov.b32 %r1, %r0; mov.b32 %r2, %r0; mov.b32 %r3, %r0;";

static CUfunction dot_kernel(const Recording *recording, bool by_warpgroup) {
    const char *type = recording->type;
    int depth = 256 / recording->bits;
    const char *product =
        by_warpgroup
            ? FORMAT(
                  "st.shared.b32 [%%own], %%r6; st.shared.b32 [%%own+512], %%r7; fence.proxy.async;"
                  "bar.sync 0; wgmma.fence.sync.aligned;"
                  "wgmma.mma_async.sync.aligned.m64n8k%d.f32.%s.%s {%%r0, %%r1, %%r2, %%r3},"
                  "{%%r4, %%r4, %%r5, %%r5}, 0x200040, 1, 1, 1%s;"
                  "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
                  depth, type, type, recording->bits == 16 ? ", 0" : "")
            : FORMAT("mma.sync.aligned.m16n8k%d.row.col.f32.%s.%s.f32 {%%r0, %%r1, %%r2, %%r3},"
                     "{%%r4, %%r4, %%r5, %%r5}, {%%r6, %%r7}, {%%r0, %%r1, %%r2, %%r3};",
                     depth, type, type);
    return load_kernel(module_with(FORMAT("%s %s st.b32 [%%data+68], %%r3;", load, product)));
}

static bool read_word(FILE *file, uint32_t *word) {
    char digits[16];
    if (fscanf(file, "%15s", digits) != 1)
        return false;
    *word = (uint32_t)strtoul(digits, NULL, 16);
    return true;
}

static bool read_factor(FILE *file, const Recording *recording, uint8_t *bytes) {
    NarrowFormat format = recording->bits == 16
                              ? (recording->type[0] == 'f' ? NARROW_F16 : NARROW_BF16)
                              : (recording->type[1] == '4' ? NARROW_E4M3 : NARROW_E5M2);
    for (int i = 0; i < recording->count; i++) {
        uint32_t bits;
        if (!read_word(file, &bits))
            return false;
        bits = recording->bits == 32 ? bits : narrow_encode(format, f32_from_bits(bits));
        memcpy(bytes + i * recording->bits / 8, &bits, (size_t)recording->bits / 8);
    }
    return true;
}

static void replay(const Recording *recording, bool by_warpgroup) {
    FILE *file = fopen(FORMAT("%s/%s.txt", folder, recording->file), "r");
    assert_non_null(file);
    CUfunction kernel = dot_kernel(recording, by_warpgroup);
    CUdeviceptr data = device_copy(NULL, sizeof(Dot));
    Dot dot = {0};
    int line = 0;
    for (uint32_t got; read_factor(file, recording, dot.a) && read_factor(file, recording, dot.b) &&
                       read_word(file, &dot.c) && read_word(file, &dot.d);) {
        line++;
        OK(cuMemcpyHtoD_v2(data, &dot, offsetof(Dot, d)));
        OK(run_kernel(kernel, (Shape){1, by_warpgroup ? 128 : 32, 0}, data));
        OK(cuMemcpyDtoH_v2(&got, data + offsetof(Dot, d), sizeof got));
        if (got != dot.d)
            fail_msg("%s:%d: %08x, not %08x", recording->file, line, got, dot.d);
    }
    fclose(file);
    assert_true(line >= 400);
}

TEST(recorded_results_are_reproduced) {
    for (const Recording *each = recordings; each < recordings + COUNT_OF(recordings); each++) {
        /* The H100's fp8 results are wgmma's: its mma.sync multiplies fp8 as f16, as a B200's does.
         */
        bool is_hopper = !strcmp(arch, "sm_90"), is_fp8 = each->bits == 8;
        if (!strcmp(each->arch, is_hopper && is_fp8 ? "sm_100" : arch))
            replay(each, false);
        if (is_hopper && !strcmp(each->arch, arch))
            replay(each, true);
    }
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(recorded_results_are_reproduced)};
    arch = count > 1 ? arguments[1] : arch;
    folder = getenv("TENSOR_CORE_RESULTS");
    FILE *probe = folder ? fopen(FORMAT("%s/%s.txt", folder, recordings->file), "r") : NULL;
    if (!probe) {
        puts("skipped: PTXLOOM_TENSOR_CORE_RESULTS names no folder of recorded results");
        return 77;
    }
    fclose(probe);
    start_emulator(arch);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
