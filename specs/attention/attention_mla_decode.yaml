kernel: attention_mla_decode
doc: >-
  One step of multi-head latent attention, as in DeepSeek-V2 and V3, with the projections absorbed into q. A
  token of the cache is 512 latent elements and then 64 rotated ones. All 576 are its key for every head,
  and the first 512 its value. Sequence b has lengths[b] tokens, in the pages of 64 that pages[b] lists.
include: [../parts/split_keys.yaml]

define:
  D: 512
  ROTATED: 64
  PAGE: 64
  G: 1
  cap: 0.0
  RESIDENT: 1
  MOST_KEYS: MOST_PAGES * PAGE
  KEYS_FROM: 0
  KEYS_TO: clamped(lengths[b], 0, MOST_KEYS)
  value(n, d): cache[pages[b, where(BN <= PAGE, first(n), n) / PAGE], n % PAGE, d]
  products(n, d): sum[d](q[b, h, d] * value(n, d))
    + sum[e in ROTATED by ROTATED](q[b, h, D + e] * value(n, D + e))
tiles: {BN: 16}

params:
  q: in T[B, H, D + ROTATED]
  cache: in T[PAGES, PAGE, D + ROTATED]
  pages: in i32[B, MOST_PAGES]
  lengths: in i32[B]
  sinks: in f32[H] optional
  o: out T[B, H, D]
  lse: out f32[B, H] optional
  B, PAGES, MOST_PAGES, H: dim
  scale: f32

variants:
  bf16: {T: bf16}

schedules:
  - {target: sm_90a, BN: 32, warps: 4, stages: 2}
  - {warps: 4, stages: 2}

tests:
  - {B: 1, PAGES: 2, MOST_PAGES: 4, H: 3, scale: 0.04, lengths: [70], pages: [[1, 0, -1, -1]]}
  - {B: 2, PAGES: 1, MOST_PAGES: 1, H: 2, scale: 0.04, lengths: [5, 0], pages: [[0], [0]]}
