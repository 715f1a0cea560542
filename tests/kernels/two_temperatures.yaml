kernel: two_temperatures
doc: Two softmaxes of one product, whose maxima differ by a factor.
params:
  a: in f16[M, K]
  b: in f16[64, K]
  hot: out f32[M]
  cold: out f32[M]
  peak: out f32[M]
  M, K: dim
grid: {m: M by 64}
axes: {n: 64}
body:
  - s[m, n] = sum[k in K by 32](a[m, k] * b[n, k])
  - p[m] = max[n](s[m, n] * 0.25)
  - q[m] = max[n](s[m, n])
  - peak[m] = p[m]
  - hot[m] = sum[n](exp(s[m, n] * 0.25 - p[m]))
  - cold[m] = sum[n](exp(s[m, n] - q[m]))
tests:
  - {M: 64, K: 32}
