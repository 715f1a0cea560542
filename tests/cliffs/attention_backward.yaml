kernel: attention_backward
doc: The gradients of causal attention in three passes, without atomics.
define: {T: bf16, D: 64, LOG2E: 1.4426950408889634}
tiles: {OUTER: 128, INNER: 32}
params:
  q, k, v, o, d_o: in T[B, S, D]
  lse: in f32[B, S]
  dq, dk, dv: out T[B, S, D]
  B, S: dim
  scale: f32
scratch:
  delta: f32[B, S]
passes:
  prepare:
    grid: {m: S by 64, b: B}
    axes: {d: D}
    body:
      - delta[b, m] = sum[d](f32(o[b, m, d]) * d_o[b, m, d])
  keys:
    grid: {n: S by OUTER, b: B}
    axes: {d: D}
    body:
      - gk[n, d] = 0.0
      - gv[n, d] = 0.0
      - for: m in first(n)..S by INNER
        do:
          - s[n, m] = sum[d](k[b, n, d] * q[b, m, d])
          - p[n, m] = where(n <= m, exp2(s[n, m] * (scale * LOG2E) - lse[b, m] * LOG2E), 0)
          - gv[n, d] += sum[m](T(p[n, m]) * d_o[b, m, d])
          - dp[n, m] = sum[d](v[b, n, d] * d_o[b, m, d])
          - gk[n, d] += sum[m](T(p[n, m] * (dp[n, m] - delta[b, m])) * q[b, m, d])
      - dk[b, n, d] = gk[n, d] * scale
      - dv[b, n, d] = gv[n, d]
  queries:
    grid: {m: S by OUTER, b: B}
    axes: {d: D}
    body:
      - gq[m, d] = 0.0
      - for: n in last(m) + 1 by INNER
        do:
          - s[m, n] = sum[d](q[b, m, d] * k[b, n, d])
          - p[m, n] = where(n <= m, exp2(s[m, n] * (scale * LOG2E) - lse[b, m] * LOG2E), 0)
          - dp[m, n] = sum[d](d_o[b, m, d] * v[b, n, d])
          - gq[m, d] += sum[n](T(p[m, n] * (dp[m, n] - delta[b, m])) * k[b, n, d])
      - dq[b, m, d] = gq[m, d] * scale
schedules:
  - {warps: 4, stages: 3}
tests:
  - {B: 1, S: 70, scale: 0.125}
