kernel: hadamard
doc: Butterflies across registers, lanes and warps.
params:
  x: in f32[N]
  y: out f32[N]
  N: dim
grid: {i: N by 2048}
body:
  - t[i] = x[i]
  - for: stage in 11
    unroll: true
    do:
      - t[i] = t[i ^ 1 << stage] + where(i >> stage & 1 == 1, -t[i], t[i])
  - y[i] = t[i]
tests:
  - {N: 4, x: [1, 0, 2, 0], expect: {y: [3, 3, -1, -1]}}
  - {N: 4096}
