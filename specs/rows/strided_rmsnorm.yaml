kernel: strided_rmsnorm
doc: >-
  rmsnorm of B by ROWS rows at any strides, such as the heads of q and k in a fused projection. y may be x
  itself.
include: [../parts/strided_rows.yaml]

params:
  x: in T[B, ROWS, N] strides [x_batch, x_row, 1]
  gamma: in T[N] optional
  y: out T[B, ROWS, N] strides [y_batch, y_row, 1] aliases x
  B, ROWS, N, x_batch, x_row, y_batch, y_row: dim
  eps: f32

body:
  - square[r] = sum[i in N by WIDTH](f32(x[b, r, i]) * x[b, r, i]) / N + eps
  - if: all_fit(square[r])
    then:
      - for: i in N by WIDTH
        do:
          - y[b, r, i] = x[b, r, i] * inverse_root(square[r]) * gain(i)
    else:
      - wide_square[r] = sum[i in N by SLOW_WIDTH / BR](f64(x[b, r, i]) * x[b, r, i]) / N + eps
      - for: i in N by SLOW_WIDTH / BR
        do:
          - y[b, r, i] = x[b, r, i] * inverse_root(wide_square[r]) * gain(i)
