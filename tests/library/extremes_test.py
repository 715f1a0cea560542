"""The shipped kernels on infinities, constants, and values near the ends of each type."""

# mypy: allow-untyped-defs

import unittest

import loom
import numpy as np
from gguf import GGMLQuantizationType, dequantize
from loom import BF16, F16, F32, random
from numpy.testing import assert_allclose, assert_array_equal
from numpy_test import ACTIVATIONS, assert_close, product_error, rows_of

INF, NAN = np.inf, np.nan
# The least normal value of each type, and nearly its largest.
ENDS = {id(F16): (2.0**-14, 65504.0), id(BF16): (2.0**-126, 3.38e38), id(F32): (2.0**-126, 3.4e38)}


def each(*stems):
    """Makes a test of a check of one launcher."""

    def decorate(check):
        def test(self):
            for kernel in (kernel for stem in stems for kernel in loom.kernels(stem)):
                with self.subTest(kernel.name), np.errstate(all="ignore"):
                    try:
                        check(kernel)
                    except loom.UnsupportedDeviceError as error:
                        if not {"e4m3", "e5m2"} & set(kernel.words):
                            raise
                        self.skipTest(str(error))

        return test

    return decorate


def softmax(x):
    """Along the last axis, with zeros for a row of -inf."""
    weights = np.exp(x - np.maximum(x.max(-1, keepdims=True), -1e300))
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def check_zero_factors(kernel):
    if not kernel.a.roundoff:
        return
    for side in 3, 16:  # the general code, and the fast
        sizes = dict.fromkeys(("M", "N", "K"), side)
        sizes |= (
            {"d": (side, side)}
            if "combination" in kernel.words
            else dict.fromkeys(("lda", "ldb", "ldc"), side)
        )
        bad, ones, c = np.full((side, side), NAN), np.ones((side, side)), kernel.c.sample(side, side)
        for a, b, source, alpha, beta, K, expected in (
            (bad, ones, c, 0, 2, side, 2 * c),
            (ones, bad, bad, 0, 0, side, 0 * ones),
            (ones, ones, bad, 2, 0, side, 2 * side * ones),
            (ones, ones, c, INF, 1, 0, c),
        ):
            result = kernel(a=a, b=b, c=source, alpha=alpha, beta=beta, **sizes | {"K": K})
            assert_array_equal(result.get("d", result.get("c")), expected)


def check_activation_ends(kernel):
    large = ENDS[id(kernel.c)][1]
    bias = kernel.bias.rounded([-INF, -large, -200, 0, 200, large, INF, NAN])
    c = kernel(a=np.zeros((1, 8)), b=np.zeros((8, 8)), bias=bias, c=(1, 8), M=1, N=8, K=8)["c"][0]
    name = kernel.words[2]
    assert_array_equal(
        c, np.tanh(bias) if name == "tanh" else np.maximum(bias, 0) if name in ACTIVATIONS else bias
    )


def check_product_ends(kernel):
    """The largest values times the least, so that every term is moderate."""
    least, large = ENDS[id(kernel.a)]
    a, b = kernel.a.rounded(random.uniform(-large, large, (5, 24))), np.full((24, 8), least)
    if "tensor_core" in kernel.name:
        a = a / 2  # tf32 may round the very largest up to infinity
    stored = b if kernel.words[-1] == "rrr" else b.T
    steps = {"a_step": 0, "b_step": 0, "c_step": 40}
    c = kernel(a=a, b=stored, c=(5, 8), BATCH=1, M=5, N=8, K=24, **steps)["c"]
    assert_close(c, a @ b, kernel.c, abs(a) @ b, product_error(kernel))


def check_saturation(kernel):
    large = 448 if kernel.c.roundoff else 127
    a = np.array([[large], [-large], [0]]) * np.ones(16)
    scale = np.full(16 if "channel" in kernel.words else 1, 3e38)
    c = kernel(a=a, b=np.ones((16, 16)), scale=scale, c=(3, 16), M=3, N=16, K=16)["c"]
    assert_array_equal(c[:, 0], [448, -448, 0] if kernel.c.roundoff else [127, -128, 0])


def normalise(kernel, x, eps):
    """Gives a row's result with a gamma of 1 and a beta of 0."""
    lead, rows = rows_of(kernel, 1)
    shift = {"beta": np.zeros_like(x)} if "layernorm" in kernel.words else {}
    x = x.reshape(*lead, -1)
    return kernel(x=x, gamma=np.ones(x.size), y="x", N=x.size, eps=eps, **rows, **shift)["y"].ravel()


def check_constant_rows(kernel):
    least, large = ENDS[id(kernel.x)]
    for N, eps in (896, 1e-5), (577, 0), (9000, 1e-12):
        for value in 1234.567, -0.001, 0, least, large / 1000, -large:
            assert_array_equal(normalise(kernel, np.full(N, value), eps), 0, f"{N} of {value}")


def check_norm_ends(kernel):
    least, large = ENDS[id(kernel.x)]
    spike = np.eye(1, 1000)[0]
    for x, eps in (
        (random.uniform(-large, large, 1000), 1e-5),
        (random.uniform(0.5, 1, 1000) * large**0.55, 1e-5),
        (random.uniform(-8, 8, 1000) * least, 0),
        (spike * least, 0),
        (spike * large + random.normal(size=1000), 1e-5),
    ):
        x = kernel.x.rounded(x)
        centred = x - x.mean() if "layernorm" in kernel.words else x
        expected = centred / np.sqrt((centred**2).mean() + eps)
        assert_close(normalise(kernel, x, eps), expected, kernel.y, abs(expected) + 1)
    assert_array_equal(normalise(kernel, np.zeros(1000), 0), 0)
    assert np.isnan(normalise(kernel, np.where(spike, NAN, 1), 1e-5)).all()


def check_softmax_ends(kernel):
    least, large = ENDS[id(kernel.x)]
    for N in 577, 9000:
        x = np.array([[-INF], [large], [-large], [least], [-INF], [-large]]) * np.ones(N)
        x[4, -2:], x[5, 3] = -large, large
        x = kernel.x.rounded(x)
        expected = softmax(x)
        assert_close(kernel(x=x, y=x.shape, ROWS=len(x), N=N)["y"], expected, kernel.y, expected)


def check_argmax_ends(kernel):
    least, large = ENDS[id(kernel.x)]
    x = np.array([[large], [-INF], [0], [INF]]) * np.ones(4100)
    x[:3, 4098] = INF, -large, least
    assert_array_equal(kernel(x=x, index=(4,), ROWS=4, N=4100)["index"], [4098, 4098, 4098, 0])


def check_swiglu_ends(kernel):
    lead, rows = rows_of(kernel, 1)
    large = ENDS[id(kernel.y)][1]
    gate = kernel.y.rounded([-INF, -large, -200, 0, 200, large, INF, NAN]).reshape(*lead, 8)
    y = kernel(gate=gate, up=np.full_like(gate, 0.5), y="gate", N=8, **rows)["y"]
    assert_array_equal(y, np.maximum(gate, 0) / 2)


def check_idle_sequences(kernel):
    S, L, D = 3, 4, 8
    fresh, cache = kernel.fresh.sample(1, S, 1, D), kernel.cache.sample(1, 1, L, D)
    for position in -1, -2, -(2**31), L, 2**31 - 1:
        where = {"positions": [position]} if "indirect" in kernel.words else {"position": position}
        result = kernel(fresh=fresh, cache=cache, B=1, S=S, H=1, L=L, D=D, pitch=D, **where)
        assert_array_equal(result["cache"], cache)


def check_far_tokens(kernel):
    tokens = np.array([-(2**63), 2**32, 2**61, 2**63 - 1], np.int64)
    y = kernel(table=np.full((2, 8), INF), tokens=tokens, y=(4, 8), ROWS=4, VOCABULARY=2, N=8)["y"]
    assert_array_equal(y, 0)


def check_rope_ends(kernel):
    lead, rows = rows_of(kernel, 1)
    large = ENDS[id(kernel.x)][1]
    x = kernel.x.rounded(np.full((*lead, 1, 2), large * 0.7))
    for position in 0, -3, 2**31 - 1, -(2**31):
        z = x.flat[0] * (1 + 1j) * np.exp(1j * position)
        given = {"H": 1, "D": 2, "ROTATED": 2, "head_pitch": 2, "theta": 10000, **rows}
        given |= {"row_pitch": 2} if lead else {}
        given["position"] = [position] if "indirect" in kernel.words else position
        assert_close(
            kernel(x=x, y="x", **given)["y"].ravel(), np.array([z.real, z.imag]), kernel.y, 2 * large
        )


def check_quantized_ends(kernel):
    kind, length, halves = ("Q4_K", 144, [0, 1]) if "q4" in kernel.words else ("Q6_K", 210, [104])
    lead, rows = rows_of(kernel, 1)
    for factor, step in (60000, 2.0**-130), (2.0**-24, 2.0**100):
        blocks = random.integers(0, 256, (3, 1, length), np.uint8)
        blocks.view(np.float16)[..., halves] = factor
        w = dequantize(blocks.reshape(3, -1), GGMLQuantizationType[kind]).astype(np.float64)
        codes = random.integers(16, 127, (*lead, 8, 32)) * random.choice([-1, 1], 32)
        codes[..., 9] = 127
        x = codes.reshape(*lead, 256) * step
        y = kernel(w=blocks, x=x, y=(*lead, 3), N=3, K=256, **rows)["y"]
        assert_close(y, x @ w.T, kernel.y, abs(x) @ abs(w.T))


def attend(kernel, q, k, v, causal=0):
    """One query, or for `attention` several, of one head."""
    (S, D), L = q.shape, len(k)
    given = {
        "q": q,
        "k": k,
        "v": v,
        "o": q.shape,
        "B": 1,
        "L": L,
        "H": 1,
        "G": 1,
        "q_batch": 0,
        "scale": 0.125,
    }
    if "decode" in kernel.words:
        return kernel(**given, positions=[2**31 - 1])["o"]
    strides = {"q_token": D, "q_head": 0, "kv_batch": 0, "kv_token": D, "kv_head": 0}
    return kernel(**given, **strides, S=S, causal=causal)["o"]


def check_attention_ends(kernel):
    D, L = int(next(word for word in kernel.words if word[1:].isdigit())[1:]), 260
    huge = min(ENDS[id(kernel.k)][1], 2.0**55)
    q, v = np.ones((1, D)), kernel.v.sample(L, D)
    index = np.arange(L)[:, None]
    for name, query, keys in (
        ("leading keys of -inf", q, np.where(index < 128, -INF, kernel.k.sample(L, D))),
        ("one finite key", q, np.where(index == L - 1, -huge, -INF * q)),
        ("trailing keys of -inf", q, np.where(index > 2, -INF, kernel.k.sample(L, D))),
        ("no finite key", q, np.full((L, D), -INF)),
        ("huge and equal scores", q * huge, np.full((L, D), huge)),
        ("huge scores of both signs", q * huge, np.where(index == 200, huge, -huge * q)),
    ):
        weights = softmax(0.125 * query @ keys.T)
        bound = (kernel.q.roundoff + kernel.o.roundoff + 2**-18) * (weights @ abs(v)).max()
        assert_allclose(attend(kernel, query, keys, v), weights @ v, 0, bound, err_msg=name)
    assert np.isnan(attend(kernel, q, np.where(index == 130, NAN, q), v)).all()


class Extremes(unittest.TestCase):
    test_alpha_and_beta_of_zero = each("gemm", "gemm_split_k", "gemm_combination")(check_zero_factors)
    test_activations = each("gemm_bias")(check_activation_ends)
    test_products = each("batched_gemm")(check_product_ends)
    test_saturation = each("gemm_quantize")(check_saturation)
    test_layernorm_of_a_constant = each("layernorm")(check_constant_rows)
    test_norms = each("rmsnorm", "batched_rmsnorm", "layernorm")(check_norm_ends)
    test_softmax = each("softmax")(check_softmax_ends)
    test_argmax = each("argmax")(check_argmax_ends)
    test_swiglu = each("swiglu", "batched_swiglu")(check_swiglu_ends)
    test_idle_sequences = each("kv_scatter", "kv_scatter_indirect")(check_idle_sequences)
    test_tokens_far_outside = each("embedding")(check_far_tokens)
    test_rope = each("rope", "rope_indirect", "batched_rope", "batched_rope_indirect")(check_rope_ends)
    test_quantized_gemvs = each(
        *(f"{b}q{n}_k_gemv{q}" for b in ("", "batched_") for n in (4, 6) for q in ("", "_q8"))
    )(check_quantized_ends)
    test_attention = each("attention", "attention_decode")(check_attention_ends)
