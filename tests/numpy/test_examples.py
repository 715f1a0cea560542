"""Every example spec against NumPy, through `ptxloom run`. Nothing here uses the host evaluator."""

import math
import os

import numpy as np
from command import EXAMPLES, CommandTest
from numpy.testing import assert_allclose, assert_array_equal

F16, BF16 = 2.0**-10, 2.0**-7


def bf16(x):
    """Values that bf16 holds exactly, as the float32 that it travels in."""
    return (x.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)


def wide(x):
    return x.astype(np.float64)


class Examples(CommandTest):
    def example(self, name, *options, **values):
        target = ["--target", os.environ["TARGET"]] if "TARGET" in os.environ else []
        return self.launch(EXAMPLES / f"{name}.yaml", *target, *options, **values)

    def test_argmax(self):
        for n in (1, 152064, 300001):
            x = self.uniform(4, n)
            x[1, -1] = 2
            x[2, [n // 3, n // 2, n - 1]] = 2
            x[3, [0, n // 2, n - 1]] = np.inf, np.nan, np.nan
            assert_array_equal(self.example("argmax", x=x)["index"], np.argmax(x, axis=1))

    def test_matmul(self):
        for m, n, k in ((17, 17, 17), (100, 100, 100), (1, 16, 16), (16, 1, 16), (130, 264, 200), (3, 5, 0)):
            with self.subTest(m=m, n=n, k=k):
                a, b = self.uniform(m, k, dtype=np.float16), self.uniform(n, k, dtype=np.float16)
                c = self.example("matmul", "--variant", "f16", a=a, b=b)["c"]
                self.assertEqual(c.dtype, np.float16)
                assert_allclose(c, wide(a) @ wide(b).T, rtol=F16, atol=1e-4)
                a, b = bf16(a), bf16(b)
                c = self.example("matmul", "--variant", "bf16", a=a, b=b)["c"]
                assert_array_equal(c, bf16(c))
                assert_allclose(c, wide(a) @ wide(b).T, rtol=BF16, atol=1e-4)

    def test_matmul_bias_gelu(self):
        a, b = self.uniform(130, 40, dtype=np.float16), self.uniform(72, 40, dtype=np.float16)
        bias = self.uniform(72)
        x = wide(a) @ wide(b).T + bias
        c = self.example("matmul_bias_gelu", "--variant", "f16", a=a, b=b, bias=bias)["c"]
        assert_allclose(c, 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))), rtol=F16, atol=1e-5)

    def test_batched_4d_gemm(self):
        for m, n, k in ((17, 17, 17), (100, 100, 100), (1, 16, 16), (16, 1, 16)):
            a, b = self.uniform(2, 3, m, k), self.uniform(2, 3, k, n)
            assert_allclose(self.example("batched_4d_gemm", a=a, b=b)["c"], wide(a) @ wide(b), atol=2e-5)

    def test_grouped_gemm(self):
        a, b = bf16(self.uniform(210, 72)), bf16(self.uniform(4, 136, 72))
        ends = np.array([3, 3, 135, 200], np.int32)
        wanted = np.zeros((210, 136))
        for group, (start, end) in enumerate(zip([0, *ends], ends)):
            wanted[start:end] = wide(a[start:end]) @ wide(b[group]).T
        assert_allclose(self.example("grouped_gemm", a=a, b=b, ends=ends)["c"], wanted, rtol=BF16, atol=1e-4)

    def test_conv2d_fprop(self):
        for channels, taps, stride, pad, dilation in ((64, 3, 1, 1, 1), (3, 7, 2, 3, 1), (8, 3, 2, 0, 2)):
            x = self.uniform(2, 14, 11, channels, dtype=np.float16)
            w = self.uniform(24, taps, taps, channels, dtype=np.float16)
            padded = np.pad(wide(x), ((0, 0), (pad, pad), (pad, pad), (0, 0)))
            reach = dilation * (taps - 1) + 1
            windows = np.lib.stride_tricks.sliding_window_view(padded, (reach, reach), axis=(1, 2))
            windows = windows[:, ::stride, ::stride, :, ::dilation, ::dilation]
            y = self.example("conv2d_fprop", x=x, w=w, stride=stride, pad=pad, dilation=dilation)["y"]
            assert_allclose(y, np.einsum("npqcrs,krsc->npqk", windows, wide(w)), rtol=F16, atol=2e-4)

    def test_attention(self):
        for queries, keys in ((70, 133), (130, 130), (1, 65)):
            q = self.uniform(1, 4, queries, 128, dtype=np.float16)
            k, v = (self.uniform(1, 2, keys, 128, dtype=np.float16) for _ in range(2))
            scores = 0.25 * wide(q) @ wide(k).repeat(2, axis=1).swapaxes(2, 3)
            weights = np.exp(scores) * np.tri(queries, keys, keys - queries)
            wanted = weights / weights.sum(axis=3, keepdims=True) @ wide(v).repeat(2, axis=1)
            o = self.example("attention", q=q, k=k, v=v, scale=0.25)["o"]
            assert_allclose(o, wanted, rtol=F16, atol=F16 / 2)

    def test_attention_with_enormous_scores(self):
        """Each query picks one key, by scores up to 10^11."""
        q, k, v = (self.uniform(1, 1, 130, 128, dtype=np.float16) for _ in range(3))
        for size in (100, 3000, 60000):
            large_q, large_k = q * np.float16(size), k * np.float16(size)
            scores = (wide(large_q) @ wide(large_k).swapaxes(2, 3))[0, 0]
            best = np.where(np.tri(130) > 0, scores, -np.inf).argmax(axis=1)
            o = self.example("attention", q=large_q, k=large_k, v=v, scale=0.3)["o"]
            assert_allclose(o[0, 0], v[0, 0, best], rtol=2 * F16)

    def test_attention_with_whole_tiles_of_minus_infinity(self):
        """The first 128 queries see only such keys, and the next sees one more."""
        q = np.ones((1, 1, 129, 128), np.float16)
        k, v = (self.uniform(1, 1, 129, 128, dtype=np.float16) for _ in range(2))
        k[0, 0, :128] = -np.inf
        o = self.example("attention", q=q, k=k, v=v, scale=0.3)["o"]
        assert_array_equal(o[0, 0, :128], 0)
        assert_allclose(o[0, 0, 128], v[0, 0, 128], rtol=2 * F16)

    def test_rmsnorm(self):
        for variant, dtype, rtol in (("f32", np.float32, 2e-6), ("f16", np.float16, F16)):
            for n in (896, 4096, 5003):
                x, gamma = self.uniform(3, n, dtype=dtype), self.uniform(n, dtype=dtype)
                y = self.example("rmsnorm", "--variant", variant, x=x, gamma=gamma, eps=1e-5)["y"]
                scale = 1 / np.sqrt(np.mean(wide(x) ** 2, axis=1, keepdims=True) + 1e-5)
                assert_allclose(y, x * scale * gamma, rtol=rtol, atol=1e-7)

    def test_kv_scatter(self):
        fresh, cache = self.uniform(3, 2, 80), self.uniform(3, 2, 9, 80, dtype=np.float16)
        position = np.array([0, 8, 4], np.int32)
        result = self.example("kv_scatter", fresh=fresh, position=position, cache=cache, pitch=483)["cache"]
        cache[np.arange(3), :, position] = fresh
        assert_array_equal(result, cache)

    def test_q4_k_gemv(self):
        w = self.random.integers(0, 256, (37, 3, 144), dtype=np.uint8)
        factors = self.uniform(37, 3, 2, dtype=np.float16) / np.float16(64)
        w[..., :4] = factors.view(np.uint8)
        first, second, third = np.split(w[..., 4:16], 3, axis=2)
        scales = np.concatenate([first & 63, (third & 15) | (first >> 6 << 4)], axis=2)
        minima = np.concatenate([second & 63, (third >> 4) | (second >> 6 << 4)], axis=2)
        pairs = w[..., 16:].reshape(37, 3, 4, 1, 32)
        codes = np.concatenate([pairs & 15, pairs >> 4], axis=3).reshape(37, 3, 8, 32)
        d, dmin = wide(factors[..., :1]), wide(factors[..., 1:])
        weights = ((d * scales)[..., None] * codes - (dmin * minima)[..., None]).reshape(37, 768)
        for rows in (1, 5):
            x = self.uniform(rows, 768)
            assert_allclose(self.example("q4_k_gemv", w=w, x=x)["y"], wide(x) @ weights.T, atol=2e-4)
