# Neighbouring floats are added by one instruction.
kernel: vector_atomics
params:
  x: in T[ROWS, C]
  total: inout T[C]
  ROWS, C: dim
grid: {c: C by 1024, r: ROWS}
body:
  - atomic total[c] += x[r, c]
variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}
tests:
  - {ROWS: 2, C: 1032}
  - {ROWS: 2, C: 37}
