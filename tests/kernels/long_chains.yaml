# Chains long enough for the compiler to cut: of tiles, of scalars fixed for the launch, and of
# conditions, at the top and inside a loop.
kernel: long_chains
define:
  once(v): (v ^ 0x35) * 3 + 1
  four(v): once(once(once(once(v))))
  sixteen(v): four(four(four(four(v))))
  many(v): sixteen(sixteen(sixteen(sixteen(v))))
params:
  x: in u32[N]
  y: inout u32[N]
  N: dim
grid: {i: N by 64}
body:
  - t[i] = many(x[i])
  - fixed = many(N)
  - odd[i] = (t[i] & 4) == 0
  - t[i] = many(t[i] + y[i])
  - fixed = many(fixed)
  - t[i] = many(t[i])
  - fixed = many(fixed)
  - for: trip in (fixed & 1) + 2
    do:
      - u[i] = many(t[i] + u32(trip))
      - u[i] = many(u[i]) if odd[i]
      - t[i] = many(u[i])
      - y[i] += u[i]
  - y[i] += t[i] + x[(fixed & 7) + i]
tests:
  - {N: 150}
