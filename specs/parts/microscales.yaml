# The formats whose codes share one scale for each run along a row. An atom is how the tensor cores
# and cuBLAS keep scales: 512 bytes, with four scales for each of 128 rows.
define:
  LARGEST: where(CODE == e2m1, 6, 448)
  PER_BYTE: where(CODE == e2m1, 2, 1)
  in_atoms(scales, row, run): scales[row / 128, run / 4, row % 32, row / 32 % 4, run % 4]
require:
  - K % 32 == 0
variants:
  mxfp8: {CODE: e4m3, SCALE: e8m0, RUN: 32}
  mxfp4: {CODE: e2m1, SCALE: e8m0, RUN: 32}
  nvfp4: {CODE: e2m1, SCALE: e4m3, RUN: 16}
