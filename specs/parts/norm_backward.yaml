# What the norms' backward passes share. Each of PARTS blocks walks its share of the rows, and keeps its own
# sums for the weights' gradients, which a second pass adds up. So there are no atomics.
include: [norm.yaml]

define:
  PARTS: min(ROWS, where(N <= 1024, 8, 2) * SMS)
  own_rows: ceil_div(ROWS - part, PARTS)
  row_mean(term): sum[j in N by WIDTH](term(j)) / N
  scaled_gradient(j): f32(dy[r, j]) * gamma[j]

schedules:
  - {when: N <= 1024, WIDTH: 1024, warps: 4, registers: 128}
  - {when: N <= 4096, warps: 8}
  - {WIDTH: 8192, warps: 16}

tests:
  - {ROWS: 11, N: 200, eps: 1e-5}
