kernel: product_never_whole
doc: A product whose loaded range never fills a tile, so that every iteration zeroes TMA's tail.
params:
  lengths: in i32[2]
  a: in f16[8, M]
  b: in f16[N, 8]
  c: out f32[M, N]
  M, N: dim
grid: {m: M by 64, n: N by 128}
body:
  - c[m, n] = sum[j in 2, k in lengths[j] % 8 by 64](a[k, m] * b[n, k])
tests:
  - {M: 72, N: 136, lengths: [3, 7]}
