"""The products on quantised weights against the gguf package and NumPy, and the experts' kernels."""

# mypy: allow-untyped-defs

import numpy as np
from checks import ACTIVATIONS, assert_close, checks, padded
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize
from loom import BF16, E2M1, E4M3, F32, random

# Where the f16 scales lie in a block, if there is not just one at its start.
SCALES = {"Q4_K": [0, 1], "Q5_K": [0, 1], "Q6_K": [104]}


def random_blocks(kernel, N, K):
    """Rows of at least K weights in the kernel's format, as bytes and as gguf reads them."""
    name = "_".join(kernel.words[2:]).upper()
    weights, length = GGML_QUANT_SIZES[GGMLQuantizationType[name]]
    blocks = random.integers(0, 256, (N, -(-K // weights), length), np.uint8)
    if name == "MXFP4":
        blocks[..., 0] = random.integers(118, 130, blocks.shape[:2])
    else:
        places = SCALES.get(name, [0])
        blocks.view(np.float16)[..., places] = random.normal(0, 0.01, (*blocks.shape[:2], len(places)))
    return blocks, dequantize(blocks.reshape(N, -1), GGMLQuantizationType[name]).astype(np.float64)


@checks("quantized_gemv")
def check_quantized_gemv(kernel):
    for ROWS, N, K in (1, 11, 1184), (5, 6, 32):
        blocks, w = random_blocks(kernel, N, K)
        K = w.shape[1]
        # Activations that lie well away from a tie round the same way in any precision.
        codes = random.integers(-126, 127, (ROWS, K // 32, 32))
        codes[..., 9] = random.choice([-127, 127], codes.shape[:-1])
        nudges = random.uniform(-0.4, 0.4, codes.shape) * (abs(codes) < 127)
        steps = random.integers(0, 50, (ROWS, K // 32, 1)) / 1024
        x, used = (((codes + nudge) * steps).reshape(ROWS, K) for nudge in (nudges, 0))
        y = kernel(w=blocks, x=x, y=(ROWS, N), ROWS=ROWS, N=N, K=K)["y"]
        assert_close(y, used @ w.T, kernel.y, abs(used) @ abs(w.T))


@checks("quantized_gemm")
def check_quantized_gemm(kernel):
    for ROWS, N, K in (7, 70, 288), (40, 9, 96):
        blocks, w = random_blocks(kernel, N, K)
        x = kernel.x.sample(ROWS, w.shape[1])
        y = kernel(w=blocks, x=x, y=(ROWS, N), ROWS=ROWS, N=N, K=w.shape[1])["y"]
        # A weight within a rounding of a tie may go to either bf16.
        assert_close(y, BF16.rounded(x) @ BF16.rounded(w).T, kernel.y, abs(x) @ abs(w.T), 2**-13)


def nibbles(codes):
    return codes[..., ::2] | codes[..., 1::2] << 4


@checks("w4a16_gemm")
def check_w4a16_gemm(kernel):
    for M, N, K in (3, 70, 1152), (70, 16, 256):
        codes, zeros = random.integers(0, 16, (N, K)), random.integers(0, 16, (K // 128, N))
        x, scales = kernel.x.sample(M, K), kernel.scales.sample(K // 128, N)
        w = kernel.x.rounded((codes.T - zeros.repeat(128, 0)) * scales.repeat(128, 0))
        y = kernel(x=x, codes=nibbles(codes), zeros=nibbles(zeros), scales=scales, y=(M, N), M=M, N=N, K=K)
        assert_close(y["y"], x @ w, kernel.y, abs(x) @ abs(w))


@checks("block_scaled_gemm")
def check_block_scaled_gemm(kernel):
    for M, N, K in (3, 140, 384), (70, 136, 256):
        a, b = kernel.a.sample(M, K), kernel.b.sample(N, K)
        a_scales, b_scales = kernel.a_scales.sample(M, K // 128), kernel.b_scales.sample(2, K // 128)
        c = kernel(a=a, a_scales=a_scales, b=b, b_scales=b_scales, c=(M, N), M=M, N=N, K=K)["c"]
        a, b = a * a_scales.repeat(128, 1), b * np.kron(b_scales, np.ones((128, 128)))[:N]
        assert_close(c, a @ b.T, kernel.c, abs(a) @ abs(b.T), 2**-10)


# ---- mxfp8, mxfp4 and nvfp4 ----


def microscaled(kernel, x):
    """The codes and the scales of x, as values."""
    code, run = E4M3 if "mxfp8" in kernel.words else E2M1, 16 if "nvfp4" in kernel.words else 32
    runs = x.reshape(len(x), -1, run)
    scales = abs(runs).max(2) / (448 if code is E4M3 else 6)
    scales = E4M3.rounded(scales) if run == 16 else 2 ** np.ceil(np.log2(scales))
    return code.rounded(F32.rounded(runs / scales[..., None])), scales


def stored(kernel, codes, scales):
    """The same as a launcher takes them. The padding of atoms is 0."""
    codes = codes.reshape(len(codes), -1)
    codes = codes if "mxfp8" in kernel.words else nibbles(E2M1.encode(codes))
    scales = scales if "nvfp4" in kernel.words else np.log2(scales) + 127
    if "atoms" in kernel.words:
        scales = np.pad(scales, [(0, -len(scales) % 128), (0, -scales.shape[1] % 4)])
        scales = scales.reshape(len(scales) // 128, 4, 32, -1, 4).transpose(0, 3, 2, 1, 4)
    return codes, scales


@checks("microscale", "microscale_atoms")
def check_microscale(kernel):
    x = BF16.rounded(kernel.x.sample(131, 96) * 2.0 ** random.integers(-2, 5, (131, 1)))
    expected = microscaled(kernel, x * 4)
    codes, scales = stored(kernel, *expected)
    result = kernel(x=x, codes=codes.shape, scales=0 * scales, M=131, K=96, gain=4)
    np.testing.assert_array_equal(result["scales"], scales)
    actual = result["codes"]
    if "mxfp8" not in kernel.words:
        actual = E2M1.decode(np.stack([actual % 16, actual // 16], 2).astype(int))
    np.testing.assert_array_equal(actual.reshape(expected[0].shape), expected[0])


@checks("microscaled_gemm", "microscaled_gemm_atoms")
def check_microscaled_gemm(kernel):
    M, N, K = 130, 40, 288
    pairs = [microscaled(kernel, BF16.sample(rows, K) * 8) for rows in (M, N)]
    a, b = ((codes * scales[..., None]).reshape(-1, K) for codes, scales in pairs)
    given = dict(
        zip(["a", "a_scales", "b", "b_scales"], stored(kernel, *pairs[0]) + stored(kernel, *pairs[1]))
    )
    c = kernel(c=(M, N), M=M, N=N, K=K, alpha=0.5, **given)["c"]
    assert_close(c, a @ b.T / 2, kernel.c, abs(a) @ abs(b.T), 2**-10 if "mxfp8" in kernel.words else 2**-20)


# ---- Experts ----


@checks("expert_route")
def check_expert_route(kernel):
    for TOKENS, E, TOP, renormalize in (19, 8, 2, 1), (5, 128, 8, 0), (2, 600, 16, 1):
        logits = kernel.logits.sample(TOKENS, E)
        logits[0, 1:], logits[1] = -np.inf, 0.5
        best = np.argsort(-logits, kind="stable")[:, :TOP]
        weights = np.exp(np.take_along_axis(logits, best, 1))
        weights /= (weights if renormalize else np.exp(logits)).sum(1, keepdims=True)
        given = {"TOKENS": TOKENS, "E": E, "TOP": TOP, "renormalize": renormalize}
        result = kernel(logits=logits, experts=best.shape, weights=best.shape, **given)
        np.testing.assert_array_equal(result["experts"], best)
        assert_close(result["weights"], weights, kernel.weights, weights, 2**-18)


def sorted_choices(experts, E):
    flat = experts.ravel()
    order = np.array([i for i in np.argsort(flat, kind="stable") if 0 <= flat[i] < E], int)
    places = np.full(len(flat), -1)
    places[order] = range(len(order))
    return order, places, np.bincount(flat[order], minlength=E).cumsum()


@checks("expert_sort")
def check_expert_sort(kernel):
    for TOKENS, TOP, E in (7, 2, 20), (1400, 3, 3):
        experts = random.integers(-1, E + 1, (TOKENS, TOP))
        order, places, ends = sorted_choices(experts, E)
        given = {"TOKENS": TOKENS, "TOP": TOP, "E": E, "pitch": 4}
        result = kernel(
            experts=padded(experts, 4), order=places.shape, places=places.shape, ends=(E,), **given
        )
        np.testing.assert_array_equal(result["order"][: len(order)], order)
        np.testing.assert_array_equal(result["places"], places)
        np.testing.assert_array_equal(result["ends"], ends)


@checks("expert_gate_up")
def check_expert_gate_up(kernel):
    for TOKENS, TOP, E, N, K in (9, 2, 12, 40, 136), (150, 2, 2, 16, 24):
        experts, x, w = (
            random.integers(0, E, (TOKENS, TOP)),
            kernel.x.sample(TOKENS, K),
            kernel.w.sample(E, 2, N, K),
        )
        order, _, ends = sorted_choices(experts, E)
        rows, matrices = x[order // TOP], w[experts.ravel()[order]]
        (gate, up), sizes = (np.einsum("mk,mjnk->jmn", f(rows), f(matrices)) for f in (np.asarray, abs))
        y = kernel(x=x, w=w, order=order, ends=ends, y=gate.shape, TOKENS=TOKENS, TOP=TOP, E=E, N=N, K=K)["y"]
        assert_close(y, ACTIVATIONS["silu"](gate) * up, kernel.y, sizes[0] * sizes[1])


@checks("expert_combine")
def check_expert_combine(kernel):
    z, weights = kernel.z.sample(12, 1032), kernel.weights.sample(4, 3)
    places = random.permutation(12).reshape(4, 3) - 1
    terms = weights[..., None] * z[places] * (places >= 0)[..., None]
    y = kernel(z=z, places=places, weights=weights, y=(4, 1032), TOKENS=4, TOP=3, N=1032)["y"]
    assert_close(y, terms.sum(1), kernel.y, abs(terms).sum(1))
