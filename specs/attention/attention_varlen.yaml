kernel: attention_varlen
doc: >-
  Attention within each of B sequences of any lengths, with no padding. Sequence b has the queries from
  starts[b] up to starts[b + 1], at most MOST_QUERIES of them, and the keys that key_starts gives likewise.
  Its queries are its last positions. Where causal is not 0, none sees a later key; where WINDOW is not 0,
  none sees a key that many positions back, or more. Capped variants replace a score s by cap tanh(s / cap);
  for the others cap is 0. Each head's sink is one more score in the softmax. lse gets each softmax's
  log-sum-exp. A query that sees nothing gets zeros.
include: [../parts/ragged.yaml]

define:
  g: h / (H / G)
  TILES: ceil_div(MOST_QUERIES, BM)
  key(n, d): k[FIRST_KEY + n, g, d]
  value(n, d): v[FIRST_KEY + n, g, d]
tiles: {BM: fitted_tile(128), BN: fitted_tile(64)}

params:
  q: in T[TOKENS, H, D] strides [q_token, D, 1]
  k, v: in T[KEY_TOKENS, G, D] strides [kv_token, D, 1]
  starts, key_starts: in i32[B + 1]
  sinks: in f32[H] optional
  o: out T[TOKENS, H, D]
  lse: out f32[H, TOKENS] optional
  B, TOKENS, KEY_TOKENS, MOST_QUERIES, H, G, WINDOW, q_token, kv_token: dim
  scale, cap: f32
  causal: i32

# The last queries see the most keys, so they start first.
grid: {tile: TILES, h: H, b: B}
axes: {d: D}
body:
  - start = FIRST_QUERY + (TILES - 1 - tile) * BM
  - for: m in start..min(start + BM, min(FIRST_QUERY + MOST_QUERIES, END_QUERY)) by BM
    do:
      - top[m] = F32_LOWEST
      - total[m] = 0.0
      - acc[m, d] = 0.0
      - for: n in keys_from(first(m))..keys_to(last(m)) by BN
        do:
          - s[m, n] = where(visible(m, n), squashed(sum[d](q[m, h, d] * T(key(n, d)))), -inf)
          - peak[m] = max(top[m], RATE * max[n](s[m, n]))
          - p[m, n] = exp2(RATE * s[m, n] - peak[m])
          - fade[m] = exp2(top[m] - peak[m])
          - total[m] = total[m] * fade[m] + sum[n](p[m, n])
          - acc[m, d] = acc[m, d] * fade[m] + sum[n](T(p[m, n]) * T(value(n, d)))
          - top[m] = peak[m]
      - o[m, h, d] = acc[m, d] * normalizer(top[m], total[m], sink(h))
      - lse[h, m] = log_sum_exp(top[m], total[m], sink(h))

variants:
  d64_f16: {D: 64, T: f16}
  d64_bf16: {D: 64, T: bf16}
  d128_f16: {D: 128, T: f16}
  d128_bf16: {D: 128, T: bf16}
  d256_bf16: {D: 256, T: bf16}
  d128_bf16_capped: {D: 128, T: bf16, CAPPED: true}

schedules:
  - {target: sm_100f, when: D <= 128 and STORED == T, BM: 256, BN: 128, warps: 8, stages: 2}
  - {target: sm_90a, when: D <= 256 and STORED == T, BM: 128, BN: fitted_tile(128), warps: 8, stages: 2}
  - {warps: fitted_tile(8), stages: 2}

tests:
  - {B: 2, TOKENS: 7, KEY_TOKENS: 80, MOST_QUERIES: 4, H: 2, G: 1, WINDOW: 40, q_token: 2 * D, kv_token: D,
     scale: 0.125, cap: "where(CAPPED, 2, 0)", causal: 1, starts: [0, 4, 7], key_starts: [0, 78, 80]}
