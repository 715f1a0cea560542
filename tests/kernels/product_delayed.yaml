# On sm_90a the loop's last product is skewed by one stage. The loops have no iteration, one, and many.
kernel: product_delayed
define:
  T: f16
  D: 64
  KEPT: 1.0
tiles: {BM: 64}
params:
  q: in T[M, D]
  k, v: in T[N, D]
  o: out f32[W, M, D]
  extras: out f32[W, M, 2]
  M, N, W: dim
  width: i32
grid: {m: M by BM, w: W}
axes: {d: D}
body:
  - acc[m, d] = f32(q[m, d])
  - total[m] = 1.0
  - trips = 0
  - for: n in 3 * w .. min(N, 3 * w + width * w) by 32
    do:
      - s[m, n] = sum[d](q[m, d] * k[n, d])
      - p[m, n] = 1 / (1 + exp(-s[m, n]))
      - total[m] += sum[n](s[m, n])
      - acc[m, d] = acc[m, d] * KEPT + sum[n](T(p[m, n]) * v[n, d])
      - trips += 1
  - o[w, m, d] = acc[m, d]
  - extras[w, m, 0] = total[m]
  - extras[w, m, 1] = trips
variants:
  plain: {}
  fading: {T: bf16, KEPT: 1 / (2 + trips + 0.0)}
  padded: {D: 80}
schedules:
  - {target: sm_90a, when: M > 100, BM: 128, warps: 8, stages: 3}
  - {warps: 4}
tests:
  - {M: 70, N: 150, W: 4, width: 32}
  - {M: 130, N: 140, W: 3, width: 61}
