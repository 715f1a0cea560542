kernel: gemm
doc: >-
  c = alpha a b + beta c. Where beta is 0, c is not read, and where alpha is 0, a and b have no
  effect. A variant names the operands' type, then the result's if that differs, then the order of
  a, b and c: r for row-major, c for column-major. Sums are in f32, or else f64 or i32.
include: [../parts/product.yaml, ../parts/orders.yaml]

define:
  SCALAR: f32

params:
  a: in T[M, K] strides [down(A_ORDER, lda), across(A_ORDER, lda)]
  b: in T[K, N] strides [down(B_ORDER, ldb), across(B_ORDER, ldb)]
  c: inout OUT[M, N] strides [down(C_ORDER, ldc), across(C_ORDER, ldc)]
  M, N, K, lda, ldb, ldc: dim
  alpha, beta: SCALAR
require:
  - lda >= least_pitch(A_ORDER, M, K)
  - ldb >= least_pitch(B_ORDER, K, N)
  - ldc >= least_pitch(C_ORDER, M, N)

grid: {m: M by BM, n: N by BN}
body:
  - result[m, n] = times_alpha(product(a, b))
  - if: beta != 0
    then:
      - result[m, n] += beta * c[m, n]
  - c[m, n] = result[m, n]

variants:
  f64_rrr: {T: f64, SCALAR: f64}
  f64_ccc: {T: f64, SCALAR: f64, A_ORDER: COLUMN_MAJOR, B_ORDER: COLUMN_MAJOR, C_ORDER: COLUMN_MAJOR}
  f32_rrr: {T: f32}
  f32_rcr: {T: f32, B_ORDER: COLUMN_MAJOR}
  f32_ccc: {T: f32, A_ORDER: COLUMN_MAJOR, B_ORDER: COLUMN_MAJOR, C_ORDER: COLUMN_MAJOR}
  tf32_rrr: {T: f32, operand: tf32}
  tf32_rcr: {T: f32, operand: tf32, B_ORDER: COLUMN_MAJOR}
  f16_rrr: {T: f16}
  f16_rcr: {T: f16, B_ORDER: COLUMN_MAJOR}
  f16_crr: {T: f16, A_ORDER: COLUMN_MAJOR}
  f16_ccc: {T: f16, A_ORDER: COLUMN_MAJOR, B_ORDER: COLUMN_MAJOR, C_ORDER: COLUMN_MAJOR}
  f16_f32_rcr: {T: f16, OUT: f32, B_ORDER: COLUMN_MAJOR}
  bf16_rrr: {T: bf16}
  bf16_rcr: {T: bf16, B_ORDER: COLUMN_MAJOR}
  bf16_crr: {T: bf16, A_ORDER: COLUMN_MAJOR}
  bf16_f32_rcr: {T: bf16, OUT: f32, B_ORDER: COLUMN_MAJOR}
  e4m3_f16_rcr: {T: e4m3, OUT: f16, B_ORDER: COLUMN_MAJOR}
  e4m3_bf16_rcr: {T: e4m3, OUT: bf16, B_ORDER: COLUMN_MAJOR}
  e5m2_bf16_rcr: {T: e5m2, OUT: bf16, B_ORDER: COLUMN_MAJOR}
  i8_i32_rcr: {T: i8, OUT: i32, SCALAR: i32, B_ORDER: COLUMN_MAJOR}
  u8_i32_rcr: {T: u8, OUT: i32, SCALAR: i32, B_ORDER: COLUMN_MAJOR}

tests:
  - {M: 19, N: 24, K: 48, lda: 1040, ldb: 288, ldc: 1040, alpha: 2, beta: -1}
  - {M: 5, N: 9, K: 7, lda: 7, ldb: 11, ldc: 9, alpha: 1, beta: 0}
