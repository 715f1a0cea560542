kernel: add_chosen
doc: Adds to each row of x the row of biases that experts names. y may be x itself.
include: [walk.yaml]

define:
  N3: 1

params:
  x: in f32[N2, N1, N0] strides [x2, x1, 1]
  biases: in f32[E, N0] strides [bias_pitch, 1]
  experts: in i32[N2, N1] strides [expert_pitch, 1]
  y: out f32[N2, N1, N0] aliases x
  N0, N1, N2, E, x1, x2, bias_pitch, expert_pitch: dim

body:
  - y[i2, i1, i0] = x[i2, i1, i0] + biases[experts[i2, i1], i0]

tests:
  - {N0: 8, N1: 2, N2: 3, E: 4, x1: 8, x2: 16, bias_pitch: 8, expert_pitch: 4}
