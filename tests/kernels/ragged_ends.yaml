# Rows that start aligned keep their wide accesses, but for the vector in which each ends.
kernel: ragged_ends
params:
  x: in f16[M, N] strides [pitch, 1]
  bias: in u8[N]
  y: inout f32[M, N] strides [pitch, 1]
  M, N, pitch: dim
grid: {n: N by 512, m: M by 2}
body:
  - y[m, n] += x[m, n] * bias[n]
tests:
  - {M: 3, N: 1027, pitch: 1040}
  - {M: 2, N: 5, pitch: 16}
