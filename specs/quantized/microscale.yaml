kernel: microscale
doc: >-
  Quantises gain * x to mxfp8, mxfp4 or nvfp4, with row-major scales. A run's scale is its largest magnitude
  over the largest code, which e8m0 rounds up. For nvfp4, choose the gain that brings all of x within 2688.
include: [../parts/microscaled_rows.yaml]
define:
  stored_scale: scales[m, run]
params:
  x: in bf16[M, K]
  codes: out CODE[M, K]
  scales: out SCALE[M, K / RUN]
  M, K: dim
  gain: f32
