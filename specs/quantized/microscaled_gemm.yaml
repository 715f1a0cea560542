kernel: microscaled_gemm
doc: >-
  c = alpha a b^T in mxfp8, mxfp4 or nvfp4, with row-major scales. Blackwell multiplies the codes as they
  are, and other devices widen them.
include: [../parts/microscaled_product.yaml]
define:
  a_scale: a_scales[m, k / RUN]
  b_scale: b_scales[n, k / RUN]
params:
  a: in CODE[M, K]
  a_scales: in SCALE[M, K / RUN]
  b: in CODE[N, K]
  b_scales: in SCALE[N, K / RUN]
  c: out bf16[M, N]
  M, N, K: dim
  alpha: f32
