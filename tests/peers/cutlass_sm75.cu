// CUTLASS's GEMM for Turing, D = A B^T: two stages, with the next tiles held in registers.
#include <cutlass/gemm/device/gemm.h>

using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Gemm = cutlass::gemm::device::Gemm<
    Half, Rows, Half, Columns, Half, Rows, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm75, cutlass::gemm::GemmShape<128, 128, 32>,
    cutlass::gemm::GemmShape<64, 64, 32>, cutlass::gemm::GemmShape<16, 8, 8>,
    cutlass::epilogue::thread::LinearCombination<Half, 8, float, float>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 2>;
using Kernel = Gemm::GemmKernel;

static_assert(sizeof(Kernel::SharedStorage) <= 48 * 1024 && Kernel::kThreadCount == 128);

extern "C" __global__ void gemm(Half *a, Half *b, Half *d, int m, int n, int k) {
    extern __shared__ __align__(16) char storage[];
    Kernel::Params params({m, n, k}, {(int)gridDim.x, (int)gridDim.y, 1}, {a, k}, {b, k}, {d, n},
                          {d, n}, {1.0f, 0.0f});
    Kernel()(params, *reinterpret_cast<Kernel::SharedStorage *>(storage));
}
