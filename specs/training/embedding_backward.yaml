kernel: embedding_backward
doc: >-
  Adds each row of dy to the row of dtable that its token names. A token outside the table adds nothing. The
  additions are atomic, so the last bits of a repeated token's row vary from launch to launch.
include: [../parts/elementwise.yaml]

params:
  dy: in T[ROWS, N]
  tokens: in i64[ROWS]
  dtable: inout f32[VOCABULARY, N]
  ROWS, VOCABULARY, N: dim

grid: {i: N by WIDTH, r: ROWS}
body:
  - atomic dtable[tokens[r], i] += dy[r, i] if tokens[r] >= 0 and tokens[r] < VOCABULARY

tests:
  - {ROWS: 5, VOCABULARY: 7, N: 72, tokens: [6, 0, 7, -1, 6]}
