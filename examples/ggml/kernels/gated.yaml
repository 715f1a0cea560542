kernel: gated
doc: An activation of gate, times up. Only the clipped SwiGLU of gpt-oss uses alpha and limit.
include: [elementwise.yaml, epilogues.yaml]

params:
  gate: in T[ROWS, N] strides [gate_pitch, 1]
  up: in T[ROWS, N] strides [up_pitch, 1]
  y: out T[ROWS, N] strides [y_pitch, 1]
  ROWS, N, gate_pitch, up_pitch, y_pitch: dim
  alpha, limit: f32

grid: {i: N by WIDTH, r: ROWS}
body:
  - y[r, i] = function(gate[r, i], up[r, i])

variants:
  relu:
    function(g, u): relu(g) * u
  silu:
    function(g, u): silu(g) * u
  gelu:
    function(g, u): gelu(g) * u
  gelu_tanh:
    function(g, u): gelu_tanh(g) * u
  clipped:
    function(g, u): min(g, limit) / (1 + exp(-alpha * min(g, limit))) * (max(-limit, min(u, limit)) + 1)

tests:
  - {ROWS: 2, N: 40, gate_pitch: 80, up_pitch: 80, y_pitch: 40, alpha: 1.7, limit: 0.5}
