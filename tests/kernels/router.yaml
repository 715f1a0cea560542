kernel: router
doc: A softmax and an argmax share the maximum of scaled scores, and the index steers an atomic.
params:
  x: in f16[M, K]
  w: in f16[64, K]
  load: inout i32[64]
  expert: out i64[M]
  p: out f32[M, 64]
  M, K: dim
  scale: f32
grid: {m: M by 64}
axes: {e: 64}
body:
  - logit[m, e] = sum[k in K by 32](x[m, k] * w[e, k]) * scale / 0.7
  - u[m, e] = exp(logit[m, e] - max[e](logit[m, e]))
  - p[m, e] = u[m, e] / sum[e](u[m, e])
  - best[m] = argmax[e](logit[m, e])
  - expert[m] = best[m]
  - atomic load[best[m]] += 1
tests:
  - {M: 64, K: 32, scale: 0.3}
