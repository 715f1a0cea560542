# On two SMs, each size of tile leaves a ragged tail of tiles after some whole ones.
kernel: linear
tiles: {BM: 128, BN: 128, BK: 32}
params:
  a: in f16[M, K]
  b: in f16[N, K]
  bias: in f32[N]
  c: inout f16[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] += tanh(sum[k in K by BK](a[m, k] * b[n, k]) / 8 + bias[n])
tests:
  - {M: 3, N: 520, K: 200}
  - {M: 131, N: 136, K: 136}
  - {M: 5, N: 264, K: 72}
