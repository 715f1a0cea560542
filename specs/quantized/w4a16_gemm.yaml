kernel: w4a16_gemm
doc: >-
  y = x w^T on the tensor cores, for 4-bit weights as GPTQ and AWQ make them. Each group of 128 along K
  has a scale and a zero, and a weight is (code - zero) scale, rounded to the type of x. Two codes or
  zeros share a byte, the first in its low bits. For a few rows, blocks share out K.

define:
  T: f16
  GROUP: 128
  PARTS: where(M <= 64, max(1, min(K / 512, 4 * SMS / (ceil_div(M, BM) * ceil_div(N, BN)))), 1)
  SPAN: ceil_div(K, PARTS * 128) * 128
  if_split(length): where(PARTS == 1, 0, length)
  weight(n, k): T((codes[n, k] - zeros[k / GROUP, n]) * scales[k / GROUP, n])
tiles: {BM: 128, BN: 128, BK: 64}

params:
  x: in T[M, K]
  codes: in u4[N, K]
  zeros: in u4[K / GROUP, N]
  scales: in T[K / GROUP, N]
  y: out T[M, N]
  M, N, K: dim
require:
  - K % GROUP == 0 and N % 2 == 0

scratch:
  partial: f32[if_split(PARTS), M, N]

passes:
  multiply:
    grid: {m: M by BM, n: N by BN, part: PARTS}
    body:
      - total[m, n] = sum[k in part * SPAN..min(K, (part + 1) * SPAN) by BK](x[m, k] * weight(n, k))
      - if: PARTS == 1
        then:
          - y[m, n] = total[m, n]
        else:
          - partial[part, m, n] = total[m, n]
  add:
    grid: {n: N by 512, m: if_split(M)}
    body:
      - y[m, n] = sum[part in PARTS](partial[part, m, n])

variants:
  f16: {T: f16}
  bf16: {T: bf16}

schedules:
  - {when: M <= 64, BM: 16, BN: 64, BK: 128, warps: 4, stages: 4}
  - {target: sm_100f, BM: 256, BK: 128, warps: 8, stages: 2}
  - {target: sm_90a, when: M > 64, BM: 256, BK: 128, warps: 8, stages: 2}
  - {engine: mma, warps: 4, stages: 3}

reference:
  grid: {m: M by 16, n: N by 16}
  body:
    - y[m, n] = sum[k in K by 32](x[m, k] * weight(n, k))

tests:
  - {M: 3, N: 10, K: 1024}
  - {M: 70, N: 8, K: 128}
