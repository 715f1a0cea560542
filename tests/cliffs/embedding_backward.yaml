kernel: embedding_backward
doc: Adds each token's gradient to its row of the table with atomics, and sums the positions' over the batch.
params:
  dy: in bf16[B, S, C]
  token: in i32[B, S]
  dwte: inout T[V, C]
  dwpe: inout f32[S, C]
  B, S, C, V: dim
grid: {c: C by 1024, s: S}
body:
  - total[c] = 0.0
  - for: b in B
    do:
      - atomic dwte[token[b, s], c] += dy[b, s, c]
      - total[c] += dy[b, s, c]
  - dwpe[s, c] += total[c]
variants:
  f32: {T: f32}
  bf16: {T: bf16}
tests:
  - {B: 2, S: 3, C: 40, V: 4}
