kernel: add_rmsnorm
doc: Adds x to residual, and then sets y to the rmsnorm of each row of that, as it was stored. y may be x itself.
include: [../parts/norm.yaml]

define:
  added(i): T(x[r, i] + residual[r, i])

params:
  x: in T[ROWS, N]
  residual: inout T[ROWS, N]
  gamma: in T[N]
  y: out T[ROWS, N] aliases x
  ROWS, N: dim
  eps: f32

grid: {r: ROWS}
body:
  - square = sum[i in N by WIDTH](f32(added(i)) * added(i)) / N + eps
  - if: fits_f32(square)
    then:
      - for: i in N by WIDTH
        do:
          - kept[i] = added(i)
          - residual[r, i] = kept[i]
          - y[r, i] = kept[i] * inverse_root(square) * gamma[i]
    else:
      - wide_square = sum[i in N by SLOW_WIDTH](f64(added(i)) * added(i)) / N + eps
      - for: i in N by SLOW_WIDTH
        do:
          - kept[i] = added(i)
          - residual[r, i] = kept[i]
          - y[r, i] = kept[i] * inverse_root(wide_square) * gamma[i]

tests:
  - {ROWS: 2, N: 896, eps: 1e-6}
