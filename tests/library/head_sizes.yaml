kernel: head_sizes
include: [attention.yaml]
variants:
  d32: {D: 32, T: bf16}
  d96: {D: 96, T: bf16}
  d192: {D: 192, T: bf16}
  d256: {D: 256, T: bf16}
  d512: {D: 512, T: bf16}
