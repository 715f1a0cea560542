kernel: copy
doc: Copies the elements of x to y in order, though their shapes may differ.

define:
  at(t, n0, n1, n2): t[i / (n0 * n1 * n2), i / (n0 * n1) % n2, i / n0 % n1, i % n0]
tiles: {WIDTH: 512}

params:
  x: in FROM[N3, N2, N1, N0] strides [x3, x2, x1, x0]
  y: out TO[M3, M2, M1, M0] strides [y3, y2, y1, y0]
  N0, N1, N2, N3, M0, M1, M2, M3, x0, x1, x2, x3, y0, y1, y2, y3: dim

grid: {i: N0 * N1 * N2 * N3 by WIDTH}
body:
  - at(y, M0, M1, M2) = at(x, N0, N1, N2)

variants:
  u16: {FROM: u16, TO: u16}
  u32: {FROM: u32, TO: u32}
  f32_f16: {FROM: f32, TO: f16}
  f16_f32: {FROM: f16, TO: f32}
  f32_bf16: {FROM: f32, TO: bf16}
  bf16_f32: {FROM: bf16, TO: f32}

schedules:
  - {warps: 4}

tests:
  - {N0: 2, N1: 3, N2: 2, N3: 2, M0: 6, M1: 4, M2: 1, M3: 1,
     x0: 3, x1: 1, x2: 6, x3: 12, y0: 1, y1: 8, y2: 32, y3: 32}
