kernel: flash_attention
include: [attention_masked.yaml]

define:
  T: f32
  STORED: f16

variants:
  d32: {D: 32}
  d64: {D: 64}
  d80: {D: 80}
  d96: {D: 96}
  d128: {D: 128}
  d256: {D: 256}
  d128_capped: {D: 128, CAPPED: true}
  d256_capped: {D: 256, CAPPED: true}
