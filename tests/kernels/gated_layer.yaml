# Two products feed a third, which on sm_90a is skewed by one stage.
kernel: gated_layer
define: {T: f16, D: 128}
tiles: {BM: 128, BH: 64}
params:
  x: in T[M, D]
  w1, w3: in T[H, D]
  w2: in T[H, D]
  bias: in f32[H]
  y: out T[M, D]
  M, H: dim
grid: {m: M by BM}
axes: {d: D, e: D}
body:
  - acc[m, e] = 0.0
  - for: h in H by BH
    do:
      - g[m, h] = sum[d](x[m, d] * w1[h, d]) + bias[h]
      - u[m, h] = sum[d](x[m, d] * w3[h, d])
      - acc[m, e] += sum[h](T(g[m, h] / (1 + exp(-g[m, h])) * u[m, h]) * w2[h, e])
  - y[m, e] = acc[m, e]
schedules:
  - {target: sm_90a, warps: 8}
  - {BH: 32, warps: 8}
tests:
  - {M: 150, H: 200}
