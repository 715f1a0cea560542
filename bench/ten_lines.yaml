# The README's spec in bf16, which leaves every schedule to the compiler.
kernel: matmul
tiles: {BM: 128, BN: 128, BK: 32}
params:
  a: in bf16[M, K]
  b: in bf16[N, K]
  c: out bf16[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = sum[k in K by BK](a[m, k] * b[n, k])
tests:
  - {M: 17, N: 33, K: 72}
