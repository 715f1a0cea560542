kernel: grouped_pointers
doc: A product for each entry of three tables of pointers.
tiles: {BM: 128, BN: 128, BK: 32}
params:
  a: in f16[G] -> [M, K]
  b: in f16[G] -> [N, K]
  c: out f16[G] -> [M, N]
  G, M, N, K: dim
grid: {m: M by BM, n: N by BN, g: G}
body:
  - c[g, m, n] = sum[k in K by BK](a[g, m, k] * b[g, n, k])
tests:
  - {G: 2, M: 40, N: 24, K: 72}
