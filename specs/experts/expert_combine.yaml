kernel: expert_combine
doc: >-
  Each token's weighted sum of its experts' results, which lie in z at the places that expert_sort gave. A
  place of -1 adds nothing.
include: [../parts/elementwise.yaml]

params:
  z: in T[TOKENS * TOP, N]
  places: in i32[TOKENS, TOP]
  weights: in f32[TOKENS, TOP]
  y: out T[TOKENS, N]
  TOKENS, TOP, N: dim

grid: {i: N by WIDTH, t: TOKENS}
body:
  - y[t, i] = sum[j in TOP by 2](weights[t, j] * z[places[t, j], i])

tests:
  - {TOKENS: 2, TOP: 3, N: 72, places: [[4, 0, -1], [1, 2, 3]]}
