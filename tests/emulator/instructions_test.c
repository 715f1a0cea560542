/* Single instructions, against answers worked out from the ISA, and against the host's own IEEE
 * arithmetic in each rounding mode. */
#include "base/narrow.h"
#include "tests/emulator/support.h"

#include <fenv.h>
#include <math.h>

/* The answer is in the register of number 0, of the kind that the instruction writes first. */
typedef struct Case {
    const char *code;
    uint64_t answer;
} Case;

/* clang-format off */
static const Case cases[] = {
    {"add.sat.s32 %r0, 0x7fffffff, 5", 0x7fffffff},
    {"sub.sat.s32 %r0, -0x7fffffff, 5", 0x80000000},
    {"add.s16x2 %r0, 0x0001ffff, 0x00010001", 0x00020000},
    {"max.relu.s16x2 %r0, 0xffff0005, 0xfffe0003", 0x00000005},
    {"mul.hi.s16 %h0, -2, 3", 0xffff},
    {"mul.hi.u64 %d0, -1, -1", 0xfffffffffffffffe},
    {"mul.hi.s64 %d0, -1, 2", UINT64_MAX},
    {"mul.wide.s16 %r0, -300, 300", 0xfffea070},
    {"mad.hi.sat.s32 %r0, 0x40000000, 8, 0x7ffffffe", 0x7fffffff},
    {"mul24.lo.s32 %r0, 0x00ffffff, 2", 0xfffffffe},
    {"mad24.hi.u32 %r0, 0x800000, 0x200, 1", 0x10001},
    {"sad.s32 %r0, -3, 4, 10", 17},
    {"div.s32 %r0, -7, 2", 0xfffffffd},
    {"rem.s64 %d0, -7, 2", UINT64_MAX},
    {"div.s64 %d0, 0x8000000000000000, -1", 0x8000000000000000},
    {"div.u16 %h0, 7, 0", 0xffff},
    {"abs.s16 %h0, -5", 5},
    {"min.u16 %h0, -1, 3", 3},
    {"dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 1000", 754},
    {"dp2a.hi.u32.s32 %r0, 0x00020003, 0xff050000, 0", 13},
    {"add.cc.u32 %r0, -1, 1; addc.u32 %r0, 5, 6", 12},
    {"sub.cc.u64 %d0, 0, 1; subc.u64 %d0, 5, 2", 2},
    {"mad.lo.cc.u32 %r0, 3, 5, -1; madc.hi.u32 %r0, -1, 4, 10", 14},

    {"mov.b32 %r1, 0x1ff; mov.b32 %r2, 0xfffe;"
     "vadd.s32.u32.s32.sat %r0, %r1.b0, %r2.h0", 253},
    {"vsub.u32.u32.u32.sat %r0, 1, 2", 0},
    {"mov.b32 %r1, 0x80; mov.b32 %r2, 0x7f0000;"
     "vabsdiff.s32.s32.s32.sat %r0.b1, %r1.b0, %r2.b2, 0x11223344", 0x11227f44},
    {"vmin.s32.s32.s32.max %r0, -5, -7, -6", 0xfffffffa},
    {"vshl.s32.s32.u32.sat.clamp %r0, -1, 40", 0x80000000},
    {"mov.b32 %r1, 0x210000;"
     "vshr.u32.u32.u32.wrap.add %r0, 0x80000000, %r1.h1, 1", 0x40000001},
    {"vset.s32.u32.lt %r0, -1, 0xffffffff", 1},
    {"mov.b32 %r0, 3; vmad.s32.u32.u32.sat %r0, -%r0, 0xffffffff, 7", 0x80000000},
    {"mov.b32 %r1, 0x400000; mov.b32 %r2, 0x40;"
     "vmad.u32.u32.u32.po.shr7 %r0, %r1.h1, %r2.b0, 127", 33},
    {"vavrg2.s32.s32.s32 %r0, 0xffff0001, 0xfffe0002, 0", 0xfffe0002},
    {"mov.b32 %r1, 0x8000; mov.b32 %r2, 1;"
     "vsub2.s32.s32.s32.sat %r0.h1, %r1.h03, %r2.h22, 0x1234", 0x80001234},
    {"mov.b32 %r1, 0x09000009;"
     "vmax4.u32.u32.u32.add %r0.b20, 0x01020304, %r1.b4567, 100", 111},
    {"vset4.s32.s32.ge %r0, 0x80017f00, 0x00010100, 0", 0x00010101},

    {"popc.b64 %r0, 0xf0000000f", 8},
    {"clz.b32 %r0, 0", 32},
    {"bfind.s32 %r0, -16", 3},
    {"bfind.shiftamt.u64 %r0, 1", 63},
    {"bfind.u32 %r0, 0", 0xffffffff},
    {"fns.b32 %r0, 0xaaaaaaaa, 3, 2", 5},
    {"fns.b32 %r0, 0xaaaaaaaa, 2, -1", 1},
    {"brev.b32 %r0, 0x13", 0xc8000000},
    {"bfe.s32 %r0, 0x00000f00, 8, 4", 0xffffffff},
    {"bfe.s32 %r0, 0x80000000, 40, 4", 0xffffffff},
    {"bfe.u64 %d0, -1, 60, 8", 15},
    {"bfi.b32 %r0, 0xab, 0x11111111, 28, 8", 0xb1111111},
    {"szext.wrap.s32 %r0, 0x80, 40", 0xffffff80},
    {"bmsk.clamp.b32 %r0, 28, 8", 0xf0000000},
    {"shr.s16 %h0, 0x8000, 99", 0xffff},
    {"shl.b64 %d0, 1, 64", 0},
    {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
    {"shf.r.clamp.b32 %r0, 1, 2, 33", 2},
    {"cnot.b16 %h0, 0", 1},
    {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a", 0x1a},
    {"lop3.or.b32 %r0|%p1, 1, 2, 4, 0x80, 0; selp.b32 %r0, 7, 9, %p1", 9},
    {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741", 0xff774411},
    {"prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1", 0x66770011},
    {"slct.b32.f32 %r0, 1, 2, 0f80000000", 1},
    {"mov.b64 %d0, {1, 2, 3, 4}; mov.b64 {%h0, %h1, _, %h3}, %d0; mov.b64 %d0, {%h3, %h1, %h0, 0}",
     0x0000000100020004},

    {"mov.v2.b32 {%r0, %r1}, {1, 2}; mov.v2.b32 {%r1, %r0}, {%r0, %r1}", 2},

    {"setp.hi.u32 %p0, -1, 1", 1},
    {"setp.ne.f32 %p0, 0f7fc00000, 0f00000000", 0},
    {"setp.neu.f64 %p0, 0d7ff8000000000000, 0.0", 1},
    {"setp.eq.ftz.f32 %p0, 0f00000001, 0f80000000", 1},
    {"mov.pred %p0, 1; setp.lt.and.s32 %p0|%p1, 2, 1, %p0; mov.pred %p0, %p1", 1},
    {"setp.lt.f16x2 %p0|%p1, 0x3c004000, 0x40003c00; xor.pred %p0, !%p0, !%p1", 1},
    {"set.lt.f32.s32 %r0, -1, 0", 0x3f800000},
    {"set.gt.u32.bf16x2 %r0, 0x40003f80, 0x3f803f80", 0xffff0000},
    {"testp.normal.f32 %p0, 0f00000000", 1},
    {"testp.subnormal.f64 %p0, 0d0000000000000001", 1},

    {"add.ftz.f32 %r0, 0f00000001, 0f80400000", 0},
    {"mul.ftz.f32 %r0, 0f80800000, 0f3f000000", 0x80000000},
    {"add.sat.f32 %r0, 0f7fc00000, 1.0", 0},
    {"sub.rm.f32 %r0, 1.0, 1.0", 0x80000000},
    {"mul.f32 %r0, 0f7f800000, 0.0", 0x7fffffff},
    {"div.approx.f32 %r0, 1.0, 0f7f000000", 0},
    {"min.f32 %r0, 0f7fc00000, 2.0", 0x40000000},
    {"min.f64 %d0, 0.0, -0.0", 0x8000000000000000},
    {"max.NaN.f16x2 %r0, 0x7e003c00, 0x3c004000", 0x7fff4000},
    {"max.xorsign.abs.f32 %r0, -3.0, 2.0", 0xc0400000},
    {"copysign.f32 %r0, -1.0, 2.0", 0xc0000000},
    {"fma.rn.relu.bf16x2 %r0, 0xc0004000, 0x40004000, 0x3f803f80", 0x000040a0},
    /* Each is a tie but for its tiny addend, which a sum in double would lose. */
    {"mov.b16 %h0, 0x3fc0; mov.b16 %h1, 0x3f81; mov.b16 %h2, 0x8080; fma.rn.bf16 %h0, %h0, %h1, %h2", 0x3fc1},
    {"fma.rn.ftz.f32 %r0, 0f3fc00000, 0f3f800001, 0f80800000", 0x3fc00001},
    {"ex2.approx.f32 %r0, -130.0", 0x00080000},
    {"ex2.approx.f32 %r0, 0.5", 0x3fb504f3},
    {"ex2.approx.ftz.f32 %r0, 0fff800000", 0},
    {"ex2.approx.f16x2 %r0, 0x7c007e00", 0x7c007fff},
    {"lg2.approx.f32 %r0, 8.0", 0x40400000},
    {"rsqrt.approx.ftz.f64 %d0, 4.0", 0x3fe0000000000000},
    {"tanh.approx.f16x2 %r0, 0x7c008000", 0x3c008000},

    {"cvt.s8.s32 %r0, 0x180", 0xffffff80},
    {"cvt.sat.u8.s32 %r0, -5", 0},
    {"cvt.sat.s16.u64 %h0, -1", 0x7fff},
    {"cvt.rni.s32.f32 %r0, 2.5", 2},
    {"cvt.rmi.s64.f64 %d0, -0.5", UINT64_MAX},
    {"cvt.rzi.u8.f32 %r0, 300.0", 255},
    {"cvt.rzi.s32.f32 %r0, 0f7fc00000", 0},
    {"cvt.rzi.s32.f64 %r0, 0d7ff8000000000000", 0x80000000},
    {"cvt.rzi.u64.f32 %d0, 0f7fc00000", 0x8000000000000000},
    {"cvt.rpi.ftz.f32.f32 %r0, 0f00000001", 0},
    {"cvt.sat.f64.f64 %d0, 7.0", 0x3ff0000000000000},
    {"cvt.rz.f16.f32 %h0, 1e9", 0x7bff},
    {"cvt.rp.f16.f32 %h0, 1e-20", 1},
    {"cvt.rn.f16.f64 %h0, 0d3ff0020000000001", 0x3c01},
    {"cvt.rn.bf16.u64 %h0, 0x8080000000000001", 0x5f01},
    {"cvt.rn.satfinite.relu.f16x2.f32 %r0, 0f7f800000, -1.0", 0x7bff0000},
    {"cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3f802000},
    {"cvt.rn.tf32.f32 %r0, 0f3f801000", 0x3f800000},
    {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -0.001953125", 0x7e81},
    {"cvt.rn.satfinite.e5m2x2.f16x2 %h0, 0xfc007e00", 0xfb7f},
    {"cvt.rn.f16x2.e4m3x2 %r0, 0x7e01", 0x5f001800},
    {"cvt.pack.sat.s8.s32.b32 %r0, 200, -200, 0xabcd", 0xabcd7f80},

    {"st.shared.b16 [buffer], 0xff80; ld.shared.s8 %d0, [buffer]", 0xffffffffffffff80},
    {"st.shared.b32 [buffer], 0; red.shared.dec.u32 [buffer], 9; atom.shared.exch.b32 %r0, [buffer], 1", 9},
    {"st.global.b32 [%data], 1; red.add.f32 [%data], 0f00000001; ld.global.b32 %r0, [%data]", 0},
    {"st.global.b32 [%data], 0x3f80; red.global.add.noftz.bf16x2 [%data], 0x40003f80; ld.b32 %r0, [%data]",
     0x40004000},
    {"mov.b64 %d0, 0; .reg .b128 q<3>; mov.b128 q0, {1, %d0}; mov.b128 q1, {5, 7}; st.shared.b128 [buffer], q0;"
     "atom.shared.cas.b128 q2, [buffer], q0, q1; atom.shared.cas.b128 q2, [buffer], q0, q0;"
     "atom.shared.exch.b128 q2, [buffer], q0; mov.b128 {%d1, %d2}, q2; mad.lo.u64 %d0, %d1, 10, %d2", 57},
    {"st.global.v2.f32 [%data], {1.0, 2.0}; red.global.add.v2.f32 [%data], {0.5, 0.25}; ld.b64 %d0, [%data]",
     0x401000003fc00000},
    {"st.global.v2.b32 [%data], {0x3c003c00, 0x3c003c00}; mov.b16 %h1, 0x4000; mov.b16 %h2, 0;"
     "red.global.max.noftz.v4.f16 [%data], {%h1, %h2, %h2, %h1}; ld.b64 %d0, [%data]", 0x40003c003c004000},
    {"st.shared.b32 [buffer], -3; atom.shared.max.s32 %r0, [buffer], -9; atom.shared.min.u32 %r0, [buffer], 14;"
     "atom.shared.xor.b32 %r0, [buffer], 5; atom.shared.cas.b32 %r0, [buffer], 11, 40; atom.shared.or.b32 %r0, [buffer], 2;"
     "atom.shared.and.b32 %r0, [buffer], 15; ld.shared.b32 %r0, [buffer]", 10},
    {"tanh.approx.f32 %r0, 0.5", 0x3eec9a9f},
    {"mov.b32 %r0, 0x38007c00; tanh.approx.f16x2 %r0, %r0", 0x37653c00},
    {"mov.b32 %r0, 0x4040bf80; fma.rn.bf16x2 %r0, %r0, %r0, %r0", 0x41400000},
    /* Only the bits that are cleared are known. */
    {"red.shared.and.b32 [buffer], -4; red.shared.or.b32 [buffer], 4; ld.shared.b32 %r0, [buffer];"
     "and.b32 %r0, %r0, 7", 4},
    {"stacksave.u64 %d0; alloca.u64 %d1, 100, 64; st.local.b32 [%d1+96], 1; stackrestore.u64 %d0;"
     "alloca.u64 %d2, 100, 64; sub.u64 %d0, %d1, %d2; and.b64 %d1, %d1, 63; add.u64 %d0, %d0, %d1", 0},
    {"mov.b32 %r0, 0; .reg .b8 c; mov.b16 %h1, 0xc348; cvt.rzi.s8.bf16 c, %h1; cvt.s32.s8 %r0, c", 0xffffff80},
};
/* clang-format on */

TEST(known_answers) {
    CUdeviceptr data = device_copy(NULL, 8);
    for (const Case *each = cases; each < cases + COUNT_OF(cases); each++) {
        const char *first = each->code;
        while (first[0] != '%' || first[2] != '0')
            first++;
        const char *keep = first[1] == 'p'   ? "selp.b64 %d0, 1, 0, %p0;"
                           : first[1] == 'h' ? "cvt.u64.u16 %d0, %h0;"
                           : first[1] == 'r' ? "cvt.u64.u32 %d0, %r0;"
                                             : "";
        const char *body = FORMAT("%s; %s st.global.b64 [%%data], %%d0;", each->code, keep);
        uint64_t answer = 0;
        OK(run_kernel(load_kernel(module_with(body)), (Shape){1, 1, 0}, data));
        OK(cuMemcpyDtoH_v2(&answer, data, sizeof answer));
        if (answer != each->answer)
            fail_msg("%s gave 0x%llx", each->code, (unsigned long long)answer);
    }
}

/* ---- Rounding modes. Each thread has three inputs of 64 bits, and room for its result. */

typedef union Value {
    uint64_t u64;
    int64_t s64;
    int32_t s32;
    double f64;
    float f32;
} Value;

#define ROUNDED(X)                                                         \
    X("add.%s.f32 %%r0, %%r1, %%r2", f32, a.f32 + b.f32)                   \
    X("mul.%s.f32 %%r0, %%r1, %%r2", f32, a.f32 *b.f32)                    \
    X("div.%s.f32 %%r0, %%r1, %%r2", f32, a.f32 / b.f32)                   \
    X("fma.%s.f32 %%r0, %%r1, %%r2, %%r3", f32, fmaf(a.f32, b.f32, c.f32)) \
    X("sqrt.%s.f32 %%r0, %%r1", f32, sqrtf(a.f32))                         \
    X("rcp.%s.f32 %%r0, %%r1", f32, 1 / a.f32)                             \
    X("sub.%s.f64 %%d0, %%d1, %%d2", f64, a.f64 - b.f64)                   \
    X("div.%s.f64 %%d0, %%d1, %%d2", f64, a.f64 / b.f64)                   \
    X("fma.%s.f64 %%d0, %%d1, %%d2, %%d3", f64, fma(a.f64, b.f64, c.f64))  \
    X("cvt.%s.f32.f64 %%r0, %%d1", f32, (float)a.f64)                      \
    X("cvt.%s.f32.s32 %%r0, %%r1", f32, (float)a.s32)                      \
    X("cvt.%s.f32.s64 %%r0, %%d1", f32, (float)a.s64)                      \
    X("cvt.%s.f64.s64 %%d0, %%d1", f64, (double)a.s64)

static bool host_agrees(int which, int direction, const Value *row) {
    volatile Value a = row[0], b = row[1], c = row[2], wanted = {0};
    int index = 0;
    bool both_nan = false;
    fesetround(direction);
#define X(code, type, expression)                            \
    if (index++ == which) {                                  \
        wanted.type = (expression);                          \
        both_nan = isnan(wanted.type) && isnan(row[3].type); \
    }
    ROUNDED(X)
#undef X
    fesetround(FE_TONEAREST);
    return both_nan || wanted.u64 == row[3].u64;
}

TEST(every_rounding_mode_is_ieee) {
    static const char *const modes[] = {"rn", "rz", "rm", "rp"};
    static const int directions[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    static Value rows[1024][4];
    uint64_t bits = 1;
    for (int i = 0; i < 4 * COUNT_OF(rows); i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        uint64_t mixed = bits ^ bits >> 32;
        /* Half have exponents near each other, and few bits, so that ties and exact sums occur. */
        rows[i / 4][i % 4].u64 = i & 4 ? mixed : (mixed & 0x81f000f081801803) | 0x3e0000003e000000;
    }
    CUdeviceptr data = device_copy(rows, sizeof rows);
    for (int mode = 0; mode < COUNT_OF(modes); mode++) {
        const char *const codes[] = {
#define X(code, type, expression) FORMAT(code, modes[mode]),
            ROUNDED(X)
#undef X
        };
        for (int which = 0; which < COUNT_OF(codes); which++) {
            const char *body =
                FORMAT("mad.wide.u32 %%mine, %%t, 32, %%data; ld.v2.b64 {%%d1, %%d2}, [%%mine];"
                       "ld.b64 %%d3, [%%mine+16]; cvt.u32.u64 %%r1, %%d1; cvt.u32.u64 %%r2, %%d2;"
                       "cvt.u32.u64 %%r3, %%d3; %s; %s st.b64 [%%mine+24], %%d0;",
                       codes[which], strstr(codes[which], "%r0") ? "cvt.u64.u32 %d0, %r0;" : "");
            OK(run_kernel(load_kernel(module_with(body)), (Shape){1, COUNT_OF(rows), 0}, data));
            OK(cuMemcpyDtoH_v2(rows, data, sizeof rows));
            for (int i = 0; i < COUNT_OF(rows); i++)
                if (!host_agrees(which, directions[mode], rows[i]))
                    fail_msg("%s is wrong in row %d", codes[which], i);
        }
    }
}

TEST(what_is_unknown_is_an_error_at_load) {
    static const char *const unknown[][2] = {
        {"frobnicate.b32 %r0, %r1;",
         "PTX line 10: frobnicate.b32: the emulator does not know this"},
        {".loc 1 5 0\nld.global.soon.b32 %r0, [%data];",
         "modifier .soon here\n  in kernel test, from spec.yaml:5"},
        {"add.wrap.s32 %r0, %r1, %r2;", "no form of add"},
        {"add.s32 %r0, %r1;", "no form of add with these modifiers and 2 operands"},
        {"add.s64 %d0, %r1, %d2;", "the register %r1 is .b32, which does not suit .s64"},
        {"add.f32 %r0, %r1, 1;", "not a register or constant of type .f32"},
        {"ld.global.b32 %r0, [%own];", "the register %own is .b32"},
        {"ld.global.v2.b32 {%r0}, [%data];", "has 1 elements, but needs 2"},
        {"cvt.f16.f32 %h0, %r0;", "expects the modifier rn|rz|rm|rp"},
        {"mov.b32 %r0, %pm0;", "does not know the register %pm0"},
        {"vadd4.u32.u32.u32 %r0.b01, %r1, %r2, %r3;", "the selector .b01 does not suit operand 1"},
        {"vadd2.u32.u32.u32.sat.add %r0, %r1, %r2, %r3;", "does not know the modifier .sat"},
        {"@%r0 ret;", "its guard is not a predicate"},
        {".shared .b8 more[40000]; mov.b32 %r0, more;", "the limit is 49152"},
    };
    CUmodule module;
    for (int i = 0; i < COUNT_OF(unknown); i++)
        GIVES(cuModuleLoadData(&module, module_with(unknown[i][0])), CUDA_ERROR_INVALID_PTX,
              unknown[i][1]);
    const char *fp8 = module_with("cvt.rn.f16x2.e4m3x2 %r0, %h0;");
    GIVES(cuModuleLoadData(&module, replaced(fp8, "sm_90a", "sm_80")), CUDA_ERROR_INVALID_PTX,
          "sm_89");
}

TEST(a_jump_table_and_registers_as_arguments) {
    const char *ptx = replaced(
        module_with(
            "rem.u32 %r0, %t, 3; table: .branchtargets one, two, three; brx.idx %r0, table;"
            "one: add.u32 %r0, %r0, 10; two: add.u32 %r0, %r0, 100; three:"
            "setp.gt.u32 %p0, %t, 2; @%p0 call (%r0), scale, (%r0, 2); st.b32 [%mine], %r0;"),
        ".entry",
        ".func (.reg .b32 y) scale(.reg .b32 x, .reg .b32 by) { mul.lo.u32 y, x, by; }\n.entry");
    uint32_t results[6], wanted[] = {110, 101, 2, 220, 202, 4};
    CUdeviceptr data = device_copy(NULL, sizeof results);
    OK(run_kernel(load_kernel(ptx), (Shape){1, 6, 0}, data));
    OK(cuMemcpyDtoH_v2(results, data, sizeof results));
    assert_memory_equal(results, wanted, sizeof wanted);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers),
        cmocka_unit_test(every_rounding_mode_is_ieee),
        cmocka_unit_test(what_is_unknown_is_an_error_at_load),
        cmocka_unit_test(a_jump_table_and_registers_as_arguments),
    };
    start_emulator("sm_90");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
