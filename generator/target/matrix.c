#include "generator/target/matrix.h"

#include "base/arena.h"
#include "generator/target/target.h"

#define ACCUMULATOR \
    { "n1 n2 m0 m1 m2", "n0 m3" }

static const MatrixShape m16n8k8 = {
    4, 3, 3, {"k0 k1 m0 m1 m2", "m3 k2"}, {"k0 k1 n0 n1 n2", "k2"}, ACCUMULATOR};
static const MatrixShape m16n8k16 = {
    4, 3, 4, {"k1 k2 m0 m1 m2", "k0 m3 k3"}, {"k1 k2 n0 n1 n2", "k0 k3"}, ACCUMULATOR};
static const MatrixShape m16n8k32 = {
    4, 3, 5, {"k2 k3 m0 m1 m2", "k0 k1 m3 k4"}, {"k2 k3 n0 n1 n2", "k0 k1 k4"}, ACCUMULATOR};

#define MMA(name, types) .shape = &(name), .mnemonic = "mma.sync.aligned." #name ".row.col." types
#define WGMMA(types) .warpgroup_types = (types)
#define FP8 .features = HAS_FP8, .exact_terms = 128

const MatrixInstruction matrix_instructions[] = {
    {TYPE_F16, TYPE_F16, TYPE_F32, MMA(m16n8k16, "f32.f16.f16.f32"), WGMMA("f32.f16.f16")},
    {TYPE_BF16, TYPE_BF16, TYPE_F32, MMA(m16n8k16, "f32.bf16.bf16.f32"), WGMMA("f32.bf16.bf16")},
    {TYPE_F32, TYPE_F32, TYPE_F32, MMA(m16n8k8, "f32.tf32.tf32.f32"), WGMMA("f32.tf32.tf32")},
    {TYPE_I8, TYPE_I8, TYPE_I32, MMA(m16n8k32, "s32.s8.s8.s32"), WGMMA("s32.s8.s8")},
    {TYPE_I8, TYPE_U8, TYPE_I32, MMA(m16n8k32, "s32.s8.u8.s32")},
    {TYPE_U8, TYPE_I8, TYPE_I32, MMA(m16n8k32, "s32.u8.s8.s32")},
    {TYPE_U8, TYPE_U8, TYPE_I32, MMA(m16n8k32, "s32.u8.u8.s32"), WGMMA("s32.u8.u8")},
    {TYPE_E4M3, TYPE_E4M3, TYPE_F32, MMA(m16n8k32, "f32.e4m3.e4m3.f32"), WGMMA("f32.e4m3.e4m3"),
     FP8},
    {TYPE_E4M3, TYPE_E5M2, TYPE_F32, MMA(m16n8k32, "f32.e4m3.e5m2.f32"), WGMMA("f32.e4m3.e5m2"),
     FP8},
    {TYPE_E5M2, TYPE_E4M3, TYPE_F32, MMA(m16n8k32, "f32.e5m2.e4m3.f32"), WGMMA("f32.e5m2.e4m3"),
     FP8},
    {TYPE_E5M2, TYPE_E5M2, TYPE_F32, MMA(m16n8k32, "f32.e5m2.e5m2.f32"), WGMMA("f32.e5m2.e5m2"),
     FP8},
};

const int matrix_instruction_count = COUNT_OF(matrix_instructions);

const MatrixInstruction *find_matrix_instruction(ScalarType a, ScalarType b) {
    for (int i = 0; i < matrix_instruction_count; i++) {
        if (matrix_instructions[i].a == a && matrix_instructions[i].b == b)
            return &matrix_instructions[i];
    }
    return NULL;
}
