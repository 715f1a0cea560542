kernel: cumsum
params:
  x: in f32[ROWS, 4096]
  y: out f32[ROWS, 4096]
  ROWS: dim
grid: {r: ROWS}
axes: {i: 4096}
body:
  - y[r, i] = cumsum[i](x[r, i])
tests:
  - {ROWS: 2}
