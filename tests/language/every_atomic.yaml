kernel: every_atomic
params:
  x: in T[N]
  extremes: inout T[3, 4]
  own: inout T[N]
  found: out T[N]
  N: dim
shared:
  most: T[4]
grid: {i: N by 128}
axes: {j: 4}
body:
  - most[j] = x[first(i)]
  - atomic most[i % 4] max= x[i]
  - atomic extremes[0, j] max= most[j]
  - atomic extremes[1, i % 4] min= x[i] if i % 3 != 0
  - atomic extremes[2, i % 4] max= where(i == 5, T(nan), x[i])
  - old[i] = atomic own[i] min= x[i] if i % 5 != 0
  - old[i] = atomic own[i] += old[i]
  - found[i] = old[i]
variants:
  f16: {T: f16}
  bf16: {T: bf16}
  f32: {T: f32}
  f64: {T: f64}
  i32: {T: i32}
  u64: {T: u64}
tests:
  - {N: 300}
