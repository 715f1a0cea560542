kernel: few_registers
doc: The fewest registers that a schedule may ask for are too few for mma.
params:
  a: in f16[M, K]
  b: in f16[N, K]
  c: out f32[M, N]
  M, N, K: dim
grid: {m: M by 32, n: N by 32}
body:
  - c[m, n] = sum[k in K by 16](a[m, k] * b[n, k])
schedules:
  - {warps: 1, engine: ENGINE, registers: 24}
variants:
  mma: {ENGINE: mma}
  wmma: {ENGINE: wmma}
