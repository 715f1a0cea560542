# Attention for few queries. The ROWS queries and heads that share key head g share a block, so that the
# keys are read once. If that leaves the device idle, PARTS blocks share out the keys, and a second pass
# joins their results. A kernel gives the keys' range, products(n), value(n, d), and where row r goes.
include: [scores.yaml]

define:
  GROUP: H / G
  ROWS: GROUP
  h: g * GROUP + r
  O(d): o[b, h, d]
  LSE: lse[b, h]
  products(n, d): sum[d](OPERAND(q[b, h, d]) * OPERAND(key(n, d)))
  biased(score, n): score
  RESIDENT: 2 # blocks on a multiprocessor
  PARTS: max(1, min(MOST_KEYS / 128, RESIDENT * SMS / (B * G * ceil_div(ROWS, BR))))
  if_split(length): where(PARTS == 1, 0, length)
tiles: {BR: 16, BN: fitted_tile(64)}

scratch:
  tops, totals: f32[B, G, if_split(ROWS), PARTS]
  sums: f32[B, G, if_split(ROWS), PARTS, D]

passes:
  attend:
    grid: {r: ROWS by BR, g: G, part: PARTS, b: B}
    axes: {d: D}
    body:
      - low = KEYS_FROM
      - high = KEYS_TO
      - span = ceil_div(max(0, high - low), PARTS * 64) * 64
      - top[r] = F32_LOWEST
      - total[r] = 0.0
      - acc[r, d] = 0.0
      - for: n in low + part * span..min(high, low + (part + 1) * span) by BN
        do:
          - s[r, n] = biased(RATE * squashed(products(n, d)), n)
          - peak[r] = max(top[r], max[n](s[r, n]))
          - p[r, n] = exp2(s[r, n] - peak[r])
          - fade[r] = exp2(top[r] - peak[r])
          - total[r] = total[r] * fade[r] + sum[n](p[r, n])
          - acc[r, d] = acc[r, d] * fade[r] + sum[n](OPERAND(p[r, n]) * OPERAND(value(n, d)))
          - top[r] = peak[r]
      - if: PARTS == 1
        then:
          - O(d) = acc[r, d] * normalizer(top[r], total[r], sink(h))
          - LSE = log_sum_exp(top[r], total[r], sink(h))
        else:
          - tops[b, g, r, part] = top[r]
          - totals[b, g, r, part] = total[r]
          - sums[b, g, r, part, d] = acc[r, d]
  join:
    grid: {r: if_split(ROWS), g: G, b: B}
    axes: {d: D}
    body:
      - top = max[part in PARTS by 32](tops[b, g, r, part])
      - total = sum[part in PARTS by 32](exp2(tops[b, g, r, part] - top) * totals[b, g, r, part])
      - O(d) = normalizer(top, total, sink(h))
          * sum[part in PARTS by 8](exp2(tops[b, g, r, part] - top) * sums[b, g, r, part, d])
      - LSE = log_sum_exp(top, total, sink(h))

schedules:
  - {warps: 4, stages: 2}
