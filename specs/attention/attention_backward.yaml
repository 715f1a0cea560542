kernel: attention_backward
doc: >-
  The gradients of attention_varlen's q, k and v, from its o and lse and the gradient d_o. Sinks need no
  mention, since lse holds them. No sequence has more than MOST_KEYS keys. There are no atomics: one pass
  finds dq, and another dk and dv.
include: [../parts/ragged.yaml]

define:
  GROUP: H / G
  key(n, d): k[FIRST_KEY + n, g, d]
  value(n, d): v[FIRST_KEY + n, g, d]
  probability(score, m, n): where(visible(m, n), exp2(RATE * score - LOG2_E * lse[h, m]), 0)
  slope(score): where(CAPPED, 1 - score * score, 1.0)
tiles: {OUTER: 64, INNER: 32}

params:
  q: in T[TOKENS, H, D] strides [q_token, D, 1]
  k, v: in T[KEY_TOKENS, G, D] strides [kv_token, D, 1]
  starts, key_starts: in i32[B + 1]
  o, d_o: in T[TOKENS, H, D]
  lse: in f32[H, TOKENS]
  dq: out T[TOKENS, H, D] strides [q_token, D, 1]
  dk, dv: out T[KEY_TOKENS, G, D] strides [kv_token, D, 1]
  B, TOKENS, KEY_TOKENS, MOST_QUERIES, MOST_KEYS, H, G, WINDOW, q_token, kv_token: dim
  scale, cap: f32
  causal: i32

scratch:
  deltas: f32[H, TOKENS]

passes:
  prepare:
    grid: {m: TOKENS by 32, h: H}
    axes: {d: D}
    body:
      - deltas[h, m] = sum[d](f32(o[m, h, d]) * d_o[m, h, d])
  queries:
    grid: {tile: "ceil_div(MOST_QUERIES, OUTER)", h: H, b: B}
    axes: {d: D}
    body:
      - g = h / GROUP
      - start = FIRST_QUERY + tile * OUTER
      - for: m in start..min(start + OUTER, min(FIRST_QUERY + MOST_QUERIES, END_QUERY)) by OUTER
        do:
          - acc[m, d] = 0.0
          - for: n in keys_from(first(m))..keys_to(last(m)) by INNER
            do:
              - s[m, n] = squashed(sum[d](q[m, h, d] * key(n, d)))
              - dp[m, n] = sum[d](d_o[m, h, d] * value(n, d)) - deltas[h, m]
              - acc[m, d] += sum[n](T(probability(s[m, n], m, n) * dp[m, n] * slope(s[m, n])) * key(n, d))
          - dq[m, h, d] = acc[m, d] * scale
  keys:
    grid: {tile: "ceil_div(MOST_KEYS, OUTER)", g: G, b: B}
    axes: {d: D}
    body:
      - for: n in tile * OUTER..min((tile + 1) * OUTER, min(MOST_KEYS, KEYS)) by OUTER
        do:
          - key_sum[n, d] = 0.0
          - value_sum[n, d] = 0.0
          - for: h in g * GROUP..(g + 1) * GROUP
            do:
              - for: m in max(FIRST_QUERY, first(n) - REACH + 1)..min(END_QUERY, last(n) - BACK + 1) by INNER
                do:
                  - s[n, m] = squashed(sum[d](key(n, d) * q[m, h, d]))
                  - p[n, m] = probability(s[n, m], m, n)
                  - value_sum[n, d] += sum[m](T(p[n, m]) * d_o[m, h, d])
                  - dp[n, m] = sum[d](value(n, d) * d_o[m, h, d]) - deltas[h, m]
                  - key_sum[n, d] += sum[m](T(p[n, m] * dp[n, m] * slope(s[n, m])) * q[m, h, d])
          - dk[FIRST_KEY + n, g, d] = key_sum[n, d] * scale
          - dv[FIRST_KEY + n, g, d] = value_sum[n, d]

variants:
  d64_f16: {D: 64, T: f16}
  d64_bf16: {D: 64, T: bf16}
  d128_f16: {D: 128, T: f16}
  d128_bf16: {D: 128, T: bf16}
  d128_bf16_capped: {D: 128, T: bf16, CAPPED: true}

schedules:
  - {target: sm_100f, OUTER: 128, INNER: 64, warps: 8, stages: 2}
  - {target: sm_90a, OUTER: 128, INNER: 64, warps: 8, stages: 2}
  - {warps: 4, stages: 2}

tests:
  - {B: 2, TOKENS: 7, KEY_TOKENS: 43, MOST_QUERIES: 4, MOST_KEYS: 40, H: 2, G: 1, WINDOW: 30, q_token: 2 * D,
     kv_token: D, scale: 0.125, cap: "where(CAPPED, 2, 0)", causal: 1, starts: [0, 4, 7], key_starts: [0, 40, 43]}
