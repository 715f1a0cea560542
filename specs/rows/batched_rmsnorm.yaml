kernel: batched_rmsnorm
doc: rmsnorm of each row, with one gamma for all.
include: [rmsnorm.yaml]
parity: {single: rmsnorm.yaml, batch: ROWS}

params:
  x: in T[ROWS, N]
  gamma: in T[N]
  y: out T[ROWS, N] aliases x
  ROWS, N: dim
  eps: f32

grid: {r: ROWS}
body:
  - square = sum[i in N by WIDTH](x[r, i] * x[r, i]) / N + eps
  - if: fits_f32(square)
    then:
      - for: i in N by WIDTH
        do:
          - y[r, i] = x[r, i] * inverse_root(square) * gamma[i]
    else:
      - wide_square = sum[i in N by SLOW_WIDTH](f64(x[r, i]) * x[r, i]) / N + eps
      - for: i in N by SLOW_WIDTH
        do:
          - y[r, i] = x[r, i] * inverse_root(wide_square) * gamma[i]

tests:
  - {ROWS: 2, N: 896, eps: 1e-6}
