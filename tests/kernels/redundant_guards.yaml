# Guards that every present position passes, beside those that the last one does not.
kernel: redundant_guards
params:
  x: in i32[N]
  y: out i32[6, N]
  N: dim
grid: {i: N by 32}
body:
  - y[0, i] = i32(i < N) + 2 * i32(i <= N - 1) + 4 * i32(i >= N) + 8 * i32(i > N - 1)
  - y[1, i] = i32(i < N - 1) + 2 * i32(i <= N - 2) + 4 * i32(i >= N - 1) + 8 * i32(i > N - 2)
  - y[2, i] = x[min(i, N - 1)] + x[i % N] + x[i32(i)]
  - y[3, i] = x[min(i, N - 2)] + x[i % max(N - 1, 1)]
  - y[4, i] = sum[j in -2..N by 8](i32(j % N))
  - y[5, i] = sum[j in first(i)..min(first(i) + 8, N - 1) by 8](x[j])
tests:
  - {N: 3, x: [1, 10, 100], expect: {y: [[3, 3, 3], [3, 3, 12], [3, 30, 300], [2, 20, 11], [6, 6, 6], [11, 11, 11]]}}
  - {N: 70}
