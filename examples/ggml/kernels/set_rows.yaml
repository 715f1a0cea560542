kernel: set_rows
doc: Copies each row of x to the row of y that its index names. The indices repeat over the matrices.
include: [walk.yaml]

params:
  x: in f32[N3, N2, N1, N0] strides [x3, x2, x1, 1]
  indices: in INDEX[I3, I2, N1] strides [index3, index2, index1]
  y: out T[N3, N2, ROWS, N0] strides [y3, y2, y1, 1]
  N0, N1, N2, N3, I2, I3, ROWS, x1, x2, x3, index1, index2, index3, y1, y2, y3: dim

body:
  - y[i3, i2, indices[i3 % I3, i2 % I2, i1], i0] = x[i3, i2, i1, i0]

variants:
  - f32: {T: f32}
    f16: {T: f16}
    bf16: {T: bf16}
  - i32: {INDEX: i32}
    i64: {INDEX: i64}

tests:
  - {N0: 8, N1: 2, N2: 2, N3: 1, I2: 1, I3: 1, ROWS: 4, x1: 8, x2: 16, x3: 32, index1: 1, index2: 2, index3: 2,
     y1: 8, y2: 32, y3: 64, indices: [[[3, 0]]]}
