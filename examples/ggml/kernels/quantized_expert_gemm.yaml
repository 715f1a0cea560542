kernel: quantized_expert_gemm
doc: float_expert_gemm on GGML's blocks.
include: [quantized_gemm.yaml, expert_product.yaml]

define:
  T: bf16
  expert_block(s): w[expert, n, s]
  expert_product(row): product(row, expert_block)
tiles: {BM: 64, BN: 64}

params:
  w: in BLOCK[E, N, BLOCKS]
  x: in f32[ROWS, K]
  order: in i32[CHOICES]
  ends: in i32[E]
  y: out f32[CHOICES, N]
  ROWS, SHARING, E, N, K: dim

schedules:
  - {warps: 8, stages: 3}
