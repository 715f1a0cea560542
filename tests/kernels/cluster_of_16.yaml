kernel: cluster_of_16
doc: A cluster beyond the portable size.
params:
  a: in f16[M, K]
  b: in f16[N, K]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by 64, n: N by 128}
body:
  - c[m, n] = sum[k in K by 64](a[m, k] * b[n, k])
schedules:
  - {target: sm_90a, warps: 4, cluster: 16}
  - {warps: 4}
tests:
  - {M: 1024, N: 128, K: 64}
