kernel: grid_of_floats
doc: The launcher works out a grid whose ends pass through floats, or lie at the end of i64.
define:
  TOP: 9223372036854775807
params:
  x: in f32[N]
  y: out f32[i64(ceil(N * 1.5)), 2]
  N: dim
grid:
  i: i64(ceil(f16(N) * 1.5)) by 128
  j: TOP - min(N, 2)..TOP
require: [N <= 2048]
body:
  - y[i, TOP - 1 - j] = x[i * 2 / 3]
tests:
  - {N: 3, x: [1, 2, 3], expect: {y: [[1, 1], [1, 1], [2, 2], [3, 3], [3, 3]]}}
  - {N: 301}
