kernel: pingpong
doc: Two warpgroups take alternate tiles, whose loops differ in length and may be empty.
params:
  a: in f16[M, K]
  b: in f16[N, K]
  bias: in f32[N]
  c: out f16[M, N]
  largest: out f32[M, ceil_div(N, 128)]
  M, N, K: dim
grid: {m: M by 64, n: N by 128}
body:
  - t[m, n] = sum[k in first(n) % 384..K by 64](a[m, k] * b[n, k]) + bias[n]
  - c[m, n] = max(t[m, n], 0)
  - largest[m, first(n) / 128] = max[n](t[m, n])
schedules:
  - {target: sm_90a, warps: 4, stages: 3, pingpong: true}
  - {warps: 4}
tests:
  - {M: 256, N: 512, K: 200}
  - {M: 300, N: 136, K: 72}
