kernel: expert_route
doc: >-
  Each token's TOP experts by their logits, best first, with ties to the lowest. Their weights are the softmax
  over all E, or where renormalize is not 0, over the chosen ones.
include: [../parts/limits.yaml]

define:
  T: f32
  MOST_TOP: 16
tiles: {BT: 4, EXPERTS: 512}

params:
  logits: in T[TOKENS, E]
  experts: out i32[TOKENS, TOP]
  weights: out f32[TOKENS, TOP]
  TOKENS, E, TOP: dim
  renormalize: i32
require:
  - TOP <= E and TOP <= MOST_TOP

# Each choice is the best of those that rank below the one before.
grid: {t: TOKENS by BT}
axes: {j: MOST_TOP}
body:
  - peak[t] = max(F32_LOWEST, max[e in E by EXPERTS](logits[t, e]))
  - best[t] = inf
  - at[t] = -1
  - ids[t, j] = i32(0)
  - shares[t, j] = 0.0
  - for: choice in TOP
    do:
      - at[t] = argmax[e in E by EXPERTS](where(logits[t, e] < best[t] or (logits[t, e] == best[t] and e > at[t]),
          max(logits[t, e], F32_LOWEST), -inf))
      - best[t] = logits[t, at[t]]
      - ids[t, j] = at[t] if j == choice
      - shares[t, j] = exp(best[t] - peak[t]) if j == choice
  - total[t] = where(renormalize != 0, sum[j](shares[t, j]), sum[e in E by EXPERTS](exp(logits[t, e] - peak[t])))
  - experts[t, j] = ids[t, j] if j < TOP
  - weights[t, j] = where(total[t] == 0, 0, shares[t, j] / total[t]) if j < TOP

variants:
  f32: {T: f32}
  bf16: {T: bf16}

schedules:
  - {when: E <= 32, BT: 16, EXPERTS: 32, warps: 4}
  - {when: E <= 128, EXPERTS: 128, warps: 4, registers: 48}
  - {warps: 4}

tests:
  - {TOKENS: 5, E: 60, TOP: 4, renormalize: 0}
  - {TOKENS: 1, E: 4, TOP: 2, renormalize: 1, logits: [[1, 3, -inf, 3]],
     expect: {experts: [[1, 3]], weights: [[0.5, 0.5]]}}
