# The skewed product's operand is worked out from what TMA loads, so its stage is released before the
# product starts.
kernel: attention_masked_values
params:
  q: in f16[S, 32]
  k, v: in f16[L, 32]
  keep: in f32[32]
  o: out f32[S, 32]
  S, L: dim
grid: {m: S by 64}
axes: {d: 32}
body:
  - acc[m, d] = 0.0
  - for: n in L by 128
    do:
      - p[m, n] = tanh(sum[d](q[m, d] * k[n, d]))
      - acc[m, d] += sum[n](f16(p[m, n]) * where(keep[d] > 0, v[n, d], f16(0)))
  - o[m, d] = acc[m, d]
tests:
  - {S: 600, L: 128}
  - {S: 70, L: 640}
