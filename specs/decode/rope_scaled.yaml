kernel: rope_scaled
doc: >-
  rope of each row at its own position, for long contexts. Pair i's frequency is divided by factors[i], as in
  Llama 3, and multiplied by interpolation. Where extrapolation is 1, as in YaRN, pairs up to ramp_low are not
  interpolated, and those from there to ramp_high only in part; where it is 0, all are. The turned elements are
  multiplied by magnitude. y may be x itself.
include: [rope.yaml]

define:
  ramp(i): max(0, min(1, (f32(i) - ramp_low) / max(0.001, ramp_high - ramp_low)))
  frequency(i): exp2(-2 * log2(f64(theta)) / ROTATED * i) / where(given(factors), factors[i], 1)
    * (interpolation + (1 - f64(interpolation)) * extrapolation * (1 - ramp(i)))
  at: f64(positions[r])

params:
  x: in T[ROWS, H, D] strides [x_row, x_head, 1]
  positions: in i32[ROWS]
  factors: in f32[ROTATED / 2] optional
  y: out T[ROWS, H, D] strides [row_pitch, head_pitch, 1] aliases x
  ROWS, H, D, ROTATED, x_row, x_head, row_pitch, head_pitch: dim
  theta, interpolation, extrapolation, ramp_low, ramp_high, magnitude: f32

grid: {h: H by BH, r: ROWS}
axes: {j: 2}
body:
  - for: i in ROTATED / 2 by PAIRS
    do:
      - y[r, h, member(i, j)] = magnitude * rotated(x[r, h, member(i, j)], angle(at, i))
  - for: d in ROTATED..D by PAIRS
    do:
      - y[r, h, d] = x[r, h, d]

# A block works out its angles once, for all of its heads.
schedules:
  - {when: H > 16, BH: 32, warps: "where(T == f32, 4, 2)"}
  - {warps: 2}

tests:
  - {ROWS: 2, H: 3, D: 80, ROTATED: 32, x_row: 288, x_head: 96, row_pitch: 288, head_pitch: 96, theta: 10000,
     interpolation: 0.25, extrapolation: 1, ramp_low: 3, ramp_high: 11, magnitude: 1.125,
     positions: [131072, 5], factors: "random(1, 8)"}
