kernel: order_rows
doc: The indices that sort each row, after it is multiplied by sign.

params:
  x: in f32[ROWS, N]
  y: out i32[ROWS, N]
  ROWS, N: dim
  sign: f32
require:
  - N <= LONGEST

grid: {r: ROWS}
body:
  - for: i in N by LONGEST
    do:
      - y[r, i] = argsort[i](sign * x[r, i])

variants:
  n32: {LONGEST: 32}
  n256: {LONGEST: 256}
  n1024: {LONGEST: 1024}

tests:
  - {ROWS: 1, N: 3, sign: -1, x: [[2, 1, 3]], expect: {y: [[2, 0, 1]]}}
