# A matrix product over the axes m and n, with tiles and schedules that suit any operand type.

define:
  T: f16 # of the operands
  OUT: T
  BYTES: where(T == f64, 8, where(T == f32, 4, where(T == f16 or T == bf16, 2, 1)))
  BK: DEPTH / BYTES
  ON_TENSOR_CORES: BYTES <= 2 or operand(1.0001) == 1 # or else `operand` rounds
  operand(x): x # `operand: tf32` sends f32 to the tensor cores
  product(a, b): sum[k in K by BK](operand(a[m, k]) * operand(b[k, n]))
  product_transposed(a, b): sum[k in K by BK](operand(a[m, k]) * operand(b[n, k]))
  # As in BLAS, an alpha of 0 leaves the product out whatever it holds, as does an empty sum.
  times_alpha(product): where(alpha == 0 or K == 0, 0, alpha * product)

# DEPTH counts bytes along K, so that a schedule needs the same shared memory for every type.
tiles: {BM: 128, BN: 128, DEPTH: 64}

schedules:
  - {when: T == f64 and M <= 16, BM: 16, BN: 64, DEPTH: 256, warps: 4, stages: 3}
  - {when: T == f64, BM: 64, BN: 64, DEPTH: 128, warps: 4, stages: 3}
  - {auto: true}
