define:
  square(value): value ** 2
