kernel: decode_head_sizes
include: [attention_decode.yaml]
variants:
  d32: {D: 32, STORED: bf16}
  d96: {D: 96, STORED: bf16}
  d192: {D: 192, STORED: bf16}
  d256: {D: 256, STORED: bf16}
  d512: {D: 512, STORED: bf16}
