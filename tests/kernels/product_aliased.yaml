kernel: product_aliased
doc: A product whose result may be stored over its operand, again and again.
tiles: {BM: 32}
params:
  a: in f16[M, 64]
  b: in f16[64, 64]
  c: out f16[M, 64] aliases a
  M: dim
grid: {m: M by BM}
axes: {n: 64}
body:
  - for: trip in 3
    do:
      - c[m, n] = sum[k in 64 by 16](a[m, k] * b[n, k]) / 8
