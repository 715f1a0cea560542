"""The fused and strided row kernels, and those for training, against NumPy.

Gradients are held to central differences of the forward function, not to a second derivation.
"""

# mypy: allow-untyped-defs

import numpy as np
from checks import ACTIVATIONS, assert_close, checks, padded
from loom import F32, random

EPS = 0.25


def normalized(x, centred=False):
    x = x - x.mean(-1, keepdims=True) if centred else x
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + EPS)


def slope(function, x, direction=1):
    return (function(x + 1e-6 * direction) - function(x - 1e-6 * direction)) / 2e-6


@checks("add_rmsnorm")
def check_add_rmsnorm(kernel):
    for N, magnitude in (577, 1), (4096, 1 if "f16" in kernel.words else 2.0**100), (9000, 1):
        (x, residual), gamma = kernel.x.sample(2, 2, N) * magnitude, kernel.x.sample(N)
        result = kernel(x=x, residual=residual, gamma=gamma, y="x", ROWS=2, N=N, eps=EPS)
        added = kernel.x.rounded(F32.rounded(x + residual))
        np.testing.assert_array_equal(result["residual"], added)
        assert_close(result["y"], normalized(added) * gamma, kernel.y, abs(normalized(added) * gamma))


@checks("strided_rmsnorm", "strided_layernorm")
def check_strided_norm(kernel):
    centred, vast = "layernorm" in kernel.words, 1 if "f16" in kernel.words else 2.0**100
    for ROWS, N, pitch, is_weighted in (9, 128, 136, True), (2, 577, 579, False), (1, 9000, 9000, True):
        x, (gamma, beta) = kernel.x.sample(2, ROWS + 1, N), kernel.x.sample(2, N)
        x[1, 0] *= vast
        expected = normalized(x[:, :ROWS], centred)
        expected = expected * gamma + beta * centred if is_weighted else expected
        weights = {"gamma": gamma, "beta": beta} if centred else {"gamma": gamma}
        given = {name: value if is_weighted else None for name, value in weights.items()}
        given |= {"B": 2, "ROWS": ROWS, "N": N, "eps": EPS, "x_batch": (ROWS + 1) * pitch, "x_row": pitch}
        y = kernel(x=padded(x, pitch), y=expected.shape, y_batch=ROWS * N, y_row=N, **given)["y"]
        assert_close(y, expected, kernel.y, abs(expected) + 1 + abs(gamma) + abs(beta))


@checks("rope_scaled")
def check_rope_scaled(kernel):
    positions, i = np.array([131072, 0, 777]), np.arange(32)
    real, imaginary = (i, i + 32) if "neox" in kernel.words else (2 * i, 2 * i + 1)
    for factors, extrapolation in (None, 1), (F32.rounded(random.uniform(1, 8, 32)), 0):
        x = kernel.x.sample(3, 9, 80)
        frequencies = 10000.0 ** (-i / 32) / (1 if factors is None else factors)
        kept = extrapolation * (1 - np.clip((i - 4) / 16, 0, 1))
        angles = positions[:, None, None] * (kept * frequencies + (1 - kept) * frequencies / 4)
        z = 1.125 * (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles)
        expected = x.copy()
        expected[..., real], expected[..., imaginary] = z.real, z.imag
        given = {"ROWS": 3, "H": 9, "D": 80, "ROTATED": 64, "positions": positions, "factors": factors}
        given |= {"x_row": 9 * 96, "x_head": 96, "row_pitch": 9 * 80, "head_pitch": 80, "theta": 10000}
        given |= {"interpolation": 0.25, "extrapolation": extrapolation, "ramp_low": 4, "ramp_high": 20}
        y = kernel(x=padded(x, 96), y=x.shape, magnitude=1.125, **given)["y"]
        assert_close(y, expected, kernel.y, 2 * abs(x).max())


# ---- Training ----


@checks("rmsnorm_backward", "layernorm_backward")
def check_norm_backward(kernel):
    centred = "layernorm" in kernel.words
    for ROWS, N in (600, 8), (2, 4096), (2, 8200):
        (x, dy), gamma = kernel.x.sample(2, ROWS, N), kernel.x.sample(N)
        outputs = {"dx": x.shape, "dgamma": (N,)} | ({"dbeta": (N,)} if centred else {})
        result = kernel(x=x, gamma=gamma, dy=dy, ROWS=ROWS, N=N, eps=EPS, **outputs)
        for i in 0, N // 2, N - 1:
            dx = (slope(lambda x: normalized(x, centred), x, np.arange(N) == i) * gamma * dy).sum(1)
            assert_close(result["dx"][:, i], dx, kernel.dx, abs(gamma * dy).max(1), 2**-18)
        terms = dy * normalized(x, centred)
        assert_close(result["dgamma"], terms.sum(0), F32, (abs(terms) + abs(dy)).sum(0))
        if centred:
            assert_close(result["dbeta"], dy.sum(0), F32, abs(dy).sum(0))


@checks("activation_backward")
def check_activation_backward(kernel):
    function = ACTIVATIONS["_".join(kernel.words[2:-1])]
    x, dy = kernel.x.sample(2, 1100) * 4
    expected = slope(function, x) * dy
    x[:2], expected[:2] = [-np.inf, np.inf], [0, dy[1]]
    assert_close(kernel(x=x, dy=dy, dx="dy", N=1100)["dx"], expected, kernel.dx, abs(dy), 2**-18)


@checks("swiglu_backward")
def check_swiglu_backward(kernel):
    (gate, up, dy), silu = kernel.gate.sample(3, 1100) * 4, ACTIVATIONS["silu"]
    result = kernel(gate=gate, up=up, dy=dy, dgate="gate", dup="up", N=1100)
    assert_close(result["dgate"], slope(silu, gate) * up * dy, kernel.dgate, abs(up * dy), 2**-18)
    assert_close(result["dup"], silu(gate) * dy, kernel.dup, abs(gate * dy))


@checks("embedding_backward")
def check_embedding_backward(kernel):
    dy, table, tokens = kernel.dy.sample(5, 1032), F32.sample(7, 1032), np.array([6, 0, 6, 7, -1])
    result = kernel(dy=dy, tokens=tokens, dtable=table, ROWS=5, VOCABULARY=7, N=1032)["dtable"]
    np.add.at(table, tokens[:3], dy[:3])
    assert_close(result, table, F32, 8)


@checks("cross_entropy")
def check_cross_entropy(kernel):
    for N in 577, 40000:
        logits, labels = kernel.logits.rounded(kernel.logits.sample(3, N) * 3 + 100), [N - 1, -100, 3]
        logits[:, 5] = -np.inf
        logarithms = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
        loss, gradient = -logarithms[range(3), labels], np.exp(logarithms)
        gradient[range(3), labels] -= 1
        loss[1] = gradient[1] = 0
        given = {"logits": logits, "labels": labels, "loss": (3,), "ROWS": 3, "N": N, "scale": 0.5}
        result = kernel(dlogits="logits", **given)
        assert_close(result["loss"], loss, F32, 1, 2**-16)
        assert_close(
            result["dlogits"], gradient / 2, kernel.dlogits, abs(gradient) + np.exp(logarithms), 2**-16
        )
        np.testing.assert_array_equal(kernel(dlogits=None, **given)["loss"], result["loss"])


def philox(seed, offset, count):
    """Philox4x32-10, as Salmon and others give it in "Parallel random numbers: as easy as 1, 2, 3"."""
    low = 2**32 - 1
    blocks = np.arange(-(-count // 4), dtype=np.uint64)
    words, keys = (
        [blocks, 0 * blocks, 0 * blocks + (offset & low), 0 * blocks + (offset >> 32)],
        [seed & low, seed >> 32],
    )
    for _ in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [
            second >> 32 ^ words[1] ^ keys[0],
            second & low,
            first >> 32 ^ words[3] ^ keys[1],
            first & low,
        ]
        keys = [keys[0] + 0x9E3779B9 & low, keys[1] + 0xBB67AE85 & low]
    return np.stack(words, 1).ravel()[:count]


@checks("dropout")
def check_dropout(kernel):
    x, seed, offset = kernel.x.sample(3001), 0x123456789ABCDEF, 2**40 + 5
    for p in 0, 0.25, 1:
        kept = (philox(seed, offset, len(x)) >> 8) / 2**24 >= p
        assert abs(kept.mean() - (1 - p)) < 0.03
        expected = x * kept / (1 - p or 1)
        assert_close(
            kernel(x=x, y="x", N=len(x), p=p, seed=seed, offset=offset)["y"], expected, kernel.y, abs(x)
        )


@checks("adamw")
def check_adamw(kernel):
    rate, beta1, beta2, eps, decay = F32.rounded([0.01, 0.9, 0.999, 1e-8, 0.1])
    given = {"N": 1100, "rate": rate, "beta1": beta1, "beta2": beta2, "eps": eps, "decay": decay}
    weights, mean, square = F32.sample(1100), np.zeros(1100), np.zeros(1100)
    state = {"weights": weights, "mean": mean, "square": square}
    for step in 1, 2, 3:
        gradient = kernel.gradient.sample(1100)
        state = kernel(gradient=gradient, rounded=(1100,), gradient_scale=0.5, step=step, **state, **given)
        mean, square = (
            beta1 * mean + (1 - beta1) * gradient / 2,
            beta2 * square + (1 - beta2) * gradient**2 / 4,
        )
        update = mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + eps)
        weights = weights * (1 - rate * decay) - rate * update
        assert_close(state["weights"], weights, F32, 1 + abs(weights), 2**-19)
        np.testing.assert_array_equal(state.pop("rounded"), kernel.rounded.rounded(state["weights"]))
