kernel: paged_prefill
doc: Causal attention of ragged queries to a paged cache, with a window, a soft cap and sinks.
define:
  T: bf16
  KV: T
  D: 128
  PAGE: 16
  CAPPED: false
  g: h / (H / G)
  page: table[b, n / PAGE]
  score(x): where(CAPPED, cap * tanh(x * (scale * k_scale / cap)), x * (scale * k_scale))
tiles: {BM: 128, BN: 64}
params:
  q: in T[TOKENS, H, D]
  k, v: in KV[PAGES, PAGE, G, D]
  table: in i32[B, MAXP]
  starts: in i32[B + 1]
  lengths: in i32[B]
  sinks: in f32[H]
  o: out T[TOKENS, H, D]
  TOKENS, B, H, G, PAGES, MAXP, MAXQ: dim
  window: i32
  scale, cap, k_scale, v_scale: f32
require:
  - G >= 1 and H % G == 0
grid: {tile: MAXQ / BM + 1, h: H, b: B}
axes: {d: D}
body:
  - lo = starts[b] + tile * BM
  - shift = lengths[b] - starts[b + 1]
  - for: m in lo..min(lo + BM, starts[b + 1]) by BM
    do:
      - top[m] = sinks[h]
      - total[m] = 1.0
      - acc[m, d] = 0.0
      - for: n in max(0, lo + shift - window + 1) / BN * BN..last(m) + shift + 1 by BN
        do:
          - s[m, n] = where(n <= m + shift and n > m + shift - window,
              score(sum[d](q[m, h, d] * T(k[page, n % PAGE, g, d]))), -inf)
          - peak[m] = max(top[m], max[n](s[m, n]))
          - p[m, n] = exp(s[m, n] - peak[m])
          - fade[m] = exp(top[m] - peak[m])
          - total[m] = total[m] * fade[m] + sum[n](p[m, n])
          - acc[m, d] = acc[m, d] * fade[m] + sum[n](T(p[m, n]) * T(v[page, n % PAGE, g, d]))
          - top[m] = peak[m]
      - o[m, h, d] = acc[m, d] * (v_scale / total[m])
variants:
  plain: {}
  capped: {CAPPED: true}
  fp8: {KV: e4m3}
schedules:
  - {target: sm_90a, BN: 128, warps: 8, stages: 2}
  - {warps: 8, stages: 2}
tests:
  - {TOKENS: 20, B: 2, H: 2, G: 1, PAGES: 12, MAXP: 10, MAXQ: 17, window: 40, scale: 0.1, cap: 2, k_scale: 1, v_scale: 1,
     starts: [0, 17, 20], lengths: [150, 3]}
