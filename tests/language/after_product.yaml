kernel: after_product
doc: A gather, a scan and a top 4 of a whole tile of results, whose buffers leave room for fewer stages.
params:
  a: in f16[M, K]
  b: in f16[N, K]
  c: out f32[M, N]
  top: out i64[M, 4]
  M, N, K: dim
require: [N <= 128]
grid: {m: M by 128, n: N by 128}
axes: {j: 4}
body:
  - t[m, n] = sum[k in K by 64](a[m, k] * b[n, k])
  - h[m, n] = f16(t[m, n])
  - c[m, n] = t[m, n] - h[m, n - 1] + cumsum[m](t[m, n])
  - o[m, n] = argsort[n](-t[m, n])
  - top[m, j] = o[m, j]
tests:
  - {M: 130, N: 72, K: 136}
