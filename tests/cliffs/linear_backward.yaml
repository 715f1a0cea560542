kernel: linear_backward
doc: For y = x w^T + bias, gives dx and adds to dw and dbias.
define: {T: bf16}
tiles: {BM: 128, BN: 128, BK: 32}
params:
  dy: in T[M, N]
  x: in T[M, K]
  w: in T[N, K]
  dx: out T[M, K]
  dw: inout f32[N, K]
  dbias: inout f32[N]
  M, N, K: dim
require: [K >= 1]
passes:
  input:
    grid: {m: M by BM, k: K by BN}
    body:
      - dx[m, k] = sum[n in N by BK](dy[m, n] * w[n, k])
  weight:
    grid: {n: N by BM, k: K by BN}
    body:
      - acc[n, k] = 0.0
      - column[n] = 0.0
      - for: m in M by BK
        do:
          - acc[n, k] += sum[m](dy[m, n] * x[m, k])
          - column[n] += sum[m](dy[m, n])
      - dw[n, k] += acc[n, k]
      - if: first(k) == 0
        then:
          - dbias[n] += column[n]
schedules:
  - {target: sm_90a, BN: 256, BK: 64, warps: 8, stages: 3}
  - {warps: 4, stages: 3}
tests:
  - {M: 40, N: 24, K: 16}
