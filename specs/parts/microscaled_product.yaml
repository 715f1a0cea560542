# The including spec gives the params, and defines `a_scale` and `b_scale`.
include: [microscales.yaml]
tiles: {BM: 128, BN: 128, BK: 128}
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = alpha * sum[k in K by BK](a[m, k] * a_scale * b[n, k] * b_scale)
schedules:
  - {target: sm_100f, BN: 256, BK: 128 * PER_BYTE, warps: 8, stages: 3}
  - {target: sm_120f, BK: 128 * PER_BYTE, warps: 8, stages: 2}
  - {target: sm_90a, engine: wgmma, BN: 256, BK: 128, warps: 8, stages: 2}
  - {BN: 64 * PER_BYTE, warps: 8, stages: 2}
tests:
  - {M: 130, N: 24, K: 352, alpha: 0.5}
