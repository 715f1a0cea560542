# Rows that share a block take different arms of the branch, and long ones take two rounds to split.
kernel: rows
tiles: {WIDTH: 1024}
params:
  x: in f32[ROWS, N]
  y: out f32[ROWS, N] aliases x
  totals: out f32[ROWS]
  ROWS, N: dim
grid: {r: ROWS}
body:
  - peak = max[i in N by WIDTH](x[r, i])
  - total = sum[i in N by WIDTH](exp(x[r, i] - peak))
  - if: r % 3 == 0
    then:
      - total = -total
    else:
      - total *= 2 if r < 5
  - totals[r] = total
  - for: i in N by WIDTH
    do:
      - y[r, i] = exp(x[r, i] - peak) / total
tests:
  - {ROWS: 11, N: 100}
  - {ROWS: 2, N: 4100}
