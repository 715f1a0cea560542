kernel: attention_decode
doc: >-
  Attention of one new query in each of B sequences, to the keys from 0 through positions[b] in
  caches that kv_scatter fills. Blocks share out each sequence's keys, and a second pass joins
  their results. A negative position gives zeros, as do scores that are all -inf. A variant names
  the head size, the type of the caches, and that of q and o if it differs.
include: [../parts/online_softmax.yaml]

define:
  STORED: f16
  T: STORED
  GROUP: H / G
  PARTS: max(1, min(L / 128, 512 / (B * G)))
  h: g * GROUP + member
tiles: {BH: 16, BN: fitted_tile(64)}

params:
  q: in T[B, H, D] strides [q_batch, D, 1]
  k, v: in STORED[B, G, L, D]
  positions: in i32[B]
  o: out T[B, H, D]
  B, L, H, G, q_batch: dim
  scale: f32

scratch:
  tops, totals: f32[B, H, PARTS]
  sums: f32[B, H, PARTS, D]

passes:
  # The heads that share a key head share a block, so that the cache is read once.
  attend:
    grid: {member: GROUP by BH, part: PARTS, g: G, b: B}
    axes: {d: D}
    body:
      - length = max(0, min(L, i64(positions[b]) + 1))
      - span = ceil_div(length, PARTS * 64) * 64
      - top[member] = F32_LOWEST
      - total[member] = 0.0
      - acc[member, d] = 0.0
      - for: n in part * span..min(length, (part + 1) * span) by BN
        do:
          - s[member, n] = RATE * sum[d](q[b, h, d] * k[b, g, n, d])
          - peak[member] = max(top[member], max[n](s[member, n]))
          - p[member, n] = exp2(s[member, n] - peak[member])
          - fade[member] = exp2(top[member] - peak[member])
          - total[member] = total[member] * fade[member] + sum[n](p[member, n])
          - acc[member, d] = acc[member, d] * fade[member] + sum[n](T(p[member, n]) * v[b, g, n, d])
          - top[member] = peak[member]
      - tops[b, h, part] = top[member]
      - totals[b, h, part] = total[member]
      - sums[b, h, part, d] = acc[member, d]
  join:
    grid: {head: H, b: B}
    axes: {d: D}
    body:
      - peak = max[part in PARTS by 32](tops[b, head, part])
      - total = sum[part in PARTS by 32](exp2(tops[b, head, part] - peak) * totals[b, head, part])
      - acc[d] = sum[part in PARTS by 4](exp2(tops[b, head, part] - peak) * sums[b, head, part, d])
      - o[b, head, d] = where(peak == F32_LOWEST, 0, acc[d] / total)

variants:
  - d64: {D: 64}
    d80: {D: 80}
    d128: {D: 128}
  - f16: {STORED: f16}
    bf16: {STORED: bf16}
    f16_f32: {STORED: f16, T: f32}

schedules:
  - {when: T == f32, BH: 4, BN: fitted_tile(32), engine: direct, warps: 4, registers: 255}
  - {warps: 4, stages: 2}

tests:
  - {B: 3, L: 260, H: 2, G: 1, q_batch: 3 * D, scale: 0.125, positions: [150, 0, -1]}
