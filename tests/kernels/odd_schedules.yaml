kernel: odd_schedules
doc: Tiles too small for their warps or too large, one stage deep or many, on each engine.
tiles: {BM: 16, BN: 16, BK: 16}
params:
  a: in f16[M, K]
  b: in f16[N, K]
  c: out f32[M, N]
  M, N, K, ROW: dim
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = sum[k in K by BK](a[m, k] * b[n, k])
schedules:
  - {when: ROW == 0, BM: 1, BN: 1, BK: 1, warps: 1}
  - {when: ROW == 1, warps: 16}
  - {when: ROW == 2, BM: 2, BN: 128, BK: 4, warps: 2, stages: 1}
  - {when: ROW == 3, BM: 64, BN: 8, BK: 64, warps: 1, stages: 5}
  - {when: ROW == 4, engine: direct, warps: 2}
  - {when: ROW == 5, engine: fma, BM: 32, warps: 32}
  - {engine: mma, BM: 32, warps: 2, stages: 2, band: 2}
tests:
  - {M: 70, N: 40, K: 48, ROW: 6}
