# Sums of bytes and of their products go four at a time, through a table too.
kernel: byte_sums
define:
  VALUES: [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
params:
  w: in u8[N, K]
  x: in i8[K]
  y: out i32[N, 4]
  N, K: dim
grid: {n: N by 4}
body:
  - y[n, 0] = sum[k in K by 512](w[n, k] * x[k])
  - y[n, 1] = sum[k in K by 512](w[n, k])
  - y[n, 2] = sum[k in K by 512](VALUES[w[n, k] & 15] * x[k] + VALUES[w[n, k] >> 4] * w[n, k])
  - y[n, 3] = sum[k in K by 512](((w[n, k] & 15) - 8) * x[k])
tests:
  - {N: 5, K: 1040}
