# A walk over the elements of a ggml tensor, whose extents N0 to N3 go from the innermost out. A block
# takes a run of one row, or several short rows.

tiles: {WIDTH: 1024, HEIGHT: 1}

grid: {i0: N0 by WIDTH, i1: N1 by HEIGHT, i2: N2, i3: N3}

schedules:
  - {when: N0 <= 1, WIDTH: 1, HEIGHT: 128, warps: 4}
  - {when: N0 <= 128, WIDTH: 128, HEIGHT: 4, warps: 4}
  - {warps: 4}
