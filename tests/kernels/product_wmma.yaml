kernel: product_wmma
doc: An accumulator that wmma keeps as fragments through one loop, and takes afresh in another.
params:
  a, b: in f16[N, N]
  c: out f32[N, N]
  N: dim
grid: {m: N by 32, n: N by 32}
body:
  - t[m, n] = sum[k in N by 16](a[m, k] * b[n, k])
  - for: k in N by 16
    do:
      - t[m, n] = t[m, n] / 2 + sum[k](b[m, k] * a[n, k])
  - c[m, n] = t[m, n]
schedules:
  - {warps: 2, engine: wmma}
tests:
  - {N: 40}
