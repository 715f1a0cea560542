kernel: softmax
doc: >-
  The softmax of each row. An element of -inf gets 0, even if its whole row is -inf. y may be x
  itself.
include: [../parts/row.yaml, ../parts/limits.yaml]

params:
  x: in T[ROWS, N]
  y: out T[ROWS, N] aliases x
  ROWS, N: dim

grid: {r: ROWS}
body:
  - peak = max(F32_LOWEST, max[i in N by WIDTH](x[r, i]))
  - total = sum[i in N by WIDTH](exp(x[r, i] - peak))
  - scale = where(total == 0, 0, 1 / total)
  - for: i in N by WIDTH
    do:
      - y[r, i] = exp(x[r, i] - peak) * scale

tests:
  - {ROWS: 2, N: 1000}
  - {ROWS: 1, N: 3, x: [[1000, -inf, 1000]], expect: {y: [[0.5, 0, 0.5]]}}
  - {ROWS: 1, N: 2, x: [[-inf, -inf]], expect: {y: [[0, 0]]}}
