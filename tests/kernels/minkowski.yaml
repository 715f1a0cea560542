kernel: minkowski
doc: A costly function under a sum over large tiles is rolled into a loop, not spelt out.
params:
  a: in f32[M, K]
  b: in f32[N, K]
  c: out f32[M, N]
  M, N, K: dim
  p: f32
grid: {m: M by 64, n: N by 64}
body:
  - c[m, n] = sum[k in K by 32](pow(abs(a[m, k] - b[n, k]), p))
tests:
  - {M: 1, N: 2, K: 2, p: 3, a: [[1, 4]], b: [[3, 3], [1, 1]], expect: {c: [[9, 27]]}}
  - {M: 5, N: 7, K: 37, p: 1.5}
