kernel: gemv
doc: y = w x, summed in f32.
include: [../parts/stored_types.yaml]

tiles: {BN: 8, BK: 512}

params:
  w: in STORED[N, K]
  x: in T[K]
  y: out T[N]
  N, K: dim

grid: {n: N by BN}
body:
  - y[n] = sum[k in K by BK](w[n, k] * x[k])

schedules:
  - {when: N <= 16 * SMS, BN: 2, BK: 2048, engine: direct, warps: 4, stages: 2}
  - {engine: direct, warps: 4, stages: 2}

tests:
  - {N: 43, K: 576}
  - {N: 2, K: 2, w: [[1, 2], [3, 4]], x: [5, 6], expect: {y: [17, 39]}}
