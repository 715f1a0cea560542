# The same as block_gemv.yaml, with x first rounded to 8 bits in runs of 32. A format gives
# PARTS_Q8 and part_dot_q8, which reads a word of 4 codes through codes_at, and a run's step and the sum of its
# rounded values through step_at and sum_at. Those two are f32: in f16, a sum of 32 can overflow.
include: [block_gemv.yaml]

define:
  PARTS: PARTS_Q8
  step_place(run): run # a format may reorder the steps, to have a part's side by side
  codes_at(s, i): codes[s, i]
  step_at(s, run): steps[s, run]
  sum_at(s, run): sums[s, run]
  element: x_at(s, run * 32 + word * 4 + byte)
  peak: max[word, byte](abs(element))
  # 127 / peak would overflow for a peak under 4e-37.
  code: i8(round(127 * divide(element, peak)))
  packed_codes: sum[byte]((code & 255) << 8 * byte)
  step: peak * (1 / 127.0)

scratch:
  codes: i32[BLOCKS, 64]
  steps, sums: f32[BLOCKS, 8]

passes:
  quantize:
    grid: {s: BLOCKS}
    axes: {run: 8, word: 8, byte: 4}
    body:
      - codes[s, run * 8 + word] = packed_codes
      - steps[s, step_place(run)] = step
      - sums[s, run] = step * sum[word, byte](code)
  multiply:
    grid: {n: N by BN}
    body:
      - y[n] = row_dot(part_dot_q8)
