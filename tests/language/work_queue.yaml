kernel: work_queue
doc: Each of as many blocks as the device has multiprocessors strides over the rows.
define:
  TAPS: [[0.25, 0.5, 0.25], [-1, 0, 1]]
params:
  x: in f32[ROWS, N]
  y: out f32[ROWS, 2, N]
  ROWS, N: dim
invariant: [ROWS]
grid: {worker: SMS}
axes: {f: 2}
body:
  - for: trip in ROWS
    while: trip * SMS + worker < ROWS
    do:
      - r = trip * SMS + worker
      - assert: r >= 0
      - for: i in N by 128
        do:
          - y[r, f, i] = sum[t in 3](TAPS[f, t] * x[r, i + t - 1])
tests:
  - {ROWS: 5, N: 200}
