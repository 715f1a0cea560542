# GGML's Q6_K: 256 weights of 6 bits, offset by 32, with an 8-bit scale for each 16. A block is
# aligned to only 2 bytes, so its arrays of bytes are declared as pairs.
types:
  q6_k:
    ql: u16[64]
    qh: u16[32]
    scales: i8[16]
    d: f16

define:
  # Each half of a block is 4 runs of 32. The low bits of runs 0 and 1 are in the low nibbles of
  # its 16 words of ql, and those of runs 2 and 3 in the high ones. Each byte of qh has the top 2
  # bits of a weight from every run.
  q6_k_low(b, i): sum[h in 2 by 2](u32(b.ql[2 * i + h]) << 16 * h)
  q6_k_high(b, i): sum[h in 2 by 2](u32(b.qh[2 * i + h]) << 16 * h)
  # The low or `high` nibbles of a word of ql belong to weights from 4 times this on.
  q6_k_index(word, high): word / 16 * 32 + high * 16 + word % 16
  q6_k_scale(b, word, high): b.scales[word / 16 * 8 + high * 4 + word % 16 / 4]
  # The codes for word + i, in a byte each. `odd` is 1 in runs 1 and 3.
  q6_k_tops(b, word, odd): q6_k_high(b, word / 16 * 8 + word % 8) & u32(0x33333333) << odd * 2
  q6_k_place(tops, odd, high): where(high == 1, tops >> odd * 2, tops << 4 - odd * 2)
  q6_k_splice(high, low): (high ^ low) & 0x0f0f0f0f ^ high
  q6_k_codes(b, word, i, high): q6_k_splice(
    q6_k_place(q6_k_tops(b, word + i, word / 8 % 2), word / 8 % 2, high),
    q6_k_low(b, word + i) >> high * 4)

  # A part takes one word of ql, or four. A warp then covers four blocks at once, which are free of
  # bank conflicts only if it takes every second one of 8.
  BLOCK: q6_k
  AT_ONCE: min(128 / PARTS, 8)

  PARTS_F32: 32
  part_dot(b, s, part): b.d * sum[high in 2 by 2](q6_k_scale(b, part, high) * sum[j in 4 by 4](
    bit_field(q6_k_codes(b, part, 0, high), j * 8, 63, 32)
    * x_at(s, q6_k_index(part, high) * 4 + j)))

  # The share of the offset, four bytes of -32, is the same for every row of weights.
  PARTS_Q8: 8
  step_place(run): run / 4 * 4 + run % 2 * 2 + run / 2 % 2
  q6_k_offset(s, at): sum[i in 4 by 4](dot4(bits(i32, u32(0xe0e0e0e0)), codes_at(s, at + i)))
  q6_k_dot(b, s, word, high, at): sum[i in 4 by 4](where(i == 0, q6_k_offset(s, at), 0)
    + dot4(q6_k_codes(b, word, i, high), codes_at(s, at + i)))
  part_dot_q8(b, s, part): b.d * sum[high in 2 by 2](step_at(s, part / 2 * 2 + high)
    * (q6_k_scale(b, part * 4, high) * q6_k_dot(b, s, part * 4, high, q6_k_index(part * 4, high))))
