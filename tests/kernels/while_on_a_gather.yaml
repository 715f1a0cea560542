kernel: while_on_a_gather
doc: A loop with barriers, steered by one element of a short tile of which each warp has a copy.
params:
  x: in f16[N, M]
  w: in f16[N]
  y: out f32[M]
  M, N: dim
grid: {m: M by 4}
body:
  - total[m] = 0.0
  - for: n in N by 256
    while: total[last(m)] < 1000
    do:
      - for: k in 3 by 4
        do:
          - total[m] += sum[k](f16(w[k] + x[k, k]) * f16(x[m, k] + x[m, k + 1])) if w[m] < 0.25
      - total[m] += sum[n](x[n, m] * w[n])
  - y[m] = total[m]
tests:
  - {M: 6, N: 600}
