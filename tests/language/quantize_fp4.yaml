kernel: quantize_fp4
doc: Blocks of 32 values to e2m1 codes under an e8m0 scale, in tensors and in records.
types:
  block: {scale: e8m0, codes: "e2m1[32]"}
params:
  x: in bf16[M, BLOCKS, 32]
  codes: out e2m1[M, BLOCKS * 32]
  scales: out e8m0[M, BLOCKS]
  blocks: out block[M, BLOCKS] optional
  M, BLOCKS: dim
grid: {b: BLOCKS by 16, m: M}
axes: {i: 32}
body:
  - scale[b] = e8m0(max[i](abs(x[m, b, i])) / 4)
  - code[b, i] = e2m1(divide(x[m, b, i], scale[b]))
  - scales[m, b] = scale[b]
  - codes[m, b * 32 + i] = code[b, i]
  - blocks[m, b].scale = scale[b]
  - blocks[m, b].codes[i] = code[b, i]
tests:
  - {M: 3, BLOCKS: 20}
