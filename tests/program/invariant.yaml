kernel: invariant_linear
include: [linear.yaml]
invariant: [M]
tests:
  - {M: 3, N: 72, K: 200}
