kernel: range_wraps
doc: The distance between a range's ends does not fit in an i64, though the range has at most one tile.
params:
  y: out i64[1]
  e: in i64[2]
body:
  - y[0] = sum[k in e[0]..min(e[0] + 32, e[1]) by 32](1)
tests:
  - {e: [5, -9223372036854775807], expect: {y: [0]}}
  - {e: [-9223372036854775807, 9223372036854775807], expect: {y: [32]}}
  - {e: [5, 12], expect: {y: [7]}}
