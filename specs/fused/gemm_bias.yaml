kernel: gemm_bias
doc: >-
  A linear layer: c = activation(a times b transposed + bias). gelu is the form with erf, to within 3e-7.
include: [../parts/product.yaml, ../parts/epilogues.yaml]

define:
  activation(x): x

params:
  a: in T[M, K]
  b: in T[N, K]
  bias: in OUT[N]
  c: out OUT[M, N]
  M, N, K: dim

grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = activation(add_bias(product_transposed(a, b), bias))

variants:
  f16: {T: f16}
  relu_f16: {T: f16, activation(x): relu(x)}
  gelu_f16: {T: f16, activation(x): gelu_f32(x)}
  silu_f16: {T: f16, activation(x): silu(x)}
  tanh_f16: {T: f16, activation(x): tanh(x)}
  bf16: {T: bf16}
  gelu_bf16: {T: bf16, activation(x): gelu_f32(x)}
  silu_bf16: {T: bf16, activation(x): silu(x)}

tests:
  - {M: 19, N: 24, K: 16}
