# Codes times scales, on the block-scaled instructions where there are any. Some e4m3 scales are
# negative, which those do not take.
kernel: block_scales
define:
  A: e2m1
  B: e2m1
  SCALE: e8m0
  RUN: 32
tiles: {BM: 128, BN: 128, BK: 128}
params:
  a: in A[M, K]
  b: in B[N, K]
  sa: in SCALE[M, K / RUN]
  sb: in SCALE[N, K / RUN]
  c: out f32[M, N]
  M, N, K, END: dim
require: [K % 32 == 0]
grid: {m: M by BM, n: N by BN}
body:
  - c[m, n] = sum[k in min(K, END) by BK](a[m, k] * sa[m, k / RUN] * b[n, k] * sb[n, k / RUN])
variants:
  mxfp8: {A: e4m3, B: e5m2}
  mxfp4: {}
  nvfp4: {SCALE: e4m3, RUN: 16}
  mixed: {A: e4m3}
  wide_scales: {A: i4, B: i8, SCALE: f16}
tests:
  - {M: 130, N: 16, K: 640, END: 640}
  - {M: 9, N: 24, K: 256, END: 160}
