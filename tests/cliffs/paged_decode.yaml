kernel: paged_decode
doc: One query a sequence, GQA, split along the keys, with a window, a soft cap and sinks.
define:
  T: bf16
  KV: T
  D: 128
  PAGE: 16
  CAPPED: false
  REP: H / G
  h: g * REP + r
  page: table[b, n / PAGE]
  score(x): where(CAPPED, cap * tanh(x * (scale * k_scale / cap)), x * (scale * k_scale))
tiles: {BH: 16, BN: 64}
params:
  q: in T[B, H, D]
  k, v: in KV[PAGES, PAGE, G, D]
  table: in i32[B, MAXP]
  lengths: in i32[B]
  sinks: in f32[H]
  o: out T[B, H, D]
  B, H, G, PAGES, MAXP, SPLITS: dim
  window: i32
  scale, cap, k_scale, v_scale: f32
require:
  - G >= 1 and H % G == 0 and SPLITS >= 1
scratch:
  sums: f32[B, H, SPLITS, D]
  tops, totals: f32[B, H, SPLITS]
passes:
  attend:
    grid: {part: SPLITS, r: REP by BH, g: G, b: B}
    axes: {d: D}
    body:
      - lo = max(0, lengths[b] - window)
      - span = ceil_div(lengths[b] - lo, SPLITS * BN) * BN
      - top[r] = -inf
      - total[r] = 0.0
      - acc[r, d] = 0.0
      - for: n in lo + part * span..min(lo + (part + 1) * span, lengths[b]) by BN
        do:
          - s[r, n] = score(sum[d](q[b, h, d] * T(k[page, n % PAGE, g, d])))
          - peak[r] = max(top[r], max[n](s[r, n]))
          - p[r, n] = exp(s[r, n] - peak[r])
          - fade[r] = exp(top[r] - peak[r])
          - total[r] = total[r] * fade[r] + sum[n](p[r, n])
          - acc[r, d] = acc[r, d] * fade[r] + sum[n](T(p[r, n]) * T(v[page, n % PAGE, g, d]))
          - top[r] = peak[r]
      - sums[b, h, part, d] = acc[r, d]
      - tops[b, h, part] = top[r]
      - totals[b, h, part] = total[r]
  join:
    grid: {head: H, b: B}
    axes: {d: D}
    body:
      - peak = max(sinks[head], max[c in SPLITS by 32](tops[b, head, c]))
      - total = exp(sinks[head] - peak) + sum[c in SPLITS by 32](totals[b, head, c] * exp(tops[b, head, c] - peak))
      - o[b, head, d] = sum[c in SPLITS by 4](sums[b, head, c, d] * exp(tops[b, head, c] - peak)) * (v_scale / total)
variants:
  plain: {}
  capped: {CAPPED: true}
  fp8: {KV: e4m3}
schedules:
  - {warps: 4, stages: 3}
tests:
  - {B: 2, H: 4, G: 1, PAGES: 12, MAXP: 10, SPLITS: 2, window: 140, scale: 0.1, cap: 2, k_scale: 1, v_scale: 1, lengths: [150, 3]}
