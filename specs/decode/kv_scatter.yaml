kernel: kv_scatter
doc: >-
  Writes S new keys or values of each of B sequences into a cache with room for L, from position on.
  pitch is the distance in elements from one token of fresh to the next. What would fall past the
  end of the cache is dropped. A negative position means an idle sequence, and writes nothing.
include: [../parts/stored_types.yaml]

define:
  start: position
tiles: {WIDTH: 128, BH: 4}

params:
  fresh: in T[B, S, H, D] strides [S * pitch, pitch, D, 1]
  cache: out STORED[B, H, L, D]
  B, S, H, L, D, pitch: dim
  position: i32

grid: {d: D by WIDTH, h: H by BH, s: S, b: B}
body:
  - cache[b, h, start + s, d] = fresh[b, s, h, d] if start >= 0 and start + s < L

schedules:
  - {warps: 2}

tests:
  - {B: 2, S: 3, H: 2, L: 9, D: 80, pitch: 480, position: 7}
