kernel: cholesky
doc: Each iteration of a loop reads the f64 column that the statement before it stored.

params:
  a: inout f64[B, N, N]
  B, N: dim
require: [N <= 32]

grid: {b: B}
axes: {i: 32, j: 32}
body:
  - a[b, i, i] = abs(a[b, i, i]) + N if i < N
  - for: k in N
    do:
      - pivot = sqrt(a[b, k, k])
      - a[b, i, k] = a[b, i, k] / pivot if i >= k and i < N
      - a[b, i, j] -= a[b, i, k] * a[b, j, k] if j > k and i >= j and i < N

tests:
  - {B: 3, N: 20}
