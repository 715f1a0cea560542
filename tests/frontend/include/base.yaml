# A valid kernel with a tensor of each kind. Tests include it, and replace the keys that they try.
types:
  pair: {a: f16, b: i32}
  block:
    d: f16
    qs: u8[6]
    inner: pair[2, 3]
tiles: {WIDTH: 256}
params:
  x: in f32[N]
  y: inout f32[N]
  a: in f16[M, N]
  w: in block[N]
  v: inout block[N]
  flags: inout bool[N]
  bytes: inout u8[N]
  ints: inout i32[N]
  uints: inout u32[N]
  wide: inout u64[N]
  halves: inout f16[N]
  doubles: inout f64[N]
  M, N: dim
  alpha: f32
grid: {i: N by WIDTH, r: M}
axes: {d: 6}
body:
  - y[i] = x[i]
