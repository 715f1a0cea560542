kernel: dgemm
tiles: {BM: 64, BN: 64, BK: 16}
params:
  a: in f64[M, K]
  b: in f64[K, N]
  c: out f64[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = sum[k in K by BK](a[m, k] * b[k, n])
tests:
  - {M: 17, N: 20, K: 40}
