kernel: binary
doc: y = a + b, or another operation, where b repeats to a's shape. y may be a itself.
include: [walk.yaml]

params:
  a: in f32[N3, N2, N1, N0] strides [a3, a2, a1, 1]
  b: in f32[B3, B2, B1, B0] strides [b3, b2, b1, 1]
  y: out f32[N3, N2, N1, N0] strides [y3, y2, y1, 1] aliases a
  N0, N1, N2, N3, B0, B1, B2, B3, a1, a2, a3, b1, b2, b3, y1, y2, y3: dim

body:
  - if: B0 == N0
    then:
      - y[i3, i2, i1, i0] = operation(a[i3, i2, i1, i0], b[i3 % B3, i2 % B2, i1 % B1, i0])
    else:
      - y[i3, i2, i1, i0] = operation(a[i3, i2, i1, i0], b[i3 % B3, i2 % B2, i1 % B1, i0 % B0])

variants:
  add:
    operation(u, v): u + v
  subtract:
    operation(u, v): u - v
  multiply:
    operation(u, v): u * v
  divide:
    operation(u, v): u / v

tests:
  - {N0: 8, N1: 4, N2: 2, N3: 1, B0: 8, B1: 2, B2: 1, B3: 1,
     a1: 8, a2: 32, a3: 64, b1: 8, b2: 16, b3: 16, y1: 8, y2: 32, y3: 64}
