kernel: flat_subscripts
doc: >-
  Flat subscripts are taken apart where that changes nothing. Those of `over` run on into the next
  row, and must stay as they are.
params:
  a: in f16[G * M * K]
  b: in f16[N * pitch]
  c, over: out f32[G * M, N]
  G, M, N, K, pitch: dim
require: [pitch >= K]
grid: {m: M by 64, n: N by 64, g: G}
body:
  - c[g * M + m, n] = sum[k in K by 32](a[(g * M + m) * K + k] * b[k + pitch * n])
  - over[g * M + m, n] = sum[k in K + 8 by 32](a[m * K + k] * b[(n - 1) * pitch + k])
tests:
  - {G: 2, M: 65, N: 33, K: 40, pitch: 48}
