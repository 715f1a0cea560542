kernel: get_rows
doc: Copies the rows of each matrix that its indices name.
include: [walk.yaml]

params:
  x: in T[N3, N2, ROWS, N0] strides [x3, x2, x1, 1]
  indices: in i32[N3, N2, N1] strides [index3, index2, index1]
  y: out f32[N3, N2, N1, N0]
  N0, N1, N2, N3, ROWS, x1, x2, x3, index1, index2, index3: dim

body:
  - y[i3, i2, i1, i0] = x[i3, i2, indices[i3, i2, i1], i0]

variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

tests:
  - {N0: 256, N1: 3, N2: 2, N3: 1, ROWS: 4, x1: 256, x2: 1024, x3: 2048, index1: 1, index2: 4, index3: 8}
