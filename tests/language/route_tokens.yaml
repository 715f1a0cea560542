kernel: route_tokens
define: {E: 60, TOP: 4}
tiles: {BT: 8}
params:
  logits: in bf16[T, E]
  ids: out i32[T, TOP]
  weights: out f32[T, TOP]
  order: out i32[T * TOP]
  starts: out i32[E + 1]
  T: dim
scratch:
  counts: i32[E]
  slot, expert: i32[T, TOP]
passes:
  clear:
    axes: {e: E}
    body: ["counts[e] = 0"]
  route:
    grid: {t: T by BT}
    axes: {e: E, j: TOP}
    shared: {local: "i32[E]"}
    body:
      - local[e] = 0
      - v[t, e] = logits[t, e]
      - rank[t, e] = argsort[e](-v[t, e])
      - id[t, j] = rank[t, j]
      - w[t, j] = exp(v[t, id[t, j]] - v[t, rank[t, 0]])
      - weights[t, j] = w[t, j] / sum[j](w[t, j])
      - ids[t, j] = id[t, j]
      - expert[t, j] = id[t, j]
      - mine[t, j] = atomic local[id[t, j]] += 1
      - base[e] = atomic counts[e] += local[e]
      - slot[t, j] = base[id[t, j]] + mine[t, j]
  place:
    grid: {t: T by 64}
    axes: {e: E, j: TOP}
    body:
      - ends[e] = cumsum[e](counts[e])
      - starts[e + 1] = ends[e]
      - starts[0] = 0
      - order[ends[expert[t, j] - 1] + slot[t, j]] = t * TOP + j
tests:
  - {T: 50}
