# For kernels that give a row of N elements to each block. The compiler's schedules take the
# rows that fit in registers, and read each of those once.

define:
  T: f32
tiles: {WIDTH: 4096}

variants:
  f32: {T: f32}
  f16: {T: f16}
  bf16: {T: bf16}

schedules:
  - {WIDTH: 8192, warps: 16, auto: true}
