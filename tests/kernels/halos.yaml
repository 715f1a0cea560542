# Overlapping loads share one box in shared memory, however the stencil is written.
kernel: halos
define: {T: f32, BX: 64, BY: 8}
params:
  image: in T[C, H, W]
  taps: in f32[C, 3, 5]
  result: out f32[H, W]
  C, H, W: dim
grid: {x: W by BX, y: H by BY}
body:
  - total[y, x] = 0.0
  - for: c in C
    do:
      - for: r in 3
        do:
          - total[y, x] += term
  - result[y, x] = total[y, x]
variants:
  summed:
    term: sum[s in 5](image[c, y + r - 1, x + s - 2] * taps[c, r, s])
  spelt_out:
    T: f16
    term: image[c, y + r, x - 9] - image[c, y + r, x] * image[c, y + r, x + 1]
  strided:
    T: u8
    BX: 32
    term: max[s in 7](f32(image[c, y - r, 2 * x + s]))
  tiled_taps:
    BY: 2
    term: sum[s in 5 by 8](image[c, y + r, x - s] * taps[c, r, s])
tests:
  - {C: 5, H: 19, W: 144}
  - {C: 2, H: 5, W: 67}
