kernel: microscaled_gemm_atoms
doc: As microscaled_gemm, with the scales in atoms of 128 rows by 4, as cuBLAS takes them.
include: [../parts/microscaled_product.yaml]
define:
  a_scale: in_atoms(a_scales, m, k / RUN)
  b_scale: in_atoms(b_scales, n, k / RUN)
params:
  a: in CODE[M, K]
  a_scales: in SCALE[ceil_div(M, 128), ceil_div(K, 4 * RUN), 32, 4, 4]
  b: in CODE[N, K]
  b_scales: in SCALE[ceil_div(N, 128), ceil_div(K, 4 * RUN), 32, 4, 4]
  c: out bf16[M, N]
  M, N, K: dim
  alpha: f32
