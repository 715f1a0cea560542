# A loop of products over records reads them from strips in shared memory, the last of them short.
kernel: product_of_records
types:
  weights: {d: f16, qs: "i8[32]"}
  inputs: {d: f32, qs: "i8[32]"}
params:
  w: in weights[N, BLOCKS]
  x: in inputs[M, BLOCKS]
  y: out f32[M, N]
  M, N, BLOCKS: dim
grid: {m: M by 64, n: N by 32}
axes: {k: 32}
body:
  - y[m, n] = sum[b in 1..BLOCKS](w[n, b].d * x[m, b].d * sum[k](x[m, b].qs[k] * w[n, b].qs[k]))
tests:
  - {M: 70, N: 33, BLOCKS: 23}
  - {M: 3, N: 5, BLOCKS: 2}
