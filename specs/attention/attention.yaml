kernel: attention
doc: >-
  o = softmax(scale q k^T) v, for S queries and L keys in each of B sequences, with H query heads
  sharing G key heads. Where causal is not 0, the queries are the last S of the L positions, and
  none sees a later key. Strides are in elements, so q, k and v may lie in a fused projection or
  in a cache. A query whose scores are all -inf gets zeros. A variant names the head size and the type.
include: [../parts/online_softmax.yaml]

define:
  T: f16
  g: h / (H / G)
  REACH: where(causal != 0, L - S + 1, L) # the keys that the first query sees
  visible(n): n < m + REACH
tiles: {BM: fitted_tile(128), BN: fitted_tile(64)}

params:
  q: in T[B, S, H, D] strides [q_batch, q_token, q_head, 1]
  k, v: in T[B, L, G, D] strides [kv_batch, kv_token, kv_head, 1]
  o: out T[B, S, H, D]
  B, S, L, H, G: dim
  q_batch, q_token, q_head, kv_batch, kv_token, kv_head: dim
  scale: f32
  causal: i32
require:
  - L >= 1 and (causal == 0 or L >= S)

grid: {m: S by BM, h: H, b: B}
axes: {d: D}
body:
  - top[m] = F32_LOWEST
  - total[m] = 0.0
  - acc[m, d] = 0.0
  - for: n in min(L, last(m) + REACH) by BN
    do:
      - s[m, n] = where(visible(n), sum[d](q[b, m, h, d] * k[b, n, g, d]), -inf)
      - peak[m] = max(top[m], RATE * max[n](s[m, n]))
      - p[m, n] = exp2(RATE * s[m, n] - peak[m])
      - fade[m] = exp2(top[m] - peak[m])
      - total[m] = total[m] * fade[m] + sum[n](p[m, n])
      - acc[m, d] = acc[m, d] * fade[m] + sum[n](T(p[m, n]) * v[b, n, g, d])
      - top[m] = peak[m]
  - o[b, m, h, d] = acc[m, d] * where(top[m] == F32_LOWEST, 0, 1 / total[m])

variants:
  - d64: {D: 64}
    d80: {D: 80}
    d128: {D: 128}
  - f16: {T: f16}
    bf16: {T: bf16}

schedules:
  - {target: sm_100f, when: "D <= 128 and S > 128 and ceil_div(S, 256) * H * B > 2 * SMS", BM: 256, BN: 128, warps: 8, stages: 2}
  # Too few tiles to fill the device, or to even out a causal mask.
  - {target: sm_100f, when: D <= 128, BN: 128, warps: 4, stages: 2}
  - {target: sm_90a, when: "D <= 128 and ceil_div(S, 128) * H * B <= SMS", BM: 64, BN: 64, warps: 4, stages: 2}
  - {target: sm_90a, when: D <= 256, BM: 128, BN: fitted_tile(128), warps: 8, stages: 2}
  - {warps: fitted_tile(8), stages: 2}

tests:
  - {B: 1, S: 3, L: 70, H: 2, G: 1, scale: 0.125, causal: 1,
     q_batch: 0, q_token: 2 * D, q_head: D, kv_batch: 0, kv_token: D, kv_head: 0}
  - {B: 2, S: 5, L: 3, H: 1, G: 1, scale: 0.5, causal: 0,
     q_batch: 5 * D, q_token: D, q_head: 0, kv_batch: 3 * D, kv_token: D, kv_head: 0}
