# y = w x, for weights in blocks of 256. A format gives the record BLOCK, PARTS_F32 and
# part_dot(b, s, part): what one of that many parts of b adds, where b is a row's block s. A part is
# one thread's work, and reads the activations through x_at. A warp's iteration is AT_ONCE blocks of BN rows.

define:
  BLOCKS: K / 256
  PARTS: PARTS_F32
  AT_ONCE: 32 / PARTS
  x_at(s, i): x[s, i]
  # f32(word >> at & mask) - offset, without the slow conversion: the bits are set into the fraction
  # of a float that counts them as whole numbers.
  bit_field(word, at, mask, offset): inlay(word >> at / 16 * 16 & u32(mask << at % 16),
    u32(150 - at % 16 << 23), offset)
  inlay(field, base, offset): bits(f32, base | field) - (bits(f32, base) + offset)
  # Past an edge, reading the last row of w or block of x again is cheaper than a mask, and counts for nothing.
  within(i, count): min(i, count - 1)
  row_dot(dot): sum[s in BLOCKS by AT_ONCE, part in PARTS by PARTS](
    dot(w[within(n, N), s], within(s, BLOCKS), part))
  NOT_EMPTY: N >= 1 and K >= 256
tiles: {BN: 4}

params:
  w: in BLOCK[N, BLOCKS]
  x: in f32[BLOCKS, 256]
  y: out f32[N]
  N, K: dim
require:
  - K % 256 == 0

grid: {n: N by BN}
body:
  - y[n] = row_dot(part_dot)

schedules:
  - {when: NOT_EMPTY, warps: 1, stages: 2}
  - {warps: 1, stages: 2}

tests:
  - {N: 5, K: 768}
  - {N: 8, K: 2816}
