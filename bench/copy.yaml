# What the row kernels' estimates are set against.
kernel: copy
params:
  x: in bf16[N]
  y: out bf16[N]
  N: dim
grid: {i: N by 4096}
body:
  - y[i] = x[i]
tests:
  - {N: 4104}
