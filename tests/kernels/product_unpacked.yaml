# Operands that are unpacked and scaled two at a time, in their fragments, from staged words.
kernel: product_unpacked
define:
  T: f16
  W: u32
  PER: 8
  nibble: i32(codes[n, k / PER] >> k % PER * 4 & 15)
params:
  x: in T[M, K]
  codes: in W[N, K / PER]
  zeros: in u8[N, K / 32]
  scales: in T[N, K / 32]
  y: out f32[M, N]
  M, N, K: dim
require: [K % 32 == 0]
grid: {m: M by 16, n: N by 64}
body:
  - y[m, n] = sum[k in K by 128](x[m, k] * T(weight))
variants:
  offset:
    weight: (nibble - 8) * scales[n, k / 32]
  zero_point:
    T: bf16
    W: u8
    PER: 2
    weight: (nibble - (zeros[n, k / 32] & 15)) * scales[n, k / 32]
  signed_bytes:
    W: i8
    PER: 1
    weight: codes[n, k] * scales[n, k / 32]
  inlaid:
    weight: f16(bits(f16, u16(nibble | 0x6400)) - 1032) + scales[n, k / 32]
  fp8:
    W: e4m3
    PER: 1
    weight: codes[n, k]
schedules:
  - {warps: 4, stages: 3}
tests:
  - {M: 19, N: 70, K: 256}
  - {M: 3, N: 9, K: 160}
