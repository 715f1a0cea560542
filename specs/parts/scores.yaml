# What the attention kernels with a soft cap, sinks and a log-sum-exp share. As in attention.yaml, a row's
# running maximum `top` is in units of log 2.
include: [online_softmax.yaml]

define:
  T: f16 # of q and o
  STORED: T # of k and v
  OPERAND: where(T == f32, STORED, T)
  CAPPED: false
  LOG2_E: 1.4426950408889634
  SCALE: scale # times a product of q and k, which gives a score
  GAIN: 1.0 # times v
  # The score, in units of log 2, is RATE times this.
  squashed(product): where(CAPPED, tanh(product * (SCALE / cap)), product)
  RATE: where(CAPPED, cap, SCALE) * LOG2_E
  clamped(value, low, high): max(low, min(i64(value), high))

  # A sink is one more score, whose value is 0.
  sink(head): where(given(sinks), sinks[head] * LOG2_E, -inf)
  whole(top, total, sunk): total * exp2(top - max(top, sunk)) + exp2(sunk - max(top, sunk))
  normalizer(top, total, sunk): where(total == 0, 0, GAIN * exp2(top - max(top, sunk)) / whole(top, total, sunk))
  log_sum_exp(top, total, sunk): (max(top, sunk) + log2(whole(top, total, sunk))) * 0.6931471805599453

require:
  - where(CAPPED, cap > 0, cap == 0)
