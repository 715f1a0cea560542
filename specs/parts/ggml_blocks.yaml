# GGML's quantised blocks, just as a GGUF file holds them, behind one interface. A block is RUNS runs
# of 32 weights, a run is two halves, and a half is four words of four weights. Each format gives
#
#     codes(b, run, half, word)   four signed bytes
#     scale(b, run, half)         what multiplies them
#     minimum(b, run)             what is then taken off
#
# Codes that GGML stores with an offset are moved to the top of their bytes, where flipping the sign
# bit takes the offset off. The scale makes up for the shift.
include: [q4_k.yaml, q6_k.yaml]

types:
  q4_0:
    d: f16
    qs: u16[8]
  q5_0:
    d: f16
    qh: u16[2]
    qs: u16[8]
  q8_0:
    d: f16
    qs: u16[16]
  q5_k:
    dm: u32
    scales: u32[3]
    qh: u32[8]
    qs: u32[32]
  iq4_nl:
    d: f16
    qs: u16[8]
  mxfp4:
    e: u8
    qs: u8[16]

define:
  RUNS: where(BLOCK == q4_k or BLOCK == q5_k or BLOCK == q6_k, 8, 1)
  BLOCKS: K / (32 * RUNS)
  HAS_MINIMUM: BLOCK == q4_k or BLOCK == q5_k

  # Word i of an array, in a block that is aligned to only 2 bytes, or 1.
  pair_word(low, high): u32(low) | u32(high) << 16
  qs_word(b, i): pair_word(b.qs[2 * i], b.qs[2 * i + 1])
  mxfp4_word(b, i): pair_word(b.qs[4 * i] | b.qs[4 * i + 1] << 8, b.qs[4 * i + 2] | b.qs[4 * i + 3] << 8)
  # In the blocks of 32, the first half is the low nibbles, and the second the high ones.
  top_nibbles(b, half, word): qs_word(b, word) << 4 - half * 4 & 0xf0f0f0f0
  # Four nibbles are looked up at once, in the lower and the upper eight bytes of a table of four words.
  four_from(table, nibbles): byte_perm(byte_perm(table[0], table[1], nibbles),
    byte_perm(table[2], table[3], nibbles), nibbles >> 1 & 0x4444 | 0x3210)
  looked_up(table, nibbles, half): byte_perm(four_from(table, nibbles), four_from(table, nibbles >> 16),
    0x6420 + half * 0x1111)

  q4_0_codes(b, run, half, word): top_nibbles(b, half, word) ^ 0x80808080
  # The multiplication moves four neighbouring bits to the top of a byte each.
  q5_0_tops(b, half, word): (u32(b.qh[half]) >> word * 4 & 15) * 0x10204080 & 0x80808080
  q5_0_codes(b, run, half, word): (top_nibbles(b, half, word) >> 1 | q5_0_tops(b, half, word)) ^ 0x80808080
  q8_0_codes(b, run, half, word): qs_word(b, half * 4 + word)
  q4_k_codes(b, run, half, word): b.qs[run / 2 * 8 + half * 4 + word] >> run % 2 * 4 & 0x0f0f0f0f
  q5_k_codes(b, run, half, word): q4_k_codes(b, run, half, word)
    | (b.qh[half * 4 + word] >> run & 0x01010101) << 4
  ql_word(b, i): pair_word(b.ql[2 * i], b.ql[2 * i + 1])
  qh_word(b, i): pair_word(b.qh[2 * i], b.qh[2 * i + 1])
  q6_k_signed_codes(b, run, half, word): (
    (ql_word(b, run / 4 * 16 + run % 2 * 8 + half * 4 + word) >> run / 2 % 2 * 4 & 0x0f0f0f0f) << 2
    | qh_word(b, run / 4 * 8 + half * 4 + word) << 6 - run % 4 * 2 & 0xc0c0c0c0) ^ 0x80808080
  IQ4_NL_VALUES: [0xbfad9881, 0xf6eaddcf, 0x26190d01, 0x71594535]
  iq4_nl_codes(b, run, half, word): looked_up(IQ4_NL_VALUES, qs_word(b, word), half)
  MXFP4_DOUBLES: [0x03020100, 0x0c080604, 0xfdfeff00, 0xf4f8fafc]
  mxfp4_codes(b, run, half, word): looked_up(MXFP4_DOUBLES, mxfp4_word(b, word), half)
  codes_of: where(BLOCK == q4_0, q4_0_codes, where(BLOCK == q5_0, q5_0_codes,
    where(BLOCK == q8_0, q8_0_codes, where(BLOCK == q4_k, q4_k_codes,
    where(BLOCK == q5_k, q5_k_codes, where(BLOCK == q6_k, q6_k_signed_codes,
    where(BLOCK == iq4_nl, iq4_nl_codes, mxfp4_codes)))))))
  codes(b, run, half, word): bits(i32, codes_of(b, run, half, word))

  plain_scale(b, run, half): b.d * where(BLOCK == q4_0, 0.0625, where(BLOCK == q5_0, 0.125, 1.0))
  k_scale(b, run, half): q4_k_d(b) * q4_k_scale(b, run / 4, run % 4)
  q6_k_run_scale(b, run, half): b.d * 0.25 * b.scales[run * 2 + half]
  mxfp4_scale(b, run, half): bits(f32, u32(b.e) << 23) * 0.5
  scale: where(HAS_MINIMUM, k_scale, where(BLOCK == q6_k, q6_k_run_scale,
    where(BLOCK == mxfp4, mxfp4_scale, plain_scale)))

  k_minimum(b, run): q4_k_dmin(b) * q4_k_min(b, run / 4, run % 4)
  no_minimum(b, run): 0.0
  minimum: where(HAS_MINIMUM, k_minimum, no_minimum)

  # A code is set into the fraction of 2^23, which is quicker than a conversion.
  code_value(four, byte): bits(f32, byte_perm(four ^ 0x80808080, 0x4b000000, 0x7650 + byte)) - 8388736
  weight(b, run, half, word, byte): code_value(codes_of(b, run, half, word), byte) * scale(b, run, half)
    - minimum(b, run)

require:
  - K % (32 * RUNS) == 0

variants:
  q4_0: {BLOCK: q4_0}
  q5_0: {BLOCK: q5_0}
  q8_0: {BLOCK: q8_0}
  q4_k: {BLOCK: q4_k}
  q5_k: {BLOCK: q5_k}
  q6_k: {BLOCK: q6_k}
  iq4_nl: {BLOCK: iq4_nl}
  mxfp4: {BLOCK: mxfp4}
