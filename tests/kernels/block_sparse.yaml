kernel: block_sparse
doc: Loops that skip some iterations still fetch ahead, keep a product in flight, or skew one.
tiles: {BM: 64}
params:
  q, k, v: in f16[S, 64]
  keep: in i32[ceil_div(S, 16)]
  o, plain: out f32[S, 64]
  S: dim
  alpha: f32
grid: {m: S by BM}
axes: {d: 64}
body:
  - acc[m, d] = 0.0
  - for: n in S by 64
    do:
      - if: keep[first(n) / 64] > 0
        then:
          - s[m, n] = where(n <= m + 40, sum[d](q[m, d] * k[n, d]), 0)
          - acc[m, d] += sum[n](f16(s[m, n]) * v[n, d])
  - o[m, d] = acc[m, d]
  - other[m, d] = 0.0
  - for: j in 64 by 16
    do:
      - if: keep[first(j) / 16] > 0
        then:
          - other[m, d] += alpha * sum[j](q[m, j] * k[j, d])
  - plain[m, d] = other[m, d]
variants:
  two: {STAGES: 2}
  four: {STAGES: 4}
schedules:
  - {warps: 4, stages: STAGES}
tests:
  - {S: 130, alpha: 2, keep: [0, 1, 1, 0, 0, 0, 0, 0, 0]}
  - {S: 390, alpha: 2}
