# An argmin over loops, whose tile is too large to carry. Whole numbers make ties, which the first wins.
kernel: nearest
params:
  points: in i8[M, K]
  centres: in i8[N, K]
  bias: in f32[N]
  nearest, least: out i32[M]
  M, N, K: dim
grid: {m: M by 128}
body:
  - nearest[m] = argmin[n in N by 128](floor(bias[n]) - sum[k in K by 32](points[m, k] * centres[n, k]))
  - least[m] = argmax[n in N by 128](points[m, 0] * bias[n])
tests:
  - {M: 70, N: 300, K: 32, points: "random(-2, 2)", centres: "random(-2, 2)"}
  - {M: 2, N: 0, K: 32, expect: {nearest: [-1, -1]}}
  - {M: 1, N: 3, K: 1, points: [[1]], centres: [[1], [1], [1]], bias: [1, nan, nan], expect: {nearest: [1], least: [1]}}
