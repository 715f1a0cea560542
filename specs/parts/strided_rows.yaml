# For norms over rows that lie at two strides, such as the heads of a fused projection. A block takes
# several short rows. gamma and beta may be null, for 1 and 0.
include: [norm.yaml]

define:
  gain(i): where(given(gamma), gamma[i], 1)
  all_fit(square): min[r](i32(fits_f32(square))) == 1
tiles: {BR: 1}

grid: {r: ROWS by BR, b: B}

schedules:
  - {when: N <= 128, BR: 8, WIDTH: 128, warps: 4}
  - {when: N <= 1024, WIDTH: 1024, warps: 4}
  - {when: N <= 4096, warps: 8, registers: 64}
  - {WIDTH: 8192, warps: 16}

tests:
  - {B: 2, ROWS: 3, N: 64, x_batch: 576, x_row: 64, y_batch: 192, y_row: 64, eps: 1e-6}
  - {B: 1, ROWS: 2, N: 200, x_batch: 0, x_row: 201, y_batch: 402, y_row: 201, eps: 1e-6}
