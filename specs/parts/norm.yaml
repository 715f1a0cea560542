# What the norms share. They work in f32, but a row whose squares are too large or too small for
# that is done again in f64.
include: [row.yaml]

define:
  fits_f32(mean_square): T == f16 or (mean_square >= 1e-30 and mean_square < inf)
  # With an eps of 0, a row that has no spread is not scaled by infinity.
  inverse_root(mean_square): where(mean_square == 0, 0, rsqrt(mean_square))
  SLOW_WIDTH: max(1, min(256, WIDTH / 4))
