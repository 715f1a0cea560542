"""What the checks of numpy_test.py and its numpy_*.py companions share.

An error is held to the rounding of the result's type, plus a multiple of `size`: what the result
would be if none of its terms cancelled.
"""

# mypy: allow-untyped-defs

import math
from collections.abc import Callable

import loom
import numpy as np
from loom import F16

CHECKS: dict[str, Callable[[loom.Kernel], None]] = {}


def checks(*stems):
    return lambda function: CHECKS.update(dict.fromkeys(stems, function)) or function


def assert_close(actual, expected, element, size=0.0, relative=2**-20):
    subnormal = 2**-25 if element is F16 else 0
    bound = element.roundoff * abs(expected) + relative * size + subnormal
    assert actual.shape == expected.shape, (actual.shape, expected.shape)
    wrong = np.argwhere(~(abs(actual - expected) <= bound))
    assert len(wrong) == 0, [(at, actual[at], expected[at]) for at in map(tuple, wrong[:3])]


def padded(rows, pitch):
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, pitch - rows.shape[-1])], "edge")


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "tanh": np.tanh,
}


def convolve(kind, x, w, dy, stride, pad, dilation):
    """y, dx or dw, tap by tap, with channels last."""
    x = np.pad(x, [(0, 0), (pad[0], pad[0]), (pad[1], pad[1]), (0, 0)])
    y, dx, dw = np.zeros_like(dy), np.zeros_like(x), np.zeros_like(w)
    for r, s in np.ndindex(w.shape[1:3]):
        rows = slice(r * dilation[0], r * dilation[0] + (dy.shape[1] - 1) * stride[0] + 1, stride[0])
        start = s * dilation[1]
        columns = slice(start, start + (dy.shape[2] - 1) * stride[1] + 1, stride[1])
        y += x[:, rows, columns] @ w[:, r, s].T
        dx[:, rows, columns] += dy @ w[:, r, s]
        dw[:, r, s] = np.einsum("npqk,npqc->kc", dy, x[:, rows, columns])
    dx = dx[:, pad[0] : x.shape[1] - pad[0], pad[1] : x.shape[2] - pad[1]]
    return {"y": y, "dx": dx, "dw": dw}[kind]
