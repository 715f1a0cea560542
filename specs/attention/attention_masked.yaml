kernel: attention_masked
doc: >-
  o = softmax(scale q k^T + mask) v, for S queries and L keys in each of B sequences, with one mask for all
  heads. A mask of -inf hides a key, and the keys before and after all that a tile of queries sees are
  skipped. It suits one query as well as many. cap, sinks and lse are as in attention_varlen. A variant
  names the head size, the type of k, v and the mask, and that of q and o if it differs.
include: [../parts/split_keys.yaml]

define:
  ROWS: S * GROUP
  token: r / GROUP
  h: g * GROUP + r % GROUP
  O(d): o[b, token, h, d]
  LSE: lse[b, h, token]
  MOST_KEYS: L
  KEYS_FROM: clamped(min[r](firsts[b, token]), 0, L) / 64 * 64
  KEYS_TO: clamped(max[r](ends[b, token]), 0, L)
  products(n, d): sum[d](OPERAND(q[b, token, h, d]) * k[b, n, g, d])
  value(n, d): v[b, n, g, d]
  biased(score, n): score + LOG2_E * mask[b, token, n]

params:
  q: in T[B, S, H, D] strides [q_batch, q_token, q_head, 1]
  k: in STORED[B, L, G, D] strides [k_batch, k_token, k_head, 1]
  v: in STORED[B, L, G, D] strides [v_batch, v_token, v_head, 1]
  mask: in STORED[B, S, L] strides [mask_batch, mask_token, 1] optional
  sinks: in f32[H] optional
  o: out T[B, S, H, D]
  lse: out f32[B, H, S] optional
  B, S, L, H, G: dim
  q_batch, q_token, q_head, k_batch, k_token, k_head, v_batch, v_token, v_head, mask_batch, mask_token: dim
  scale, cap: f32

scratch:
  firsts, ends: i64[B, S]
  tops, totals: f32[B, G, if_split(ROWS), PARTS]
  sums: f32[B, G, if_split(ROWS), PARTS, D]

before:
  bounds:
    grid: {t: S, b: B}
    body:
      - low = L
      - high = 0
      - for: n in L by 4096
        do:
          - low = min(low, min[n](where(mask[b, t, n] == -inf, L, n)))
          - high = max(high, max[n](where(mask[b, t, n] == -inf, 0, n + 1)))
      - firsts[b, t] = low
      - ends[b, t] = high

variants:
  d64_f16: {D: 64, T: f16}
  d128_f16: {D: 128, T: f16}
  d128_bf16: {D: 128, T: bf16}

schedules:
  - {when: ROWS <= 16, warps: 4, stages: 2}
  - {BR: 64, warps: 4, stages: 2}

tests:
  - {B: 1, S: 2, L: 3, H: 2, G: 1, q_batch: 0, q_token: 2 * D, q_head: D, k_batch: 0, k_token: D, k_head: 0,
     v_batch: 0, v_token: D, v_head: 0, mask_batch: 0, mask_token: 8, scale: 0.125, cap: "where(CAPPED, 2, 0)",
     mask: [[[-inf, 0.5, -inf], [-inf, -inf, -inf]]]}
  - {B: 1, S: 9, L: 256, H: 2, G: 1, q_batch: 0, q_token: 2 * D, q_head: D, k_batch: 0, k_token: D, k_head: 0,
     v_batch: 0, v_token: D, v_head: 0, mask_batch: 0, mask_token: 256, scale: 0.125, cap: "where(CAPPED, 2, 0)"}
