# Sequences whose tokens lie one after another. Sequence b has the queries from starts[b] up to starts[b + 1],
# and KEYS keys, of which the queries are the last. Offsets are clamped, which keeps indices in 32 bits.
include: [scores.yaml]

define:
  FIRST_QUERY: clamped(starts[b], 0, TOKENS)
  END_QUERY: clamped(starts[b + 1], 0, TOKENS)
  FIRST_KEY: clamped(key_starts[b], 0, KEY_TOKENS)
  KEYS: clamped(key_starts[b + 1], 0, KEY_TOKENS) - FIRST_KEY
  # Query m of the whole batch sees the keys of its sequence from m + BACK up to m + REACH.
  REACH: where(causal != 0, KEYS - END_QUERY + 1, KEYS)
  BACK: where(WINDOW > 0, KEYS - END_QUERY + 1 - WINDOW, -TOKENS)
  visible(m, n): n < m + REACH and n >= m + BACK
  keys_from(m): max(0, m + BACK) / 64 * 64
  keys_to(m): min(KEYS, m + REACH)
