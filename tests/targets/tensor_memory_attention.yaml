# Scores, weights and output all lie in tensor memory.
kernel: attention
tiles: {BM: 256, BN: 64}
params:
  q: in f16[S, 64]
  k, v: in f16[L, 64]
  o: out f16[S, 64]
  S, L: dim
require: [L >= 1]
grid: {m: S by BM}
axes: {d: 64}
body:
  - top[m] = -inf
  - total[m] = 0.0
  - acc[m, d] = 0.0
  - for: n in min(L, last(m) + 1) by BN
    do:
      - s[m, n] = where(n <= m, sum[d](q[m, d] * k[n, d]) / 8, -inf)
      - peak[m] = max(top[m], max[n](s[m, n]))
      - p[m, n] = exp(s[m, n] - peak[m])
      - fade[m] = exp(top[m] - peak[m])
      - total[m] = total[m] * fade[m] + sum[n](p[m, n])
      - acc[m, d] = acc[m, d] * fade[m] + sum[n](f16(p[m, n]) * v[n, d])
      - top[m] = peak[m]
  - o[m, d] = acc[m, d] / total[m]
variants:
  two_tiles: {}
  shared_rows: {BM: 128}
schedules: [{target: sm_100f, warps: 8, stages: 2}, {BM: 64}]
tests:
  - {S: 600, L: 200}
