kernel: far_empty_range
doc: A range that is always empty, though the distance between its ends may wrap.
params:
  shifts: in f32[3, 4, M]
  a: in f16[M, 4, 3]
  b: in f16[N, 3]
  c: out f32[M, N, 4, L]
  M, N, L, BACK: dim
  start: i64
grid: {m: M by 32, n: N by 4}
axes: {h: 4}
body:
  - for: l in L
    do:
      - c[m, n, h, l] = 1 + sum[k in max(start, 3)..-BACK by 4](a[(m + i32(shifts[k, h, m] * 8)) % (M + 1), h, k] * b[n, k])
tests:
  - {M: 1, N: 1, L: 1, BACK: 5, start: 9223372036854775807, expect: {c: [[[[1], [1], [1], [1]]]]}}
  - {M: 5, N: 5, L: 5, BACK: 5, start: 9223372036854775807}
