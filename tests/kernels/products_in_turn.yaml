# The operands of one product give their shared memory to the next, in both parts of a split loop.
kernel: products_in_turn
params:
  a, b, c, d: in f32[M, K]
  y: out f32[M, M]
  M, K: dim
grid: {m: M by 64, n: M by 64}
body:
  - y[m, n] = sum[k in K by 128](tf32(a[m, k]) * tf32(b[n, k]) + tf32(c[m, k] + 1) * tf32(d[n, k]))
schedules:
  - {engine: mma}
tests:
  - {M: 20, K: 200}
