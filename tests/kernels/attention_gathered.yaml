kernel: attention_gathered
doc: A window over pages that are smaller than a tile. cp.async feeds the skewed product, in any type.
params:
  q: in f16[S, 64]
  k, v: in T[PAGES, 16, 64]
  table: in i32[ceil_div(S, 16)]
  o: out f32[S, 64]
  S, PAGES, W: dim
grid: {m: S by 64}
axes: {d: 64}
body:
  - top[m] = -1e30
  - total[m] = 0.0
  - acc[m, d] = 0.0
  - for: n in max(0, first(m) - W)..last(m) + 1 by 64
    do:
      - s[m, n] = where(n > m or m - n > W, -inf, sum[d](q[m, d] * k[table[n / 16], n % 16, d]) / 8)
      - peak[m] = max(top[m], max[n](s[m, n]))
      - p[m, n] = exp(s[m, n] - peak[m])
      - acc[m, d] = sum[n](f16(p[m, n]) * v[table[n / 16], n % 16, d]) + acc[m, d] * exp(top[m] - peak[m])
      - total[m] = total[m] * exp(top[m] - peak[m]) + sum[n](p[m, n])
      - top[m] = peak[m]
  - o[m, d] = acc[m, d] / total[m]
variants:
  f16_two: {T: f16, STAGES: 2}
  f16_three: {T: f16, STAGES: 3}
  e4m3: {T: e4m3, STAGES: 2}
schedules:
  - {warps: 4, stages: STAGES}
tests:
  - {S: 330, PAGES: 9, W: 200}
