// One small kernel for each form of tcgen05. CuTe chooses the layouts in shared memory, in tensor
// memory and in registers, and builds the descriptors, so it is a second reading of the ISA.
#include <cute/tensor.hpp>

#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;
using Half = half_t;
using Brain = bfloat16_t;
using Tf32 = tfloat32_t;
constexpr auto K = UMMA::Major::K, MN = UMMA::Major::MN;

template <int ROWS, int COLUMNS, class T> __device__ auto dense(T *data) {
    return make_tensor(make_gmem_ptr(data), Shape<Int<ROWS>, Int<COLUMNS>>{}, LayoutRight{});
}

template <class From, class To> __device__ void spread_copy(const From &from, To &&to) {
#pragma unroll 1
    for (int i = threadIdx.x; i < size(from); i += blockDim.x)
        to(i) = from(i);
}

__device__ void meet() {
    asm volatile("tcgen05.fence::before_thread_sync;");
    cluster_sync();
    asm volatile("tcgen05.fence::after_thread_sync;");
}

// How A reaches the product: in shared memory, or in tensor memory through one of these.
struct InShared {};
template <class Store> struct Stored { using Op = Store; };
template <class Copy> struct Copied { using Op = Copy; };

template <class Store, class Global, class Shared, class Fragment>
__device__ void store_a(Stored<Store>, Global global, Shared, Fragment fragment) {
    auto copier = make_tmem_copy(Store{}, fragment);
    auto mine = copier.get_slice(threadIdx.x);
    auto held = make_tensor<typename Fragment::value_type>(shape(mine.partition_S(global)));
    copy(mine.partition_S(global), held);
    copy(copier, held, mine.partition_D(fragment));
    cutlass::arch::fence_view_async_tmem_store();
}

template <class Copy, class Shared, class Fragment>
__device__ void copy_a(Copied<Copy>, Shared shared, Fragment fragment) {
    auto copier = make_utccp_copy(Copy{}, fragment);
    auto mine = copier.get_slice(0);
    if (elect_one_sync())
        copy(copier, get_utccp_smem_desc_tensor<Copy>(mine.partition_S(shared)),
             mine.partition_D(fragment));
}

template <class Route, class... Rest> __device__ void store_a(Route, Rest...) {
}
template <class Route, class... Rest> __device__ void copy_a(Route, Rest...) {
}

// D[M, 128] = A[M, k] B[128, k]^T, where a row of k elements is 128 bytes.
template <class Mma, template <class> class Atom, class Load, class Route, class A, class B,
          class D>
__device__ void multiply(const A *a, const B *b, D *d) {
    constexpr int M = size<0>(typename Mma::Shape_MNK{}), N = 128, DEPTH = 128 / sizeof(A);
    constexpr int BLOCKS = size(typename Mma::ThrID{});
    __shared__ alignas(1024) char storage[2][128 * 128];
    __shared__ uint64_t done;
    __shared__ uint32_t address;
    auto mma = make_tiled_mma(Mma{});
    auto block = mma.get_slice(block_rank_in_cluster());
    auto global_a = block.partition_A(dense<M, DEPTH>(a));
    auto global_b = block.partition_B(dense<N, DEPTH>(b));
    auto global_d = block.partition_C(dense<M, N>(d));
    auto shared_a = make_tensor(
        make_smem_ptr((A *)storage[0]),
        UMMA::tile_to_mma_shape(Atom<A>{}, partition_shape_A(mma, Shape<Int<M>, Int<DEPTH>>{})));
    auto shared_b = make_tensor(
        make_smem_ptr((B *)storage[1]),
        UMMA::tile_to_mma_shape(Atom<B>{}, partition_shape_B(mma, Shape<Int<N>, Int<DEPTH>>{})));
    spread_copy(global_a, shared_a);
    spread_copy(global_b, shared_b);
    tma_store_fence();

    conditional_t<BLOCKS == 2, TMEM::Allocator2Sm, TMEM::Allocator1Sm> allocator;
    if (threadIdx.x < 32)
        allocator.allocate(256, &address);
    if (threadIdx.x == 0)
        initialize_barrier(done, 1);
    meet();
    auto sums = block.make_fragment_C(global_d);
    auto part_a = block.make_fragment_A(shared_a);
    sums.data() = address;
    if constexpr (!is_same_v<Route, InShared>)
        part_a.data() = address + N;
    store_a(Route{}, global_a, shared_a, part_a);
    meet();

    if (threadIdx.x < 32 && block_rank_in_cluster() == 0) {
        copy_a(Route{}, shared_a, part_a);
        auto part_b = block.make_fragment_B(shared_b);
        mma.accumulate_ = UMMA::ScaleOut::Zero;
        for (int k = 0; k < size<2>(part_a); k++, mma.accumulate_ = UMMA::ScaleOut::One)
            gemm(mma, part_a(_, _, k), part_b(_, _, k), sums);
        if constexpr (BLOCKS == 2)
            cutlass::arch::umma_arrive_multicast_2x1SM(&done, 3);
        else
            cutlass::arch::umma_arrive(&done);
    }
    wait_barrier(done, 0);
    asm volatile("tcgen05.fence::after_thread_sync;");

    auto copier = make_tmem_copy(Load{}, sums);
    auto mine = copier.get_slice(threadIdx.x);
    auto held = make_tensor<D>(shape(mine.partition_D(global_d)));
    copy(copier, mine.partition_S(sums), held);
    cutlass::arch::fence_view_async_tmem_load();
    copy(held, mine.partition_D(global_d));
    meet();
    if (threadIdx.x < 32)
        allocator.free(address, 256);
}

#define PRODUCT(name, blocks, A, B, D, layout, load, Route, ...)                              \
    extern "C" __global__ __cluster_dims__(blocks) void name(const A *a, const B *b, D *d) {  \
        multiply<MMA_Atom<__VA_ARGS__>, UMMA::Layout_##layout##_Atom, SM100_TMEM_LOAD_##load, \
                 Route>(a, b, d);                                                             \
    }
#define HALF_PRODUCT(name, rows, major, swizzle, load)                     \
    PRODUCT(name, 1, Half, Half, float, major##_##swizzle, load, InShared, \
            SM100_MMA_F16BF16_SS<Half, Half, float, rows, 128, major, major>)

// Each layout in shared memory, and with it a shape of tcgen05.ld.
HALF_PRODUCT(K_INTER, 128, K, INTER, 32dp32b32x)
HALF_PRODUCT(K_SW32, 128, K, SW32, 16dp64b8x)
HALF_PRODUCT(K_SW64, 128, K, SW64, 16dp128b8x)
HALF_PRODUCT(K_SW128, 128, K, SW128, 16dp256b4x)
HALF_PRODUCT(MN_INTER, 128, MN, INTER, 16dp32b16x)
HALF_PRODUCT(MN_SW32, 128, MN, SW32, 32dp32b32x)
HALF_PRODUCT(MN_SW64, 128, MN, SW64, 32dp32b32x)
HALF_PRODUCT(MN_SW128, 128, MN, SW128, 32dp32b32x)
HALF_PRODUCT(half_of_the_lanes, 64, K, SW128, 16dp256b4x)

PRODUCT(f16_sums, 1, Half, Half, Half, K_SW128, 16dp128b8x_16b, InShared,
        SM100_MMA_F16BF16_SS<Half, Half, Half, 128, 128, K, K>)
PRODUCT(negated, 1, Brain, Brain, float, K_SW128, 32dp32b32x, InShared,
        SM100_MMA_F16BF16_SS<Brain, Brain, float, 128, 128, K, K, UMMA::ScaleIn::Neg>)
PRODUCT(tf32, 1, Tf32, Tf32, float, K_SW128, 32dp32b32x, InShared,
        SM100_MMA_TF32_SS<Tf32, Tf32, float, 128, 128, K, K>)
PRODUCT(tf32_transposed, 1, Tf32, Tf32, float, MN_SW128_32B, 32dp32b32x, InShared,
        SM100_MMA_TF32_SS<Tf32, Tf32, float, 128, 128, MN, MN>)
PRODUCT(i8_transposed, 1, int8_t, uint8_t, int, MN_SW64, 32dp32b32x, InShared,
        SM100_MMA_S8_SS<int8_t, uint8_t, int, 128, 128, MN, MN>)
PRODUCT(fp8_stored, 1, float_e5m2_t, float_e4m3_t, float, K_SW128, 32dp32b32x,
        Stored<SM100_TMEM_STORE_16dp256b1x>,
        SM100_MMA_F8F6F4_TS<float_e5m2_t, float_e4m3_t, float, 128, 128, K, K>)
PRODUCT(f16_stored, 1, Half, Half, float, K_SW128, 32dp32b32x, Stored<SM100_TMEM_STORE_32dp32b8x>,
        SM100_MMA_F16BF16_TS<Half, Half, float, 128, 128, K, K>)
PRODUCT(f16_copied, 1, Half, Half, float, K_SW128, 32dp32b32x, Copied<SM100_UTCCP_128dp256bit_1cta>,
        SM100_MMA_F16BF16_TS<Half, Half, float, 128, 128, K, K>)

PRODUCT(pair_of_128, 2, Half, Half, float, K_SW128, 32dp32b32x, InShared,
        SM100_MMA_F16BF16_2x1SM_SS<Half, Half, float, 128, 128, K, K>)
PRODUCT(pair_of_256, 2, Half, Half, float, MN_SW128, 32dp32b32x, InShared,
        SM100_MMA_F16BF16_2x1SM_SS<Half, Half, float, 256, 128, MN, MN>)
PRODUCT(pair_copied, 2, Half, Half, float, K_INTER, 32dp32b32x,
        Copied<SM100_UTCCP_128dp128bit_2cta>,
        SM100_MMA_F16BF16_2x1SM_TS<Half, Half, float, 256, 128, K, K>)
