kernel: product_signs
doc: A complex product, in which one accumulator both adds and subtracts, on each engine.
params:
  ar, ai: in T[M, K]
  br, bi: in T[N, K]
  re, im: out f32[M, N]
  M, N, K: dim
grid: {m: M by 64, n: N by 64}
body:
  - x[m, n] = 0.0
  - y[m, n] = 0.0
  - for: k in K by 32
    do:
      - x[m, n] += sum[k](as(ar[m, k]) * as(br[n, k]) - as(ai[m, k]) * as(bi[n, k]))
      - y[m, n] -= 0.5 * sum[k](-as(ar[m, k]) * as(bi[n, k]) - as(ai[m, k]) * as(br[n, k]))
  - re[m, n] = x[m, n]
  - im[m, n] = y[m, n]
define:
  ENGINE: auto
  as(v): v
variants:
  f16: {T: f16}
  bf16_mma: {T: bf16, ENGINE: mma}
  f16_wmma: {T: f16, ENGINE: wmma}
  e4m3: {T: e4m3}
  tf32: {T: f32, as: tf32}
schedules:
  - {warps: 4, stages: 2, engine: ENGINE}
tests:
  - {M: 1, N: 1, K: 1, ar: [[1]], ai: [[2]], br: [[3]], bi: [[4]], expect: {re: [[-5]], im: [[5]]}}
  - {M: 65, N: 33, K: 96}
