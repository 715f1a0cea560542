kernel: unary
doc: A function of each element. Only scale and clamp use u and v. y may be x itself.
include: [elementwise.yaml, epilogues.yaml]

params:
  x: in T[N]
  y: out T[N] aliases x
  N: dim
  u, v: f32

grid: {i: N by WIDTH}
body:
  - y[i] = function(x[i])

variants:
  scale:
    function(t): t * u + v
  clamp:
    function(t): max(u, min(t, v))
  sigmoid:
    function(t): 1 / (1 + exp(-t))
  relu: {function: relu}
  silu: {function: silu}
  gelu: {function: gelu}
  gelu_tanh: {function: gelu_tanh}
  tanh: {function: tanh}

tests:
  - {N: 40, u: -0.5, v: 0.25}
