# For products over GROUPS groups of rows that end at `ends`. Each group wastes less than one tile of BM rows, so
# their first tiles are far enough apart for all of them. A block finds the last group that starts by its
# `tile` in ROUNDS rounds, from a `step` of FIRST_STEP that is quartered in each. A round's three loads go together.

define:
  first_tile(g): ends[g - 1] / BM + g
  ROUNDS: 1 + i64(GROUPS > 4) + i64(GROUPS > 16) + i64(GROUPS > 64) + where(GROUPS > 256, 2, 0)
    + where(GROUPS > 4096, 26, 0)
  FIRST_STEP: i64(1) << 2 * (ROUNDS - 1)
  further(group, step): i64(group + step < GROUPS and first_tile(group + step) <= tile)
  searched(group, step): group + step * (further(group, step) + further(group, 2 * step) + further(group, 3 * step))
  first_row_of(group): ends[group - 1] + (tile - first_tile(group)) * BM
