kernel: layernorm_backward
doc: The gradients of layernorm's x, gamma and beta, from the gradient dy of its result.
include: [../parts/norm_backward.yaml]

define:
  element(j): x[r, j]
  square(j): (x[r, j] - mean) * (x[r, j] - mean)
  along(j): scaled_gradient(j) * (x[r, j] - mean)

params:
  x: in T[ROWS, N]
  gamma: in T[N]
  dy: in T[ROWS, N]
  dx: out T[ROWS, N]
  dgamma, dbeta: out f32[N]
  ROWS, N: dim
  eps: f32

scratch:
  gamma_parts, beta_parts: f32[PARTS, N]

passes:
  rows:
    grid: {i: N by WIDTH, part: PARTS}
    body:
      - gamma_sum[i] = 0.0
      - beta_sum[i] = 0.0
      - for: turn in own_rows
        do:
          - r = turn * PARTS + part
          - mean = row_mean(element)
          - factor = inverse_root(row_mean(square) + eps)
          - normal[i] = (x[r, i] - mean) * factor
          - dx[r, i] = factor * (scaled_gradient(i) - row_mean(scaled_gradient)
              - normal[i] * (row_mean(along) * factor))
          - gamma_sum[i] += dy[r, i] * normal[i]
          - beta_sum[i] += dy[r, i]
      - gamma_parts[part, i] = gamma_sum[i]
      - beta_parts[part, i] = beta_sum[i]
  add:
    grid: {i: N by 16}
    body:
      - dgamma[i] = sum[part in PARTS by 512](gamma_parts[part, i])
      - dbeta[i] = sum[part in PARTS by 512](beta_parts[part, i])
