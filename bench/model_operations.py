"""The operations of serving a model: ragged and paged attention, quantised products, rows and experts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from operations import EPSILON, HEAD_SIZE, Attention, Function, Operation, Rows, Scalars, attend, normalized
from tensors import BLOCKS, Array, Tensor

PAGE = 16


def steps(shape: tuple[int, ...], step: int = 1) -> Tensor:
    return Tensor("i32", shape, pattern=lambda i: i * step)


def silu(x: Array) -> Array:
    return np.asarray(x / (1 + np.exp(-x)))


# ---- Attention. Sequences are of one length and pages in order, so that the peers can take them. ----


@dataclass(frozen=True)
class Ragged(Attention):
    """Causal, with tokens first and then heads."""

    LEAST = {"B": 1, "L": 256, "G": 1}

    @property
    def queries(self) -> int:
        return self.L

    def tensors(self) -> dict[str, Tensor]:
        q, k = (Tensor(self.element, (self.B * self.L, heads, HEAD_SIZE)) for heads in (self.H, self.G))
        starts = steps((self.B + 1,), self.L)
        return {"q": q, "k": k, "v": k, "starts": starts, "key_starts": starts, "o": q}

    def common(self) -> Scalars:
        sizes = {"B": self.B, "H": self.H, "G": self.G, "q_token": self.H * HEAD_SIZE}
        return sizes | {"scale": HEAD_SIZE**-0.5, "cap": 0.0}

    def ragged(self) -> Scalars:
        return self.common() | {"TOKENS": self.B * self.L, "MOST_QUERIES": self.L, "WINDOW": 0, "causal": 1}

    def scalars(self) -> Scalars:
        return self.ragged() | {"KEY_TOKENS": self.B * self.L, "kv_token": self.G * HEAD_SIZE}

    def by_head(self, q: Any, k: Any, v: Any) -> list[Any]:
        keys = (each.reshape(self.B, self.L, self.G, HEAD_SIZE) for each in (k, v))
        return [each.swapaxes(1, 2) for each in (q.reshape(self.B, -1, self.H, HEAD_SIZE), *keys)]

    def reference(self, *inputs: Array) -> Array:
        return super().reference(*self.by_head(*inputs[:3]))

    def pytorch(self, torch: Any) -> Function:
        return lambda q, k, v, *rest: torch.nn.functional.scaled_dot_product_attention(
            *self.by_head(q, k, v), is_causal=self.queries > 1, enable_gqa=True
        ).transpose(1, 2)

    @property
    def flops(self) -> int:
        keys = 2 * self.L - self.queries
        return 2 * self.B * self.H * self.queries * keys * HEAD_SIZE if self.queries > 1 else 0


@dataclass(frozen=True)
class PagedPrefill(Ragged):
    def tensors(self) -> dict[str, Tensor]:
        q = Tensor("bf16", (self.B * self.queries, self.H, HEAD_SIZE))
        k = Tensor(self.element, (self.B * self.L // PAGE, PAGE, self.G, HEAD_SIZE))
        tables = {"pages": steps((self.B, self.L // PAGE)), "lengths": Tensor("i32", (self.B,), self.L)}
        tables |= {"starts": steps((self.B + 1,), self.L)} if self.queries > 1 else {}
        return {"q": q, "k": k, "v": k, **tables, "o": q}

    def scalars(self) -> Scalars:
        pages = {"PAGES": self.B * self.L // PAGE, "MOST_PAGES": self.L // PAGE, "WINDOW": 0}
        return (
            (self.ragged() if self.queries > 1 else self.common()) | pages | {"k_scale": 1.0, "v_scale": 1.0}
        )


@dataclass(frozen=True)
class PagedDecode(PagedPrefill):
    @property
    def queries(self) -> int:
        return 1


@dataclass(frozen=True)
class Masked(Ragged):
    """The last S of L positions, under a causal mask that is spelt out."""

    S: int = 1
    LEAST = {"S": 32, "L": 256, "G": 1}

    @property
    def queries(self) -> int:
        return self.S

    def tensors(self) -> dict[str, Tensor]:
        q = Tensor(self.element, (self.B, self.S, self.H, HEAD_SIZE))
        k, minus_infinity = Tensor(self.element, (self.B, self.L, self.G, HEAD_SIZE)), 0xFF80
        mask = Tensor(
            "bf16",
            (self.S, self.L),
            pattern=lambda i: (i % self.L > i // self.L + self.L - self.S) * minus_infinity,
        )
        return {"q": q, "k": k, "v": k, "mask": mask, "o": q}

    def scalars(self) -> Scalars:
        scalars = self.common() | {"S": self.S, "L": self.L, "mask_batch": 0, "mask_token": self.L}
        for name, tokens, heads in ("q", self.S, self.H), ("k", self.L, self.G), ("v", self.L, self.G):
            strides = {"batch": tokens * heads, "token": heads, "head": 1}
            scalars |= {f"{name}_{axis}": count * HEAD_SIZE for axis, count in strides.items()}
        return scalars

    def pytorch(self, torch: Any) -> Function:
        return lambda q, k, v, mask: torch.nn.functional.scaled_dot_product_attention(
            *self.by_head(q, k, v), mask, enable_gqa=True
        ).transpose(1, 2)


@dataclass(frozen=True)
class LatentDecode(Operation):
    B: int
    L: int
    H: int
    LEAST = {"B": 1, "L": 256}

    def tensors(self) -> dict[str, Tensor]:
        q, o = (Tensor(self.element, (self.B, self.H, width)) for width in (576, 512))
        cache, lengths = Tensor(self.element, (self.B, self.L, 576)), Tensor("i32", (self.B,), self.L)
        return {"q": q, "cache": cache, "pages": steps((self.B, self.L // 64)), "lengths": lengths, "o": o}

    def scalars(self) -> Scalars:
        pages = {"PAGES": self.B * self.L // 64, "MOST_PAGES": self.L // 64}
        return pages | {"B": self.B, "H": self.H, "scale": HEAD_SIZE**-0.5 / 2}

    def reference(self, *inputs: Array) -> Array:
        heads = [(q[None] / 2, k, k) for queries, k in zip(*inputs[:2]) for q in queries]
        return np.array([attend(*head)[0, :512] for head in heads]).reshape(self.output.shape)

    def pytorch(self, torch: Any) -> Function:
        return lambda q, k, *rest: torch.nn.functional.scaled_dot_product_attention(
            q[:, None], k[:, None], k[:, None, :, :512], scale=self.scalars()["scale"]
        )


# ---- Quantised products ----


@dataclass(frozen=True)
class BlockGemm(Operation):
    ROWS: int
    N: int
    K: int
    LEAST = {"ROWS": 64, "N": 64, "K": 512}

    def tensors(self) -> dict[str, Tensor]:
        w = Tensor(self.element, (self.N, self.K // BLOCKS[self.element][1]))
        return {"w": w, "x": Tensor("f32", (self.ROWS, self.K)), "y": Tensor("f32", (self.ROWS, self.N))}

    def reference(self, *inputs: Array) -> Array:
        return inputs[1] @ inputs[0].reshape(self.N, self.K).T

    @property
    def flops(self) -> int:
        return 2 * self.ROWS * self.N * self.K

    @property
    def tolerance(self) -> float:
        """Both factors are rounded to bf16."""
        return 2**-6


@dataclass(frozen=True)
class BlockGemv(BlockGemm):
    LEAST = {"N": 16, "K": 4096}

    def reference(self, *inputs: Array) -> Array:
        runs = inputs[1].reshape(-1, 32)
        peaks = abs(runs).max(1, keepdims=True)
        return super().reference(
            inputs[0], (np.rint(runs * (127 / peaks)) * (peaks / 127)).reshape(-1, self.K)
        )

    @property
    def flops(self) -> int:
        return 0

    @property
    def tolerance(self) -> float:
        """An activation within a rounding of halfway between two codes may take either."""
        return 2**-9


@dataclass(frozen=True)
class Product(Operation):
    M: int
    N: int
    K: int
    LEAST = {"M": 16, "N": 128, "K": 1024}

    @property
    def flops(self) -> int:
        return 2 * self.M * self.N * self.K


class W4A16(Product):
    def tensors(self) -> dict[str, Tensor]:
        x, y = Tensor(self.element, (self.M, self.K)), Tensor(self.element, (self.M, self.N))
        codes, zeros = Tensor("u8", (self.N, self.K // 2)), Tensor("u8", (self.K // 128, self.N // 2))
        scales = Tensor(self.element, (self.K // 128, self.N))
        return {"x": x, "codes": codes, "zeros": zeros, "scales": scales, "y": y}

    def reference(self, *inputs: Array) -> Array:
        codes, zeros = (
            np.stack([x & 15, x >> 4], 2).reshape(len(x), -1).astype(np.float32) for x in inputs[1:3]
        )
        weights = (codes.T - zeros.repeat(128, 0)) * inputs[3].repeat(128, 0)
        return np.asarray(inputs[0] @ weights.astype(np.float16).astype(np.float32))


class BlockScaled(Product):
    def tensors(self) -> dict[str, Tensor]:
        a, b = Tensor(self.element, (self.M, self.K)), Tensor(self.element, (self.N, self.K))
        scales = [Tensor("f32", (rows, self.K // 128)) for rows in (self.M, -(-self.N // 128))]
        return {
            "a": a,
            "a_scales": scales[0],
            "b": b,
            "b_scales": scales[1],
            "c": Tensor("bf16", (self.M, self.N)),
        }

    def reference(self, *inputs: Array) -> Array:
        b = inputs[2] * inputs[3].repeat(128, 0).repeat(128, 1)[: self.N]
        return np.asarray(inputs[0] * inputs[1].repeat(128, 1) @ b.T)


E2M1_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)


class Microscaled(Product):
    """mxfp8, or with an element of u8, mxfp4. The scales' bytes are e8m0."""

    def tensors(self) -> dict[str, Tensor]:
        tensors = {}
        for name, rows in ("a", self.M), ("b", self.N):
            tensors[name] = Tensor(self.element, (rows, self.K // 2 if self.element == "u8" else self.K))
            tensors[f"{name}_scales"] = Tensor("u8", (rows, self.K // 32), pattern=lambda i: 125 + i % 3)
        return tensors | {"c": Tensor("bf16", (self.M, self.N))}

    def scalars(self) -> Scalars:
        return super().scalars() | {"alpha": 1.0}

    def values(self, codes: Array, scales: Array) -> Array:
        if self.element == "u8":
            codes = np.append(E2M1_VALUES, -E2M1_VALUES)[np.stack([codes & 15, codes >> 4], 2)]
        return np.asarray(codes.reshape(-1, self.K) * np.exp2(scales - np.float32(127)).repeat(32, 1))

    def reference(self, *inputs: Array) -> Array:
        return self.values(*inputs[:2]) @ self.values(*inputs[2:]).T


@dataclass(frozen=True)
class Microscale(Operation):
    """To mxfp4. The scales are what is checked."""

    M: int
    K: int
    LEAST = {"M": 4}

    def tensors(self) -> dict[str, Tensor]:
        codes, scales = (Tensor("u8", (self.M, self.K // run)) for run in (2, 32))
        return {"x": Tensor(self.element, (self.M, self.K)), "codes": codes, "scales": scales}

    def scalars(self) -> Scalars:
        return super().scalars() | {"gain": 1.0}

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(np.ceil(np.log2(abs(inputs[0]).reshape(self.M, -1, 32).max(2) / 6)) + 127)


# ---- Rows ----


class AddRmsNorm(Rows):
    WEIGHTS = ("gamma",)

    def tensors(self) -> dict[str, Tensor]:
        return {"residual": Tensor(self.element, (self.ROWS, self.N), updated=True)} | super().tensors()

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(normalized(inputs[0] + inputs[1]) * inputs[2])

    def pytorch(self, torch: Any) -> Function:
        return lambda residual, x, gamma: torch.rms_norm(residual.add_(x), gamma.shape, gamma, EPSILON)

    @property
    def bytes(self) -> int:
        return super().bytes + self.output.bytes


@dataclass(frozen=True)
class HeadNorm(Operation):
    """A norm of each of the ROWS heads of B tokens."""

    B: int
    ROWS: int
    centred: bool = False
    LEAST = {"B": 2}

    def tensors(self) -> dict[str, Tensor]:
        x = Tensor(self.element, (self.B, self.ROWS, HEAD_SIZE))
        return {"x": x, "gamma": Tensor(self.element, (HEAD_SIZE,)), "y": x}

    def scalars(self) -> Scalars:
        strides = {"batch": self.ROWS * HEAD_SIZE, "row": HEAD_SIZE}
        pitches = {f"{name}_{axis}": stride for name in "xy" for axis, stride in strides.items()}
        return super().scalars() | pitches | {"N": HEAD_SIZE, "eps": EPSILON}

    def reference(self, *inputs: Array) -> Array:
        x = inputs[0].reshape(-1, HEAD_SIZE)
        return np.asarray(normalized(x - self.centred * x.mean(1, keepdims=True)) * inputs[1])

    def pytorch(self, torch: Any) -> Function:
        norm = torch.nn.functional.layer_norm if self.centred else torch.nn.functional.rms_norm
        return lambda x, gamma: norm(x, gamma.shape, gamma, eps=EPSILON)


@dataclass(frozen=True)
class Rope(Operation):
    """With its positions interpolated fourfold."""

    ROWS: int
    H: int
    LEAST = {"ROWS": 4}

    def tensors(self) -> dict[str, Tensor]:
        x = Tensor(self.element, (self.ROWS, self.H, HEAD_SIZE))
        return {"x": x, "positions": steps((self.ROWS,)), "y": x}

    def scalars(self) -> Scalars:
        sizes = dict.fromkeys(["D", "ROTATED", "x_head", "head_pitch"], HEAD_SIZE)
        sizes |= dict.fromkeys(["x_row", "row_pitch"], self.H * HEAD_SIZE)
        scaling = {"interpolation": 0.25, "extrapolation": 0.0, "ramp_low": 0.0, "ramp_high": 1.0}
        return super().scalars() | sizes | scaling | {"theta": 500000.0, "magnitude": 1.0}

    def reference(self, *inputs: Array) -> Array:
        angles = inputs[1][:, None, None] / 4 * 500000.0 ** (-np.arange(64) / 64)
        z = (inputs[0][..., :64] + 1j * inputs[0][..., 64:]) * np.exp(1j * angles).astype(np.complex64)
        return np.concatenate([z.real, z.imag], 2)


@dataclass(frozen=True)
class PagedScatter(Operation):
    TOKENS: int
    N: int
    LEAST = {"TOKENS": 16}

    def tensors(self) -> dict[str, Tensor]:
        k, slots = Tensor(self.element, (self.TOKENS, self.N)), Tensor("i32", (self.TOKENS,), pattern=np.flip)
        return {"k": k, "v": k, "slots": slots, "k_cache": k, "v_cache": k}

    def scalars(self) -> Scalars:
        return super().scalars() | {"SLOTS": self.TOKENS, "pitch": self.N, "k_scale": 1.0, "v_scale": 1.0}

    def reference(self, *inputs: Array) -> Array:
        return inputs[1][::-1]


# ---- Experts ----


@dataclass(frozen=True)
class Route(Operation):
    TOKENS: int
    E: int
    TOP: int
    LEAST = {"TOKENS": 64}

    def tensors(self) -> dict[str, Tensor]:
        experts, weights = (Tensor(element, (self.TOKENS, self.TOP)) for element in ("i32", "f32"))
        return {"logits": Tensor(self.element, (self.TOKENS, self.E)), "experts": experts, "weights": weights}

    def scalars(self) -> Scalars:
        return super().scalars() | {"renormalize": 1}

    def reference(self, *inputs: Array) -> Array:
        weights = np.exp(-np.sort(-inputs[0])[:, : self.TOP])
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def pytorch(self, torch: Any) -> Function:
        return lambda logits, _: logits.topk(self.TOP).values.softmax(1)


@dataclass(frozen=True)
class SortChoices(Operation):
    TOKENS: int
    E: int
    TOP: int
    LEAST = {"TOKENS": 64, "E": 4}

    def tensors(self) -> dict[str, Tensor]:
        experts = Tensor("i32", (self.TOKENS, self.TOP), pattern=lambda i: i * i // 7 % self.E)
        return {
            "experts": experts,
            "ends": Tensor("i32", (self.E,)),
            "order": Tensor("i32", (self.TOKENS * self.TOP,)),
        }

    def scalars(self) -> Scalars:
        return super().scalars() | {"pitch": self.TOP}

    def reference(self, *inputs: Array) -> Array:
        return np.argsort(inputs[0].ravel(), kind="stable")

    def pytorch(self, torch: Any) -> Function:
        return lambda experts, _: experts.ravel().argsort(stable=True)


@dataclass(frozen=True)
class GateUp(Operation):
    """The choices go round the experts."""

    TOKENS: int
    E: int
    TOP: int
    N: int
    K: int
    LEAST = {"TOKENS": 16, "E": 2, "N": 96, "K": 512}

    def tensors(self) -> dict[str, Tensor]:
        choices = self.TOKENS * self.TOP
        order = Tensor("i32", (choices,), pattern=lambda i: np.argsort(i % self.E, kind="stable"))
        ends = Tensor("i32", (self.E,), pattern=lambda e: (e + 1) * choices // self.E)
        x, w = Tensor(self.element, (self.TOKENS, self.K)), Tensor(self.element, (self.E, 2 * self.N, self.K))
        return {"x": x, "w": w, "order": order, "ends": ends, "y": Tensor(self.element, (choices, self.N))}

    def reference(self, *inputs: Array) -> Array:
        both = inputs[0][inputs[2] // self.TOP].reshape(self.E, -1, self.K) @ inputs[1].swapaxes(1, 2)
        return np.asarray(silu(both[..., : self.N]) * both[..., self.N :])

    def pytorch(self, torch: Any) -> Function:
        def gate_up(x: Any, w: Any, order: Any, _: Any) -> Any:
            gate, up = (x[order // self.TOP].view(self.E, -1, self.K) @ w.mT).chunk(2, 2)
            return torch.nn.functional.silu(gate) * up

        return gate_up

    @property
    def flops(self) -> int:
        return 4 * self.TOKENS * self.TOP * self.N * self.K


@dataclass(frozen=True)
class Combine(Operation):
    TOKENS: int
    TOP: int
    N: int
    LEAST = {"TOKENS": 2}

    def tensors(self) -> dict[str, Tensor]:
        z, y = (Tensor(self.element, (rows, self.N)) for rows in (self.TOKENS * self.TOP, self.TOKENS))
        places = Tensor(
            "i32", (self.TOKENS, self.TOP), pattern=lambda i: i % self.TOP * self.TOKENS + i // self.TOP
        )
        return {"z": z, "places": places, "weights": Tensor("f32", places.shape), "y": y}

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(inputs[2][:, None] @ inputs[0][inputs[1]])

    def pytorch(self, torch: Any) -> Function:
        return lambda z, places, weights: (z[places] * weights[..., None]).sum(1)
