"""Triton's causal attention with shared key heads, through pointers and through tensor descriptors.

q is [batch, heads, length, DIM], k and v have a GROUP-th of its heads, and o is [batch, length, heads,
DIM]. The length is a multiple of TILE_QUERIES, and that of TILE_KEYS.
"""

import triton
import triton.language as tl
from triton_peers import LOG2_E, attend_to_keys


@triton.jit
def store_tile(o, values, top, length, heads, TILE_QUERIES: tl.constexpr, DIM: tl.constexpr):
    tokens = tl.program_id(1) // heads * length + top + tl.arange(0, TILE_QUERIES)[:, None]
    tl.store(o + (tokens * heads + tl.program_id(1) % heads) * DIM + tl.arange(0, DIM)[None, :], values)


@triton.jit
def by_pointers(
    q, k, v, o, length, heads, scale,
    GROUP: tl.constexpr, TILE_QUERIES: tl.constexpr, TILE_KEYS: tl.constexpr, DIM: tl.constexpr,
):  # fmt: skip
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
    )  # fmt: skip
    store_tile(o, output * (1.0 / mass)[:, None], top, length, heads, TILE_QUERIES, DIM)


@triton.jit
def attend_by_descriptors(
    output, peak, mass, queries, rows, k, v, head, first, last, log2_scale,
    TILE_KEYS: tl.constexpr, ON_DIAGONAL: tl.constexpr,
):  # fmt: skip
    for start in range(first, last, TILE_KEYS):
        scores = tl.dot(queries, k.load([head + start, 0]).T)
        if ON_DIAGONAL:
            scores = tl.where(start + tl.arange(0, TILE_KEYS)[None, :] <= rows, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1) * log2_scale)
        weights = tl.exp2(scores * log2_scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        mass = mass * decay + tl.sum(weights, axis=1)
        output = tl.dot(weights.to(queries.dtype), v.load([head + start, 0]), output * decay[:, None])
        peak = new_peak
    return output, peak, mass


@triton.jit
def by_descriptors(
    q, k, v, o, length, heads, scale,
    GROUP: tl.constexpr, TILE_QUERIES: tl.constexpr, TILE_KEYS: tl.constexpr, DIM: tl.constexpr,
):  # fmt: skip
    top = (tl.num_programs(0) - 1 - tl.program_id(0)) * TILE_QUERIES
    rows = top + tl.arange(0, TILE_QUERIES)[:, None]
    queries = q.load([tl.program_id(1) * length + top, 0])
    head = tl.program_id(1) // GROUP * length
    output = tl.zeros((TILE_QUERIES, DIM), tl.float32)
    peak = tl.full((TILE_QUERIES,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE_QUERIES,), tl.float32)
    output, peak, mass = attend_by_descriptors(
        output, peak, mass, queries, rows, k, v, head, 0, top, scale * LOG2_E, TILE_KEYS, False
    )
    output, peak, mass = attend_by_descriptors(
        output,
        peak,
        mass,
        queries,
        rows,
        k,
        v,
        head,
        top,
        top + TILE_QUERIES,
        scale * LOG2_E,
        TILE_KEYS,
        True,
    )
    store_tile(o, output * (1.0 / mass)[:, None], top, length, heads, TILE_QUERIES, DIM)
