kernel: layernorm
doc: >-
  y = gamma (x - mean) / sqrt(variance + eps) + beta, along each row. The variance is taken about
  the mean, so a large mean does not spoil it, and a constant row gives beta. y may be x itself.
include: [../parts/norm.yaml]

params:
  x: in T[ROWS, N]
  gamma, beta: in T[N]
  y: out T[ROWS, N] aliases x
  ROWS, N: dim
  eps: f32

grid: {r: ROWS}
body:
  # The first sum rounds. The distances from it add up to its error, which is then taken off.
  - rough = sum[i in N by WIDTH](x[r, i]) / N
  - distances = 0.0
  - squares = 0.0
  - for: i in N by WIDTH
    do:
      - distances += sum[i](x[r, i] - rough)
      - squares += sum[i]((x[r, i] - rough) * (x[r, i] - rough))
  - error = distances / N
  - mean = rough + error
  - square = max(squares / N - error * error, 0) + eps
  - if: fits_f32(square)
    then:
      - for: i in N by WIDTH
        do:
          - y[r, i] = (x[r, i] - mean) * inverse_root(square) * gamma[i] + beta[i]
    else:
      - wide_mean = divide(sum[i in N by SLOW_WIDTH](f64(x[r, i])), N)
      - wide_square = sum[i in N by SLOW_WIDTH]((x[r, i] - wide_mean) * (x[r, i] - wide_mean)) / N + eps
      - for: i in N by SLOW_WIDTH
        do:
          - y[r, i] = (x[r, i] - wide_mean) * inverse_root(wide_square) * gamma[i] + beta[i]

# Left to itself, ptxas spills a few registers of the longest rows to fit one more block.
schedules:
  - {WIDTH: 8192, warps: 16, registers: 64, auto: true}

tests:
  - {ROWS: 2, N: 768, eps: 1e-5}
