# A sum of a product's operand goes to the tensor cores too. K = 68 takes the 8-byte copies.
kernel: product_with_sums
params:
  a: in T[M, K]
  b: in T[N, K]
  c: out SUM[M, N]
  rows: out SUM[M]
  M, N, K: dim
require: [N >= 1 and N <= 64]
grid: {m: M by 64}
axes: {n: 64}
body:
  - acc[m, n] = SUM(0)
  - total[m] = SUM(0)
  - for: k in K by 64
    do:
      - total[m] += sum[k](a[m, k])
      - acc[m, n] += sum[k](a[m, k] * b[n, k])
  - c[m, n] = acc[m, n] if n < N
  - rows[m] = total[m]
variants:
  bf16: {T: bf16, SUM: f32}
  i8: {T: i8, SUM: i32}
schedules:
  - {warps: 4, stages: 3}
tests:
  - {M: 70, N: 64, K: 320}
  - {M: 9, N: 24, K: 68}
