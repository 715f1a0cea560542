kernel: quantized_expert_gemv
doc: >-
  Each choice's row of x times its expert, for a few tokens. Each row of x serves SHARING choices: all TOP of a
  token's, or one.
include: [quantized_gemv.yaml]

define:
  CHOICES: ROWS * SHARING
  own_block(s): w[experts[r / TOP, r % TOP], within(n, N), s]
  own_row: r / SHARING

params:
  w: in BLOCK[E, N, BLOCKS]
  x: in f32[ROWS, K]
  experts: in i32[CHOICES / TOP, TOP] strides [expert_pitch, 1]
  y: out f32[CHOICES, N]
  ROWS, SHARING, TOP, E, N, K, expert_pitch: dim

grid: {n: N by BN, r: CHOICES}

schedules:
  - {when: N >= 1 and K >= 32, warps: 1, stages: 2}
  - {warps: 1, stages: 2}

tests:
  - {ROWS: 2, SHARING: 2, TOP: 2, E: 3, N: 8, K: 256, expert_pitch: 3, experts: [[2, 0], [1, 2]]}
