kernel: rmsnorm
doc: y = gamma x / sqrt(mean(x x) + eps). y may be x itself.
include: [../parts/norm.yaml]

params:
  x: in T[N]
  gamma: in T[N]
  y: out T[N] aliases x
  N: dim
  eps: f32

body:
  - square = sum[i in N by WIDTH](x[i] * x[i]) / N + eps
  - if: fits_f32(square)
    then:
      - for: i in N by WIDTH
        do:
          - y[i] = x[i] * inverse_root(square) * gamma[i]
    else:
      - wide_square = sum[i in N by SLOW_WIDTH](f64(x[i]) * x[i]) / N + eps
      - for: i in N by SLOW_WIDTH
        do:
          - y[i] = x[i] * inverse_root(wide_square) * gamma[i]

tests:
  - {N: 896, eps: 1e-6}
  - {N: 2, eps: 0, x: [3, -3], gamma: [2, 5], expect: {y: [2, -5]}}
