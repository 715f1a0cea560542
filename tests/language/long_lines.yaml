kernel: long_lines
doc: Scans and sorts along either axis of a tile, across lanes and warps, with ragged ends.
params:
  x: in T[M, N]
  down, across, sorted: out WIDE[M, N]
  order: out i64[M, N]
  M, N: dim
grid: {n: N by 256, m: M by 8}
body:
  - down[m, n] = cummin[m](x[m, n]) + sort[m](x[m, n])
  - across[m, n] = scan[n](x[m, n] > 0, x[m, n])
  - sorted[m, n] = sort[n](x[m, n])
  - order[m, n] = argsort[n](x[m, n])
variants:
  i8: {T: i8, WIDE: i32}
  f16: {T: f16, WIDE: f32}
  f64: {T: f64, WIDE: f64}
schedules:
  - {when: M > 8, warps: 16}
  - {warps: 4}
tests:
  - {M: 9, N: 300}
  - {M: 3, N: 257}
