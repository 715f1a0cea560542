kernel: sum_rows
doc: The sum of each row.

params:
  x: in f32[ROWS, N]
  y: out f32[ROWS]
  ROWS, N: dim

grid: {r: ROWS by 4}
body:
  - y[r] = sum[i in N by 128](x[r, i])

tests:
  - {ROWS: 5, N: 8}
