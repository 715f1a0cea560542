# An operand whose rows lie in pages, each of which TMA loads as a box. Some pages are outside the cache.
kernel: product_of_pages
define:
  PAGE: 16
  row(n, d): cache[table[n / PAGE], n % PAGE, d]
  result: sum[d in D by 64](a[m, d] * row(n, d))
tiles: {BM: 64, BN: 64}
params:
  a: in f16[M, D]
  cache: in f16[PAGES, PAGE, D]
  flat: in f16[PAGES * PAGE, D]
  table: in i32[LISTED]
  c: out f32[M, N]
  M, N, D, PAGES, LISTED: dim
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = result
variants:
  free: {}
  flat: {PAGE: 8, "row(n, d)": "flat[table[n / PAGE] * PAGE + n % PAGE, d]"}
  summed: {result: "sum[d in 32..D by 64](a[m, d] * row(d, n))"}
schedules: [{warps: 4, stages: 3}]
tests:
  - {M: 70, N: 104, D: 136, PAGES: 5, LISTED: 12, table: "random(-1, 7)"}
