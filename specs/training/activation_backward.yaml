kernel: activation_backward
doc: dx = dy times the slope of an activation at x. dx may be dy itself.
include: [../parts/elementwise.yaml, ../parts/slopes.yaml]

params:
  x, dy: in T[N]
  dx: out T[N] aliases dy
  N: dim

grid: {i: N by WIDTH}
body:
  - dx[i] = dy[i] * slope(tamed(x[i]))

variants:
  - relu: {slope: relu_slope}
    silu: {slope: silu_slope}
    gelu: {slope: gelu_slope}
    gelu_tanh: {slope: gelu_tanh_slope}
  - f32: {T: f32}
    f16: {T: f16}
    bf16: {T: bf16}

tests:
  - {N: 200, x: "random(-6, 6)"}
