kernel: gemm
tiles: {BM: 128, BN: 256, BK: 64}
params:
  a: in f16[M, K]
  b: in f16[N, K]
  c: out f16[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = sum[s in ceil_div(K, BK), k in BK by BK](where(k < K - s * BK and m < M, a[m % M, s * BK + k], 0.0)
      * where(s * BK + k < K, b[min(n, N - 1), s * BK + k], 0.0)) if n < N
schedules:
  - {target: sm_90a, warps: 8, stages: 3}
  - {BN: 128, BK: 32, warps: 4, stages: 3}
