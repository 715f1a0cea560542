kernel: rmsnorm_backward
doc: The gradients of batched_rmsnorm's x and gamma, from the gradient dy of its result.
include: [../parts/norm_backward.yaml]

define:
  square(j): f32(x[r, j]) * x[r, j]
  along(j): scaled_gradient(j) * x[r, j]

params:
  x: in T[ROWS, N]
  gamma: in T[N]
  dy: in T[ROWS, N]
  dx: out T[ROWS, N]
  dgamma: out f32[N]
  ROWS, N: dim
  eps: f32

scratch:
  partial: f32[PARTS, N]

passes:
  rows:
    grid: {i: N by WIDTH, part: PARTS}
    body:
      - total[i] = 0.0
      - for: turn in own_rows
        do:
          - r = turn * PARTS + part
          - factor = inverse_root(row_mean(square) + eps)
          - normal[i] = x[r, i] * factor
          - dx[r, i] = factor * (scaled_gradient(i) - normal[i] * (row_mean(along) * factor))
          - total[i] += dy[r, i] * normal[i]
      - partial[part, i] = total[i]
  add:
    grid: {i: N by 16}
    body:
      - dgamma[i] = sum[part in PARTS by 512](partial[part, i])
