"""Triton's kernels give NumPy's answers on the emulator, and the sanitizer passes them."""

import re
import unittest

from compilers import triton_peer
from emulator import (
    ARCH,
    Buffer,
    DriverError,
    Module,
    close,
    from_bf16,
    from_e4m3,
    np,
    on,
    output,
    tensor_map,
    to_bf16,
)

random = np.random.default_rng(1)


def launch(name, grid, *arguments, edit=str):
    ptx, peer = triton_peer(name)
    scratch = [np.uint64(0)] * 2
    Module(edit(ptx)).launch(
        peer["entry"], grid, peer["threads_per_block"], *arguments, *scratch,
        shared=peer["dynamic_shared_bytes"],
    )  # fmt: skip


def normal(shape, dtype=np.float32):
    return random.standard_normal(shape).astype(dtype)


def factor(kind, shape):
    """Random elements as they are stored, and their values."""
    if kind == "bf16":
        bits = to_bf16(normal(shape))
        return bits, from_bf16(bits)
    if kind == "e4m3":  # Multiples of 1/8 from 1 to 2, whose sums even 13 bits hold.
        bits = random.integers(0x38, 0x40, shape, np.uint8) | random.integers(0, 2, shape, np.uint8) << 7
        return bits, from_e4m3(bits)
    stored = random.integers(-128, 128, shape, np.int8) if kind == "s8" else normal(shape, kind)
    return stored, stored


class Products(unittest.TestCase):
    # Ragged against every tile, with more iterations than stages.
    M, N, K = 144, 272, 400

    def multiply(self, name, kind, result, *, b_is_kn=False):
        (a, a_values), (b, b_values) = factor(kind, (self.M, self.K)), factor(kind, (self.N, self.K))
        c = output((self.M, self.N), result)
        tiles = 2 * -(-self.N // triton_peer(name)[1]["constants"]["TILE_N"])
        launch(name, tiles, Buffer(a), Buffer(b.T if b_is_kn else b), c, self.M, self.N, self.K)
        return c.read(), a_values.astype(np.float64) @ b_values.astype(np.float64).T

    def multiply_by_tma(self, name, grid, edit=str):
        (a, a_values), (b, b_values) = factor("bf16", (self.M, self.K)), factor("bf16", (self.N, self.K))
        c = output((self.M, self.N), np.uint16)
        arguments = []
        for buffer, layout in zip((Buffer(a), Buffer(b), c), triton_peer(name)[1]["tensor_maps"]):
            rows, columns = buffer.like.shape
            descriptor = tensor_map(buffer, layout["block_size"], layout["swizzle"])
            arguments += [descriptor, rows, columns, np.int64(columns), np.int64(1)]
        launch(name, grid, *arguments, self.M, self.N, self.K, edit=edit)
        close(from_bf16(c.read()), a_values.astype(np.float64) @ b_values.T, 2**-8, 1e-3)

    @on(80)
    def test_f16(self):
        close(*self.multiply("gemm_f16_sm80", "float16", np.float16), 2**-11, 1e-3)

    @on(80)
    def test_f16_with_b_transposed(self):
        close(*self.multiply("gemm_f16_nn_sm80", "float16", np.float16, b_is_kn=True), 2**-11, 1e-3)

    @on(80)
    def test_f32(self):
        close(*self.multiply("gemm_f32_sm80", "float32", np.float32), 0, 2e-4)

    @on(80)
    def test_tf32(self):
        close(*self.multiply("gemm_tf32_sm80", "float32", np.float32), 2**-9, 0.06)

    @on(80)
    def test_s8(self):
        close(*self.multiply("gemm_s8_sm80", "s8", np.int32), 0, 0)

    @on(89, 90)
    def test_e4m3(self):
        close(*self.multiply(f"gemm_e4m3_sm{ARCH}", "e4m3", np.float16), 2**-11, 0)

    @on(90)
    def test_bf16_wgmma(self):
        c, expected = self.multiply("gemm_bf16_sm90", "bf16", np.uint16)
        close(from_bf16(c), expected, 2**-8, 1e-3)

    @on(90)
    def test_bf16_tma(self):
        self.multiply_by_tma("gemm_bf16_sm90_tma", 4)

    @on(90)
    def test_bf16_tma_persistent(self):
        self.multiply_by_tma("gemm_bf16_sm90_tma_persistent", 3)

    @on(90)
    def test_mutants_are_caught(self):
        for pattern, replacement, words in (
            (r"(try_wait.*\], )%r\d+;", r"\g<1>0;", "race|deadlock"),
            (r"mbarrier.try_wait.*", "mov.pred complete, 1;", "race with an asynchronous operation"),
            (r"wgmma.wait_group.sync.aligned 1;", "", "race with an asynchronous operation"),
            (r"wgmma.wait_group.sync.aligned 0;", "", "an accumulator is read"),
            (r"wgmma.fence.*", "", "missing wgmma.fence"),
            (r"fence.proxy.async.*", "", "missing proxy fence"),
            (r"cp.async.bulk.wait_group.*", "", "may still be in use"),
        ):
            with self.subTest(pattern), self.assertRaisesRegex(DriverError, words):
                self.multiply_by_tma(
                    "gemm_bf16_sm90_tma", 4, lambda ptx, p=pattern, r=replacement: re.sub(p, r, ptx)
                )


@on(80)
class Rows(unittest.TestCase):
    def test_rmsnorm(self):
        for name, dtype, tolerance in (("f32", np.float32, 1e-6), ("f16", np.float16, 2**-10)):
            x, weight, y = normal((3, 4096), dtype), normal(4096, dtype), output((3, 4096), dtype)
            launch(f"rmsnorm_{name}_sm80", 3, Buffer(x), Buffer(weight), y, 1e-5)
            x = x.astype(np.float64)
            close(y.read(), x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * weight, tolerance, 1e-7)

    def test_softmax(self):
        x, y = normal((3, 4096)), output((3, 4096), np.float32)
        launch("softmax_f32_sm80", 3, Buffer(x), y)
        powers = np.exp(x.astype(np.float64))
        close(y.read(), powers / powers.sum(1, keepdims=True), 2e-6, 0)

    def test_argmax(self):
        x, values, indices = normal(10000), output(3, np.float32), output(3, np.int32)
        launch("argmax_f32_sm80", 3, Buffer(x), values, indices, x.size)
        expected = [start + x[start : start + 4096].argmax() for start in (0, 4096, 8192)]
        self.assertEqual(indices.read().tolist(), expected)
        close(values.read(), x[expected], 0, 0)

    def test_swiglu(self):
        gate, up, y = normal(2064, np.float16), normal(2064, np.float16), output(2064, np.float16)
        launch("swiglu_f16_sm80", 3, Buffer(gate), Buffer(up), y, gate.size)
        gate = gate.astype(np.float64)
        close(y.read(), gate / (1 + np.exp(-gate)) * up, 2**-10, 1e-7)


@on(80, 90)
class Attention(unittest.TestCase):
    def test_causal(self):
        heads, length, scale = 2, 400, 128**-0.5
        q, k, v = (normal((heads, length, 128), np.float16) for _ in range(3))
        o = output(q.shape, np.float16)
        launch(f"attention_f16_sm{ARCH}", (4, heads), Buffer(q), Buffer(k), Buffer(v), o, length, scale)
        weights = np.tril(np.exp(q.astype(np.float64) @ k.swapaxes(1, 2) * scale))
        close(o.read(), weights / weights.sum(2, keepdims=True) @ v, 2**-10, 1e-3)


if __name__ == "__main__":
    unittest.main()
