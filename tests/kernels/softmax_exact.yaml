kernel: softmax_exact
doc: >-
  The maximum of a product's scores is one of them, and its weight is exactly 1, however large the
  scores are and however they are scaled.
params:
  x: in f16[M, K]
  w: in f16[64, K]
  p: out f32[M, 64]
  reached, ones: out bool[M]
  M, K: dim
  scale: f32
grid: {m: M by 64}
axes: {e: 64}
body:
  - s[m, e] = score(sum[k in K by 32](f16(round(x[m, k])) * f16(round(w[e, k]))))
  - weight[m, e] = exp(s[m, e] - max[e](s[m, e]))
  - p[m, e] = weight[m, e]
  - reached[m] = sum[e](s[m, e] == max[e](s[m, e])) >= 1
  - ones[m] = max[e](weight[m, e]) == 1
variants:
  bare:
    score(t): t
  scaled:
    score(t): t * scale / 0.7
tests:
  - M: 8
    K: 64
    scale: 0.3
    x: random(-127, 127)
    w: random(-127, 127)
    expect: {reached: [1, 1, 1, 1, 1, 1, 1, 1], ones: [1, 1, 1, 1, 1, 1, 1, 1]}
