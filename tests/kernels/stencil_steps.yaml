kernel: stencil_steps
doc: Each iteration reads what other threads stored in the one before.
params:
  u: inout f32[B, 2, 300]
  B, T: dim
grid: {b: B}
body:
  - for: t in T
    do:
      - for: i in 300 by 128
        do:
          - u[b, (t + 1) % 2, i] = (u[b, t % 2, i - 1] + u[b, t % 2, i + 1]) * 0.5
