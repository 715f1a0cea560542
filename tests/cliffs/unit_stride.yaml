kernel: strided_add
params:
  a: in f32[M, N] strides [am, an]
  b: in f32[M, N] strides [bm, bn]
  y: out f32[M, N]
  M, N, am, an, bm, bn: dim
grid: {n: N by 256, m: M by 4}
body:
  - y[m, n] = a[m, n] + b[m, n]
tests: [{M: 2, N: 8, am: 8, an: 1, bm: 0, bn: 1}]
