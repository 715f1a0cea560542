kernel: attention
define:
  RATE: scale * 1.4426950408889634
tiles: {BM: 128, BN: 128}
params:
  q: in f16[B, S, H, 128]
  k, v: in f16[B, S, H, 128]
  o: out f16[B, S, H, 128]
  B, S, H: dim
  keep: in i32[S]
  scale: f32
require:
  - scale > 0
grid: {m: S by BM, h: H, b: B}
axes: {d: 128}
body:
  - top[m] = -inf
  - total[m] = 0.0
  - acc[m, d] = 0.0
  - for: n in min(S, last(m) + 1) by BN
    do:
     - if: keep[first(n) / 128] != 0
       then:
        - s[m, n] = where(n < m + 1, sum[d](q[b, m, h, d] * k[b, n, h, d]), -inf)
        - peak[m] = max(top[m], RATE * max[n](s[m, n]))
        - p[m, n] = exp2(RATE * s[m, n] - peak[m])
        - fade[m] = exp2(top[m] - peak[m])
        - total[m] = total[m] * fade[m] + sum[n](p[m, n])
        - acc[m, d] = acc[m, d] * fade[m] + sum[n](f16(p[m, n]) * v[b, n, h, d])
        - top[m] = peak[m]
  - o[b, m, h, d] = acc[m, d] * (1 / total[m])
schedules:
  - {target: sm_90a, warps: 8, stages: 2}
  - {BN: 64, warps: 8, stages: 2}
