/* Floats of 4 and 6 bits, their scales, and sm_120's products of them, against answers worked out
 * from the ISA. */
#include "base/narrow.h"
#include "tests/emulator/support.h"

#include <math.h>

/* What lane 0 leaves in %r0. */
static uint32_t answer_of(const char *code) {
    uint32_t answer = 0;
    CUdeviceptr data = zeros(128);
    const char *body = FORMAT(".reg .b8 byte; %s; st.b32 [%%mine], %%r0;", code);
    check_result(run_kernel(load_kernel(module_with(body)), (Shape){1, 32, 0}, data), CUDA_SUCCESS,
                 "", code, __FILE__, __LINE__);
    OK(cuMemcpyDtoH_v2(&answer, data, sizeof answer));
    return answer;
}

TEST(fp4_rounds_to_nearest_even_and_saturates) {
    static const float sizes[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};
    static const char narrow[] =
        "cvt.rn.satfinite.e2m1x2.f32 byte, 0f%08x, 0f%08x; cvt.u32.u8 %%r0, byte";
    for (uint32_t code = 0; code < 8; code++) {
        float tie = code < 7 ? (sizes[code] + sizes[code + 1]) / 2 : INFINITY;
        uint32_t next = code + (code < 7), even = code % 2 ? next : code;
        assert_int_equal(answer_of(FORMAT(narrow, f32_to_bits(-sizes[code]), f32_to_bits(tie))),
                         (8 | code) << 4 | even);
        assert_int_equal(answer_of(FORMAT(narrow, f32_to_bits(tie) - 1, f32_to_bits(tie) + 1)),
                         code << 4 | next);
        assert_int_equal(answer_of(FORMAT("cvt.u8.u32 byte, %u; cvt.rn.f16x2.e2m1x2 %%r0, byte",
                                          0x70 | 8 | code)),
                         0x4600U << 16 | narrow_encode(NARROW_F16, -sizes[code]));
    }
}

TEST(fp6_and_scales_convert) {
    static const struct {
        const char *code;
        uint32_t answer;
    } cases[] = {
        {"cvt.rn.satfinite.e2m3x2.f32 %h0, 100.0, -0.125; cvt.u32.u16 %r0, %h0", 0x1f21},
        {"cvt.rn.satfinite.relu.e3m2x2.f32 %h0, -1.0, 26.0; cvt.u32.u16 %r0, %h0", 0x001e},
        {"cvt.rn.f16x2.e3m2x2 %r0, 0x3f01", 0xcf002c00},
        {"cvt.rn.f16x2.e2m3x2 %r0, 0x1f01", 0x47803000},
        {"cvt.rp.ue8m0x2.f32 %h0, 1.25, 0.5; cvt.u32.u16 %r0, %h0", 0x807e},
        {"cvt.rz.ue8m0x2.f32 %h0, 1.75, 0.0; cvt.u32.u16 %r0, %h0", 0x7f00},
        {"cvt.rp.ue8m0x2.f32 %h0, 3e38, 0f00400001; cvt.u32.u16 %r0, %h0", 0xff01},
        {"cvt.rp.satfinite.ue8m0x2.bf16x2 %h0, 0x7f807fc0; cvt.u32.u16 %r0, %h0", 0xfeff},
        {"cvt.rn.bf16x2.ue8m0x2 %r0, 0x8000", 0x40000040},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        if (answer_of(cases[i].code) != cases[i].answer)
            fail_msg("%s gave 0x%x", cases[i].code, answer_of(cases[i].code));
}

/* Every word of A is `a`, and of B `b`. The answer is D[0][0], or with `row_8` D[8][0]. */
static const char *product_of(const char *form, uint32_t a, uint32_t b, const char *scales,
                              bool row_8) {
    return FORMAT(
        "mov.b32 %%r4, %u; mov.b32 %%r5, %u; mad.lo.u32 %%r6, %%t, 0x01010101, 0x807f7e7d;"
        "mma.sync.aligned.m16n8%s {%s, %%r3}, {%%r4, %%r4, %%r4, %%r4}, {%%r5, %%r5},"
        "{0x3f800000, 0, 0x3f800000, 0}%s",
        a, b, form, row_8 ? "%r2, %r1, %r0" : "%r0, %r1, %r2", scales);
}

static void check_product(const char *form, uint32_t a, uint32_t b, const char *scales, bool row_8,
                          float wanted) {
    float got = f32_from_bits(answer_of(product_of(form, a, b, scales, row_8)));
    if (got != wanted && !(isnan(got) && isnan(wanted)))
        fail_msg("%s%s gave %g, not %g", form, scales, got, wanted);
}

/* Byte i of lane t's %r6 is the scale 2^(t + i - 2). C is 1. */
TEST(products_take_the_scales_that_are_selected) {
    const char *mixed = "k32.row.col.kind::f8f6f4.f32.e2m1.e3m2.f32";
    check_product(mixed, 0x0c0c0c0c, 0x31313131, "", false, 1 + 32 * 1.5F * -2.5F);
    const char *mxfp8 = "k32.row.col.kind::mxf8f6f4.block_scale.f32.e4m3.e5m2.f32.ue8m0";
    const uint32_t ones[] = {0x38383838, 0x3c3c3c3c};
    check_product(mxfp8, ones[0], ones[1], ", %r6, {0, 0}, 127, {0, 0}", false, 1 + 32 / 4.0F);
    check_product(mxfp8, ones[0], ones[1], ", %r6, {3, 1}, 127, {0, 0}", true, 1 + 32 * 16);
    check_product(mxfp8, ones[0], ones[1], ", 127, {0, 0}, %r6, {1, 3}", false, 1 + 32 * 4);
    check_product(mxfp8, ones[0], ones[1], ", 254, {0, 0}, 1, {0, 0}", false, 1 + 32 * 2);
    check_product(mxfp8, ones[0], ones[1], ", 255, {0, 0}, 127, {0, 0}", false, NAN);
    const char *mxfp4 = "k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0";
    check_product(mxfp4, 0x77777777, 0x99999999, ", %r6, {2, 0}, 0x7f7f, {0, 0}", false,
                  1 - 96 * (1 + 2));
    const char *nvfp4 =
        "k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3";
    check_product(nvfp4, 0x22222222, 0x22222222, ", 0x3c384000, {0, 0}, 0x38383938, {0, 0}", false,
                  1 + 16 * (0 + 2 * 1.125F + 1 + 1.5F));

    const Mutant mutants[] = {
        {"{2, 0}", "{1, 0}", CUDA_ERROR_ILLEGAL_INSTRUCTION, "selector"},
        {"{2, 0}", "{2, 2}", CUDA_ERROR_ILLEGAL_INSTRUCTION, "selector"},
        {"%r6, {2", "%r9, {2", CUDA_ERROR_LAUNCH_FAILED, "uninitialised"},
        {0},
    };
    check_mutants(FORMAT("%s; st.b32 [%%mine], %%r0;",
                         product_of(mxfp4, 0, 0, ", %r6, {2, 0}, 0, {0, 0}", false)),
                  (Shape){1, 32, 0}, zeros(128), mutants);
}

TEST(a_suffix_ties_a_target_to_its_family) {
    static const struct {
        const char *header, *words;
    } cases[] = {
        {"8.8\n.target sm_120f", NULL},
        {"8.8\n.target sm_121a", NULL},
        {"8.6\n.target sm_100", NULL},
        {"6.3\n.target sm_75", NULL},
        {"8.7\n.target sm_120a", "cannot run on sm_121"},
        {"8.8\n.target sm_100f", "cannot run on sm_121"},
        {"8.7\n.target sm_120f", "too old"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        CUmodule module;
        GIVES(cuModuleLoadData(&module,
                               replaced(module_with(""), "8.8\n.target sm_121f", cases[i].header)),
              cases[i].words ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS,
              cases[i].words ? cases[i].words : "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fp4_rounds_to_nearest_even_and_saturates),
        cmocka_unit_test(fp6_and_scales_convert),
        cmocka_unit_test(products_take_the_scales_that_are_selected),
        cmocka_unit_test(a_suffix_ties_a_target_to_its_family),
    };
    start_emulator("sm_121");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
