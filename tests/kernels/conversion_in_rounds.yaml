kernel: conversion_in_rounds
doc: Two carried tiles share so few thread bits that a conversion must take its rounds by threads.

params:
  x: in f64[R, 16, 8, 8, 16]
  z: in f64[R, 16, 8, 8, 16]
  y: out f64[16, 8, 8, 16]
  R: dim

axes: {a: 16, b: 8, c: 8, d: 16}
body:
  - forward[a, b, c, d] = f64(0)
  - backward[a, b, c, d] = f64(1)
  - for: r in R
    do:
      - forward[a, b, c, d] += x[r, a, b, c, d]
      - backward[a, b, c, d] *= z[r, d, c, b, a]
  - y[a, b, c, d] = forward[a, b, c, d] - backward[a, b, c, d]

schedules:
  - {warps: 16}

tests:
  - {R: 2}
