kernel: conv2d_grouped
doc: >-
  conv2d_fprop in G groups: each K / G filters see their own C / G channels. The tensors lie as NHWC, KRSC and
  NPQK. For one channel in each group, use conv2d_depthwise.
include: [../parts/convolution.yaml]

params:
  x: in T[N, H, W, C]
  w: in T[K, R, S, C / G]
  y: out T[N, P, Q, K]
  N, H, W, C, K, R, S, G: dim
  stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w: dim
require:
  - G >= 1 and C % G == 0 and K % G == 0

grid: {k: K / G by BN, g: G, pixel: N * P * Q by BM}
body:
  - y[n, p, q, g * (K / G) + k] = sum[r in R, s in S, c in C / G by BK](
      tapped(r, s, g * (C / G) + c) * w[g * (K / G) + k, r, s, c])

variants:
  f16_nhwc: {T: f16}
  bf16_nhwc: {T: bf16}

schedules:
  - {when: C / G <= 16 and K / G <= 16, BN: 16, DEPTH: 32, warps: 4, stages: 4}
  - {when: K / G <= 32, BM: 256, BN: 32, warps: 4, stages: 4}
  - {BN: 64, warps: 4, stages: 4}

tests:
  - {N: 2, H: 5, W: 4, C: 16, K: 16, R: 3, S: 2, G: 2, stride_h: 1, stride_w: 1, pad_h: 1, pad_w: 0, dilation_h: 1, dilation_w: 2}
  - {N: 1, H: 5, W: 6, C: 9, K: 120, R: 2, S: 1, G: 3, stride_h: 2, stride_w: 3, pad_h: 0, pad_w: 2, dilation_h: 2, dilation_w: 1}
