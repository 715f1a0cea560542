kernel: w4a16
doc: GPTQ-like, symmetric, groups of 128. `naive` is as one first writes it; `magic` sets nibbles into an f16.
define:
  nibble: codes[n, k / 8] >> (k % 8 * 4) & 15
  weight: f16((i32(nibble) - 8) * scales[n, k / 128])
tiles: {BM: 16, BN: 64, BK: 128}
params:
  x: in f16[M, K]
  codes: in u32[N, K / 8]
  scales: in f16[N, K / 128]
  y: out f16[M, N]
  M, N, K: dim
require:
  - K % 128 == 0
grid: {m: M by BM, n: N by BN}
body:
  - y[m, n] = sum[k in K by BK](x[m, k] * weight)
variants:
  naive: {}
  magic:
    weight: f16((bits(f16, u16(nibble | 0x6400)) - 1032) * scales[n, k / 128])
schedules:
  - {when: M <= 16, warps: 4, stages: 4}
  - {target: sm_90a, BM: 128, BN: 128, BK: 64, warps: 8, stages: 4}
  - {BM: 64, BN: 128, BK: 64, warps: 4, stages: 4}
tests:
  - {M: 20, N: 24, K: 256}
