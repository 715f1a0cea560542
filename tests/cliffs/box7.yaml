kernel: box7
define:
  row(r): image[y + r, x - 3] + image[y + r, x - 2] + image[y + r, x - 1] + image[y + r, x + 0] + image[y + r, x + 1] + image[y + r, x + 2] + image[y + r, x + 3]
params:
  image: in f32[H, W]
  result: out f32[H, W]
  H, W: dim
grid: {x: W by 64, y: H by 16}
body:
  - result[y, x] = row(-3) + row(-2) + row(-1) + row(0) + row(1) + row(2) + row(3)
tests:
  - {H: 11, W: 20}
