kernel: far_product_ranges
doc: Pipelined loops whose ranges lie at the ends of i64, where an iteration ahead would wrap.
params:
  ends: in i64[2]
  a: in f32[64, M]
  b: in f32[64, N]
  c, d: out f32[M, N]
  M, N, LOW: dim
  high: i64
grid: {m: M by 64, n: N by 64}
body:
  - c[m, n] = sum[k in max(ends[0], 0)..min(ends[1], 48) by 16](tf32(a[k % 64, m]) * tf32(b[k % 64, n]))
  - d[m, n] = sum[k in LOW..min(high, 48) by 16](tf32(a[k % 64, m]) * tf32(b[k % 64, n]))
tests:
  - {M: 72, N: 64, ends: [3, 40], LOW: 0, high: 40}
  - {M: 72, N: 64, ends: [72, -9223372036854775806], LOW: 72, high: -9223372036854775806}
  - {M: 72, N: 64, ends: [9223372036854775800, 0], LOW: 9223372036854775800, high: 5}
  - {M: 72, N: 64, ends: [0, -9223372036854775807], LOW: 0, high: -9223372036854775807}
