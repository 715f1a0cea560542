# For products over the rows that expert_sort has grouped. Each expert wastes less than one tile of BM rows,
# so ROW_TILES always cover them. Along an axis e over the experts, a block finds whose its `tile` is.

define:
  MOST_EXPERTS: 512
  ROW_TILES: CHOICES / BM + min(E, CHOICES)
  clamped_row(row): max(0, min(i64(row), CHOICES))
  end_of(e): clamped_row(ends[e])
  tiles_of(e): where(e < E, ceil_div(ends[e] - ends[e - 1], BM), 0)
  EXPERT: sum[e](cumsum[e](tiles_of(e)) <= tile)
  first_row(expert): clamped_row(end_of(expert - 1) + (tile - sum[e](where(e < expert, tiles_of(e), 0))) * BM)

require:
  - E <= MOST_EXPERTS
