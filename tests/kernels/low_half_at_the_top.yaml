kernel: low_half_at_the_top
doc: The low 32 bits of the last position are the highest i32.
params:
  x: in i32[2]
  y: out i32[2]
grid: {i: -2147483650..-2147483648}
body:
  - y[i + 2147483650] = x[i + 2147483650]
tests:
  - {x: [3, 4], expect: {y: [3, 4]}}
