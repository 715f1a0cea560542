kernel: block_scaled_gemm
doc: >-
  c = a b^T in fp8, scaled as DeepSeek-V3's weights are. Each row of a has a scale for every 128 elements,
  and b has one for each square of 128 by 128. A variant names the operands' type and the result's.

define:
  OUT: bf16
tiles: {BM: 128, BN: 128}

params:
  a: in e4m3[M, K]
  a_scales: in f32[M, K / 128]
  b: in e4m3[N, K]
  b_scales: in f32[ceil_div(N, 128), K / 128]
  c: out OUT[M, N]
  M, N, K: dim
require:
  - K % 128 == 0

grid: {m: M by BM, n: N by BN}
axes: {k: 128}
body:
  - c[m, n] = sum[s in K / 128](a_scales[m, s] * b_scales[where(BN <= 128, first(n), n) / 128, s]
      * sum[k](a[m, s * 128 + k] * b[n, s * 128 + k]))

variants:
  e4m3_bf16: {OUT: bf16}

schedules:
  - {when: M <= 64, BM: 64, BN: 32, warps: 4, stages: 6}
  - {target: sm_100f, warps: 8, stages: 5}
  - {target: sm_90a, warps: 8, stages: 5}
  - {warps: 8, stages: 3}

tests:
  - {M: 5, N: 136, K: 256}
  - {M: 70, N: 16, K: 128}
