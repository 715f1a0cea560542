kernel: radix_sort
doc: >-
  Sorts N keys into rising order, stably, over the whole device. order gets the index that each came from. Floats
  go by their bits: -0 comes before 0, and a NaN at the end that its sign says.

# Each of four rounds sorts by one more byte. It counts each tile's digits, sums each digit's counts along the
# tiles, and moves the keys. A block first sorts its own tile, so that it writes each digit's keys side by side.
define:
  T: u32
  TILES: ceil_div(N, WIDTH)
  tile: first(i) / WIDTH
  flipped(word): word ^ where(T == u32, 0, where(T == f32 and word >> 31 == 1, u32(0xffffffff), 0x80000000))
  digit(key, round): i32(flipped(bits(u32, key)) >> 8 * round & 255)
  # An entry is a digit above a place in the tile, so that entries sort stably.
  entries(from, round): sort[i](digit(from[i], round) * WIDTH + i32(i - first(i)))
  source: first(i) + entry[i] % WIDTH
  target: bases[entry[i] / WIDTH] + (i - first(i))
  # Where a digit's keys go, less where they start in the sorted tile.
  elsewhere: through[bin, TILES - 1] - (through[bin, tile] - through[bin, tile - 1])
  BASE: cumsum[bin](elsewhere) - elsewhere + through[bin, tile - 1]
tiles: {WIDTH: 2048}

params:
  keys: in T[N]
  sorted: out T[N]
  order: out i32[N] optional
  N: dim
require:
  - N < 1 << 31

scratch:
  odd, even: T[N]
  odd_order, even_order: i32[N]
  through: i32[256, TILES]

passes:
  count_0:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    shared: {own: "i32[256]"}
    body:
      - own[bin] = 0
      - atomic own[digit(keys[i], 0)] += 1
      - through[bin, tile] = own[bin]
  sum_0:
    grid: {bin: 256}
    body:
      - for: t in TILES by WIDTH
        do:
          - through[bin, t] = through[bin, first(t) - 1] + cumsum[t](through[bin, t])
  move_0:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    body:
      - bases[bin] = BASE
      - entry[i] = entries(keys, 0)
      - odd[target] = keys[source]
      - odd_order[target] = source if given(order)
  count_1:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    shared: {own: "i32[256]"}
    body:
      - own[bin] = 0
      - atomic own[digit(odd[i], 1)] += 1
      - through[bin, tile] = own[bin]
  sum_1:
    grid: {bin: 256}
    body:
      - for: t in TILES by WIDTH
        do:
          - through[bin, t] = through[bin, first(t) - 1] + cumsum[t](through[bin, t])
  move_1:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    body:
      - bases[bin] = BASE
      - entry[i] = entries(odd, 1)
      - even[target] = odd[source]
      - even_order[target] = odd_order[source] if given(order)
  count_2:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    shared: {own: "i32[256]"}
    body:
      - own[bin] = 0
      - atomic own[digit(even[i], 2)] += 1
      - through[bin, tile] = own[bin]
  sum_2:
    grid: {bin: 256}
    body:
      - for: t in TILES by WIDTH
        do:
          - through[bin, t] = through[bin, first(t) - 1] + cumsum[t](through[bin, t])
  move_2:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    body:
      - bases[bin] = BASE
      - entry[i] = entries(even, 2)
      - odd[target] = even[source]
      - odd_order[target] = even_order[source] if given(order)
  count_3:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    shared: {own: "i32[256]"}
    body:
      - own[bin] = 0
      - atomic own[digit(odd[i], 3)] += 1
      - through[bin, tile] = own[bin]
  sum_3:
    grid: {bin: 256}
    body:
      - for: t in TILES by WIDTH
        do:
          - through[bin, t] = through[bin, first(t) - 1] + cumsum[t](through[bin, t])
  move_3:
    grid: {i: N by WIDTH}
    axes: {bin: 256}
    body:
      - bases[bin] = BASE
      - entry[i] = entries(odd, 3)
      - sorted[target] = odd[source]
      - order[target] = odd_order[source] if given(order)

variants:
  u32: {T: u32}
  i32: {T: i32}
  f32: {T: f32}

schedules:
  - {warps: 4, registers: 128}

tests:
  - {N: 4, keys: [70000, 3, 256, 3], expect: {sorted: [3, 3, 256, 70000], order: [1, 3, 2, 0]}}
