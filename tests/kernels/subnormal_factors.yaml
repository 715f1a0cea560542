kernel: subnormal_factors
doc: The tensor cores align a subnormal factor as if it were the least normal, and so keep fewer of its bits.
params:
  a: in f16[M, K]
  b: in f16[N, K]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by 64, n: N by 64}
body:
  - c[m, n] = sum[k in K by 64](-a[m, k] * b[n, k])
define: {SMALL: 2e-7}
tests:
  - {M: 64, N: 64, K: 16, a: "random(-SMALL, SMALL)"}
  - {M: 64, N: 64, K: 16, a: "random(0, SMALL)", b: "random(-200, 200)"}
