kernel: own_names
doc: A spec's own names win over those of the format.
define:
  cumsum(v): v + 1
  SMS: 3
  u4: i32
  sign(v): v * 2
  e8m0: 2
params:
  sort: in f32[N]
  given: out f32[N]
  shared: out u4[N]
  optional: in f32[N]
  N: dim
  print: f32
grid: {scan: N by 64}
body:
  - assert = sign(print) + SMS + e8m0
  - while[scan] = cumsum(sort[scan]) + assert
  - max = 1.0
  - max += 2
  - given[scan] = while[scan] + optional[scan] + max
  - shared[scan] = u4(while[scan])
tests:
  - {N: 2, print: 1, sort: [0, 1], optional: [0, 0], expect: {given: [11, 12], shared: [8, 9]}}
