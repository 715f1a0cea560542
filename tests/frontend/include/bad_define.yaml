define:
  inner(value): value + missing
  outer(value): 2 * inner(value)
