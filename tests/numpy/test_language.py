"""The specs of tests/language against NumPy, through `ptxloom run`, without the host evaluator."""

import os

import numpy as np
from command import EXAMPLES, CommandTest
from numpy.testing import assert_allclose, assert_array_equal
from test_examples import BF16, F16, bf16, wide

LANGUAGE = EXAMPLES.parent / "language"
WORD = 2**32 - 1
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)

RANDOM_BITS = """
kernel: words
params:
  y: out u32[2, N]
  N: dim
  seed, offset: u64
  start: i64
grid: {i: N by 128}
body:
  - y[0, i] = random_bits(seed, offset, start + i)
  - y[1, i] = random_bits(seed, offset, u64(start + i))
"""

CHECKED = """
kernel: checked
params:
  x: in f32[N]
  y: out f32[N]
  N: dim
grid: {i: N by 32}
body:
  - print: x[i], i * 2 if x[i] > 5
  - assert: x[i] >= 0 if i > 0
  - y[i] = x[i]
"""


def philox(counter, key):
    """Philox4x32-10, from a counter of 128 bits and a key of 64."""
    a, b, c, d = (counter >> shift & WORD for shift in (0, 32, 64, 96))
    for round_number in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        low, high = (key + round_number * 0x9E3779B9) & WORD, ((key >> 32) + round_number * 0xBB67AE85) & WORD
        a, b, c, d = second >> 32 ^ b ^ low, second & WORD, first >> 32 ^ d ^ high, first & WORD
    return [a, b, c, d]


def random_bits(seed, offset, indices):
    return np.array([philox(offset << 64 | i // 4 % 2**64, seed)[i % 4] for i in indices], np.uint32)


class Language(CommandTest):
    def example(self, name, *options, **values):
        target = ["--target", os.environ["TARGET"]] if "TARGET" in os.environ else []
        return self.launch(LANGUAGE / f"{name}.yaml", *target, *options, **values)

    def integers(self, low, high, *shape, dtype=np.int32):
        return self.random.integers(low, high, shape).astype(dtype)

    def test_random_bits_gives_philoxs_known_answers(self):
        def words(seed, offset, start, count=4):
            return self.launch(self.spec(RANDOM_BITS), N=count, seed=seed, offset=offset, start=start)["y"]

        assert_array_equal(words(0, 0, 0)[0], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
        ones = 2**64 - 1
        assert_array_equal(words(ones, ones, -4)[0], [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD])
        # No i / 4 is the third answer's counter, so that one vouches for the function above.
        seed, offset, start = 0x299F31D0A4093822, 0x0370734413198A2E, 0x85A308D3243F6A89
        answer = [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]
        self.assertEqual(philox(offset << 64 | start - 1, seed), answer)
        for row, first in zip(words(seed, offset, start - 2**64, 200), (start - 2**64, start), strict=True):
            assert_array_equal(row, random_bits(seed, offset, range(first, first + 200)))

    def test_cholesky(self):
        roots = self.uniform(11, 16, 16)
        a = roots @ roots.transpose(0, 2, 1) + 4 * np.eye(16, dtype=np.float32)
        assert_allclose(self.example("cholesky", a=a)["l"], np.linalg.cholesky(wide(a)), atol=1e-5)

    def test_compact(self):
        x = self.uniform(9001)
        out = self.example("compact", x=x)
        self.assertEqual(out["count"][0], np.count_nonzero(x > 0))
        assert_array_equal(out["y"][: out["count"][0]], x[x > 0])

    def test_dropout(self):
        x, residual = bf16(self.uniform(2500)), bf16(self.uniform(2500))
        keep = (random_bits(2**40 + 7, 3, range(2500)) >> 8) / 2**24 >= 0.25
        for given in ({"residual": residual}, {}):
            out = self.example("dropout", x=x, p=0.25, seed=2**40 + 7, offset=3, **given)
            assert_array_equal(out["mask"], keep)
            assert_allclose(out["y"], given.get("residual", 0) + keep * x / 0.75, rtol=BF16, atol=1e-6)

    def test_fp4_gemm(self):
        a, b = (self.random.choice(np.r_[E2M1, -E2M1], (rows, 160)) for rows in (20, 33))
        for variant, group, scales in (("mx", 32, [0.125, 1, 4]), ("nv", 16, [0.375, 1, -2.5])):
            sa, sb = (self.random.choice(np.float32(scales), (rows, 160 // group)) for rows in (20, 33))
            c = self.example("fp4_gemm", "--variant", variant, a=a, b=b, sa=sa, sb=sb)["c"]
            assert_allclose(c, wide(a * sa.repeat(group, 1)) @ (b * sb.repeat(group, 1)).T, rtol=BF16)

    def test_histogram(self):
        x = self.integers(0, 256, 70001, dtype=np.uint8)
        assert_array_equal(self.example("histogram", x=x)["counts"], np.bincount(x, minlength=256))

    def test_iq4_nl_gemv(self):
        values = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
        d, qs = self.uniform(7, 35, 1, dtype=np.float16), self.integers(0, 256, 7, 35, 16, dtype=np.uint8)
        x, steps = self.integers(-128, 128, 35, 32, dtype=np.int8), self.uniform(35)
        y = self.example("iq4_nl_gemv", w=np.concatenate([d.view(np.uint8), qs], 2), x=x, steps=steps)["y"]
        weights = values[np.concatenate([qs & 15, qs >> 4], 2)] * wide(d)
        assert_allclose(y, np.einsum("nbi,bi,b->n", weights, x, steps), rtol=1e-5, atol=0.05)

    def test_lora(self):
        shapes = {"x": (40, 136), "a": (3, 16, 136), "b": (3, 130, 16), "y": (40, 130)}
        given = {name: self.uniform(*shape, dtype=np.float16) for name, shape in shapes.items()}
        adapter, ends = np.int32([2, 0, -1, 1]), np.int32([19, 19, 25, 40])
        y = self.example("lora", adapter=adapter, ends=ends, **given)["y"]
        x, a, b, expected = map(wide, given.values())
        for rows, which in ((slice(0, 19), 2), (slice(25, 40), 1)):
            expected[rows] += (x[rows] @ a[which].T).astype(np.float16) @ b[which].T
        assert_allclose(y, expected, rtol=F16, atol=0.01)

    def test_mandelbrot(self):
        c = (-2 + np.arange(45) / 16) + 1j * (-1 + np.arange(19) / 16)[:, None]
        z, n = np.zeros_like(c), np.zeros(c.shape, np.int32)
        for _ in range(12):
            inside = z.real**2 + z.imag**2 <= 4
            z, n = np.where(inside, z * z + c, z), n + inside
        count = self.example("mandelbrot", H=19, W=45, LIMIT=12, left=-2, top=-1, pitch=0.0625)["count"]
        assert_array_equal(count, n)

    def test_outliers(self):
        x = bf16(self.uniform(5000))
        out = self.example("outliers", x=x, scale=512)
        self.assertEqual(out["amax"][0], abs(x).max())
        assert_array_equal(np.sort(out["outliers"][: out["found"][0]]), np.flatnonzero(abs(x) > 0.875))
        assert_allclose(out["y"], np.clip(x * 512, -448, 448), rtol=2**-4, atol=2**-10)

    def test_sample(self):
        logits, top_k = 4 * self.uniform(3, 5000), np.int32([64, 5, 40])
        temperature, top_p, draw = np.float32([[1, 0.5, 0.02], [0.9, 1, 0.6], [0.7, 0.5, 0.95]])
        given = {"temperature": temperature, "top_p": top_p, "draw": draw, "top_k": top_k}
        out = self.example("sample", logits=logits, **given)
        for row, token in enumerate(out["token"]):
            order = np.argsort(-logits[row], kind="stable")[: top_k[row]]
            mass = np.cumsum(np.exp(wide(logits[row, order] - logits[row].max()) / temperature[row]))
            kept = mass[np.searchsorted(mass, top_p[row] * mass[-1])]
            self.assertEqual(token, order[np.searchsorted(mass, draw[row] * kept)])

    def test_selective_scan(self):
        u, dt = bf16(self.uniform(2, 5, 300)), bf16(abs(self.uniform(2, 5, 300)))
        b, c = bf16(self.uniform(2, 16, 300)), bf16(self.uniform(2, 16, 300))
        a, state = -abs(self.uniform(5, 16)), self.uniform(2, 5, 16)
        out = self.example("selective_scan", u=u, dt=dt, a=a, b=b, c=c, state=state)
        h, y = wide(state), np.zeros(u.shape)
        for t in range(300):
            h = np.exp(dt[..., t, None] * wide(a)) * h + (dt * u)[..., t, None] * b[:, None, :, t]
            y[..., t] = (h * c[:, None, :, t]).sum(2)
        assert_allclose(out["y"], y, rtol=BF16, atol=1e-4)
        assert_allclose(out["state"], h, atol=1e-4)

    def test_w4a16(self):
        x, scales = self.uniform(5, 1152, dtype=np.float16), self.uniform(9, 70, dtype=np.float16)
        codes, zeros = (self.integers(0, 16, *shape, dtype=np.uint8) for shape in ((70, 1152), (9, 70)))
        weights = ((wide(codes.T) - zeros.repeat(128, 0)) * scales.repeat(128, 0)).astype(np.float16)
        y = self.example("w4a16", x=x, codes=codes, zeros=zeros, scales=scales)["y"]
        assert_allclose(y, wide(x) @ weights, rtol=F16, atol=0.01)

    def test_sorts_are_stable_with_nan_last(self):
        x = self.random.choice(np.float16([-np.inf, -1, -0.0, 0, 0.5, np.inf, np.nan, -np.nan]), (3, 200))
        out = self.example("long_lines", "--variant", "f16", x=x)
        assert_array_equal(out["order"], np.argsort(x, kind="stable"))
        assert_array_equal(out["sorted"], np.sort(x))

    def test_casts_to_e2m1_round_to_even_and_casts_to_e8m0_round_up(self):
        x = np.zeros((1, 3, 32), np.float32)
        x[0, 0, :8], x[0, 1, :2] = [4, 0.25, 0.75, 1.25, -1.75, 2.5, -3.5, 0.3125], [4.25, -3]
        out = self.example("quantize_fp4", x=x)
        assert_array_equal(out["scales"], [[1, 2, 2.0**-127]])
        assert_array_equal(out["codes"][0, [*range(8), 32, 33]], [4, 0, 1, 1, -2, 2, -4, 0.5, 2, -1.5])
        assert_array_equal(out["blocks"][0, 0, :5], [127, 0x06, 0x22, 0x4C, 0x1E])

    def test_shards_take_4_bit_tensors(self):
        x = bf16(self.uniform(4, 5, 32))
        whole, split = self.example("quantize_fp4", x=x), self.example("quantize_fp4", "--split", "M=2", x=x)
        for name in ("codes", "scales", "blocks"):
            assert_array_equal(split[name], whole[name])

    def test_explain_and_bench_count_the_bytes_that_are_stored(self):
        for name, dims, size in (
            ("quantize_fp4", "M=4,BLOCKS=16", 64 * (64 + 16 + 1 + 17)),
            ("grouped_pointers", "G=2,M=8,N=8,K=8", 3 * 2 * 64 * 2),
            ("histogram", "N=4096", 4096 + 1024),
            ("work_queue", "ROWS=3,N=128", 3 * 3 * 128 * 4),
        ):
            for command in (["explain"], ["bench", "--rehearse"]):
                result = self.ptxloom(*command, LANGUAGE / f"{name}.yaml", "--for", dims, "--json", "--debug")
                self.assertRegex(result.stdout, rf'"bytes": {size}\b')

    def test_print_and_assert_name_the_line_and_the_position(self):
        x, spec = np.zeros(40, np.float32), self.spec(CHECKED)
        x[[0, 35]] = -1, 6.5
        result = self.ptxloom("run", spec, *self.operands(x=x), "-o", "out")
        self.assertEqual(result.stdout.splitlines()[:-1], ["spec.yaml:9: at i = 35: x[i] = 6.5, i * 2 = 70"])
        x[37] = -1
        result = self.ptxloom("run", spec, *self.operands(x=x), "-o", "out", status=1)
        self.assertRegex(result.stderr, r"spec.yaml:10:.*`x\[i\] >= 0` is false at i = 37")
        self.assertIn("is false at i =", self.ptxloom("test", spec, status=1).stderr)
        self.assertNotIn("call", self.ptxloom("ptx", spec).stdout)
        self.assertIn("__assertfail", self.ptxloom("ptx", spec, "--debug").stdout)
