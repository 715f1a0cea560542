kernel: float_gemm
doc: y = x w^T for many rows of x, which are first rounded to the type of w.
include: [product.yaml, float_product.yaml]

params:
  w: in T[W3, W2, N, K] strides [w3, w2, w1, 1]
  x: in f32[N3, N2, M, K] strides [x3, x2, x1, 1]
  y: out f32[N3, N2, M, N]
  M, N, K, N2, N3, W2, W3, w1, w2, w3, x1, x2, x3: dim

scratch:
  rounded: T[N3, N2, M, K]

before:
  round:
    grid: {k: K by 128, m: M by 8, i2: N2, i3: N3}
    body:
      - rounded[i3, i2, m, k] = x[i3, i2, m, k]

grid: {m: M by BM, n: N by BN, i2: N2, i3: N3}
body:
  - y[i3, i2, m, n] = sum[k in K by BK](rounded[i3, i2, m, k] * weight(n, k))

schedules:
  - {when: T == f32 or M <= 64 or N <= 1024, BM: 64, BN: 64, DEPTH: 128, warps: 4, stages: 3}
  - {warps: 4, stages: 4}

tests:
  - {M: 10, N: 9, K: 40, N2: 2, N3: 1, W2: 1, W3: 1, w1: 40, w2: 360, w3: 360, x1: 40, x2: 400, x3: 800}
