kernel: quantized_gemm
doc: >-
  y = x w^T on the tensor cores, for many rows of x, where w is in GGML's blocks, just as a GGUF file
  holds them. x and the weights are rounded to bf16 on the way. A variant names the format.
include: [../parts/ggml_blocks.yaml]

define:
  unpacked(block_at, at, half, word, byte): bf16(weight(block_at(at / RUNS), at % RUNS, half, word, byte))
  # The tensor cores give a thread two pairs of each 16 terms, 8 apart. The terms are taken in an order that
  # makes those the four bytes of one word, and x is stored in that order as it is rounded.
  column(k): k / 16 * 16 + k / 2 % 4 * 4 + k / 8 % 2 * 2 + k % 2
  product(row, block_at): sum[at in ceil_div(K, 32 * DEPTH) * DEPTH by DEPTH,
    half in 2 by 2, pair in 2 by 2, word in 4 by 4, j in 2 by 2](
    rounded[row, at * 32 + half * 16 + pair * 8 + word * 2 + j] * unpacked(block_at, at, half, word, pair * 2 + j))
  own_block(s): w[n, s]
tiles: {BM: 128, BN: 128, DEPTH: 4}

params:
  w: in BLOCK[N, BLOCKS]
  x: in f32[ROWS, K]
  y: out f32[ROWS, N]
  ROWS, N, K: dim

scratch:
  rounded: bf16[ROWS, K]

before:
  round:
    grid: {k: K by 2048, r: ROWS}
    body:
      - rounded[r, k] = x[r, column(k)]

grid: {m: ROWS by BM, n: N by BN}
body:
  - y[m, n] = product(m, own_block)

schedules:
  - {when: ROWS <= 32, BM: 32, BN: 64, warps: 4, stages: 3}
  # A weight is unpacked once for each BM rows. Fields that are fetched ahead take registers.
  - {target: sm_100f, BM: 256, warps: 8, stages: 2}
  - {target: sm_90a, when: ROWS > 128, BM: 256, DEPTH: "where(BLOCK == q6_k or BLOCK == q8_0, 2, 4)", warps: 8,
     stages: 2}
  - {BN: "where(HAS_MINIMUM, 128, 64)", warps: 8, stages: 2}

reference:
  grid: {m: ROWS by 8, n: N by 8}
  body:
    - y[m, n] = sum[k in K by 32](bf16(x[m, k]) * unpacked(own_block, k / 32, k / 16 % 2, k / 4 % 4, k % 4))

tests:
  - {ROWS: 5, N: 9, K: 256}
  - {ROWS: 40, N: 8, K: 512}
  - {ROWS: 130, N: 8, K: 256}
