kernel: swiglu_backward
doc: The gradients of swiglu's gate and up. Each may be written over its own input.
include: [../parts/elementwise.yaml, ../parts/epilogues.yaml, ../parts/slopes.yaml]

params:
  gate, up, dy: in T[N]
  dgate: out T[N] aliases gate
  dup: out T[N] aliases up
  N: dim

grid: {i: N by WIDTH}
body:
  - opening[i] = gate[i]
  - dgate[i] = dy[i] * up[i] * silu_slope(tamed(opening[i]))
  - dup[i] = dy[i] * silu(opening[i])

tests:
  - {N: 200, gate: "random(-6, 6)"}
