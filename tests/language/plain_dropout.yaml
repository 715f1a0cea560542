kernel: plain_dropout
params:
  x: in f16[N]
  y: out f16[N]
  N: dim
  rate: f32
  seed: u64
grid: {i: N by 1024}
body:
  - keep[i] = f32(random_bits(seed, 0, i) >> 8) * 5.9604644775390625e-8 >= rate
  - y[i] = where(keep[i], x[i] * (1 / (1 - rate)), 0)
tests:
  - {N: 100, rate: 0.25, seed: 1}
