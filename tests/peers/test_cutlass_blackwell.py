"""CUTLASS's GEMMs for Turing and Blackwell, and CuTe's kernels for each form of tcgen05, give NumPy's
answers on the emulator, and the sanitizer passes them."""

import ctypes
import unittest

from compilers import cute_tensor_memory, cutlass_sm75, cutlass_sm100, require_cutlass
from emulator import Buffer, Module, block_scaled, close, from_bf16, np, on, output, to_bf16, u64
from test_cutlass import small_integers

require_cutlass()
random = np.random.default_rng(4)


@on(75)
class Turing(unittest.TestCase):
    def test_gemm(self):
        m, n, k = 136, 264, 200
        a, b = (random.standard_normal((rows, k)).astype(np.float16) for rows in (m, n))
        d = output((m, n), np.float16)
        module = Module(cutlass_sm75().read_text())
        module.launch("gemm", (2, 3), 128, Buffer(a), Buffer(b), d, m, n, k, shared=48 * 1024)
        close(d.read(), a.astype(np.float64) @ b.T, 2**-11, 1e-3)


@on(100)
class Pairs(unittest.TestCase):
    """CTest gives the device four multiprocessors, so each pair takes several tiles by cancelling others."""

    M, N = 520, 528

    def multiply(self, ptx, depth, *arrays):
        buffers = output((self.M, self.N), np.uint16), *map(Buffer, arrays)
        parameters, launch = np.zeros(4096, np.uint8), (ctypes.c_int * 5)()
        addresses = (u64 * len(buffers))(*[buffer.address for buffer in buffers])
        ctypes.CDLL(ptx.with_name("host.so")).prepare(
            parameters.ctypes, launch, addresses, self.M, self.N, depth
        )
        *grid, threads, shared, size = launch
        Module(ptx.read_text()).launch("gemm", grid, threads, parameters[:size], shared=shared)
        return from_bf16(buffers[0].read())

    def test_bf16(self):
        a, b = (to_bf16(random.standard_normal((rows, 456))) for rows in (self.M, self.N))
        d = self.multiply(cutlass_sm100(is_scaled=False), 456, a, b)
        close(d, from_bf16(a).astype(np.float64) @ from_bf16(b).T, 2**-8, 1e-3)

    def test_nvfp4(self):
        (a, a_scales, a_values), (b, b_scales, b_values) = (
            block_scaled("nvfp4", rows, 1536) for rows in (self.M, self.N)
        )
        d = self.multiply(cutlass_sm100(is_scaled=True), 1536, a, b, a_scales, b_scales)
        close(d, a_values @ b_values.T, 2**-8, 1e-2)


@on(100)
class Forms(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.module = Module(cute_tensor_memory().read_text())

    def multiply(self, name, kinds="float16 float16 float32", *, rows=128, sign=1):
        a_kind, b_kind, d_kind = kinds.split()
        depth = 128 // small_integers(a_kind, 1)[0].itemsize
        (a, a_values), (b, b_values) = (
            small_integers(a_kind, (rows, depth)),
            small_integers(b_kind, (128, depth)),
        )
        d = output((rows, 128), d_kind)
        with self.subTest(name):
            self.module.launch(name, 2 if name.startswith("pair") else 1, 128, Buffer(a), Buffer(b), d)
            close(d.read(), sign * a_values @ b_values.T, 0, 0)

    def test_layouts(self):
        for major in ("K", "MN"):
            for swizzle in ("INTER", "SW32", "SW64", "SW128"):
                self.multiply(f"{major}_{swizzle}")
        self.multiply("half_of_the_lanes", rows=64)

    def test_types(self):
        self.multiply("f16_sums", "float16 float16 float16")
        self.multiply("negated", "bf16 bf16 float32", sign=-1)
        self.multiply("tf32", "float32 float32 float32")
        self.multiply("tf32_transposed", "float32 float32 float32")
        self.multiply("i8_transposed", "int8 uint8 int32")

    def test_a_in_tensor_memory(self):
        self.multiply("fp8_stored", "e5m2 e4m3 float32")
        self.multiply("f16_stored")
        self.multiply("f16_copied")

    def test_pairs(self):
        self.multiply("pair_of_128")
        self.multiply("pair_of_256", rows=256)
        self.multiply("pair_copied", rows=256)


if __name__ == "__main__":
    unittest.main()
