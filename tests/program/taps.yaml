# A convolution's sum has several binders, which stay one loop when it is split.
kernel: taps
tiles: {BM: 64, BN: 64, BK: 32}
define: {T: bf16}
params:
  x: in T[M, C]
  w: in T[N, R, C]
  y: out f32[M, N]
  M, N, R, C: dim
grid: {n: N by BN, m: M by BM}
body:
  - y[m, n] = sum[r in R, c in C by BK](x[m + r - 1, c] * w[n, r, c])
variants:
  bf16: {T: bf16}
  f32: {T: f32}
tests:
  - {M: 19, N: 24, R: 3, C: 136}
