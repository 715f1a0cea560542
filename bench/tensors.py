"""Tensors on the host: their random data, and how two outputs are compared."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# A tensor repeats this many random elements. It is a prime, so that no two rows are the same.
PERIOD = 1_000_003
STORAGE = {"f32": "f4", "f16": "f2", "bf16": "u2", "e4m3": "u1", "u8": "u1", "i32": "i4", "i64": "i8"}
# A GGML block's bytes, its weights, and where its f16 scales lie.
BLOCKS = {
    "q4_0": (18, 32, (0,)), "q5_0": (22, 32, (0,)), "q8_0": (34, 32, (0,)), "iq4_nl": (18, 32, (0,)),
    "mxfp4": (17, 32, ()), "q4_k": (144, 256, (0, 2)), "q5_k": (176, 256, (0, 2)), "q6_k": (210, 256, (208,)),
}  # fmt: skip


@functools.cache
def e4m3_values() -> Array:
    exponent, fraction = np.divmod(np.arange(127), 8)
    sizes = np.append(np.where(exponent, 8 + fraction, 2 * fraction) * 2.0 ** (exponent - 10), np.nan)
    return np.concatenate([sizes, -sizes]).astype(np.float32)


def decode(element: str, stored: Array) -> Array:
    """As f32. Integers stay as they are, and a block becomes its weights."""
    if element in BLOCKS:
        import gguf

        return np.asarray(gguf.dequantize(stored, gguf.GGMLQuantizationType[element.upper()]))
    if element == "bf16":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    if element == "e4m3":
        return e4m3_values()[stored]
    return stored.astype(np.float32) if element == "f16" else stored


def random_elements(element: str, count: int, seed: int) -> Array:
    """Normally distributed, since a GPU's power, and so its clock, depends on the data."""
    random = np.random.default_rng(seed)
    if element in BLOCKS:
        size, _, scales = BLOCKS[element]
        blocks = random.integers(0, 256, (count, size), np.uint8)
        for offset in scales:
            blocks.view(np.float16)[:, offset // 2] = random.uniform(1e-3, 2e-3, count)
        if element == "mxfp4":
            blocks[:, 0] = random.integers(118, 122, count)
        return blocks
    if element in ("u8", "i32", "i64"):
        return np.frombuffer(random.bytes(8 * count), STORAGE[element], count)
    values = random.standard_normal(count, np.float32)
    if element == "bf16":
        return (values.view(np.uint32) >> 16).astype(np.uint16)
    if element == "e4m3":
        return (np.searchsorted(e4m3_values()[:127], abs(values)) + 128 * (values < 0)).astype(np.uint8)
    return values.astype(STORAGE[element])


@dataclass(frozen=True)
class Tensor:
    element: str
    shape: tuple[int, ...]
    constant: int | None = None  # Every element's value, if they are not random.
    pattern: Callable[[Array], Array] | None = None  # Or else their values, from their flat indices.
    updated: bool = False  # Whether it is an input that a launch changes.

    @property
    def bytes(self) -> int:
        size = BLOCKS[self.element][0] if self.element in BLOCKS else np.dtype(STORAGE[self.element]).itemsize
        return size * math.prod(self.shape)

    def data(self, seed: int) -> Array:
        if self.constant is not None:
            return np.full(self.shape, self.constant, STORAGE[self.element])
        if self.pattern:
            values = self.pattern(np.arange(math.prod(self.shape)))
            return values.astype(STORAGE[self.element]).reshape(self.shape)
        elements = random_elements(self.element, min(math.prod(self.shape), PERIOD), seed)
        return np.resize(elements, self.shape + elements.shape[1:])


def worst_error(element: str, ours: Array, theirs: Array) -> float:
    """The largest gap between two outputs, relative to the element's size plus its row's typical size.

    `ours` is as stored, and `theirs` is as stored or else f32. A NaN or an infinity on either side,
    such as an element that was never written, gives infinity. So does any gap between integers.
    """
    if element[0] == "i":
        return 0.0 if np.array_equal(ours, theirs) else math.inf
    ours, theirs = ours.reshape(-1, ours.shape[-1]), theirs.reshape(-1, ours.shape[-1])
    worst, step = 0.0, max(1, 2**18 // ours.shape[1])
    with np.errstate(all="ignore"):
        for top in range(0, len(ours), step):
            actual, expected = decode(element, ours[top : top + step]), theirs[top : top + step]
            expected = decode(element, expected) if expected.dtype == ours.dtype else expected
            scale = abs(expected) + np.sqrt(np.square(expected).mean(1, keepdims=True)) + 1e-30
            error = float((abs(actual - expected) / scale).max())
            worst = max(worst, error if math.isfinite(error) else math.inf)
    return worst
