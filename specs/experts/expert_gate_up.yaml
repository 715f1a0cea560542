kernel: expert_gate_up
doc: >-
  Row m of y is silu(gate x) up x, for the token and the expert of choice order[m], as expert_sort gives them.
  Each expert's matrix is N rows of gate and then N of up. grouped_gemm_ragged takes y, with the same ends,
  through the experts' down projections.
include: [../parts/expert_tiles.yaml, ../parts/group_search.yaml, ../parts/epilogues.yaml]

define:
  T: f16
  CHOICES: TOKENS * TOP
  GROUPS: E
  # A search leaves a tile idle for each expert, which a few tokens cannot afford. But a producer warp can follow it.
  SEARCHES: BM > 16
tiles: {BM: 128, BN: 64, BK: 64}

params:
  x: in T[TOKENS, K]
  w: in T[E, 2, N, K]
  order: in i32[CHOICES]
  ends: in i32[E]
  y: out T[CHOICES, N]
  TOKENS, TOP, E, N, K: dim

grid: {n: N by BN, tile: "where(SEARCHES, CHOICES / BM + E, ROW_TILES)"}
axes: {e: MOST_EXPERTS}
body:
  - expert = where(SEARCHES, 0, EXPERT)
  - step = FIRST_STEP
  - for: level in where(SEARCHES, ROUNDS, 0)
    do:
      - expert = searched(expert, step)
      - step /= 4
  - start = where(SEARCHES, clamped_row(first_row_of(expert)), first_row(expert))
  - for: m in start..min(start + BM, end_of(expert)) by BM
    do:
      - gate[m, n] = 0.0
      - up[m, n] = 0.0
      - for: k in K by BK
        do:
          - gate[m, n] += sum[k](x[order[m] / TOP, k] * w[expert, 0, n, k])
          - up[m, n] += sum[k](x[order[m] / TOP, k] * w[expert, 1, n, k])
      - y[m, n] = silu(gate[m, n]) * up[m, n]

variants:
  f16: {T: f16}
  bf16: {T: bf16}

schedules:
  - {when: CHOICES <= 16 * E, BM: 16, BN: 32, BK: 128, warps: 4, stages: 4}
  - {target: sm_100f, BN: 128, warps: 8, stages: 4}
  - {target: sm_90a, BN: 128, warps: 8, stages: 4}
  - {warps: 8, stages: 3}

reference:
  grid: {n: N by 16, expert: E}
  body:
    - for: m in ends[expert - 1]..ends[expert] by 16
      do:
        - y[m, n] = silu(sum[k in K by 32](x[order[m] / TOP, k] * w[expert, 0, n, k]))
            * sum[k in K by 32](x[order[m] / TOP, k] * w[expert, 1, n, k])

tests:
  - {TOKENS: 10, TOP: 2, E: 3, N: 8, K: 40, ends: [17, 17, 20], order: "random(0, 20)"}
  - {TOKENS: 70, TOP: 2, E: 2, N: 8, K: 16, ends: [3, 139], order: "random(0, 140)"}
