kernel: dropout
doc: >-
  Zeroes each element with probability p, and divides the rest by 1 - p. Element i is kept if the top 24 bits
  of random_bits(seed, offset, i), as a fraction, are at least p. So the same call on a gradient is the backward
  pass, and no mask need be kept. y may be x itself.
include: [../parts/elementwise.yaml]

params:
  x: in T[N]
  y: out T[N] aliases x
  N: dim
  p: f32
  seed, offset: u64
require:
  - p >= 0 and p <= 1

grid: {i: N by WIDTH}
body:
  - y[i] = where(random_bits(seed, offset, i) >> 8 >= u32(ceil(p * 16777216)), x[i] * (1 / (1 - p)), 0)

tests:
  - {N: 200, p: 0.25, seed: 1, offset: 7}
