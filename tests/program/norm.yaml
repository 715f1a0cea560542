# It stores under a branch, of which one arm reduces again. In place, `picked` is read from a part
# of the row that another block stores to.
kernel: norm
tiles: {WIDTH: 1024}
params:
  x: in f32[ROWS, N]
  y: out f32[ROWS, N] aliases x
  sizes: out f32[ROWS]
  ROWS, N: dim
grid: {r: ROWS}
body:
  - picked = where(PICKS, x[r, N - 1], 0)
  - size = sqrt(sum[i in N by WIDTH](x[r, i] * x[r, i]))
  - sizes[r] = size + picked
  - if: r % 2 == 0
    then:
      - scale = 1 / size
      - for: i in N by WIDTH
        do:
          - y[r, i] = x[r, i] * scale
    else:
      - least = min[i in N by 256](f64(x[r, i]))
      - for: i in N by 256
        do:
          - y[r, i] = x[r, i] - least
variants:
  plain: {PICKS: false}
  picking: {PICKS: true}
tests:
  - {ROWS: 3, N: 100}
  - {ROWS: 2, N: 4100}
