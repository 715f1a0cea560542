"""The kernels of blackwell_peers.py give NumPy's answers on the emulator, and the sanitizer passes them.

Unless PTXLOOM_PEER_ALL is set, it runs only the sample that the default tests compile.
"""

import os
import re
import unittest

from compilers import SAMPLE, blackwell_peer
from emulator import (
    ARCH,
    Buffer,
    DriverError,
    Module,
    block_scaled,
    close,
    from_bf16,
    np,
    output,
    tensor_map,
)
from test_triton import factor, normal

random = np.random.default_rng(3)

# Where Triton 3.6 breaks a rule of the ISA: what the sanitizer must say, and the edit that mends it.
FAULTS = {
    "attention_f16_sm100_specialized": (
        "missing proxy fence", r"@%p\d+ cp.async.bulk.tensor\S*global.mbarrier", r"fence.proxy.async; \g<0>",
    ),
    "attention_backward_f16_sm90": (
        "missing wgmma.fence", "wgmma.mma_async", r"wgmma.fence.sync.aligned; \g<0>",
    ),
    "gemm_w4a16_sm90": ("written before the wgmma.wait_group", r"(wait_group.sync.aligned) 7", r"\1 0"),
}  # fmt: skip


class Peers(unittest.TestCase):
    def each(self, *names):
        """Those of the names that are for this device, and are to run."""
        names = [name for name in names if re.search(rf"_sm{ARCH}(_|$)", name)]
        names = [name for name in names if name in SAMPLE or os.environ.get("PTXLOOM_PEER_ALL")]
        if not names:
            self.skipTest("for another device, or for the slow tests")
        return names


def launch(name, grid, *arguments, edit=str):
    """A buffer is passed as a tensor descriptor where the kernel takes one."""
    ptx, peer = blackwell_peer(name)
    layouts, values = iter(peer["tensor_maps"] or ()), []
    for argument, param in zip(arguments, (each for each in peer["params"] if "." not in each["name"])):
        if param["type"].startswith("tensordesc"):
            layout, array = next(layouts), argument.like
            strides = [np.int64(stride // array.itemsize) for stride in array.strides]
            values += [tensor_map(argument, layout["block_size"], layout["swizzle"]), *array.shape, *strides]
        else:
            values.append(argument)

    def run(text):
        Module(text).launch(
            peer["entry"], grid, peer["threads_per_block"], *values, np.uint64(0), np.uint64(0),
            shared=peer["dynamic_shared_bytes"],
        )  # fmt: skip

    if name in FAULTS:
        words, pattern, replacement = FAULTS[name]
        with unittest.TestCase().assertRaisesRegex(DriverError, words):
            run(ptx)
        ptx = re.sub(pattern, replacement, ptx)
    run(edit(ptx))


def tiles(name, m, n):
    constants = blackwell_peer(name)[1]["constants"]
    return -(-m // constants["TILE_M"]) * -(-n // constants["TILE_N"])


class Products(Peers):
    # Ragged against every tile, with more iterations than stages.
    M, N, K = 272, 272, 464

    def multiply(self, name, kind, grid, edit=str):
        depth = self.K * (2 if kind == "e4m3" else 1)
        (a, a_values), (b, b_values) = factor(kind, (self.M, depth)), factor(kind, (self.N, depth))
        c = output((self.M, self.N), np.float16 if kind == "float16" else np.uint16)
        launch(name, grid, Buffer(a), Buffer(b), c, self.M, self.N, depth, edit=edit)
        result = c.read() if kind == "float16" else from_bf16(c.read())
        close(result, a_values.astype(np.float64) @ b_values.T, 2**-11 if kind == "float16" else 2**-8, 1e-3)

    def test_turing(self):
        for name in self.each("gemm_f16_sm75", "gemm_f16_sm75_fma"):
            with self.subTest(name):
                self.multiply(name, "float16", tiles(name, self.M, self.N))

    def test_persistent(self):
        names = "sm100_persistent", "sm100_specialized", "sm103_specialized", "sm120"
        for name in self.each(*(f"gemm_bf16_{each}" for each in names), "gemm_e4m3_sm100"):
            with self.subTest(name):
                self.multiply(name, name.split("_")[1], 2)

    def test_pair(self):
        for name in self.each("gemm_bf16_sm100_pair"):
            self.multiply(name, "bf16", 2 * tiles(name, self.M, self.N))

    def test_mutants_are_caught(self):
        (name,) = self.each("gemm_bf16_sm100_specialized")
        for pattern, words in (
            (r"tcgen05.commit[^;]*;", "deadlock"),
            (r"tcgen05.wait::ld[^;]*;", "no tcgen05.wait::ld"),
            (r"tcgen05.dealloc[^;]*;", "has freed all of its tensor memory"),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(DriverError, words):
                self.multiply(name, "bf16", 2, lambda ptx, p=pattern: re.sub(rf"(@!?%p\d+\s+)?{p}", "", ptx))

    def test_block_scaled(self):
        m, n, k, forms = 144, 272, 1280, ("mxfp8", "mxfp4", "nvfp4")
        for name in self.each(*(f"gemm_{form}_sm{arch}" for form in forms for arch in (100, 120))):
            with self.subTest(name):
                form = name.split("_")[1]
                (*a, a_values), (*b, b_values) = (block_scaled(form, rows, k) for rows in (m, n))
                c = output((m, n), np.uint16)
                launch(name, tiles(name, m, n), *map(Buffer, a + b), c, m, n, k)
                close(from_bf16(c.read()), a_values @ b_values.T, 2**-8, 1e-2)

    def test_w4a16(self):
        m, n, k = 48, 144, 512
        for name in self.each("gemm_w4a16_sm80", "gemm_w4a16_sm90"):
            a = normal((m, k), np.float16)
            scales = (2.0 ** random.integers(-3, 0, (k // 128, n))).astype(np.float16)
            codes, c = random.integers(0, 16, (n, k), np.uint8), output((m, n), np.float16)
            packed = Buffer(codes[:, ::2] | codes[:, 1::2] << 4)
            launch(name, tiles(name, m, n), Buffer(a), packed, Buffer(scales), c, m, n, k)
            close(c.read(), a.astype(np.float64) @ ((codes - 8.0) * scales.T.repeat(128, 1)).T, 2**-11, 1e-3)


def causal_weights(q, k, scale):
    return np.tril(np.exp(q.astype(np.float64) @ k.swapaxes(1, 2) * scale))


class Attention(Peers):
    HEADS, LENGTH, SCALE = 2, 384, 128**-0.5

    def test_forward(self):
        for name in self.each("attention_f16_sm100", "attention_f16_sm100_specialized"):
            with self.subTest(name):
                q, k, v = (normal((self.HEADS, self.LENGTH, 128), np.float16) for _ in range(3))
                o = output((self.HEADS * self.LENGTH, 128), np.float16)
                flat = [Buffer(each.reshape(-1, 128)) for each in (q, k, v)]
                launch(name, (self.LENGTH // 128, self.HEADS), *flat, o, self.LENGTH, self.SCALE)
                weights = causal_weights(q, k, self.SCALE)
                close(o.read().reshape(q.shape), weights / weights.sum(2, keepdims=True) @ v, 2**-10, 1e-3)

    def test_backward(self):
        for name in self.each("attention_backward_f16_sm80", "attention_backward_f16_sm90"):
            q, k, v, d_o = (normal((self.HEADS, self.LENGTH, 128), np.float16) for _ in range(4))
            weights = causal_weights(q, k, self.SCALE)
            mass = weights.sum(2, keepdims=True)
            weights /= mass
            delta = (weights @ v * d_o).sum(2, keepdims=True)
            d_scores = weights * (d_o.astype(np.float64) @ v.swapaxes(1, 2) - delta) * self.SCALE
            inputs = q, k, v, d_o, np.log2(mass).astype(np.float32), delta.astype(np.float32)
            results = Buffer(np.zeros(q.shape, np.float32)), *(output(q.shape, np.float16) for _ in "kv")
            grid = self.LENGTH // 128, self.HEADS
            launch(name, grid, *map(Buffer, inputs), *results, self.LENGTH, self.SCALE)
            expected = d_scores @ k, d_scores.swapaxes(1, 2) @ q, weights.swapaxes(1, 2) @ d_o
            for result, values in zip(results, expected):
                close(result.read(), values, 2**-9, 3e-3)


def philox(seed, counters):
    """The four words of Philox4x32-10 for each counter."""
    a = counters.astype(np.uint64)
    b = c = d = np.zeros_like(a)
    high_key, low_key = divmod(seed, 2**32)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ low_key, second % 2**32, first >> 32 ^ d ^ high_key, first % 2**32
        low_key, high_key = (low_key + 0x9E3779B9) % 2**32, (high_key + 0xBB67AE85) % 2**32
    return np.stack([a, b, c, d], 1).astype(np.uint32)


class Rows(Peers):
    def test_cumsum(self):
        for name in self.each("cumsum_f32_sm80", "cumsum_f32_sm90"):
            x, y = random.integers(-99, 99, (3, 4096)).astype(np.float32), output((3, 4096), np.float32)
            launch(name, 3, Buffer(x), y)
            close(y.read(), x.cumsum(1), 0, 0)

    def test_sort(self):
        for name in self.each("sort_f32_sm80", "sort_f32_sm90"):
            x, y = normal((3, 1024)), output((3, 1024), np.float32)
            launch(name, 3, Buffer(x), y)
            close(y.read(), np.sort(x), 0, 0)

    def test_top_k(self):
        for name in self.each("top_k_f32_sm80", "top_k_f32_sm90"):
            x = normal((3, 256)).round(1)
            values, indices = output((3, 8), np.float32), output((3, 8), np.int32)
            launch(name, 3, Buffer(x), values, indices)
            close(indices.read(), np.argsort(-x, kind="stable")[:, :8], 0, 0)
            close(values.read(), -np.sort(-x)[:, :8], 0, 0)

    def test_dropout(self):
        for name in self.each("dropout_f16_sm80", "dropout_f16_sm90"):
            x, y, seed = normal(2064, np.float16), output(2064, np.float16), 0x123456789A
            launch(name, 3, Buffer(x), y, x.size, 0.5, np.uint64(seed))
            signed = philox(seed, np.arange(x.size // 4)).view(np.int32).ravel()
            close(y.read(), np.where(np.where(signed < 0, ~signed, signed) >= 2**30, 2.0 * x, 0), 0, 0)


if __name__ == "__main__":
    unittest.main()
