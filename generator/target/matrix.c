#include "generator/target/matrix.h"

#include "base/arena.h"
#include "generator/target/target.h"

#define ACCUMULATOR \
    { "n1 n2 m0 m1 m2", "n0 m3" }
#define SHORT_ACCUMULATOR \
    { "n1 n2 m0 m1 m2", "n0" }

static const MatrixShape m8n8k4 = {
    3, 3, 2, {"k0 k1 m0 m1 m2", ""}, {"k0 k1 n0 n1 n2", ""}, SHORT_ACCUMULATOR};
static const MatrixShape m8n8k16 = {
    3, 3, 4, {"k2 k3 m0 m1 m2", "k0 k1"}, {"k2 k3 n0 n1 n2", "k0 k1"}, SHORT_ACCUMULATOR};
static const MatrixShape m16n8k4 = {
    4, 3, 2, {"k0 k1 m0 m1 m2", "m3"}, {"k0 k1 n0 n1 n2", ""}, ACCUMULATOR};
static const MatrixShape m16n8k8 = {
    4, 3, 3, {"k0 k1 m0 m1 m2", "m3 k2"}, {"k0 k1 n0 n1 n2", "k2"}, ACCUMULATOR};
static const MatrixShape m16n8k8_of_pairs = {
    4, 3, 3, {"k1 k2 m0 m1 m2", "k0 m3"}, {"k1 k2 n0 n1 n2", "k0"}, ACCUMULATOR};
static const MatrixShape m16n8k16 = {
    4, 3, 4, {"k1 k2 m0 m1 m2", "k0 m3 k3"}, {"k1 k2 n0 n1 n2", "k0 k3"}, ACCUMULATOR};
static const MatrixShape m16n8k32 = {
    4, 3, 5, {"k2 k3 m0 m1 m2", "k0 k1 m3 k4"}, {"k2 k3 n0 n1 n2", "k0 k1 k4"}, ACCUMULATOR};

#define MMA(name, types) .shape = &(name), .mnemonic = "mma.sync.aligned." #name ".row.col." types
#define LONG_MMA(name, types) MMA(name, types), .features = HAS_LONG_MMA
#define WGMMA(types) .warpgroup_types = (types)
#define TCGEN05(kind, a, b) .tensor_kind = (kind), .tensor_codes = {a, b}
#define FP8(types, a, b)                                                                     \
    MMA(m16n8k32, types ".f32"), WGMMA(types), TCGEN05("f8f6f4", a, b), .features = HAS_FP8, \
                                                                        .exact_terms = 128

#define SCALED(k, kind, count, block, types, a, b)                  \
    .shape = &m16n8k32,                                             \
    .mnemonic = "mma.sync.aligned.m16n8k" #k ".row.col.kind::" kind \
                ".block_scale.scale_vec::" #count "X.f32." types,   \
    TCGEN05(kind ".block_scale.block" #block, a, b), .scales = (count)
#define MXFP8(types, a, b) \
    SCALED(32, "mxf8f6f4", 1, 32, types ".f32.ue8m0", a, b), .scale = TYPE_E8M0

/* clang-format off */
const MatrixInstruction matrix_instructions[] = {
    {TYPE_F16, TYPE_F16, TYPE_F32, LONG_MMA(m16n8k16, "f32.f16.f16.f32"), WGMMA("f32.f16.f16"),
     TCGEN05("f16", 0, 0)},
    {TYPE_F16, TYPE_F16, TYPE_F32, &m16n8k8_of_pairs,
     .mnemonic = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"},
    {TYPE_BF16, TYPE_BF16, TYPE_F32, LONG_MMA(m16n8k16, "f32.bf16.bf16.f32"), WGMMA("f32.bf16.bf16"),
     TCGEN05("f16", 1, 1)},
    {TYPE_F32, TYPE_F32, TYPE_F32, LONG_MMA(m16n8k8, "f32.tf32.tf32.f32"), WGMMA("f32.tf32.tf32"),
     TCGEN05("tf32", 2, 2)},
    {TYPE_F64, TYPE_F64, TYPE_F64, MMA(m16n8k4, "f64.f64.f64.f64"), .features = HAS_TALL_F64_MMA},
    {TYPE_F64, TYPE_F64, TYPE_F64, LONG_MMA(m8n8k4, "f64.f64.f64.f64")},

    {TYPE_I8, TYPE_I8, TYPE_I32, LONG_MMA(m16n8k32, "s32.s8.s8.s32"), WGMMA("s32.s8.s8"),
     TCGEN05("i8", 1, 1)},
    {TYPE_I8, TYPE_U8, TYPE_I32, LONG_MMA(m16n8k32, "s32.s8.u8.s32"), TCGEN05("i8", 1, 0)},
    {TYPE_U8, TYPE_I8, TYPE_I32, LONG_MMA(m16n8k32, "s32.u8.s8.s32"), TCGEN05("i8", 0, 1)},
    {TYPE_U8, TYPE_U8, TYPE_I32, LONG_MMA(m16n8k32, "s32.u8.u8.s32"), WGMMA("s32.u8.u8"),
     TCGEN05("i8", 0, 0)},
    {TYPE_I8, TYPE_I8, TYPE_I32, MMA(m8n8k16, "s32.s8.s8.s32")},
    {TYPE_I8, TYPE_U8, TYPE_I32, MMA(m8n8k16, "s32.s8.u8.s32")},
    {TYPE_U8, TYPE_I8, TYPE_I32, MMA(m8n8k16, "s32.u8.s8.s32")},
    {TYPE_U8, TYPE_U8, TYPE_I32, MMA(m8n8k16, "s32.u8.u8.s32")},

    {TYPE_E4M3, TYPE_E4M3, TYPE_F32, FP8("f32.e4m3.e4m3", 0, 0)},
    {TYPE_E4M3, TYPE_E5M2, TYPE_F32, FP8("f32.e4m3.e5m2", 0, 1)},
    {TYPE_E5M2, TYPE_E4M3, TYPE_F32, FP8("f32.e5m2.e4m3", 1, 0)},
    {TYPE_E5M2, TYPE_E5M2, TYPE_F32, FP8("f32.e5m2.e5m2", 1, 1)},
    {TYPE_E4M3, TYPE_E4M3, TYPE_F32, MXFP8("e4m3.e4m3", 0, 0)},
    {TYPE_E4M3, TYPE_E5M2, TYPE_F32, MXFP8("e4m3.e5m2", 0, 1)},
    {TYPE_E5M2, TYPE_E4M3, TYPE_F32, MXFP8("e5m2.e4m3", 1, 0)},
    {TYPE_E5M2, TYPE_E5M2, TYPE_F32, MXFP8("e5m2.e5m2", 1, 1)},
    {TYPE_U8, TYPE_U8, TYPE_F32, SCALED(64, "mxf4", 2, 32, "e2m1.e2m1.f32.ue8m0", 1, 1), .scale = TYPE_E8M0},
    {TYPE_U8, TYPE_U8, TYPE_F32, SCALED(64, "mxf4nvf4", 4, 16, "e2m1.e2m1.f32.ue4m3", 1, 1), .scale = TYPE_E4M3},
};
/* clang-format on */

const int matrix_instruction_count = COUNT_OF(matrix_instructions);

const MatrixInstruction *mirrored_instruction(const MatrixInstruction *instruction) {
    const MatrixInstruction *row = matrix_instructions;
    while (row->a != instruction->b || row->b != instruction->a ||
           row->shape != instruction->shape || row->scales != instruction->scales ||
           row->sum != instruction->sum)
        row++;
    return row;
}
