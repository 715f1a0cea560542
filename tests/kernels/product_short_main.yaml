kernel: product_short_main
doc: A condition cuts the loop's unmasked part to one iteration or none, whose loads must stay inside it.
params:
  a: in f16[M, K]
  b: in f32[N, K] strides [K + 1, 1]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by 64, n: N by 64}
body:
  - c[m, n] = sum[k in K by 64](where(k < LIMIT, a[m, k], f16(0)) * f16(b[n, k] + 1))
variants:
  never: {LIMIT: 1}
  once: {LIMIT: 100}
tests:
  - {M: 64, N: 64, K: 8}
  - {M: 64, N: 64, K: 136}
