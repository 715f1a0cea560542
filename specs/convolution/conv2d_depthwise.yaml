kernel: conv2d_depthwise
doc: Convolves each channel with its own filter. The tensors lie as NHWC, RSC and NPQC.
include: [../parts/convolution.yaml]

tiles: {PIXELS: 32, CHANNELS: 64}

params:
  x: in T[N, H, W, C]
  w: in T[R, S, C]
  y: out T[N, P, Q, C]
  N, H, W, C, R, S: dim
  stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w: dim

grid: {c: C by CHANNELS, pixel: N * P * Q by PIXELS}
body:
  - if: R == 3 and S == 3
    then:
      - total[pixel, c] = 0.0
      - for: tap in 9
        unroll: true
        do:
          - total[pixel, c] += tapped(tap / 3, tap % 3, c) * w[tap / 3, tap % 3, c]
      - y[n, p, q, c] = total[pixel, c]
    else:
      - y[n, p, q, c] = sum[r in R, s in S](tapped(r, s, c) * w[r, s, c])

variants:
  f32_nhwc: {T: f32}
  f16_nhwc: {T: f16}
  bf16_nhwc: {T: bf16}

schedules:
  - {when: R == 3 and S == 3, PIXELS: "where(T == f32, 32, 64)", warps: 4}
  - {warps: 4}

tests:
  - {N: 2, H: 5, W: 4, C: 8, R: 3, S: 3, stride_h: 1, stride_w: 1, pad_h: 1, pad_w: 1, dilation_h: 1, dilation_w: 1}
  - {N: 1, H: 7, W: 8, C: 3, R: 2, S: 3, stride_h: 2, stride_w: 3, pad_h: 0, pad_w: 2, dilation_h: 2, dilation_w: 1}
