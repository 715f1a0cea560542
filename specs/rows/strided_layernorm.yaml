kernel: strided_layernorm
doc: layernorm of B by ROWS rows at any strides. y may be x itself.
include: [../parts/strided_rows.yaml]

define:
  squared(v): v * v

params:
  x: in T[B, ROWS, N] strides [x_batch, x_row, 1]
  gamma, beta: in T[N] optional
  y: out T[B, ROWS, N] strides [y_batch, y_row, 1] aliases x
  B, ROWS, N, x_batch, x_row, y_batch, y_row: dim
  eps: f32

body:
  # The first sum rounds. The distances from it add up to its error, which is then taken off.
  - rough[r] = sum[i in N by WIDTH](x[b, r, i]) / N
  - error[r] = sum[i in N by WIDTH](x[b, r, i] - rough[r]) / N
  - square[r] = max(sum[i in N by WIDTH](squared(x[b, r, i] - rough[r])) / N - squared(error[r]), 0) + eps
  - if: all_fit(square[r])
    then:
      - for: i in N by WIDTH
        do:
          - y[b, r, i] = (x[b, r, i] - (rough[r] + error[r])) * inverse_root(square[r]) * gain(i) + beta[i]
    else:
      - mean[r] = divide(sum[i in N by SLOW_WIDTH / BR](f64(x[b, r, i])), N)
      - wide_square[r] = sum[i in N by SLOW_WIDTH / BR](squared(x[b, r, i] - mean[r])) / N + eps
      - for: i in N by SLOW_WIDTH / BR
        do:
          - y[b, r, i] = (x[b, r, i] - mean[r]) * inverse_root(wide_square[r]) * gain(i) + beta[i]
