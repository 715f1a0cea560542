# y = x w^T for each matrix of a batch, in which each matrix of w serves a run of those of x.

define:
  matrix: i2 / (N2 / W2)
  weight(n, k): w[i3 / (N3 / W3), matrix, n, k]

variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}
