"""What the workloads compute. An operation knows its tensors, its launcher's arguments and its result.

The fields of an operation are its sizes. LEAST names those that may be scaled down for the emulator
or a sanitizer, and how far: far enough to be quick, and not so far that a loop's stages never wrap.
"""

import abc
import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from tensors import Array, Tensor

Function = Callable[..., Any]
Scalars = dict[str, int | float]
HEAD_SIZE = 128
EPSILON = 1e-5
# In worst_error's terms: four roundings of a narrow result, or the reordering of an f32 sum.
TOLERANCES = {"bf16": 2**-6, "f16": 2**-9, "f32": 2**-15, "u8": 0.0, "i32": 0.0, "i64": 0.0}


@dataclass(frozen=True)
class Operation(abc.ABC):
    element: str
    LEAST: ClassVar[dict[str, int]]

    @abc.abstractmethod
    def tensors(self) -> dict[str, Tensor]:
        """By the launcher's names for them, with the output that is checked last.

        Other outputs stand among the inputs, and an optional tensor may be left out.
        """

    @abc.abstractmethod
    def reference(self, *inputs: Array) -> Array:
        """The output, from the decoded inputs."""

    def scalars(self) -> Scalars:
        """The launcher's dims and scalars. A field that is named in capitals is one of them."""
        return {name: size for name, size in dataclasses.asdict(self).items() if name.isupper()}

    def pytorch(self, torch: Any) -> Function | None:
        """The same in PyTorch, as a function of the inputs."""
        return None

    @property
    def flops(self) -> int:
        """0 unless matrix products are the point of it."""
        return 0

    @property
    def bytes(self) -> int:
        return sum(tensor.bytes for tensor in self.tensors().values())

    @property
    def output(self) -> Tensor:
        return list(self.tensors().values())[-1]

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.output.element]


@dataclass(frozen=True)
class Gemm(Operation):
    """A linear layer."""

    M: int
    N: int
    K: int
    LEAST = {"M": 16, "N": 512, "K": 640}

    def tensors(self) -> dict[str, Tensor]:
        result = "bf16" if self.element == "e4m3" else self.element
        a, b = Tensor(self.element, (self.M, self.K)), Tensor(self.element, (self.N, self.K))
        return {"a": a, "b": b, "c": Tensor(result, (self.M, self.N))}

    def scalars(self) -> Scalars:
        return super().scalars() | {"lda": self.K, "ldb": self.K, "ldc": self.N, "alpha": 1.0, "beta": 0.0}

    def reference(self, *inputs: Array) -> Array:
        return inputs[0] @ inputs[1].T

    def pytorch(self, torch: Any) -> Function:
        return lambda a, b: torch.nn.functional.linear(a, b)

    @property
    def flops(self) -> int:
        return 2 * self.M * self.N * self.K


@dataclass(frozen=True)
class Gemv(Operation):
    N: int
    K: int
    LEAST = {"N": 64, "K": 4096}

    def tensors(self) -> dict[str, Tensor]:
        shapes = {"w": (self.N, self.K), "x": (self.K,), "y": (self.N,)}
        return {name: Tensor(self.element, shape) for name, shape in shapes.items()}

    def reference(self, *inputs: Array) -> Array:
        return inputs[0].reshape(self.N, self.K) @ inputs[1].ravel()


@dataclass(frozen=True)
class QuantizedGemv(Gemv):
    rounds_x: bool = False  # To 8 bits, in runs of 32.

    def tensors(self) -> dict[str, Tensor]:
        w, x = Tensor(self.element, (self.N, self.K // 256)), Tensor("f32", (self.K // 256, 256))
        return {"w": w, "x": x, "y": Tensor("f32", (self.N,))}

    def reference(self, *inputs: Array) -> Array:
        runs = inputs[1].reshape(-1, 32)
        peaks = abs(runs).max(1, keepdims=True)
        x = np.rint(runs * (127 / peaks)) * (peaks / 127) if self.rounds_x else runs
        return super().reference(inputs[0], x)

    @property
    def tolerance(self) -> float:
        """An activation within a rounding of halfway between two codes may take either."""
        return 2**-9 if self.rounds_x else super().tolerance


def attend(q: Array, k: Array, v: Array) -> Array:
    """Causal attention of one head's queries, which are the last of the keys' positions."""
    result = np.empty_like(q)
    for top in range(0, len(q), 512):
        ends = np.arange(top, min(top + 512, len(q)))[:, None] + len(k) - len(q) + 1
        seen = ends[-1, 0]
        scores = np.where(np.arange(seen) < ends, q[top : top + 512] @ k[:seen].T * HEAD_SIZE**-0.5, -np.inf)
        weights = np.exp(scores - scores.max(1, keepdims=True))
        result[top : top + 512] = weights @ v[:seen] / weights.sum(1, keepdims=True)
    return result


@dataclass(frozen=True)
class Attention(Operation):
    """B sequences of L keys, with G key heads that each serve `group` query heads."""

    B: int
    L: int
    G: int = 8
    group: int = 4

    @property
    def H(self) -> int:
        return self.G * self.group

    def scalars(self) -> Scalars:
        return super().scalars() | {"H": self.H, "scale": HEAD_SIZE**-0.5}

    def reference(self, *inputs: Array) -> Array:
        q, k, v = inputs[0].reshape(self.B, self.H, -1, HEAD_SIZE), inputs[1], inputs[2]
        result = np.empty_like(q)
        for b, h in np.ndindex(self.B, self.H):
            result[b, h] = attend(q[b, h], k[b, h // self.group], v[b, h // self.group])
        return result.swapaxes(1, 2).reshape(self.output.shape)


@dataclass(frozen=True)
class Prefill(Attention):
    LEAST = {"B": 1, "L": 384, "G": 2}

    def tensors(self) -> dict[str, Tensor]:
        q, k = (Tensor(self.element, (self.B, heads, self.L, HEAD_SIZE)) for heads in (self.H, self.G))
        return {"q": q, "k": k, "v": k, "o": Tensor(self.element, (self.B, self.L, self.H, HEAD_SIZE))}

    def scalars(self) -> Scalars:
        head = self.L * HEAD_SIZE
        q = {"q_batch": self.H * head, "q_head": head, "q_token": HEAD_SIZE}
        kv = {"kv_batch": self.G * head, "kv_head": head, "kv_token": HEAD_SIZE}
        return super().scalars() | q | kv | {"S": self.L, "causal": 1}

    @property
    def flops(self) -> int:
        return 2 * self.B * self.H * self.L**2 * HEAD_SIZE


@dataclass(frozen=True)
class Decode(Attention):
    LEAST = {"B": 2, "L": 1024, "G": 2}

    def tensors(self) -> dict[str, Tensor]:
        q = Tensor(self.element, (self.B, self.H, HEAD_SIZE))
        k = Tensor(self.element, (self.B, self.G, self.L, HEAD_SIZE))
        return {"q": q, "k": k, "v": k, "positions": Tensor("i32", (self.B,), self.L - 1), "o": q}

    def scalars(self) -> Scalars:
        return super().scalars() | {"q_batch": self.H * HEAD_SIZE}


@dataclass(frozen=True)
class Convolution(Operation):
    """3 by 3 filters over square images with channels last, padded so that they keep their shape."""

    N: int
    side: int
    channels: int
    LEAST = {"N": 2, "side": 14}

    def tensors(self) -> dict[str, Tensor]:
        x = Tensor(self.element, (self.N, self.side, self.side, self.channels))
        return {"x": x, "w": Tensor(self.element, (self.channels, 3, 3, self.channels)), "y": x}

    def scalars(self) -> Scalars:
        sizes = {"H": self.side, "W": self.side, "C": self.channels, "K": self.channels, "R": 3, "S": 3}
        ones = {f"{name}_{axis}": 1 for name in ("stride", "pad", "dilation") for axis in "hw"}
        return super().scalars() | sizes | ones

    def reference(self, *inputs: Array) -> Array:
        x, w, side = np.pad(inputs[0], [(0, 0), (1, 1), (1, 1), (0, 0)]), inputs[1], self.side
        taps = (np.tensordot(x[:, r : r + side, s : s + side], w[:, r, s].T, 1) for r, s in np.ndindex(3, 3))
        return np.asarray(sum(taps))

    def pytorch(self, torch: Any) -> Function:
        to_nchw, to_nhwc = (0, 3, 1, 2), (0, 2, 3, 1)
        return lambda x, w: torch.conv2d(x.permute(to_nchw), w.permute(to_nchw), padding=1).permute(to_nhwc)

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.output.shape) * 9 * self.channels


@dataclass(frozen=True)
class Rows(Operation):
    ROWS: int
    N: int
    LEAST = {"ROWS": 8}
    WEIGHTS: ClassVar[tuple[str, ...]] = ()

    def tensors(self) -> dict[str, Tensor]:
        x = Tensor(self.element, (self.ROWS, self.N))
        return {"x": x} | dict.fromkeys(self.WEIGHTS, Tensor(self.element, (self.N,))) | {"y": x}

    def scalars(self) -> Scalars:
        return super().scalars() | ({"eps": EPSILON} if self.WEIGHTS else {})


def normalized(x: Array) -> Array:
    return np.asarray(x / np.sqrt(np.square(x).mean(1, keepdims=True) + EPSILON))


class RmsNorm(Rows):
    WEIGHTS = ("gamma",)

    def reference(self, *inputs: Array) -> Array:
        return normalized(inputs[0]) * inputs[1]

    def pytorch(self, torch: Any) -> Function:
        return lambda x, gamma: torch.nn.functional.rms_norm(x, gamma.shape, gamma, EPSILON)


class LayerNorm(Rows):
    WEIGHTS = ("gamma", "beta")

    def reference(self, *inputs: Array) -> Array:
        return normalized(inputs[0] - inputs[0].mean(1, keepdims=True)) * inputs[1] + inputs[2]

    def pytorch(self, torch: Any) -> Function:
        return lambda x, gamma, beta: torch.nn.functional.layer_norm(x, gamma.shape, gamma, beta, EPSILON)


class Softmax(Rows):
    def reference(self, *inputs: Array) -> Array:
        weights = np.exp(inputs[0] - inputs[0].max(1, keepdims=True))
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def pytorch(self, torch: Any) -> Function:
        return lambda x: x.softmax(-1)


class Argmax(Rows):
    def tensors(self) -> dict[str, Tensor]:
        return {"x": Tensor(self.element, (self.ROWS, self.N)), "index": Tensor("i64", (self.ROWS,))}

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(inputs[0].argmax(1))

    def pytorch(self, torch: Any) -> Function:
        return lambda x: x.argmax(-1)
