"""The device-wide primitives, sampling and the grouped convolutions against NumPy."""

# mypy: allow-untyped-defs

import numpy as np
from checks import assert_close, checks, convolve
from loom import F32, random

LENGTHS = 0, 1, 9001


@checks("reduce")
def check_reduce(kernel):
    for N in LENGTHS[1:]:
        x = kernel.x.sample(N)
        expected = getattr(np, kernel.words[1])(x, keepdims=True)
        size = abs(x).sum() if "sum" in kernel.words and kernel.x.roundoff else 0
        assert_close(kernel(x=x, result=(1,), N=N)["result"], expected, kernel.result, size)


@checks("prefix_sum")
def check_prefix_sum(kernel):
    for N in LENGTHS:
        for exclusive in 0, 1:
            x = kernel.x.sample(N)
            y = kernel(x=x, y="x", N=N, exclusive=exclusive)["y"]
            size = abs(x).cumsum() if kernel.x.roundoff else 0
            assert_close(y, x.cumsum() - exclusive * x, kernel.y, size)


@checks("compact")
def check_compact(kernel):
    for N in LENGTHS:
        x, y, flags = *kernel.x.sample(2, N), random.integers(0, 3, N)
        result, kept = kernel(x=x, flags=flags, y=y, count=(1,), N=N), x[flags != 0]
        np.testing.assert_array_equal(result["y"], np.concatenate([kept, y[len(kept) :]]))
        assert result["count"][0] == len(kept)


@checks("histogram")
def check_histogram(kernel):
    for N, BINS, low, width in (0, 3, 0, 1), (9001, 20, 5, 4), (5000, 5000, -100, 1):
        x = kernel.x.sample(N) * 32 if kernel.x.roundoff else kernel.x.sample(N)
        counts = kernel(x=x, counts=(BINS,), N=N, BINS=BINS, low=low, width=width)["counts"]
        edges = width * np.arange(BINS + 2)
        np.testing.assert_array_equal(counts, np.histogram(F32.rounded(x - low), edges)[0][:-1])


@checks("radix_sort")
def check_radix_sort(kernel):
    for N, wants_order in (0, True), (100, False), (4500, True):
        if kernel.keys.roundoff:
            keys = kernel.keys.sample(N)
        else:
            keys = random.integers(0, 2**32, N).astype(kernel.keys.storage)
        keys[N // 2 :] = keys[: N // 2]
        result = kernel(keys=keys, sorted=(N,), order=(N,) if wants_order else None, N=N)
        np.testing.assert_array_equal(result["sorted"], np.sort(keys))
        if wants_order:
            np.testing.assert_array_equal(result["order"], np.argsort(keys, kind="stable"))


@checks("transpose")
def check_transpose(kernel):
    for B, M, N in (2, 144, 80), (1, 7, 131):
        x = kernel.x.sample(B, M, N)
        np.testing.assert_array_equal(kernel(x=x, y=(B, N, M), B=B, M=M, N=N)["y"], x.swapaxes(1, 2))


def sampled(logits, temperature, top_k, top_p, draw):
    if temperature == 0:
        return logits.argmax()
    weights = np.exp((logits - logits.max()) / temperature)
    if top_k:
        weights[weights < np.sort(weights)[-min(top_k, len(weights))]] = 0
    falling = np.sort(weights)[::-1]
    weights[weights < falling[np.searchsorted(falling.cumsum(), top_p * falling.cumsum()[-1])]] = 0
    return np.searchsorted(weights.cumsum(), draw * weights.sum(), "right")


@checks("sample")
def check_sample(kernel):
    rows = (0, 0, 1), (1, 0, 1), (0.75, 40, 1), (1.5, 0, 0.875), (1, 300, 0.5), (1, 1, 1), (1, 10**6, 0)
    for V, settings in (50, rows), (9000, rows[2:5]):
        ROWS, (temperature, top_k, top_p) = len(settings), zip(*settings)
        logits, draw = kernel.logits.sample(ROWS, V) * 4, F32.rounded(random.random(ROWS))
        logits[:, 3] = -np.inf
        given = {"temperature": list(temperature), "top_k": list(top_k), "top_p": list(top_p), "draw": draw}
        tokens = kernel(logits=logits, token=(ROWS,), ROWS=ROWS, V=V, **given)["token"]
        np.testing.assert_array_equal(tokens, list(map(sampled, logits, temperature, top_k, top_p, draw)))


@checks("conv2d_grouped", "conv2d_depthwise")
def check_grouped_convolution(kernel):
    depthwise = "depthwise" in kernel.words
    for N, H, W, G, channels, filters, R, S, stride, pad, dilation in (
        (2, 9, 8, 8, 8, 8, 3, 3, (1, 1), (1, 1), (1, 1)),
        (1, 11, 9, 3, 5, 24, 3, 2, (2, 3), (1, 2), (2, 1)),
        (1, 4, 4, 2, 40, 72, 1, 2, (1, 1), (0, 0), (1, 2)),
    ):
        channels, filters = (1, 1) if depthwise else (channels, filters)
        x, w = kernel.x.sample(N, H, W, G * channels), kernel.w.sample(G * filters, R, S, channels)
        given = {"N": N, "H": H, "W": W, "C": G * channels, "R": R, "S": S}
        given |= {"w": w.transpose(1, 2, 0, 3)} if depthwise else {"w": w, "K": G * filters, "G": G}
        for name, pair in ("stride", stride), ("pad", pad), ("dilation", dilation):
            given |= {f"{name}_h": pair[0], f"{name}_w": pair[1]}
        P = len(range(0, H + 2 * pad[0] - dilation[0] * (R - 1), stride[0]))
        Q = len(range(0, W + 2 * pad[1] - dilation[1] * (S - 1), stride[1]))
        groups, rest = (
            list(zip(np.split(x, G, 3), np.split(w, G))),
            (np.zeros((N, P, Q, filters)), stride, pad, dilation),
        )
        expected, size = (
            np.concatenate([convolve("y", f(a), f(b), *rest) for a, b in groups], 3)
            for f in (np.asarray, abs)
        )
        assert_close(kernel(x=x, y=expected.shape, **given)["y"], expected, kernel.y, size)
