kernel: prefix_sum
doc: >-
  The running sum of N elements, over the whole device. Each sum includes its own element, unless exclusive is
  not 0. y may be x itself.
include: [../parts/spans.yaml]

define:
  T: f32

params:
  x: in T[N]
  y: out T[N] aliases x
  N: dim
  exclusive: i32

scratch:
  totals: T[PARTS]

passes:
  spans:
    grid: {part: PARTS}
    body:
      - totals[part] = sum[i in FROM..TO by WIDTH](x[i])
  spread:
    grid: {part: PARTS}
    body:
      - carry = sum[earlier in part by 1024](totals[earlier])
      - for: i in FROM..TO by WIDTH
        do:
          - through[i] = cumsum[i](x[i])
          - if: exclusive != 0
            then:
              - y[i] = carry + through[i - 1]
            else:
              - y[i] = carry + through[i]
          - carry += through[last(i)]

variants:
  f32: {T: f32}
  i32: {T: i32}

tests:
  - {N: 5000, exclusive: 0}
  - {N: 3, exclusive: 1, x: [4, 5, 6], expect: {y: [0, 4, 9]}}
