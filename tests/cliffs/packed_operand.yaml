kernel: k
define: {W: i8, PER: 1}
params:
  x: in f16[M, K]
  codes: in W[N, K / PER]
  scales: in f16[N]
  y: out f16[M, N]
  M, N, K: dim
require: [K % 128 == 0]
grid: {m: M by 16, n: N by 64}
body:
  - y[m, n] = sum[k in K by 128](x[m, k] * weight)
variants:
  cast:
    weight: f16(codes[n, k])
  masked:
    weight: f16(codes[n, k] & 15)
  packed:
    W: u32
    PER: 8
    weight: f16(codes[n, k / 8] >> k % 8 * 4 & 15)
  halves:
    weight: f16(f16(bits(f16, u16(codes[n, k] & 15 | 0x6400)) - 1032) * scales[n])
schedules:
  - {warps: 4, stages: 4}
