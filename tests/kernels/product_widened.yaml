kernel: product_widened
doc: Factors of two types go to the tensor cores in a type that holds both.
params:
  a: in A[M, K]
  b: in B[N, K]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by 64, n: N by 64}
body:
  - c[m, n] = sum[k in K by 32](a[m, k] * weight(b[n, k]))
define:
  weight(w): w
variants:
  f16_i8: {A: f16, B: i8}
  bf16_e4m3: {A: bf16, B: e4m3}
  f16_bf16: {A: f16, B: bf16}
  f16_nibble:
    A: f16
    B: u8
    weight(w): (w & 15) - 8
schedules:
  - {warps: 4, engine: mma} # which warns if a product misses them
tests:
  - {M: 65, N: 33, K: 96}
