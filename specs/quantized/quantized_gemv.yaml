kernel: quantized_gemv
doc: >-
  y = x w^T for a few rows of x, where w is in GGML's blocks, just as a GGUF file holds them. Each 32
  elements of x are first rounded to 8 bits, in steps of 1/127 of the largest of them. The weights are
  read once for every 4 rows. A variant names the format.
include: [../parts/ggml_blocks.yaml]

define:
  element: x[r, at * 32 + half * 16 + word * 4 + byte]
  peak: max[half, word, byte](abs(element))
  code: i8(round(127 * divide(element, peak)))
  # Past an edge, reading the last row or run again is cheaper than a mask, and counts for nothing.
  within(i, count): min(i, count - 1)
  # A thread takes one run of each of its rows of w.
  run_dot(b, run, r, at): steps[r, at] * sum[half in 2 by 2](scale(b, run, half)
    * sum[word in 4 by 4](dot4(codes(b, run, half, word), rounded[r, half, at, word])))
    - where(HAS_MINIMUM, minimum(b, run) * sums[r, at], 0)
  row_dot(block_at, r): sum[s in BLOCKS by 32 / RUNS, run in RUNS by RUNS](
    run_dot(block_at(s), run, r, within(s, BLOCKS) * RUNS + run))
  own_block(s): w[within(n, N), s]
  own_row: within(r, ROWS)
tiles: {BR: 4, BN: 4}

params:
  w: in BLOCK[N, BLOCKS]
  x: in f32[ROWS, K]
  y: out f32[ROWS, N]
  ROWS, N, K: dim

# The halves of a run lie apart, so that a warp reads 16 bytes for each thread without gaps.
scratch:
  rounded: i32[ROWS, 2, K / 32, 4]
  steps, sums: f32[ROWS, K / 32]

before:
  quantize:
    grid: {at: K / 32 by 16, r: ROWS}
    axes: {half: 2, word: 4, byte: 4}
    body:
      - rounded[r, half, at, word] = sum[byte]((code & 255) << 8 * byte)
      - steps[r, at] = peak * (1 / 127.0)
      - sums[r, at] = peak * (1 / 127.0) * sum[half, word, byte](code)

grid: {r: ROWS by BR, n: N by BN}
body:
  - y[r, n] = row_dot(own_block, own_row)

schedules:
  - {when: ROWS == 1 and N >= 1 and K >= 32, BR: 1, warps: 1, stages: 2}
  - {warps: 1, stages: 2}

tests:
  - {ROWS: 1, N: 5, K: 1280}
  - {ROWS: 3, N: 8, K: 256}
