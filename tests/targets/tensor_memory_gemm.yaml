# Each way in which tcgen05 is issued, and each kind and layout of its operands.
kernel: product
define:
  T: f16
  A(k): a[m, k]
  B(k): b[n, k]
  FIRST: 0
  END: K
  COLUMNS: BN
  operand(x): x
  product: sum[k in FIRST..END by BK](operand(A(k)) * operand(B(k)))
  result: product
tiles: {BM: 128, BN: 64, BK: 64}
params:
  a: in T[M, K]
  b: in T[N, K]
  at: in T[K, M]
  bt: in T[K, N]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by BM, n: N by COLUMNS}
body:
  - c[m, n] = result
variants:
  pair: {BN: 256}
  transposed: {T: bf16, A(k): "at[k, m]", B(k): "bt[k, n]", BN: 128}
  tall: {BM: 256, BK: 128}
  tf32: {T: f32, operand: tf32, BK: 32}
  fp8: {T: e4m3, BK: 128}
  integers: {T: i8, BK: 128}
  two_products: {result: "product * sum[k in K by BK](at[k, m] * bt[k, n])"}
  short_range: {END: K - 24}
  may_not_run: {FIRST: first(n) * 2, COLUMNS: 64}
  computed: {A(k): "T(abs(a[m, k]))"}
  tall_computed: {BM: 256, A(k): "T(abs(a[m, k]))"}
  both_computed: {result: "product + sum[k in K by BK](T(abs(a[m, k])) * bt[k, n])", A(k): "T(a[m, k] * a[m, k])"}
  gathered: {A(k): "a[M - 1 - m, k]"}
  both_gathered: {A(k): "a[M - 1 - m, k]", B(k): "b[n / 3, k]"}
schedules: [{target: sm_100f, warps: 8}, {BM: 64, BN: 64}]
tests:
  - {M: 512, N: 272, K: 208}
  - {M: 80, N: 48, K: 48}
