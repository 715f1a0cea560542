# Pieces to apply to a product before it is stored. Each is an expression, so they nest:
#
#     c[m, n] = quantize_i8(relu(add_bias(product(a, b), bias)), scale[n])
#
# Those that take a tensor use the axes m and n. For a second output, see reductions.yaml.
include: [limits.yaml]

define:
  linear_combination(alpha, x, beta, source): where(alpha == 0, 0, alpha * x) + where(beta == 0, 0, beta * source[m, n])
  add_bias(x, bias): x + bias[n]
  add_residual(x, residual): x + residual[m, n]

  # `tanh` is built in. F32_LOWEST makes the others 0 at -inf, and not NaN.
  relu(x): max(x, 0)
  gelu(x): 0.5 * max(x, F32_LOWEST) * (1 + erf(x * 0.7071067811865476))
  # gelu to within 3e-7, in under half the instructions. The polynomial is fitted to the logarithm of
  # the normal distribution's tail.
  normal_tail(a): exp2(-1 + a * (-1.1511221 + a * (-0.4590393 + a * (-0.053033132
    + a * (0.007828982 + a * (-0.0006916973 + a * 2.4221143e-05))))))
  gelu_f32(x): max(x, 0) - min(abs(x), 16) * normal_tail(min(abs(x), 16))
  gelu_tanh(x): max(x, F32_LOWEST) / (1 + exp(-1.5957691216057308 * x * (1 + 0.044715 * x * x)))
  silu(x): max(x, F32_LOWEST) / (1 + exp(-x))

  # These round to nearest even, and saturate.
  quantize_i8(x, scale): i8(round(x * scale))
  quantize_e4m3(x, scale): e4m3(x * scale)
