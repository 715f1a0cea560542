"""The operations of training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from model_operations import silu, steps
from operations import EPSILON, HEAD_SIZE, Function, Operation, Rows, Scalars
from tensors import Array, Tensor


@dataclass(frozen=True)
class AttentionBackward(Operation):
    """One causal sequence. Its o and lse are no forward pass's, which changes nothing in the work."""

    TOKENS: int
    H: int
    LEAST = {"TOKENS": 128, "H": 1}

    def tensors(self) -> dict[str, Tensor]:
        q, starts = Tensor(self.element, (self.TOKENS, self.H, HEAD_SIZE)), steps((2,), self.TOKENS)
        given = dict.fromkeys(["q", "k", "v", "o", "d_o"], q) | {
            "lse": Tensor("f32", (self.H, self.TOKENS), 8)
        }
        return given | {"starts": starts, "key_starts": starts, "dq": q, "dv": q, "dk": q}

    def scalars(self) -> Scalars:
        sizes = dict.fromkeys(["KEY_TOKENS", "MOST_QUERIES", "MOST_KEYS"], self.TOKENS)
        sizes |= dict.fromkeys(["q_token", "kv_token"], self.H * HEAD_SIZE) | {
            "B": 1,
            "G": self.H,
            "WINDOW": 0,
        }
        return super().scalars() | sizes | {"scale": HEAD_SIZE**-0.5, "cap": 0.0, "causal": 1}

    def reference(self, *inputs: Array) -> Array:
        dk = np.empty_like(inputs[0])
        for h in range(self.H):
            q, k, v, o, d_o = (each[:, h] for each in inputs[:5])
            weights = np.tril(np.exp(q @ k.T * HEAD_SIZE**-0.5 - inputs[5][h, :, None]))
            dk[:, h] = (weights * (d_o @ v.T - (d_o * o).sum(1, keepdims=True))).T @ q * HEAD_SIZE**-0.5
        return dk

    def pytorch(self, torch: Any) -> Function:
        """FlashAttention's, which takes o and lse as they are given."""

        def backward(q: Any, k: Any, v: Any, o: Any, d_o: Any, lse: Any, starts: Any, *rest: Any) -> Any:
            aten, heads = torch.ops.aten, [each.transpose(0, 1)[None] for each in (d_o, q, k, v, o)]
            if q.is_cuda:
                unused = torch.empty(2, dtype=torch.uint64, device=q.device)
                options = None, None, self.TOKENS, self.TOKENS, 0.0, True, unused, unused
                gradients = aten._scaled_dot_product_flash_attention_backward(*heads, lse[None], *options)
            else:
                gradients = aten._scaled_dot_product_flash_attention_for_cpu_backward(
                    *heads, lse[None], 0.0, True
                )
            return gradients[1].transpose(1, 2)

        return backward

    @property
    def flops(self) -> int:
        return 5 * self.H * self.TOKENS**2 * HEAD_SIZE


@dataclass(frozen=True)
class NormBackward(Rows):
    centred: bool = False
    WEIGHTS = ("gamma",)

    def tensors(self) -> dict[str, Tensor]:
        x, gamma = Tensor(self.element, (self.ROWS, self.N)), Tensor(self.element, (self.N,))
        sums = dict.fromkeys(["dgamma", "dbeta"][: 1 + self.centred], Tensor("f32", (self.N,)))
        return {"x": x, "gamma": gamma, "dy": x, **sums, "dx": x}

    def reference(self, *inputs: Array) -> Array:
        x, g = (
            each - self.centred * each.mean(1, keepdims=True) for each in (inputs[0], inputs[1] * inputs[2])
        )
        square = np.square(x).mean(1, keepdims=True) + EPSILON
        return np.asarray((g - x * (g * x).mean(1, keepdims=True) / square) / np.sqrt(square))

    def pytorch(self, torch: Any) -> Function:
        """Its time includes the forward pass."""
        norm = torch.nn.functional.layer_norm if self.centred else torch.nn.functional.rms_norm

        def backward(x: Any, gamma: Any, dy: Any, *rest: Any) -> Any:
            leaves = x.requires_grad_(), gamma.requires_grad_()
            return torch.autograd.grad(norm(x, gamma.shape, gamma, eps=EPSILON), leaves, dy)[0]

        return backward


@dataclass(frozen=True)
class Elements(Operation):
    N: int
    LEAST = {"N": 8192}

    def vectors(self, *names: str) -> dict[str, Tensor]:
        return dict.fromkeys(names, Tensor(self.element, (self.N,)))


class SiluBackward(Elements):
    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("x", "dy", "dx")

    def reference(self, *inputs: Array) -> Array:
        x, gate = inputs[0], 1 / (1 + np.exp(-inputs[0]))
        return np.asarray(inputs[1] * gate * (1 + x * (1 - gate)))

    def pytorch(self, torch: Any) -> Function:
        return lambda x, dy: torch.ops.aten.silu_backward(dy, x)


class SwigluBackward(Elements):
    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("gate", "up", "dy", "dgate", "dup")

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(silu(inputs[0]) * inputs[2])

    def pytorch(self, torch: Any) -> Function:
        def backward(gate: Any, up: Any, dy: Any, dgate: Any) -> Any:
            torch.ops.aten.silu_backward(dy * up, gate, grad_input=dgate)
            return torch.nn.functional.silu(gate) * dy

        return backward


class Dropout(Elements):
    """Two generators keep different elements, so it is timed at a rate that drops none."""

    def tensors(self) -> dict[str, Tensor]:
        return self.vectors("x", "y")

    def scalars(self) -> Scalars:
        return super().scalars() | {"p": 0.0, "seed": 1, "offset": 0}

    def reference(self, *inputs: Array) -> Array:
        return inputs[0]

    def pytorch(self, torch: Any) -> Function:
        """At a rate of exactly 0, it would draw nothing."""
        return lambda x: torch.nn.functional.dropout(x, 1e-30)


class AdamW(Elements):
    """The first step."""

    def tensors(self) -> dict[str, Tensor]:
        weights, moment = Tensor("f32", (self.N,), updated=True), Tensor("f32", (self.N,), 0, updated=True)
        return {"weights": weights, "mean": moment, "square": moment} | self.vectors("gradient", "rounded")

    def scalars(self) -> Scalars:
        rates = {"rate": 0.25, "beta1": 0.9, "beta2": 0.95, "eps": 1e-8, "decay": 0.1, "gradient_scale": 1.0}
        return super().scalars() | rates | {"step": 1}

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(inputs[0] * 0.975 - 0.25 * inputs[3] / (abs(inputs[3]) + 1e-8))

    def pytorch(self, torch: Any) -> Function:
        def step(weights: Any, mean: Any, square: Any, gradient: Any) -> Any:
            lists: tuple[list[Any], ...]
            lists = [weights], [gradient.float()], [mean], [square], [], [weights.new_ones(())]
            rates = {"lr": 0.25, "beta1": 0.9, "beta2": 0.95, "weight_decay": 0.1, "eps": 1e-8}
            torch._fused_adamw_(*lists, **rates, amsgrad=False, maximize=False)
            return weights.to(gradient.dtype)

        return step

    @property
    def bytes(self) -> int:
        return super().bytes + 12 * self.N


class EmbeddingBackward(Rows):
    """Each row of the table gets two gradients."""

    def tensors(self) -> dict[str, Tensor]:
        tokens = Tensor("i64", (self.ROWS,), pattern=lambda i: i % (self.ROWS // 2))
        dy, table = Tensor(self.element, (self.ROWS, self.N)), Tensor("f32", (self.ROWS // 2, self.N), 0)
        return {"dy": dy, "tokens": tokens, "dtable": table}

    def scalars(self) -> Scalars:
        return super().scalars() | {"VOCABULARY": self.ROWS // 2}

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(inputs[0].reshape(2, -1, self.N).sum(0))

    def pytorch(self, torch: Any) -> Function:
        return lambda dy, tokens: dy.new_zeros(self.output.shape, dtype=torch.float32).index_add_(
            0, tokens, dy.float()
        )


class CrossEntropy(Rows):
    LEAST = {"ROWS": 2}

    def tensors(self) -> dict[str, Tensor]:
        logits, labels = Tensor(self.element, (self.ROWS, self.N)), Tensor("i64", (self.ROWS,), 7)
        return {"logits": logits, "labels": labels, "loss": Tensor("f32", (self.ROWS,)), "dlogits": logits}

    def scalars(self) -> Scalars:
        return super().scalars() | {"scale": 1.0}

    def reference(self, *inputs: Array) -> Array:
        weights = np.exp(inputs[0])
        return np.asarray(weights / weights.sum(1, keepdims=True) - (np.arange(self.N) == inputs[1][:, None]))

    def pytorch(self, torch: Any) -> Function:
        def backward(logits: Any, labels: Any, _: Any) -> Any:
            loss = torch.nn.functional.cross_entropy(logits.requires_grad_().float(), labels, reduction="sum")
            return torch.autograd.grad(loss, logits)[0]

        return backward
