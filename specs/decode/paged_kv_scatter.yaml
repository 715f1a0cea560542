kernel: paged_kv_scatter
doc: >-
  Stores each token's N elements of keys and values in a paged cache, divided by k_scale and v_scale. A
  token's slot is its page times the page size, plus its place there. A negative slot is skipped. A variant
  names the type of the cache, and that of the tokens if it differs.

define:
  T: f16
  STORED: T
tiles: {WIDTH: 1024}

params:
  k, v: in T[TOKENS, N] strides [pitch, 1]
  slots: in i32[TOKENS]
  k_cache, v_cache: out STORED[SLOTS, N]
  TOKENS, SLOTS, N, pitch: dim
  k_scale, v_scale: f32

grid: {i: N by WIDTH, t: TOKENS}
body:
  - k_cache[slots[t], i] = k[t, i] * (1 / k_scale) if slots[t] >= 0
  - v_cache[slots[t], i] = v[t, i] * (1 / v_scale) if slots[t] >= 0

variants:
  f16: {T: f16}
  bf16: {T: bf16}
  e4m3_bf16: {T: bf16, STORED: e4m3}

schedules:
  - {warps: 4}

tests:
  - {TOKENS: 3, SLOTS: 32, N: 64, pitch: 192, k_scale: 0.5, v_scale: 2, slots: [17, -1, 0]}
