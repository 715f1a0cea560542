# Reductions over one range that share a loop, and those that look alike but must not.
kernel: merged_loops
define: {BM: 16}
tiles: {BN: 32}
params:
  x: in i32[M, N]
  y: inout i32[M, N]
  picks: in i32[M]
  r: out i32[8, N]
  M, N: dim
grid: {n: N by BN}
body:
  - total[n] = sum[m in M by BM](x[m, n] % 100)
  - r[0, n] = total[n]
  - r[1, n] = max[m in M by BM](x[m, n])
  - r[2, n] = min[m in M by BM](x[m, n] % 100 - total[n])
  # This one's subscript comes from what it carries.
  - at[n] = i32(0)
  - for: m in M by BM
    do:
      - at[n] = x[at[n], n] + max[m](x[m, n]) & 1
  - r[3, n] = at[n] + sum[m in M by BM](x[picks[m] % 5, n] & x[m, n] & 7)
  # These read a tensor that the pass writes: two before the store, and one after it.
  - before[n] = sum[m in M by BM](y[m, n] % 100) + max[m in M by BM](y[m, n] % 7)
  - y[0, n] = 1000
  - r[4, n] = before[n]
  - r[5, n] = max[m in M by BM](y[m, n] % 1001)
  - r[6, n] = i32(argmax[m in M by BM](x[m, n]))
  - r[7, n] = sum[m in 1..M by BM](x[m, n] % 100)
tests:
  - {M: 2, N: 1, x: [[3], [9]], y: [[4], [12]], picks: [1, 0],
     expect: {r: [[12], [9], [-9], [2], [21], [1000], [1], [9]]}}
  - {M: 70, N: 45}
