# The ends of f32.

define:
  # The least finite value. A maximum that starts here, and not at -inf, can be subtracted from
  # elements that are all -inf without making NaN.
  F32_LOWEST: -3.4028234663852886e38
