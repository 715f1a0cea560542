kernel: saxpy
params: {x: "in bf16[N]", y: "inout bf16[N]", N: dim, alpha: f32}
grid: {i: N by 1024}
body:
  - y[i] += alpha * x[i]
tests: [{N: 5, alpha: 2}]
