# Row c of y is a row of x times the expert of choice c, for choices that expert_sort has grouped. Each row of
# x serves SHARING choices: all of a token's, or one. A kernel gives T, expert_product(row), and the
# column(k) of x that it takes as term k.
include: [expert_tiles.yaml]

define:
  CHOICES: ROWS * SHARING

scratch:
  rounded: T[ROWS, K]

before:
  round:
    grid: {k: K by 2048, r: ROWS}
    body:
      - rounded[r, k] = x[r, column(k)]

grid: {n: N by BN, tile: ROW_TILES}
axes: {e: MOST_EXPERTS}
body:
  - expert = EXPERT
  - start = first_row(expert)
  - for: m in start..min(start + BM, end_of(expert)) by BM
    do:
      - y[order[m], n] = expert_product(order[m] / SHARING)

tests:
  - {ROWS: 2, SHARING: 2, E: 3, N: 8, K: 256, ends: [1, 1, 4], order: [2, 0, 1, 3]}
