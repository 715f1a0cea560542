kernel: grouped_gemm_uniform
doc: c[g] = a[g] times b[g] transposed, for groups that are all of one size.
include: [../parts/product.yaml]

params:
  a: in T[G, M, K]
  b: in T[G, N, K]
  c: out OUT[G, M, N]
  G, M, N, K: dim

grid: {m: M by BM, n: N by BN, g: G}
body:
  - c[g, m, n] = sum[k in K by BK](a[g, m, k] * b[g, n, k])

variants:
  f16: {T: f16}
  bf16: {T: bf16}

tests:
  - {G: 3, M: 9, N: 16, K: 24}
  - {G: 1, M: 136, N: 264, K: 264}
