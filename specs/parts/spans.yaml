# For passes over N elements, which at most 1024 blocks share out in spans. What the spans add up to then
# fits one tile.

define:
  SPAN: ceil_div(N, 1024 * 4096) * 4096
  PARTS: ceil_div(N, SPAN)
  FROM: part * SPAN
  TO: min(N, FROM + SPAN)
  ACCUMULATOR: where(T == i32, i32, f32)
tiles: {WIDTH: 4096}

schedules:
  - {warps: 8}
