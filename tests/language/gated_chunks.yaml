kernel: gated_chunks
doc: Scans, sorts and gathers of the results of products, and products of theirs.
params:
  q, k, v: in f16[L, 64]
  gate: in f32[L]
  o: out f32[L, 64]
  best: out f32[L, 4]
  L: dim
grid: {m: L by 64}
axes: {d: 64, e: 64, j: 4}
body:
  - acc[m, e] = 0.0
  - for: n in L by 64
    while: first(n) <= first(m)
    do:
      - decay[n] = cumsum[n](-abs(gate[n]))
      - s[m, n] = sum[d](q[m, d] * k[n, d])
      - p[m, n] = f16(cummax[n](s[m, n]) * exp(decay[last(n)] - decay[n]))
      - acc[m, e] += sum[n](p[m, n] * v[n, e])
  - o[m, e] = acc[m, e] - acc[m, 0]
  - order[m, e] = sort[e](acc[m, e])
  - best[m, j] = order[m, j]
tests:
  - {L: 130}
