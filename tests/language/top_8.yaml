kernel: top_8
params:
  x: in f32[ROWS, 256]
  values: out f32[ROWS, 8]
  indices: out i32[ROWS, 8]
  ROWS: dim
grid: {r: ROWS}
axes: {i: 256, j: 8}
body:
  - order[i] = argsort[i](-x[r, i])
  - values[r, j] = x[r, order[j]]
  - indices[r, j] = order[j]
tests:
  - {ROWS: 2}
