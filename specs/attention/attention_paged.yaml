kernel: attention_paged
doc: >-
  attention_varlen on a paged cache, for prefill. Sequence b has lengths[b] keys, its new ones included, in
  the pages of 16 tokens that pages[b] lists. Keys and values are worth k_scale and v_scale times what the
  cache holds. A variant names the head size, the type of the cache, and that of q and o if it differs.
include: [attention_varlen.yaml, ../parts/pages.yaml]

params:
  q: in T[TOKENS, H, D] strides [q_token, D, 1]
  k, v: in STORED[PAGES, PAGE, G, D]
  pages: in i32[B, MOST_PAGES]
  starts: in i32[B + 1]
  lengths: in i32[B]
  sinks: in f32[H] optional
  o: out T[TOKENS, H, D]
  lse: out f32[H, TOKENS] optional
  B, TOKENS, PAGES, MOST_PAGES, MOST_QUERIES, H, G, WINDOW, q_token: dim
  scale, cap, k_scale, v_scale: f32
  causal: i32

tests:
  - {B: 2, TOKENS: 7, PAGES: 7, MOST_PAGES: 5, MOST_QUERIES: 4, H: 2, G: 1, WINDOW: 40, q_token: 2 * D,
     scale: 0.125, cap: "where(CAPPED, 2, 0)", k_scale: 0.5, v_scale: 2, causal: 1,
     starts: [0, 4, 7], lengths: [78, 3], pages: [[6, 0, 3, 1, 4], [2, -1, -1, -1, -1]]}
