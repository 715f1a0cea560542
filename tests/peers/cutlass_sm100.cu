// CUTLASS's GEMM on a pair of SMs, D = A B^T, with work taken by cluster launch control. The tile
// is 256x256x64 of bf16, or with -DSCALED 256x256x256 of nvfp4. The host half builds its
// parameters, tensor maps included.
#include <cutlass/cutlass.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cute;
using Brain = cutlass::bfloat16_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using ClusterShape = Shape<_2, _1, _1>;

#ifdef SCALED
using Factor = cutlass::nv_float4_t<cutlass::float_e2m1_t>;
using Class = cutlass::arch::OpClassBlockScaledTensorOp;
using Schedule = cutlass::gemm::KernelTmaWarpSpecialized2SmNvf4Sm100;
constexpr int PER_16_BYTES = 32;
#else
using Factor = Brain;
using Class = cutlass::arch::OpClassTensorOp;
using Schedule = cutlass::gemm::KernelTmaWarpSpecialized2SmSm100;
constexpr int PER_16_BYTES = 8;
#endif
using TileShape = Shape<_256, _256, Int<8 * PER_16_BYTES>>;

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    cutlass::arch::Sm100, Class, TileShape, ClusterShape,
    cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, Rows, 8, Brain, Rows, 8,
    cutlass::epilogue::TmaWarpSpecialized2Sm>::CollectiveOp;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    cutlass::arch::Sm100, Class, Factor, Rows, PER_16_BYTES, Factor, Columns, PER_16_BYTES, float,
    TileShape, ClusterShape,
    cutlass::gemm::collective::StageCountAutoCarveout<int(sizeof(Epilogue::SharedStorage))>,
    Schedule>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Mainloop, Epilogue>;

extern "C" __global__ __launch_bounds__(Kernel::MaxThreadsPerBlock, 1)
    __cluster_dims__(2, 1, 1) void gemm(const __grid_constant__ Kernel::Params params) {
    extern __shared__ char storage[];
    Kernel()(params, storage);
}

// Fills in the parameters and the launch: the grid's extents, threads, shared bytes, and the size
// of the parameters. The tensors are D, A, B, and then any scales of A and B.
extern "C" void prepare(void *bytes, int *launch, void **tensors, int m, int n, int k) {
    Kernel::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm, {m, n, k}};
    auto &loop = arguments.mainloop;
    loop.ptr_A = (decltype(loop.ptr_A))tensors[1];
    loop.ptr_B = (decltype(loop.ptr_B))tensors[2];
    loop.dA = loop.dB = {k, _1{}, 0};
#ifdef SCALED
    loop.ptr_SFA = (decltype(loop.ptr_SFA))tensors[3];
    loop.ptr_SFB = (decltype(loop.ptr_SFB))tensors[4];
    loop.layout_SFA =
        Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(make_shape(m, n, k, 1));
    loop.layout_SFB =
        Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(make_shape(m, n, k, 1));
#endif
    arguments.epilogue = {{1.0f, 0.0f}, nullptr, {n, _1{}, 0}, (Brain *)tensors[0], {n, _1{}, 0}};
    Kernel::Params params = Kernel::to_underlying_arguments(arguments, nullptr);
    dim3 grid = Kernel::get_grid_shape(params);
    int values[] = {(int)grid.x, (int)grid.y, Kernel::MaxThreadsPerBlock, Kernel::SharedStorageSize,
                    sizeof params};
    memcpy(bytes, &params, sizeof params);
    memcpy(launch, values, sizeof values);
}
