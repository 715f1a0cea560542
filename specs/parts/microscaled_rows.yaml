# The including spec gives the params, and defines `stored_scale`.
include: [microscales.yaml]
grid: {run: K / RUN by 64, m: M}
axes: {i: RUN}
body:
  - value[run, i] = x[m, run * RUN + i] * gain
  - scale[run] = SCALE(max[i](abs(value[run, i])) / LARGEST)
  - stored_scale = scale[run]
  - codes[m, run * RUN + i] = where(scale[run] > 0, divide(value[run, i], f32(scale[run])), 0)
tests:
  - {M: 3, K: 96, gain: 4}
