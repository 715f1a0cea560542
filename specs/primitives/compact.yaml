kernel: compact
doc: >-
  Moves the elements of x whose flags are true to the front of y, in order, and counts them. The rest of y is
  left as it is.
include: [../parts/spans.yaml]

define:
  T: f32

params:
  x: in T[N]
  flags: in bool[N]
  y: out T[N]
  count: out i64[1]
  N: dim

scratch:
  totals: i64[PARTS]

passes:
  spans:
    grid: {part: PARTS}
    body:
      - totals[part] = sum[i in FROM..TO by WIDTH](flags[i])
  spread:
    grid: {part: "max(PARTS, 1)"}
    body:
      - kept = sum[earlier in part by 1024](totals[earlier])
      - for: i in FROM..TO by WIDTH
        do:
          - through[i] = cumsum[i](flags[i])
          - y[kept + through[i] - 1] = x[i] if flags[i]
          - kept += through[last(i)]
      - count[0] = kept if part >= PARTS - 1

variants:
  f32: {T: f32}
  i32: {T: i32}
  i64: {T: i64}

tests:
  - {N: 5000}
  - {N: 3, x: [4, 5, 6], flags: [1, 0, 1], y: [0, 0, 9], expect: {y: [4, 6, 9], count: [2]}}
