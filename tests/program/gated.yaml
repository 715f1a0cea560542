# Two accumulators in a loop, a batch, the columns first in the grid, and a range that starts late.
kernel: gated
tiles: {ROWS: 32, COLUMNS: 32, BYTES: 64}
params:
  x: in i8[B, M, K]
  gate, up: in i8[N, K]
  y: out i32[B, M, N]
  B, M, N, K: dim
grid: {b: B, n: N by COLUMNS, m: 1..M by ROWS}
body:
  - g[m, n] = i32(7)
  - u[m, n] = i32(0)
  - for: k in K by BYTES
    do:
      - g[m, n] += sum[k](x[b, m, k] * gate[n, k])
      - u[m, n] -= sum[k](x[b, m, k] * up[n, k])
  - y[b, m, n] = g[m, n] ^ u[m, n]
tests:
  - {B: 3, M: 6, N: 136, K: 272}
