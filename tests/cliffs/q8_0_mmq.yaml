kernel: q8_0_mmq
doc: GGML's Q8_0 weights times Q8_1 activations, on the integer tensor cores.
types:
  q8_0:
    d: f16
    qs: i8[32]
  q8_1:
    d: f16
    s: f16
    qs: i8[32]
tiles: {BM: 64, BN: 128}
params:
  w: in q8_0[N, BLOCKS]
  x: in q8_1[M, BLOCKS]
  y: out f32[M, N]
  M, N, BLOCKS: dim
grid: {m: M by BM, n: N by BN}
axes: {k: 32}
body:
  - y[m, n] = sum[b in BLOCKS](w[n, b].d * x[m, b].d * sum[k](x[m, b].qs[k] * w[n, b].qs[k]))
schedules:
  - {warps: 8}
tests:
  - {M: 5, N: 9, BLOCKS: 3}
