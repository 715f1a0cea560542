kernel: batched_gemm
doc: >-
  c[i] = a[i] b[i]. Each matrix is dense, and a step is the distance in elements from one batch
  entry to the next: 0 shares one a or b among them all. In rcr variants each b is stored
  transposed, as [N, K]. The naive, tiled and tensor_core variants work as gemm_naive, gemm_tiled
  and gemm_tensor_core do.
include: [../parts/product.yaml, ../parts/orders.yaml]

define:
  NAIVE: false
  B_DOWN: down(B_ORDER, N)
  B_ACROSS: across(B_ORDER, K)

params:
  a: in T[BATCH, M, K] strides [a_step, K, 1]
  b: in T[BATCH, K, N] strides [b_step, B_DOWN, B_ACROSS]
  c: out T[BATCH, M, N] strides [c_step, N, 1]
  BATCH, M, N, K, a_step, b_step, c_step: dim
require:
  - c_step >= M * N

grid: {m: M by BM, n: N by BN, i: BATCH}
body:
  - c[i, m, n] = sum[k in K by BK](operand(a[i, m, k]) * operand(b[i, k, n]))

variants:
  - naive: {T: f32, NAIVE: true}
    tiled: {T: f32}
    tensor_core: {T: f32, operand: tf32}
    f16: {T: f16}
    bf16: {T: bf16}
  - rrr: {B_ORDER: ROW_MAJOR}
    rcr: {B_ORDER: COLUMN_MAJOR}

schedules:
  - {when: NAIVE, BM: 16, BN: 32, DEPTH: 32, engine: direct, warps: 4}
  - {auto: true}

tests:
  - {BATCH: 2, M: 17, N: 24, K: 16, a_step: 280, b_step: 0, c_step: 9216}
  - {BATCH: 3, M: 5, N: 7, K: 9, a_step: 45, b_step: 63, c_step: 35}
