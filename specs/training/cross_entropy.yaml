kernel: cross_entropy
doc: >-
  Each row's loss, -log softmax(logits)[label], and scale times its gradient. A label outside the row, such as
  -100, gives a loss and a gradient of 0. dlogits may be logits itself.
include: [../parts/row.yaml, ../parts/limits.yaml]

params:
  logits: in T[ROWS, N]
  labels: in i64[ROWS]
  loss: out f32[ROWS]
  dlogits: out T[ROWS, N] aliases logits optional
  ROWS, N: dim
  scale: f32

grid: {r: ROWS}
body:
  - labelled = logits[r, labels[r]]
  - top = F32_LOWEST
  - total = 0.0
  - for: i in N by WIDTH
    do:
      - peak = max(top, max[i](logits[r, i]))
      - total = total * exp(top - peak) + sum[i](exp(logits[r, i] - peak))
      - top = peak
  - counted = labels[r] >= 0 and labels[r] < N
  - loss[r] = where(counted, top - labelled + log(total), 0)
  - if: given(dlogits)
    then:
      - for: i in N by WIDTH
        do:
          - dlogits[r, i] = where(counted,
              exp(logits[r, i] - top) * (scale / total) - where(i == labels[r], scale, 0), 0)

schedules:
  - {WIDTH: 16384, warps: 32, auto: true}

tests:
  - {ROWS: 3, N: 200, scale: 0.5, labels: [199, -100, 0]}
  - {ROWS: 1, N: 17000, scale: 1, labels: [16500]}
