kernel: substitution
doc: Solves a triangular system in place, so each iteration loads what earlier ones stored.
tiles: {BK: 8, BN: 16}
params:
  a: in f64[M, M]
  x: inout f64[M, N]
  M, N: dim
grid: {n: N by BN}
body:
  - for: m in M
    do:
      - x[m, n] = (x[m, n] - sum[k in m by BK](a[m, k] * x[k, n])) / (M + a[m, m] + 1)
tests:
  - {M: 2, N: 1, a: [[1, 9], [2, -1]], x: [[8], [10]], expect: {x: [[2], [3]]}}
  - {M: 20, N: 24}
