# A define of each kind, for the tests of typing.
define:
  T: f16
  D: 128
  EPS: 1e-6
  twice(p): p + p
  act: tanh
  row: a[r, i]
  apply(f, p): f(p)
  at(tensor, k): tensor[k]
  total(p, axis): sum[axis](p)
  shadow(x, N): x + N + sum[i in 4](i)
  scale(b): b.d
  ACC: where(T == f64, f64, f32)
