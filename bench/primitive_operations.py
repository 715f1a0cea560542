"""The device-wide primitives, sampling and the grouped convolutions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from operations import Convolution, Function, Operation, Scalars
from tensors import Array, Tensor
from training_operations import Elements


class Reduce(Elements):
    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("x") | {"result": Tensor(self.element, (1,))}

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(inputs[0].sum(dtype=np.int32, keepdims=True))

    def pytorch(self, torch: Any) -> Function:
        return lambda x: x.sum(dtype=x.dtype)


class PrefixSum(Elements):
    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("x", "y")

    def scalars(self) -> Scalars:
        return super().scalars() | {"exclusive": 0}

    def reference(self, *inputs: Array) -> Array:
        return inputs[0].cumsum(dtype=np.int32)

    def pytorch(self, torch: Any) -> Function:
        return lambda x: x.cumsum(0, dtype=x.dtype)


class Compact(Elements):
    """It keeps half. PyTorch's waits for the count, which a graph cannot."""

    def tensors(self) -> dict[str, Tensor]:
        flags = Tensor("u8", (self.N,), pattern=lambda i: np.random.default_rng(0).permutation(i % 2))
        return self.vectors("x") | {"flags": flags, "count": Tensor("i64", (1,))} | self.vectors("y")

    def reference(self, *inputs: Array) -> Array:
        return np.append(inputs[0][inputs[1] != 0], np.full(self.N // 2, -1))


class Histogram(Elements):
    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("x") | {"counts": Tensor("i64", (256,))}

    def scalars(self) -> Scalars:
        return super().scalars() | {"BINS": 256, "low": 0, "width": 1}

    def reference(self, *inputs: Array) -> Array:
        return np.bincount(inputs[0], minlength=256)


class RadixSort(Elements):
    LEAST = {"N": 4096}

    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("keys", "sorted")

    def reference(self, *inputs: Array) -> Array:
        return np.sort(inputs[0])

    def pytorch(self, torch: Any) -> Function:
        return lambda keys: keys.sort().values


@dataclass(frozen=True)
class Transpose(Operation):
    M: int
    N: int
    LEAST = {"M": 128, "N": 256}

    def tensors(self) -> dict[str, Tensor]:
        return {"x": Tensor(self.element, (self.M, self.N)), "y": Tensor(self.element, (self.N, self.M))}

    def scalars(self) -> Scalars:
        return super().scalars() | {"B": 1}

    def reference(self, *inputs: Array) -> Array:
        return inputs[0].T

    def pytorch(self, torch: Any) -> Function:
        return lambda x: x.T.contiguous()


@dataclass(frozen=True)
class Sample(Operation):
    """At a temperature of 1, from the likeliest 40, and of those 7/8."""

    ROWS: int
    V: int
    LEAST = {"ROWS": 1, "V": 16384}

    def tensors(self) -> dict[str, Tensor]:
        rows = (self.ROWS,)
        settings = {"temperature": Tensor("f32", rows, 1), "top_k": Tensor("i32", rows, 40)}
        settings["top_p"] = Tensor("f32", rows, pattern=lambda i: 0 * i + 0.875)
        settings["draw"] = Tensor("f32", rows, pattern=lambda i: (i + 0.5) / len(i))
        return {"logits": Tensor(self.element, (self.ROWS, self.V)), **settings, "token": Tensor("i64", rows)}

    def reference(self, *inputs: Array) -> Array:
        tokens = []
        for logits, draw in zip(inputs[0], inputs[4]):
            best = np.argsort(-logits)[:40]
            masses = np.exp(logits[best].astype(np.float64)).cumsum()
            kept = np.sort(best[: np.searchsorted(masses, 0.875 * masses[-1]) + 1])
            masses = np.exp(logits[kept].astype(np.float64)).cumsum()
            tokens.append(kept[np.searchsorted(masses, draw * masses[-1], "right")])
        return np.array(tokens)

    def pytorch(self, torch: Any) -> Function:
        def sample(logits: Any, temperature: Any, _: Any, top_p: Any, draw: Any) -> Any:
            values, tokens = (logits / temperature[:, None]).topk(40)
            weights = values.softmax(1)
            weights *= weights.cumsum(1) - weights < top_p[:, None]
            tokens, order = tokens.sort()
            masses = weights.gather(1, order).cumsum(1)
            return tokens.gather(1, (masses <= draw[:, None] * masses[:, -1:]).sum(1, keepdim=True))

        return sample


@dataclass(frozen=True)
class Grouped(Operation):
    """Convolution in groups. With one for each channel it is depthwise, and its filters lie as RSC."""

    N: int
    side: int
    C: int
    groups: int
    LEAST = {"N": 1, "side": 7}

    def tensors(self) -> dict[str, Tensor]:
        x = Tensor(self.element, (self.N, self.side, self.side, self.C))
        shape = (3, 3, self.C) if self.groups == self.C else (self.C, 3, 3, self.C // self.groups)
        return {"x": x, "w": Tensor(self.element, shape), "y": x}

    def scalars(self) -> Scalars:
        scalars = Convolution(self.element, self.N, self.side, self.C).scalars()
        if self.groups != self.C:
            return scalars | {"G": self.groups}
        return {name: value for name, value in scalars.items() if name != "K"}

    def filters(self, w: Any) -> Any:
        """As KRSC."""
        return w.reshape(9, -1).T.reshape(-1, 3, 3, 1) if self.groups == self.C else w

    def reference(self, *inputs: Array) -> Array:
        group = Convolution(self.element, self.N, self.side, self.C // self.groups)
        parts = np.split(inputs[0], self.groups, 3), np.split(self.filters(inputs[1]), self.groups)
        return np.concatenate(list(map(group.reference, *parts)), 3)

    def pytorch(self, torch: Any) -> Function:
        return lambda x, w: torch.nn.functional.conv2d(
            x.permute(0, 3, 1, 2), self.filters(w).permute(0, 3, 1, 2), padding=1, groups=self.groups
        ).permute(0, 2, 3, 1)
