kernel: rotate
include: [rope_scaled.yaml]

variants:
  adjacent:
    member(i, j): 2 * i + j
  neox:
    member(i, j): i + j * (ROTATED / 2)
