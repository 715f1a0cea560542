kernel: reduce
doc: >-
  The sum, maximum or minimum of N elements, over the whole device. Floats give an f32, and integers wrap. Over
  nothing it gives 0, the type's lowest and its highest.
include: [../parts/spans.yaml]

define:
  T: f32
  summed(t, low, high): sum[i in low..high by WIDTH](t[i])
  highest(t, low, high): max[i in low..high by WIDTH](t[i])
  lowest(t, low, high): min[i in low..high by WIDTH](t[i])

params:
  x: in T[N]
  result: out ACCUMULATOR[1]
  N: dim

scratch:
  partial: ACCUMULATOR[PARTS]

passes:
  spans:
    grid: {part: PARTS}
    body:
      - partial[part] = reduced(x, FROM, TO)
  join:
    body:
      - result[0] = reduced(partial, 0, PARTS)

variants:
  - sum: {reduced: summed}
    max: {reduced: highest}
    min: {reduced: lowest}
  - f32: {T: f32}
    bf16: {T: bf16}
    i32: {T: i32}

reference:
  body:
    - result[0] = reduced(x, 0, N)

tests:
  - {N: 5000}
