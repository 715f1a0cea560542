kernel: by_hand
doc: Results that were worked out by hand, since the kernel and the evaluator share a front end.
define:
  T3: [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
  F: [0.1, inf, -1e-3]
  row(t, i): t[i, 1, 0]
params:
  x: in i32[N]
  y: out i64[12, 8]
  z: out f64[4]
  q: out u4[8]
  s: out i4[8]
  acc: inout u32[2]
  N: dim
axes: {j: 8}
body:
  - for: i in 2..N by 8
    do:
      - t[i] = x[i]
      - y[0, j] = t[j]
      - y[1, i - 2] = argsort[i](t[i])
      - y[2, i - 2] = cumsum[i](1)
      - y[3, i - 2] = scan[i](2, 1)
      - y[4, i - 2] = sort[i](t[i] > 2)
      - y[5, i - 2] = cummax[i](u8(t[i]))
  - y[6, j] = T3[j / 4, j / 2 % 2, j % 3] + row(T3, 1) * 100
  - y[7, j] = clz(u8(j)) * 100 + ctz(j)
  - y[8, j] = mulhi(i32(-j), 0x40000000) + popcount(i8(-j)) * 10
  - z[j] = F[j] * f64(1) if j < 4
  - q[j] = u4(f32(j) * 4 - 5)
  - s[j] = j * 3
  - old[j] = atomic acc[0] |= 1 << j if j == 3
  - y[9, j] = old[j]
  - n = 0
  - for: k in 100
    while: n < 7
    unroll: true
    do:
      - n += k
  - y[10, j] = n
  - w = atomic acc[1] ^= 5
  - y[11, j] = w + sign(j - 2)
tests:
  - N: 6
    x: [9, 9, 3, -1, 3, 0]
    acc: [2, 6]
    y: random(0, 1)
    expect:
      y:
        - [0, 0, 3, -1, 3, 0, 0, 0]
        - [3, 5, 2, 4, 0, 0, 0, 0]
        - [1, 2, 3, 4, 0, 0, 0, 0]
        - [1, 3, 7, 15, 0, 0, 0, 0]
        - [0, 0, 1, 1, 0, 0, 0, 0]
        - [3, 255, 255, 255, 0, 0, 0, 0]
        - [701, 702, 700, 703, 706, 700, 707, 708]
        - [3264, 3100, 3001, 3000, 2902, 2900, 2901, 2900]
        - [0, 319, 309, 309, 299, 308, 298, 298]
        - [0, 0, 0, 2, 0, 0, 0, 0]
        - [10, 10, 10, 10, 10, 10, 10, 10]
        - [5, 5, 6, 7, 7, 7, 7, 7]
      z: [0.1, inf, -1e-3, 0]
      q: [0, 0, 3, 7, 11, 15, 15, 15]
      s: [0, 3, 6, -7, -4, -1, 2, 5]
      acc: [10, 3]
