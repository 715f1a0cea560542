kernel: float_gemv
doc: y = x w^T for a few rows of x. If experts is given, it names the matrix of w for each of x's.
include: [float_product.yaml]

define:
  matrix: where(given(experts), experts[i3, i2], i2 / (N2 / W2))
tiles: {BN: 8, BK: 512}

params:
  w: in T[W3, W2, N, K] strides [w3, w2, w1, 1]
  x: in f32[N3, N2, M, K] strides [x3, x2, x1, 1]
  experts: in i32[N3, N2] strides [expert_pitch, 1] optional
  y: out f32[N3, N2, M, N]
  M, N, K, N2, N3, W2, W3, w1, w2, w3, x1, x2, x3, expert_pitch: dim

grid: {m: M, n: N by BN, i2: N2, i3: N3}
body:
  - y[i3, i2, m, n] = sum[k in K by BK](weight(n, k) * x[i3, i2, m, k])

schedules:
  - {when: K <= 128, BN: 32, BK: 128, engine: direct, warps: 4}
  - {engine: direct, warps: 4}

tests:
  - {M: 2, N: 9, K: 40, N2: 2, N3: 1, W2: 2, W3: 1, w1: 40, w2: 360, w3: 720, x1: 40, x2: 80, x3: 160,
     expert_pitch: 2, experts: [[1, 0]]}
