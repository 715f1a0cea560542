kernel: masked_softmax
doc: >-
  The softmax of each row of scale x + mask, where the mask repeats over the matrices. Each head's sink is one
  more score. y may be x itself.
include: [limits.yaml]

define:
  score(i): x[i3, i2, i1, i] * scale + mask[i3 % M3, i2 % M2, i1, i]
tiles: {WIDTH: 4096}

params:
  x: in f32[N3, N2, N1, N0]
  mask: in MASK[M3, M2, N1, N0] strides [mask3, mask2, mask1, 1] optional
  sinks: in f32[N2] optional
  y: out f32[N3, N2, N1, N0] aliases x
  N0, N1, N2, N3, M2, M3, mask1, mask2, mask3: dim
  scale: f32

grid: {i1: N1, i2: N2, i3: N3}
body:
  - sink = where(given(sinks), sinks[i2], -inf)
  - peak = max(max(F32_LOWEST, sink), max[i in N0 by WIDTH](score(i)))
  - total = exp(sink - peak) + sum[i in N0 by WIDTH](exp(score(i) - peak))
  - for: i in N0 by WIDTH
    do:
      - y[i3, i2, i1, i] = exp(score(i) - peak) * where(total == 0, 0, 1 / total)

variants:
  f32: {MASK: f32}
  f16: {MASK: f16}

schedules:
  - {when: N0 <= 256, WIDTH: 256, warps: 1}
  - {warps: 8}

tests:
  - {N0: 40, N1: 2, N2: 2, N3: 1, M2: 1, M3: 1, mask1: 40, mask2: 80, mask3: 80, scale: 0.5}
