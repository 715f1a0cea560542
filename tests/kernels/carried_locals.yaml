kernel: carried_locals
doc: Locals that trade places on each iteration of a loop whose length is loaded.
tiles: {WIDTH: 32}
params:
  seed: in u32[N]
  trips: in u8[1]
  y: out u64[N]
  N: dim
grid: {i: N by WIDTH}
body:
  - a[i] = u64(seed[i])
  - b[i] = u64(1)
  - for: turn in trips[0]
    do:
      - old[i] = a[i]
      - a[i] = b[i]
      - b[i] += old[i]
  - y[i] = a[i]
tests:
  - {N: 1, seed: [0], trips: [90], expect: {y: [2880067194370816120]}}
  - {N: 50, trips: [7]}
