kernel: plain_powers
doc: The constant exponents that pow takes by products and roots, with its special cases.
define:
  POWERS: [1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.5, -1.5]
params:
  x: in T[N]
  y: out T[10, N]
  N: dim
grid: {i: N by 64}
body:
  - for: p in 10
    unroll: true
    do:
      - y[p, i] = pow(x[i], POWERS[p])
variants:
  f32: {T: f32}
  f64: {T: f64}
tests:
  - {N: 500, x: "random(-20, 20)"}
  - N: 11
    x: [0, 1, -1, inf, -inf, nan, 1e-30, -1e-30, 1e30, 1e-19, 3e38]
