kernel: gemm_combination
doc: >-
  d = alpha (a times b transposed) + beta c. Where beta is 0, c is not read, and where alpha is 0, a
  and b have no effect. d may be c itself.
include: [../parts/product.yaml, ../parts/epilogues.yaml]

params:
  a: in T[M, K]
  b: in T[N, K]
  c: in OUT[M, N]
  d: out OUT[M, N] aliases c
  M, N, K: dim
  alpha, beta: f32

grid: {m: M by BM, n: N by BN}
body:
  - result[m, n] = times_alpha(product_transposed(a, b))
  - if: beta != 0
    then:
      - result[m, n] = linear_combination(1, result[m, n], beta, c)
  - d[m, n] = result[m, n]

variants:
  f16: {T: f16}
  bf16: {T: bf16}

tests:
  - {M: 19, N: 24, K: 16, alpha: 0.5, beta: -2}
  - {M: 1, N: 1, K: 1, alpha: 2, beta: 0, a: [[3]], b: [[4]], c: [[nan]], expect: {d: [[24]]}}
  - {M: 1, N: 1, K: 1, alpha: 0, beta: 2, a: [[nan]], b: [[4]], c: [[5]], expect: {d: [[10]]}}
