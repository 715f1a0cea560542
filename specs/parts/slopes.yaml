# The derivatives of the activations in epilogues.yaml.

define:
  sigmoid(x): 1 / (1 + exp(-x))
  # Of x sigmoid(u), given x times the derivative of u.
  gated_slope(gate, lever): gate + lever * gate * (1 - gate)
  # Beyond this every slope is 0 or 1, and an infinity would make NaN.
  tamed(x): max(-100, min(f32(x), 100))

  relu_slope(x): where(x > 0, 1.0, 0.0)
  silu_slope(x): gated_slope(sigmoid(x), x)
  gelu_slope(x): 0.5 * (1 + erf(x * 0.7071067811865476)) + x * 0.3989422804014327 * exp(-0.5 * x * x)
  gelu_tanh_slope(x): gated_slope(sigmoid(1.5957691216057308 * x * (1 + 0.044715 * x * x)),
    1.5957691216057308 * x * (1 + 0.134145 * x * x))
