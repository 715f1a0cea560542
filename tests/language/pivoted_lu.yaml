kernel: pivoted_lu
define:
  D: 12
params:
  a: in f64[B, D, D]
  y: out f64[B, D, D]
  p: out i32[B, D]
  B: dim
grid: {b: B}
axes: {i: D, j: D}
body:
  - t[i, j] = a[b, i, j] + where(i == (j * 5) % D, 4, 0)
  - perm[i] = i32(i)
  - for: k in D
    do:
      - r = argmax[i](where(i >= k, abs(t[i, k]), -1))
      - t[i, j] = t[where(i == k, r, where(i == r, k, i)), j]
      - perm[i] = perm[where(i == k, r, where(i == r, k, i))]
      - t[i, j] /= t[k, k] if i > k and j == k
      - t[i, j] -= t[i, k] * t[k, j] if i > k and j > k
  - y[b, i, j] = t[i, j]
  - p[b, i] = perm[i]
tests:
  - {B: 2}
