kernel: product_in_place
doc: Squares a matrix in place, so copies of operands must not run ahead of the stores.
params:
  a: inout f16[B, 32, 32]
  B: dim
grid: {b: B}
axes: {m: 32, n: 32}
body:
  - for: trip in 3
    do:
      - a[b, m, n] = sum[k in 32 by 16](a[b, m, k] * a[b, k, n]) / 4
