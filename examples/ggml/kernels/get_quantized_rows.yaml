kernel: get_quantized_rows
doc: get_rows of GGML's blocks. The strides of x count blocks.
include: [ggml_blocks.yaml]

params:
  x: in BLOCK[N3, N2, ROWS, BLOCKS] strides [x3, x2, x1, 1]
  indices: in i32[N3, N2, N1] strides [index3, index2, index1]
  y: out f32[N3, N2, N1, K]
  K, N1, N2, N3, ROWS, x1, x2, x3, index1, index2, index3: dim

grid: {at: K / 32 by 16, i1: N1, i2: N2, i3: N3}
axes: {half: 2, word: 4, byte: 4}
body:
  - y[i3, i2, i1, at * 32 + half * 16 + word * 4 + byte] =
      weight(x[i3, i2, indices[i3, i2, i1], at / RUNS], at % RUNS, half, word, byte)

schedules:
  - {warps: 4}

tests:
  - {K: 256, N1: 3, N2: 2, N3: 1, ROWS: 4, x1: 8, x2: 32, x3: 64, index1: 1, index2: 4, index3: 8}
