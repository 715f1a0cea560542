kernel: sort
params:
  x: in f32[ROWS, 1024]
  y: out f32[ROWS, 1024]
  ROWS: dim
grid: {r: ROWS}
axes: {i: 1024}
body:
  - y[r, i] = sort[i](x[r, i])
tests:
  - {ROWS: 2}
