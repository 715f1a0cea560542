# What the attention kernels share. Scores are kept in units of log 2, so that each weight is one
# fused multiply and one exp2.
include: [limits.yaml]

define:
  D: 128
  RATE: scale * 1.4426950408889634
  # A tile of tokens for heads of up to 128. Larger heads take fewer, in the same shared memory.
  fitted_tile(tokens): tokens / where(D <= 128, 1, where(D <= 256, 2, 4))

require:
  - G >= 1 and H % G == 0
  - scale > 0
