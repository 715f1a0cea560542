"""Triton's causal attention with shared key heads, by pointers and by tensor descriptors, and its gradient.

In the forward kernels q is [batch, heads, length, DIM], k and v have a GROUP-th of its heads, and o is
[batch, length, heads, DIM]. The length is a multiple of TILE_QUERIES, and that of TILE_KEYS.
"""

import triton
import triton.language as tl
from triton_peers import LOG2_E, attend_to_keys


@triton.jit
def store_tile(
    o: tl.tensor, values: tl.tensor, top: tl.tensor, length: tl.tensor, heads: tl.tensor,
    TILE_QUERIES: tl.constexpr, DIM: tl.constexpr,
) -> None:
    tokens = tl.program_id(1) // heads * length + top + tl.arange(0, TILE_QUERIES)[:, None]
    tl.store(o + (tokens * heads + tl.program_id(1) % heads) * DIM + tl.arange(0, DIM)[None, :], values)


@triton.jit
def by_pointers(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, o: tl.tensor,
    length: tl.tensor, heads: tl.tensor, scale: tl.tensor,
    GROUP: tl.constexpr, TILE_QUERIES: tl.constexpr, TILE_KEYS: tl.constexpr, DIM: tl.constexpr,
) -> None:
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * TILE_QUERIES  # Longest tiles first.
    rows = top + tl.arange(0, TILE_QUERIES)[:, None]
    queries = tl.load(q + (tl.program_id(1) * length + rows) * DIM + tl.arange(0, DIM)[None, :])
    head = tl.program_id(1) // GROUP * length * DIM
    output = tl.zeros((TILE_QUERIES, DIM), tl.float32)
    peak = tl.full((TILE_QUERIES,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE_QUERIES,), tl.float32)
    output, peak, mass = attend_to_keys(
        output, peak, mass, queries, rows, k + head, v + head, 0, top, scale * LOG2_E, TILE_KEYS, DIM, False
    )
    output, peak, mass = attend_to_keys(
        output, peak, mass, queries, rows, k + head, v + head, top, top + TILE_QUERIES, scale * LOG2_E,
        TILE_KEYS, DIM, True,
    )
    store_tile(o, output * (1.0 / mass)[:, None], top, length, heads, TILE_QUERIES, DIM)


@triton.jit
def attend_by_descriptors(
    output: tl.tensor, peak: tl.tensor, mass: tl.tensor, queries: tl.tensor, rows: tl.tensor,
    k: tl.tensor, v: tl.tensor, head: tl.tensor, first: tl.tensor, last: tl.tensor, log2_scale: tl.tensor,
    TILE_KEYS: tl.constexpr, ON_DIAGONAL: tl.constexpr, SPECIALIZE: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    for start in tl.range(first, last, TILE_KEYS, warp_specialize=SPECIALIZE):
        scores = tl.dot(queries, k.load([head + start, 0]).T)
        if ON_DIAGONAL:
            scores = tl.where(start + tl.arange(0, TILE_KEYS)[None, :] <= rows, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1) * log2_scale)
        weights = tl.exp2(scores * log2_scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        mass = mass * decay + tl.sum(weights, axis=1)
        output = tl.dot(weights.to(v.dtype), v.load([head + start, 0]), output * decay[:, None])
        peak = new_peak
    return output, peak, mass


@triton.jit
def by_descriptors(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, o: tl.tensor,
    length: tl.tensor, heads: tl.tensor, scale: tl.tensor,
    GROUP: tl.constexpr, TILE_QUERIES: tl.constexpr, TILE_KEYS: tl.constexpr, DIM: tl.constexpr,
) -> None:
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * TILE_QUERIES
    rows = top + tl.arange(0, TILE_QUERIES)[:, None]
    queries = q.load([tl.program_id(1) * length + top, 0])
    head = tl.program_id(1) // GROUP * length
    output = tl.zeros((TILE_QUERIES, DIM), tl.float32)
    peak = tl.full((TILE_QUERIES,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE_QUERIES,), tl.float32)
    output, peak, mass = attend_by_descriptors(
        output, peak, mass, queries, rows, k, v, head, 0, top, scale * LOG2_E, TILE_KEYS, False, False
    )
    output, peak, mass = attend_by_descriptors(
        output, peak, mass, queries, rows, k, v, head, top, top + TILE_QUERIES, scale * LOG2_E,
        TILE_KEYS, True, False,
    )
    store_tile(o, output * (1.0 / mass)[:, None], top, length, heads, TILE_QUERIES, DIM)


@triton.jit
def fold_queries(
    dk: tl.tensor, dv: tl.tensor, key_tile: tl.tensor, value_tile: tl.tensor, keys: tl.tensor,
    q: tl.tensor, d_o: tl.tensor, log2_mass: tl.tensor, delta: tl.tensor, dq: tl.tensor,
    first: tl.tensor, last: tl.tensor, scale: tl.tensor,
    TILE_QUERIES: tl.constexpr, DIM: tl.constexpr, ON_DIAGONAL: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """The five products of one iteration. Scores are [keys, queries], so dK and dV need no transpose."""
    for start in range(first, last, TILE_QUERIES):
        rows = start + tl.arange(0, TILE_QUERIES)
        cells = rows[:, None] * DIM + tl.arange(0, DIM)[None, :]
        query_tile = tl.load(q + cells)
        gradient_tile = tl.load(d_o + cells)
        scores = tl.dot(key_tile, query_tile.T)
        weights = tl.exp2(scores * (scale * LOG2_E) - tl.load(log2_mass + rows)[None, :])
        if ON_DIAGONAL:
            weights = tl.where(keys <= rows[None, :], weights, 0.0)
        dv = tl.dot(weights.to(tl.float16), gradient_tile, dv)
        d_weights = tl.dot(value_tile, gradient_tile.T)
        d_scores = (weights * (d_weights - tl.load(delta + rows)[None, :])).to(tl.float16)
        dk = tl.dot(d_scores, query_tile, dk)
        tl.atomic_add(dq + cells, tl.dot(d_scores.T, key_tile) * scale, sem="relaxed")
    return dk, dv


@triton.jit
def causal_attention_backward(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, d_o: tl.tensor, log2_mass: tl.tensor, delta: tl.tensor,
    dq: tl.tensor, dk: tl.tensor, dv: tl.tensor, length: tl.tensor, scale: tl.tensor,
    TILE_QUERIES: tl.constexpr, TILE_KEYS: tl.constexpr, DIM: tl.constexpr,
) -> None:
    """Gradients over [heads, length, DIM] tensors, where TILE_KEYS divides length.

    For each query, log2_mass is log2 of the sum of exp(scale * score), and delta is the dot
    product of O and dO. dq is f32, starts as zero, and is added to atomically.
    """
    head = tl.program_id(1) * length
    left = tl.program_id(0) * TILE_KEYS
    keys = left + tl.arange(0, TILE_KEYS)[:, None]
    cells = (head + keys) * DIM + tl.arange(0, DIM)[None, :]
    key_tile, value_tile = tl.load(k + cells), tl.load(v + cells)
    q, d_o, dq = q + head * DIM, d_o + head * DIM, dq + head * DIM
    log2_mass, delta = log2_mass + head, delta + head
    dk_total = tl.zeros((TILE_KEYS, DIM), tl.float32)
    dv_total = tl.zeros((TILE_KEYS, DIM), tl.float32)
    dk_total, dv_total = fold_queries(
        dk_total, dv_total, key_tile, value_tile, keys, q, d_o, log2_mass, delta, dq,
        left, left + TILE_KEYS, scale, TILE_QUERIES, DIM, True,
    )
    dk_total, dv_total = fold_queries(
        dk_total, dv_total, key_tile, value_tile, keys, q, d_o, log2_mass, delta, dq,
        left + TILE_KEYS, length, scale, TILE_QUERIES, DIM, False,
    )
    tl.store(dk + cells, dk_total * scale)
    tl.store(dv + cells, dv_total)
