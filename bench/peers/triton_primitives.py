"""Triton's scan, sort, top-k and dropout."""

import triton
import triton.language as tl


@triton.jit
def cumsum(x: tl.tensor, y: tl.tensor, N: tl.constexpr) -> None:
    cells = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(y + cells, tl.cumsum(tl.load(x + cells)))


@triton.jit
def sort(x: tl.tensor, y: tl.tensor, N: tl.constexpr) -> None:
    cells = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(y + cells, tl.sort(tl.load(x + cells)))


@triton.jit
def top_k(x: tl.tensor, values: tl.tensor, indices: tl.tensor, N: tl.constexpr, K: tl.constexpr) -> None:
    """The K largest of each row, in falling order; of equals, the lowest index first.

    tl.topk gives only values, so each key is a float's bits, made to order as an integer,
    above its index.
    """
    row = tl.program_id(0)
    cols = tl.arange(0, N)
    bits = tl.load(x + row * N + cols).to(tl.int32, bitcast=True)
    ordered = bits ^ (bits >> 31 & 0x7FFFFFFF)
    best = tl.topk(ordered.to(tl.int64) << 32 | (N - 1 - cols), K)
    ordered_best = (best >> 32).to(tl.int32)
    best_bits = ordered_best ^ (ordered_best >> 31 & 0x7FFFFFFF)
    cells = row * K + tl.arange(0, K)
    tl.store(values + cells, best_bits.to(tl.float32, bitcast=True))
    tl.store(indices + cells, N - 1 - best.to(tl.int32))


@triton.jit
def dropout(
    x: tl.tensor, y: tl.tensor, count: tl.tensor, rate: tl.tensor, seed: tl.tensor, CHUNK: tl.constexpr,
) -> None:
    """Element i takes word i % 4 of Philox4x32-10 at counter i / 4; tl.rand would waste three."""
    first = tl.program_id(0) * CHUNK
    cells = first + tl.arange(0, CHUNK)
    r0, r1, r2, r3 = tl.rand4x(seed, first // 4 + tl.arange(0, CHUNK // 4))
    uniform = tl.interleave(tl.interleave(r0, r2), tl.interleave(r1, r3))
    kept = tl.load(x + cells, mask=cells < count).to(tl.float32) * (1.0 / (1.0 - rate))
    tl.store(y + cells, tl.where(uniform >= rate, kept, 0.0), mask=cells < count)
