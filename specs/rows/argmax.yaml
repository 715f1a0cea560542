kernel: argmax
doc: The index of each row's largest value. Ties go to the lowest index, and NaN is the largest.

define:
  T: f32
  CHUNKS: ceil_div(N, CHUNK)
tiles: {CHUNK: 4096, WIDTH: 256}

params:
  x: in T[ROWS, N]
  index: out i64[ROWS]
  ROWS, N: dim
require:
  - N >= 1

scratch:
  best: f32[ROWS, CHUNKS]
  at: i64[ROWS, CHUNKS]

passes:
  block_reduce:
    grid: {i: N by CHUNK, r: ROWS}
    body:
      - best[r, first(i) / CHUNK] = max[i](x[r, i])
      - at[r, first(i) / CHUNK] = argmax[i](x[r, i])
  final_reduce:
    grid: {r: ROWS}
    body:
      - index[r] = at[r, argmax[c in CHUNKS by WIDTH](best[r, c])]

variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

schedules:
  - {when: N <= 512, CHUNK: 512, WIDTH: 32, warps: 1}
  - {warps: 8}

reference:
  grid: {r: ROWS}
  body:
    - index[r] = argmax[i in N](x[r, i])

tests:
  - {ROWS: 2, N: 9000}
  - {ROWS: 2, N: 4, x: [[1, 5, 5, 2], [9, inf, nan, nan]], expect: {index: [1, 2]}}
