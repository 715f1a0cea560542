kernel: positives
doc: Outputs that are stored in part and in whole, by a kernel that needs scratch and can be split.
params:
  x: in i32[N]
  reals: out f32[N]
  integers: out i32[N]
  all: out u8[N]
  N: dim
scratch:
  held: i32[N]
passes:
  hold:
    grid: {n: N by 32}
    body:
      - held[n] = x[n]
  store:
    grid: {n: N by 32}
    body:
      - reals[n] = f32(held[n]) if held[n] > 0
      - integers[n] = held[n] if held[n] > 0
      - all[n] = u8(held[n])
