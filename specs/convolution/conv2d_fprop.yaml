kernel: conv2d_fprop
doc: >-
  Convolves N images of H by W pixels and C channels with K filters of R by S taps, as an implicit
  matrix product. Like cuDNN and PyTorch, it does not flip the filters. In nhwc variants the tensors
  lie as NHWC, KRSC and NPQK, and in nchw variants as NCHW, KCRS and NKPQ.
include: [../parts/convolution.yaml]

define:
  input_at(r, s, c): where(CHANNELS_LAST, tapped(r, s, c), tap_of(x_copy, r, s, c))
  term(r, s, c): input_at(r, s, c) * filter_at(k, r, s, c)
  # An image's few channels would leave most of a tile empty. So narrow, shallow tiles walk the taps
  # and the channels as one axis, and gather as many elements at a time as C allows.
  by_taps: sum[r in R, s in S, c in padded(C) by BK](term(r, s, c))
  as_one_axis: sum[t in R * S * padded(C) by BK](
    term(t / (S * padded(C)), t / padded(C) % S, t % padded(C)))

params:
  x: in T[N, H, W, C] strides [H * W * C, row_stride(C, W), pixel_stride(C), channel_stride(H, W)]
  w: in T[K, R, S, C] strides [R * S * C, row_stride(C, S), pixel_stride(C), channel_stride(R, S)]
  y: out T[N, P, Q, K] strides [P * Q * K, row_stride(K, Q), pixel_stride(K), channel_stride(P, Q)]
  N, H, W, C, K, R, S: dim
  stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w: dim

scratch:
  x_copy: T[if_copied(N), H, W, padded(C)]
  w_copy: T[if_copied(C), R, S, padded(K)]

before:
  copy_x:
    when: not CHANNELS_LAST
    grid: {i: H * W by 64, c: padded(C) by 64, image: N}
    body:
      - x_copy[image, i / W, i % W, c] = x[image, i / W, i % W, c]
  copy_w:
    when: not CHANNELS_LAST
    grid: {tap: C * R * S by 32, k: padded(K) by 64}
    body:
      - w_copy[tap_c, tap_r, tap_s, k] = w[k, tap_r, tap_s, tap_c]

grid: {k: K by BN, pixel: N * P * Q by BM}
body:
  - y[n, p, q, k] = where(BN <= 64 and DEPTH <= 64, as_one_axis, by_taps)

reference:
  grid: {k: K by BN, pixel: N * P * Q by BM}
  body:
    - y[n, p, q, k] = sum[r in R, s in S, c in C by BK](tapped(r, s, c) * w[k, r, s, c])

schedules:
  - {when: CHANNELS_LAST and C % 4 != 0, BM: 256, BN: 64, DEPTH: 32, warps: 8}
  - {when: CHANNELS_LAST and C % 8 == 4 and C < 64, BN: 64, warps: 4}
  - {when: C < 16, BN: 64, warps: 4}
  - {when: K <= 64 and BYTES == 2, BN: 64, DEPTH: 128, warps: 4, stages: 3}
  - {auto: true}
