# Several tile axes spell one side of an operand, which TMA then loads as one box.
kernel: product_of_runs
define:
  A(s, k): a[m, s * 16 + k]
  B(s, k): b[n, s * 16 + k]
  product: sum[s in K / 16 by 8, k in 16 by 16](A(s, k) * B(s, k))
tiles: {BM: 64, BN: 64}
params:
  a: in f16[M, K]
  b: in f16[N, K]
  bt: in f16[K, N]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by BN}
axes: {j: 16}
body:
  - c[m, n] = product
variants:
  rows: {}
  transposed: {"B(s, k)": "bt[s * 16 + k, n]"}
  inner_first: {product: "sum[s in K / 16 by 8](sum[j](A(s, j) * B(s, j)))"}
schedules: [{warps: 4, stages: 3}]
tests:
  - {M: 72, N: 40, K: 272}
  - {M: 8, N: 8, K: 136}
