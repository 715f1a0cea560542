kernel: attention_paged_decode
doc: >-
  attention_paged for one query in each sequence, at its last position. Blocks share out each sequence's
  keys. A sequence of length 0 gets zeros.
include: [../parts/split_keys.yaml, ../parts/pages.yaml]

define:
  MOST_KEYS: where(WINDOW > 0, min(WINDOW, MOST_PAGES * PAGE), MOST_PAGES * PAGE)
  KEYS_FROM: max(0, KEYS - MOST_KEYS)
  KEYS_TO: KEYS

params:
  q: in T[B, H, D] strides [q_token, D, 1]
  k, v: in STORED[PAGES, PAGE, G, D]
  pages: in i32[B, MOST_PAGES]
  lengths: in i32[B]
  sinks: in f32[H] optional
  o: out T[B, H, D]
  lse: out f32[B, H] optional
  B, PAGES, MOST_PAGES, H, G, WINDOW, q_token: dim
  scale, cap, k_scale, v_scale: f32

tests:
  - {B: 1, PAGES: 5, MOST_PAGES: 16, H: 2, G: 1, WINDOW: 0, q_token: 2 * D, scale: 0.125,
     cap: "where(CAPPED, 2, 0)", k_scale: 0.5, v_scale: 2, lengths: [70], pages: "random(0, 5)"}
  - {B: 2, PAGES: 3, MOST_PAGES: 2, H: 2, G: 2, WINDOW: 9, q_token: 2 * D, scale: 0.125,
     cap: "where(CAPPED, 2, 0)", k_scale: 1, v_scale: 1, lengths: [20, 0], pages: [[2, 0], [-1, -1]]}
