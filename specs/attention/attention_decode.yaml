kernel: attention_decode
doc: >-
  Attention of one new query in each of B sequences, to the keys from 0 through positions[b] in
  caches that kv_scatter fills. Blocks share out each sequence's keys, and a second pass joins
  their results. How keys are shared out turns only on the sequence's own length, so its result has
  the same bits in any batch and any cache. A negative position gives zeros, as do scores that are
  all -inf. A variant names the head size, the type of the caches, and that of q and o if it differs.
include: [../parts/online_softmax.yaml]

define:
  STORED: f16
  T: STORED
  GROUP: H / G
  # A part is at least SHORTEST keys, and a sequence has at most MOST of them.
  SHORTEST: 256
  MOST: 64
  span_of(length): max(SHORTEST, ceil_div(length, MOST * 64) * 64)
  length_of(b): max(0, min(L, i64(positions[b]) + 1))
  PARTS: max(1, min(MOST, ceil_div(L, SHORTEST)))
  # Where most blocks might find nothing to do, each serves a team of sequences.
  TEAM: max(1, min(16, B * G * PARTS / 2048))
  h: g * GROUP + member
  weight(part): exp2(tops[b, head, part] - peak)
tiles: {BH: 16, BN: fitted_tile(64), JOINED: 16}

params:
  q: in T[B, H, D] strides [q_batch, D, 1]
  k, v: in STORED[B, G, L, D]
  positions: in i32[B]
  o: out T[B, H, D]
  B, L, H, G, q_batch: dim
  scale: f32
invariant: [B, L]

scratch:
  tops, totals: f32[B, H, PARTS]
  sums: f32[B, H, PARTS, D]

passes:
  # The heads that share a key head share a block, so that the cache is read once. Each sequence
  # of a team starts at another block, so the short ones' few parts are spread over them all.
  attend:
    grid: {member: GROUP by BH, g: G, worker: PARTS, team: "ceil_div(B, TEAM)"}
    axes: {d: D}
    body:
      - for: b in team * TEAM..min(B, (team + 1) * TEAM)
        do:
          - part = (worker + (b - team * TEAM) * ceil_div(PARTS, TEAM)) % PARTS
          - length = length_of(b)
          - span = span_of(length)
          - if: part * span < length
            then:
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
      - parts = min(MOST, ceil_div(length_of(b), span_of(length_of(b))))
      - peak = max(F32_LOWEST, max[part in parts by MOST](tops[b, head, part]))
      - total = sum[part in parts by MOST](weight(part) * totals[b, head, part])
      - acc[d] = sum[part in parts by JOINED](weight(part) * sums[b, head, part, d])
      - o[b, head, d] = where(peak == F32_LOWEST, 0, acc[d] / total)

variants:
  - d64: {D: 64}
    d80: {D: 80}
    d128: {D: 128}
  - f16: {STORED: f16}
    bf16: {STORED: bf16}
    f16_f32: {STORED: f16, T: f32}

schedules:
  - {when: T == f32, BH: 4, BN: fitted_tile(32), engine: direct, warps: 4, registers: 255, join: {warps: 1}}
  - {when: GROUP <= 8, BH: 8, warps: 4, stages: 3, join: {warps: 1}}
  - {warps: 4, stages: 2, join: {warps: 1}}

tests:
  - {B: 1, L: 70, H: 9, G: 1, q_batch: 0, scale: 0.125, positions: [65]}
  - {B: 3, L: 330, H: 2, G: 1, q_batch: 3 * D, scale: 0.125, positions: [300, 0, -1]}
