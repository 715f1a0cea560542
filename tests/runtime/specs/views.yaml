kernel: views
doc: Strided tensors, which may interleave or overlap.
params:
  x: in f32[M, N] strides [x_pitch, 1]
  y: out f32[M, N] strides [y_pitch, y_step]
  M, N, x_pitch, y_pitch, y_step: dim
grid: {n: N by 32, m: M}
body:
  - y[m, n] = x[m, n] + 1
