kernel: float_expert_gemm
doc: Each choice's row of x times its expert, for many tokens.
include: [product.yaml, float_product.yaml, expert_product.yaml]

define:
  column(k): k
  expert_product(row): sum[k in K by BK](rounded[row, k] * w[expert, n, k])
tiles: {BM: 64, BN: 64, DEPTH: 128}

params:
  w: in T[E, N, K]
  x: in f32[ROWS, K]
  order: in i32[CHOICES]
  ends: in i32[E]
  y: out f32[CHOICES, N]
  ROWS, SHARING, E, N, K: dim

schedules:
  - {warps: 4, stages: 3}
