kernel: adamw
doc: >-
  Step number `step` of AdamW, counted from 1, on f32 weights and moments. The gradient is first multiplied by
  gradient_scale. rounded gets the new weights in the gradient's type, which a variant names.
include: [../parts/elementwise.yaml]

define:
  unbiased(moment, beta): moment * (1 / (1 - pow(beta, step)))

params:
  weights, mean, square: inout f32[N]
  gradient: in T[N]
  rounded: out T[N] optional
  N: dim
  rate, beta1, beta2, eps, decay, gradient_scale: f32
  step: i32
require:
  - step >= 1 and beta1 >= 0 and beta1 < 1 and beta2 >= 0 and beta2 < 1

grid: {i: N by WIDTH}
body:
  - g[i] = gradient[i] * gradient_scale
  - m[i] = beta1 * mean[i] + (1 - beta1) * g[i]
  - v[i] = beta2 * square[i] + (1 - beta2) * g[i] * g[i]
  - w[i] = weights[i] * (1 - rate * decay) - rate * unbiased(m[i], beta1) / (sqrt(unbiased(v[i], beta2)) + eps)
  - mean[i] = m[i]
  - square[i] = v[i]
  - weights[i] = w[i]
  - rounded[i] = w[i]

tests:
  - {N: 200, rate: 0.01, beta1: 0.9, beta2: 0.95, eps: 1e-8, decay: 0.1, gradient_scale: 0.5, step: 3,
     square: "random(0, 1)"}
