kernel: shared_operands
doc: Shared tensors of several kinds, whose shapes use tile sizes, as the factors of a product.
types:
  entry: {weight: f16, bias: f32}
tiles: {BM: 64, BK: 32}
params:
  a: in f16[M, K]
  b: in i4[64, K]
  c: out f32[M, 64]
  M, K: dim
shared:
  left: f16[BM, BK + 8]
  right: i4[64, BK]
  entries: entry[64]
grid: {m: M by BM}
axes: {n: 64}
body:
  - entries[n].weight = n
  - entries[n].bias = 1
  - acc[m, n] = 0.0
  - for: k in K by BK
    do:
      - left[m - first(m), k - first(k)] = a[m, k]
      - right[n, k - first(k)] = b[n, k]
      - acc[m, n] += sum[k](left[m - first(m), k - first(k)] * right[n, k - first(k)])
  - c[m, n] = acc[m, n] * entries[63 - n].weight + entries[n].bias
reference:
  grid: {m: M, n: 64}
  body:
    - c[m, n] = sum[k in K](a[m, k] * b[n, k]) * (63 - n) + 1
tests:
  - {M: 70, K: 80}
