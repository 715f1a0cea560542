kernel: filter9
doc: A 9 by 9 filter over an image, with zeros outside it.
tiles: {BX: 64, BY: 16}
params:
  image: in f32[H, W]
  taps: in f32[9, 9]
  result: out f32[H, W]
  H, W: dim
grid: {x: W by BX, y: H by BY}
body:
  - result[y, x] = sum[r in 9, s in 9](image[y + r - 4, x + s - 4] * taps[r, s])
tests:
  - {H: 11, W: 20}
