# Two products of one operand, each in a statement of its own.
kernel: two_sums
tiles: {BM: 32, BN: 32, BK: 32}
params:
  x: in f16[M, K]
  gate, up: in f16[N, K]
  g, u: out f16[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by BN}
body:
  - g[m, n] = sum[k in K by BK](x[m, k] * gate[n, k])
  - u[m, n] = sum[k in K by BK](up[n, k] * x[m, k])
tests:
  - {M: 6, N: 136, K: 272}
