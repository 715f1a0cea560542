kernel: transpose
doc: Transposes each of B matrices.

define:
  T: f32
tiles: {SIDE: 64}

params:
  x: in T[B, M, N]
  y: out T[B, N, M]
  B, M, N: dim

grid: {n: N by SIDE, m: M by SIDE, b: B}
body:
  - y[b, n, m] = x[b, m, n]

variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}
  u8: {T: u8, SIDE: 128}

schedules:
  - {warps: 8}

tests:
  - {B: 2, M: 16, N: 80}
