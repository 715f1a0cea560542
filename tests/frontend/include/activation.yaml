# Defines for a spec to replace.
define:
  activation(p): p
  EPSILON: 1e-6
body:
  - y[i] = activation(x[i]) + EPSILON
