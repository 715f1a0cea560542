"""Every shipped launcher against NumPy, and the quantised ones against the gguf package.

`ptxloom test` shows that the compiler does what a spec says. This shows that the spec says what its
documentation does. Each check, here or in numpy_*.py, is run for every launcher in the headers that it names.
"""

# mypy: allow-untyped-defs

import unittest

import loom
import numpy as np
import numpy_attention  # noqa: F401
import numpy_primitives  # noqa: F401
import numpy_quantized  # noqa: F401
import numpy_rows  # noqa: F401
from checks import ACTIVATIONS, CHECKS, assert_close, checks, convolve, padded
from gguf import GGMLQuantizationType, dequantize
from loom import E4M3, F64, random


def product_error(kernel):
    """Relative to the size of the terms."""
    if "tf32" in kernel.words or "tensor_core" in kernel.name:
        return 2**-9
    if "wmma" in kernel.words or kernel.a.roundoff >= E4M3.roundoff:
        return 2**-10
    return 0 if kernel.a.roundoff == 0 else 2**-49 if kernel.a is F64 else 2**-20


# ---- Matrix products ----


@checks("gemm", "gemm_split_k")
def check_gemm(kernel):
    long = 1000 if "split" in kernel.words else 80
    for M, N, K, gap, beta in (7, 9, 35, 1, 0), (72, 80, long, 16, -2), (1040, 16, 32, 0, 1):
        a, b, c = kernel.a.sample(M, K), kernel.b.sample(K, N), kernel.c.sample(M, N)
        expected, size = 3 * a @ b + beta * c, 3 * abs(a) @ abs(b) + abs(beta * c)
        if beta == 0 and kernel.c.roundoff:
            c = np.full_like(c, np.nan)
        orders = kernel.words[-1]
        a, b, c = (x if order == "r" else x.T for x, order in zip((a, b, c), orders, strict=True))
        width = c.shape[1]
        a, b, c = (padded(x, x.shape[1] + gap) for x in (a, b, c))
        pitches = {"lda": a.shape[1], "ldb": b.shape[1], "ldc": c.shape[1]}
        result = kernel(a=a, b=b, c=c, M=M, N=N, K=K, alpha=3, beta=beta, **pitches)["c"]
        np.testing.assert_array_equal(result[:, width:], c[:, width:])
        result = result[:, :width] if orders[2] == "r" else result[:, :width].T
        assert_close(result, expected, kernel.c, size, product_error(kernel))


@checks("gemm_naive", "gemm_tiled", "gemm_tensor_core", "gemm_wmma_fp16")
def check_plain_gemm(kernel):
    for M, N, K in (7, 9, 35), (130, 132, 40):
        a, b = kernel.a.sample(M, K), kernel.b.sample(K, N)
        c = kernel(a=a, b=b, c=(M, N), M=M, N=N, K=K)["c"]
        assert_close(c, a @ b, kernel.c, abs(a) @ abs(b), product_error(kernel))


@checks("batched_gemm", "batched_4d_gemm")
def check_batched_gemm(kernel):
    heads = {"HEADS": 3} if "4d" in kernel.words else {}
    for M, N, K, shared in (5, 7, 19, False), (66, 72, 24, True):
        a = kernel.a.sample(2, *heads.values(), M, K)
        b = kernel.b.sample(1 if shared else 2, *heads.values(), K, N)
        expected = a @ b
        stored = b if kernel.words[-1] == "rrr" else b.swapaxes(-1, -2)
        steps = {
            "a_step": a[0].size + 8,
            "b_step": 0 if shared else b[0].size,
            "c_step": expected[0].size + 16,
        }
        spaced, shape = padded(a.reshape(2, -1), steps["a_step"]), (2, steps["c_step"])
        c = kernel(a=spaced, b=stored, c=shape, BATCH=2, M=M, N=N, K=K, **heads, **steps)["c"]
        assert np.isnan(c[:, -16:]).all()
        c = c[:, :-16].reshape(expected.shape)
        assert_close(c, expected, kernel.c, abs(a) @ abs(b), product_error(kernel))


def linear_layers(kernel):
    """Arguments, the product, and the size of its terms."""
    for M, N, K in (5, 7, 19), (70, 136, 32):
        a, b = kernel.a.sample(M, K), kernel.b.sample(N, K)
        yield {"a": a, "b": b, "M": M, "N": N, "K": K}, a @ b.T, abs(a) @ abs(b.T)


@checks("gemm_bias")
def check_bias(kernel):
    activation = ACTIVATIONS.get(kernel.words[2], lambda x: x)
    for given, product, size in linear_layers(kernel):
        bias = kernel.bias.sample(given["N"])
        c = kernel(**given, bias=bias, c=product.shape)["c"]
        assert_close(c, activation(product + bias), kernel.c, size + abs(bias))


@checks("gemm_residual")
def check_residual(kernel):
    for given, product, size in linear_layers(kernel):
        residual = kernel.c.sample(*product.shape)
        c = kernel(**given, residual=residual, c="residual")["c"]
        assert_close(c, product + residual, kernel.c, size + abs(residual))


@checks("gemm_combination")
def check_combination(kernel):
    for given, product, size in linear_layers(kernel):
        c = kernel.c.sample(*product.shape)
        d = kernel(**given, c=c, d=c.shape, alpha=0.5, beta=-2)["d"]
        assert_close(d, 0.5 * product - 2 * c, kernel.d, size + abs(c))


@checks("gemm_quantize")
def check_quantize(kernel):
    for given, product, size in linear_layers(kernel):
        # Powers of two scale exactly, and these make some results saturate.
        count = given["N"] if "channel" in kernel.words else 1
        scale = 2.0 ** (random.integers(0, 3, count) + (6 if kernel.c is E4M3 else -8))
        c = kernel(**given, scale=scale, c=product.shape)["c"]
        if kernel.c is E4M3:
            assert_close(c, np.clip(product * scale, -448, 448), E4M3, size * scale, 2**-10)
        else:
            np.testing.assert_array_equal(c, np.clip(np.rint(product * scale), -128, 127))


@checks("gemm_row_reduce", "gemm_column_reduce")
def check_reduce(kernel):
    reduce, axis = getattr(np, kernel.words[3]), int("row" in kernel.words)
    for given, product, size in linear_layers(kernel):
        expected = reduce(product, axis)
        result = kernel(**given, c=product.shape, reduced=expected.shape)
        assert_close(result["c"], product, kernel.c, size)
        assert_close(result["reduced"], expected, kernel.reduced, reduce(size, axis))


@checks("grouped_gemm_uniform")
def check_uniform_groups(kernel):
    a, b = kernel.a.sample(3, 70, 24), kernel.b.sample(3, 24, 40)
    c = kernel(a=a, b=b.swapaxes(1, 2), c=(3, 70, 40), G=3, M=70, N=40, K=24)["c"]
    assert_close(c, a @ b, kernel.c, abs(a) @ abs(b))


@checks("grouped_gemm_ragged")
def check_ragged_groups(kernel):
    for counts, K in ([0, 3, 0, 130, 1], 24), ([260, 0, 129], 9), ([2, 5], 0):
        G, M, N = len(counts), sum(counts) + 2, 24
        a, b = kernel.a.sample(M, K), kernel.b.sample(G, N, K)
        c = kernel(a=a, b=b, ends=np.cumsum(counts), c=(M, N), G=G, M=M, N=N, K=K)["c"]
        terms = a[:-2, None, :] * b.repeat(counts, 0)
        assert_close(c[:-2], terms.sum(2), kernel.c, abs(terms).sum(2))
        assert np.isnan(c[-2:]).all()


@checks("grouped_gemm")
def check_groups(kernel):
    sizes = [(70, 72, 40), (0, 8, 8), (8, 8, 0), (3, 5, 7), (9, 0, 4), (5, 3, 9), (8, 16, 8)]
    pairs = [(kernel.a.sample(M, K), kernel.b.sample(N, K)) for M, N, K in sizes]
    ends = np.cumsum([(0, 0, 0)] + [(M * K, N * K, M * N) for M, N, K in sizes], 0)
    lengths = dict(zip(("A_SIZE", "B_SIZE", "C_SIZE"), map(int, ends[-1]), strict=True))
    a, b = (np.concatenate([pair[i].ravel() for pair in pairs]) for i in (0, 1))
    given = {"sizes": sizes, "offsets": ends[:-1], "G": len(sizes), "MAX_M": 70, "MAX_N": 72}
    c = kernel(a=a, b=b, c=(lengths["C_SIZE"],), **given, **lengths)["c"]
    for (a, b), result in zip(pairs, np.split(c, ends[1:-1, 2]), strict=True):
        assert_close(result, (a @ b.T).ravel(), kernel.c, (abs(a) @ abs(b.T)).ravel())


# ---- Convolution ----


@checks("conv2d_fprop", "conv2d_dgrad", "conv2d_wgrad")
def check_convolution(kernel):
    *inputs, output = (name for _, _, star, name in kernel.parameters if star)
    element = getattr(kernel, output)
    order = (0, 1, 2, 3) if "nhwc" in kernel.words else (0, 3, 1, 2)
    for shape, stride, pad, dilation in (
        ((2, 11, 9, 3, 5, 3, 2), (2, 3), (1, 2), (2, 1)),
        ((1, 7, 8, 72, 72, 2, 3), (1, 1), (0, 1), (1, 2)),
        ((3, 30, 14, 8, 8, 1, 2), (1, 2), (1, 0), (1, 1)),
    ):
        N, H, W, C, K, R, S = shape
        given = dict(zip("NHWCKRS", shape, strict=True))
        for name, pair in ("stride", stride), ("pad", pad), ("dilation", dilation):
            given |= {f"{name}_h": pair[0], f"{name}_w": pair[1]}
        P = len(range(0, H + 2 * pad[0] - dilation[0] * (R - 1), stride[0]))
        Q = len(range(0, W + 2 * pad[1] - dilation[1] * (S - 1), stride[1]))
        shapes = {"x": (N, H, W, C), "w": (K, R, S, C), "dy": (N, P, Q, K)}
        tensors = {name: element.sample(*shapes[name]) for name in shapes}
        expected = convolve(output, *tensors.values(), stride, pad, dilation).transpose(order)
        size = convolve(output, *map(abs, tensors.values()), stride, pad, dilation).transpose(order)
        given |= {name: tensors[name].transpose(order) for name in inputs}
        assert_close(kernel(**given, **{output: expected.shape})[output], expected, element, size)


# ---- Rows ----


def rows_of(kernel, rows=3):
    """The leading shape of a kernel's rows, and the argument that gives it."""
    batched = any(name == "ROWS" for *_, name in kernel.parameters)
    return ((rows,), {"ROWS": rows}) if batched else ((), {})


@checks("rmsnorm", "batched_rmsnorm", "layernorm")
def check_norm(kernel):
    lead, rows = rows_of(kernel)
    for N in 577, 4096, 9000:
        x, gamma = kernel.x.rounded(kernel.x.sample(*lead, N) + 2), kernel.x.sample(N)
        shift = {"beta": kernel.x.sample(N)} if "layernorm" in kernel.words else {}
        centred = x - x.mean(-1, keepdims=True) if shift else x
        expected = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 0.25) * gamma
        y = kernel(x=x, gamma=gamma, y="x", N=N, eps=0.25, **rows, **shift)["y"]
        size = abs(expected) + abs(gamma) + abs(shift.get("beta", 0))
        assert_close(y, expected + shift.get("beta", 0), kernel.y, size)


@checks("softmax")
def check_softmax(kernel):
    for N in 577, 4096, 152064:
        x = kernel.x.rounded(kernel.x.sample(2, N) * 3 + 100)
        x[:, 5] = -np.inf
        weights = np.exp(x - 100)
        expected = weights / weights.sum(1, keepdims=True)
        y = kernel(x=x, y=x.shape, ROWS=2, N=N)["y"]
        assert_close(y, expected, kernel.y, expected, 2**-16)


@checks("argmax")
def check_argmax(kernel):
    for N in 1, 577, 152064:
        x = kernel.x.sample(4, N)
        x[1, [N // 3, N - 1]], x[2, N // 2 :], x[3] = 9, np.nan, -np.inf
        np.testing.assert_array_equal(kernel(x=x, index=(4,), ROWS=4, N=N)["index"], x.argmax(1))


@checks("residual_add", "batched_residual_add", "swiglu", "batched_swiglu")
def check_elementwise(kernel):
    lead, rows = rows_of(kernel)
    for N in 577, 1536:
        a, b = kernel.y.sample(*lead, N), kernel.y.sample(*lead, N)
        if "swiglu" in kernel.words:
            given, expected = {"gate": a, "up": b, "y": "gate"}, ACTIVATIONS["silu"](a) * b
        else:
            given, expected = {"x": a, "residual": b, "y": "x"}, a + b
        assert_close(kernel(**given, N=N, **rows)["y"], expected, kernel.y, abs(expected))


# ---- Decoding ----


@checks("embedding")
def check_embedding(kernel):
    table, tokens = kernel.table.sample(50, 1032), [49, 0, 50, -1, 7]
    y = kernel(table=table, tokens=tokens, y=(5, 1032), ROWS=5, VOCABULARY=50, N=1032)["y"]
    np.testing.assert_array_equal(y, np.vstack([table, np.zeros(1032)])[tokens])


@checks("gemv")
def check_gemv(kernel):
    for N, K in (3, 35), (70, 1544):
        w, x = kernel.w.sample(N, K), kernel.x.sample(K)
        assert_close(kernel(w=w, x=x, y=(N,), N=N, K=K)["y"], w @ x, kernel.y, abs(w) @ abs(x))


@checks("kv_scatter", "kv_scatter_indirect")
def check_kv_scatter(kernel):
    B, S, H, L, D, pitch = 2, 3, 5, 9, 80, 480
    fresh, cache = kernel.fresh.sample(B, S, H, D), kernel.cache.sample(B, H, L, D)
    where = {"positions": [7, 2]} if "indirect" in kernel.words else {"position": 7}
    expected = cache.copy()
    for b, start in enumerate(where.get("positions", [7, 7])):
        expected[b, :, start : start + S] = fresh[b, : L - start].swapaxes(0, 1)
    fresh = padded(fresh.reshape(B, S, -1), pitch)
    result = kernel(fresh=fresh, cache=cache, B=B, S=S, H=H, L=L, D=D, pitch=pitch, **where)
    np.testing.assert_array_equal(result["cache"], kernel.cache.rounded(expected))


@checks("rope", "rope_indirect", "batched_rope", "batched_rope_indirect")
def check_rope(kernel):
    lead, rows = rows_of(kernel)
    indirect = "indirect" in kernel.words
    positions = np.array([131072, 0, 77777] if indirect and lead else [131072])
    for H, D, turned, pitch in (9, 128, 128, 128), (2, 80, 32, 96), (3, 7, 6, 9):
        x = kernel.x.sample(*lead, H, pitch)
        i = np.arange(turned // 2)
        real, imaginary = (i, i + turned // 2) if "neox" in kernel.words else (2 * i, 2 * i + 1)
        angles = positions.reshape(-1, *[1] * (x.ndim - 1)) * 500000.0 ** (-2 * i / turned)
        z = (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles)
        expected = x.copy()
        expected[..., real], expected[..., imaginary] = z.real, z.imag
        given = {"H": H, "D": D, "ROTATED": turned, "head_pitch": pitch, "theta": 500000, **rows}
        given |= {"row_pitch": H * pitch} if lead else {}
        given["position"] = positions if indirect else 131072
        assert_close(kernel(x=x, y="x", **given)["y"], expected, kernel.y, abs(x).max())
        y = kernel(x=x, y=x.shape, **given)["y"]
        assert_close(y[..., :D], expected[..., :D], kernel.y, abs(x).max())


@checks(*(f"{b}q{n}_k_gemv{q}" for b in ("", "batched_") for n in (4, 6) for q in ("", "_q8")))
def check_quantized_gemv(kernel):
    kind, length, halves = ("Q4_K", 144, [0, 1]) if "q4" in kernel.words else ("Q6_K", 210, [104])
    for count, N, K in (1, 3, 256), (5, 37, 2816):
        lead, rows = rows_of(kernel, count)
        blocks = random.integers(0, 256, (N, K // 256, length), np.uint8)
        blocks.view(np.float16)[..., halves] = random.normal(0, 0.01, (N, K // 256, len(halves)))
        w = dequantize(blocks.reshape(N, -1), GGMLQuantizationType[kind]).astype(np.float64)
        x = used = kernel.x.sample(*lead, K)
        if "q8" in kernel.words:
            # Activations that lie well away from a tie round the same way in any precision.
            codes = random.integers(-126, 127, (*lead, K // 32, 32))
            codes[..., 9] = random.choice([-127, 127], codes.shape[:-1])
            nudges = random.uniform(-0.4, 0.4, codes.shape) * (abs(codes) < 127)
            steps = random.integers(0, 50, (*lead, K // 32, 1)) / 1024
            x, used = (((codes + e) * steps).reshape(*lead, K) for e in (nudges, 0))
        y = kernel(w=blocks, x=x, y=(*lead, N), N=N, K=K, **rows)["y"]
        assert_close(y, used @ w.T, kernel.y, abs(used) @ abs(w.T))


# ---- Attention ----


def assert_attended(actual, kernel, q, k, v, visible):
    """For one sequence, with tokens first and then heads. The weights are rounded to q's type."""
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    weights = np.exp(0.125 * np.einsum("shd,lhd->hsl", q, k)) * visible
    weights /= weights.sum(2, keepdims=True)
    expected, size = (np.einsum("hsl,lhd->shd", weights, x) for x in (v, abs(v)))
    assert_close(actual, expected, kernel.o, size, kernel.q.roundoff + 2**-18)


@checks("attention")
def check_attention(kernel):
    D = int(kernel.words[1][1:])
    for B, S, L, H, G, causal in (1, 130, 200, 2, 1, 1), (2, 9, 5, 4, 2, 0), (1, 3, 70, 1, 1, 0):
        q, (k, v) = kernel.q.sample(B, S, H, D), kernel.k.sample(2, B, G, L + 3, D)
        k[:, :, L:] = v[:, :, L:] = np.nan
        given = {"B": B, "S": S, "L": L, "H": H, "G": G, "scale": 0.125, "causal": causal}
        given |= {"q_batch": S * H * D, "q_token": H * D, "q_head": D}
        given |= {"kv_batch": k[0].size, "kv_token": D, "kv_head": k[0, 0].size}
        o = kernel(q=q, k=k, v=v, o=q.shape, **given)["o"]
        visible = np.tri(S, L, L - S if causal else L)
        for b in range(B):
            keys, values = (x[b, :, :L].swapaxes(0, 1) for x in (k, v))
            assert_attended(o[b], kernel, q[b], keys, values, visible)


@checks("attention_decode")
def check_attention_decode(kernel):
    D = int(kernel.words[2][1:])
    for positions, L, H, G in ([0, 399, 130], 400, 6, 2), ([4], 7, 17, 1):
        B = len(positions)
        q, (k, v) = kernel.q.sample(B, H, D), kernel.k.sample(2, B, G, L, D)
        for b, position in enumerate(positions):
            k[b, :, position + 1 :] = v[b, :, position + 1 :] = np.nan
        given = {"B": B, "L": L, "H": H, "G": G, "q_batch": H * D + 8, "scale": 0.125}
        spaced = padded(q.reshape(B, -1), H * D + 8)
        o = kernel(q=spaced, k=k, v=v, positions=positions, o=q.shape, **given)["o"]
        for b, position in enumerate(positions):
            keys, values = (x[b, :, : position + 1].swapaxes(0, 1) for x in (k, v))
            assert_attended(o[b : b + 1], kernel, q[b : b + 1], keys, values, 1)


class ShippedKernels(unittest.TestCase):
    """It has a test for each header, such as test_gemm."""

    def check(self, stem):
        for kernel in loom.kernels(stem):
            with self.subTest(kernel.name):
                try:
                    CHECKS[stem](kernel)
                except loom.UnsupportedDeviceError as error:
                    if not {"e4m3", "e5m2", "mxfp8", "nvfp4"} & set(kernel.words):
                        raise
                    self.skipTest(str(error))


assert loom.headers()
for stem in loom.headers():
    setattr(ShippedKernels, f"test_{stem}", lambda self, stem=stem: self.check(stem))
