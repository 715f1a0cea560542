kernel: prefix_sum
doc: A scan, with a carry between iterations and a triangle inside each.
tiles: {WIDTH: 32}
params:
  x: in i32[R, N]
  y: out i64[R, N]
  R, N: dim
grid: {r: R}
body:
  - carry = 0
  - for: i in N by WIDTH
    do:
      - y[r, i] = carry + sum[j in first(i)..last(i) + 1 by WIDTH](where(j <= i, x[r, j], 0))
      - carry += sum[i](x[r, i])
reference:
  grid: {i: N, r: R}
  body:
    - y[r, i] = sum[j in i + 1](x[r, j])
tests:
  - {R: 1, N: 3, x: [[1, 2, 3]], expect: {y: [[1, 3, 6]]}}
  - {R: 2, N: 100}
