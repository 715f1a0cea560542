kernel: many_products
doc: More products than a launch has tensor maps for.
params:
  a0, b0: in f16[N, K]
  a1, b1: in f16[N, K]
  a2, b2: in f16[N, K]
  a3, b3: in f16[N, K]
  a4, b4: in f16[N, K]
  a5, b5: in f16[N, K]
  a6, b6: in f16[N, K]
  a7, b7: in f16[N, K]
  a8, b8: in f16[N, K]
  a9, b9: in f16[N, K]
  a10, b10: in f16[N, K]
  a11, b11: in f16[N, K]
  a12, b12: in f16[N, K]
  a13, b13: in f16[N, K]
  a14, b14: in f16[N, K]
  a15, b15: in f16[N, K]
  a16, b16: in f16[N, K]
  c: out f16[N, N]
  N, K: dim
grid: {m: N by 64, n: N by 8}
body:
  - t[m, n] = 0.0
  - t[m, n] += sum[k in K by 16](a0[m, k] * b0[n, k])
  - t[m, n] += sum[k in K by 16](a1[m, k] * b1[n, k])
  - t[m, n] += sum[k in K by 16](a2[m, k] * b2[n, k])
  - t[m, n] += sum[k in K by 16](a3[m, k] * b3[n, k])
  - t[m, n] += sum[k in K by 16](a4[m, k] * b4[n, k])
  - t[m, n] += sum[k in K by 16](a5[m, k] * b5[n, k])
  - t[m, n] += sum[k in K by 16](a6[m, k] * b6[n, k])
  - t[m, n] += sum[k in K by 16](a7[m, k] * b7[n, k])
  - t[m, n] += sum[k in K by 16](a8[m, k] * b8[n, k])
  - t[m, n] += sum[k in K by 16](a9[m, k] * b9[n, k])
  - t[m, n] += sum[k in K by 16](a10[m, k] * b10[n, k])
  - t[m, n] += sum[k in K by 16](a11[m, k] * b11[n, k])
  - t[m, n] += sum[k in K by 16](a12[m, k] * b12[n, k])
  - t[m, n] += sum[k in K by 16](a13[m, k] * b13[n, k])
  - t[m, n] += sum[k in K by 16](a14[m, k] * b14[n, k])
  - t[m, n] += sum[k in K by 16](a15[m, k] * b15[n, k])
  - t[m, n] += sum[k in K by 16](a16[m, k] * b16[n, k])
  - c[m, n] = t[m, n]
schedules: [{warps: 4, stages: 2}]
tests: [{N: 64, K: 32}]
