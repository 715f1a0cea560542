kernel: k
params:
  x: in f32[N]
  y: out f32[N]
  N: dim
grid: {i: N by 1024}
body:
  - y[i] = sqrt(x[i])
