kernel: butterflies
doc: A Walsh-Hadamard transform, a transpose and a reversal, by reading locals at other subscripts.
params:
  x: in f32[B, 32, 32]
  y: out f32[B, 32, 32]
  B: dim
grid: {b: B}
axes: {i: 32, j: 32}
body:
  - t[i, j] = x[b, i, j]
  - for: stage in 5
    unroll: true
    do:
      - t[i, j] = t[i, j ^ 1 << stage] + where(j >> stage & 1 == 1, -t[i, j], t[i, j])
  - y[b, i, j] = t[j, i] + t[31 - i, j]
reference:
  grid: {b: B, i: 32, j: 32}
  body:
    - y[b, i, j] = sum[k in 32](x[b, j, k] * (1 - popcount(i & k) % 2 * 2) +
        x[b, 31 - i, k] * (1 - popcount(j & k) % 2 * 2))
tests:
  - {B: 2}
