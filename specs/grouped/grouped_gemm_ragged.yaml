kernel: grouped_gemm_ragged
doc: >-
  For groups that vary in M, as in a mixture of experts. The rows of a from ends[g - 1] up to
  ends[g] are multiplied by b[g] transposed, and the first group starts at row 0. ends must not
  decrease, and a group may be empty. Rows of c after the last group are left as they are.
include: [grouped_gemm_uniform.yaml, ../parts/group_search.yaml]

define:
  GROUPS: G

params:
  a: in T[M, K]
  b: in T[G, N, K]
  ends: in i32[G]
  c: out OUT[M, N]
  G, M, N, K: dim

grid: {n: N by BN, tile: M / BM + G}
body:
  - group = 0
  - step = FIRST_STEP
  - for: level in ROUNDS
    do:
      - group = searched(group, step)
      - step /= 4
  - start = first_row_of(group)
  - for: m in start..min(start + BM, ends[group]) by BM
    do:
      - c[m, n] = sum[k in K by BK](a[m, k] * b[group, n, k])

schedules:
  - {when: M <= 64 * G, BM: 64, warps: 4, stages: 4}
  - {target: sm_100f, when: N > 128, BN: 256, DEPTH: 128, warps: 8, stages: 4}
  - {target: sm_90a, when: N > 128, BN: 256, DEPTH: 128, warps: 8, stages: 3}
  - {warps: 4, stages: 4}

reference:
  grid: {g: G, n: N by 32}
  body:
    - for: m in ends[g - 1]..ends[g] by 32
      do:
        - c[m, n] = sum[k in K by 64](a[m, k] * b[g, n, k])

tests:
  - {G: 4, M: 90, N: 16, K: 24, ends: [3, 3, 70, 88]}
  - {G: 2, M: 150, N: 8, K: 0, ends: [0, 150]}
