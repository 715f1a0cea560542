kernel: invariant_records
doc: Records that end on a vector's boundary only for an even N, which must not choose the code.
types:
  item: {scale: f32, values: "f32[32]", shift: f32}
params:
  x: in item[N]
  y: out f32[N]
  N: dim
grid: {n: N by 4}
body:
  - y[n] = sum[k in 32 by 32](x[n].scale * x[n].values[k] + x[n].shift)
invariant: [N]
schedules: [{target: sm_80, warps: 1}, {warps: 4}]
tests: [{N: 5}, {N: 7}]
