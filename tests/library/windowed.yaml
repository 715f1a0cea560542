# The shipped attention with a window added to its mask, so that a late query's first tiles of scores
# are all -inf.
kernel: windowed
include: [attention.yaml]
define:
  WINDOW: 20
  visible(n): n < m + REACH and n >= m + REACH - WINDOW
variants:
  f16: {D: 64}
reference:
  grid: {m: S, h: H, b: B}
  axes: {d: D}
  body:
    - total = 0.0
    - acc[d] = 0.0
    - for: n in max(0, m + REACH - WINDOW)..min(L, m + REACH)
      do:
        - weight = exp(scale * sum[d](q[b, m, h, d] * k[b, n, g, d]))
        - total += weight
        - acc[d] += weight * v[b, n, g, d]
    - o[b, m, h, d] = acc[d] / total
tests:
  - {B: 1, S: 40, L: 300, H: 1, G: 1, scale: 0.125, causal: 1,
     q_batch: 0, q_token: D, q_head: 0, kv_batch: 0, kv_token: D, kv_head: 0}
