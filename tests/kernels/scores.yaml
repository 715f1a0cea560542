# A softmax over a product, in each wording that becomes one multiply-add, with factors that the fast
# code may not take and with peaks that are not finite.
kernel: scores
define:
  dot: sum[k in K by 16](a[m, k] * b[n, k])
  SCORE: scale * dot
  WEIGHT: exp(s[m, n] - peak[m])
params:
  a: in f16[M, K]
  b: in f16[N, K]
  floors: in f32[4]
  weights: out f32[M, N]
  peaks: out f32[M]
  M, N, K: dim
  scale: f32
require: [N <= 64]
grid: {m: M by 64}
axes: {n: 64}
body:
  - s[m, n] = SCORE
  - peak[m] = max(floors[m % 4], max[n](s[m, n]))
  - weights[m, n] = WEIGHT if n < N
  - peaks[m] = peak[m]
variants:
  scaled: {}
  bare: {SCORE: dot}
  masked: {SCORE: "where(n < m, dot * scale * 0.5, -inf)"}
  masked_first: {SCORE: "scale * where(n >= 2 * m, -inf, dot)"}
  inline: {SCORE: dot, WEIGHT: "exp2(scale * s[m, n] - peak[m])"}
tests:
  - {M: 40, N: 50, K: 48, scale: 0.3, floors: [-inf, 2.5, inf, 1e30]}
  - {M: 40, N: 50, K: 48, scale: -0.3, floors: [-inf, 2.5, inf, nan]}
  - {M: 40, N: 50, K: 48, scale: 0, floors: [-inf, 2.5, inf, -3e38]}
