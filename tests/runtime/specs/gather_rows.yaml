kernel: gather_rows
doc: Has the params whose memory is not simply a tensor, and a schedule that turns on the device.
tiles: {WIDTH: 32}

params:
  rows: in i32[A] -> [N]
  bias: in i32[N] optional
  y: out i32[A, N] strides [pitch, 1] optional
  facts: out i32[3]
  A, N, pitch: dim

passes:
  add:
    grid: {i: N by WIDTH, g: A}
    body:
      - y[g, i] = rows[g, i] + bias[i]
  tell:
    body:
      - facts[0] = SMS
      - facts[1] = given(bias)
      - facts[2] = WIDTH

schedules:
  - {when: A > SMS, WIDTH: 64}
  - {warps: 1}
