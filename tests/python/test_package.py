"""The package on NumPy arrays. It runs against the build tree, and against what pip installed."""

import copy
import os
import re
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import ptxloom

ROOT = Path(__file__).parents[2]
MATMUL = ROOT / "tests" / "examples" / "matmul.yaml"
SCALE = """
kernel: scale
define: {T: f32, EXTRA: 0}
params:
  x: in T[M, N] strides [x_pitch, 1]
  y: out T[M, N] strides [y_pitch, y_step] aliases x
  M, N, x_pitch, y_pitch, y_step: dim
  factor: i32
grid: {n: N by 32, m: M}
body:
  - y[m, n] = T(x[m, n] * factor + EXTRA) if n != 2
"""


def integers(*shape, dtype=np.float16):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)


class Calls(unittest.TestCase):
    def test_dims_come_from_shapes(self):
        matmul = ptxloom.load(MATMUL, variant="f16")
        for m, n, k in (17, 33, 65), (1, 1, 1), (0, 4, 4), (4, 4, 0):
            a, b, c = integers(m, k), integers(n, k), np.ones((m, n), np.float16)
            copy.deepcopy(matmul)(a=a, b=b, c=c)
            np.testing.assert_array_equal(c, a @ b.T)

    def test_optional_tensors_and_pointer_tables(self):
        gather = ptxloom.load(ROOT / "tests" / "runtime" / "specs" / "gather_rows.yaml")
        row, bias = integers(5, dtype=np.int32), np.arange(5, dtype=np.int32)
        y, facts = np.ones((3, 5), np.int32), np.zeros(3, np.int32)
        gather(rows=[row, None, bias], bias=bias, y=y, facts=facts)
        np.testing.assert_array_equal(y, [row + bias, bias, 2 * bias])
        gather(rows=[None, row, row], bias=None, y=y, facts=facts)
        np.testing.assert_array_equal(y, [0 * row, row, row])
        gather(rows=[row], bias=bias, facts=facts)
        self.assertEqual(facts[1], 1)
        with self.assertRaisesRegex(ValueError, "all have one shape"):
            gather(rows=[row, row[:3]], facts=facts)
        with self.assertRaisesRegex(TypeError, "a list of arrays"):
            gather(rows=y, facts=facts)

    def test_pitches_come_from_strides(self):
        gemm = ptxloom.load(ptxloom.SPECS / "gemm" / "gemm.yaml", "f32_rcr", targets=ptxloom.device().target)
        for m, n, k in (5, 6, 7), (1, 6, 7), (5, 1, 7), (5, 6, 0):
            whole = integers(9, 20, dtype=np.float32)
            before = whole.copy()
            a, c = whole[:m, :k], whole[:m, 10 : 10 + n]
            b = integers(n, k, dtype=np.float32).T
            before[:m, 10 : 10 + n] += 2 * a @ b
            gemm(a=a, b=b, c=c, alpha=2, beta=1)
            np.testing.assert_array_equal(whole, before)
        row, c = integers(7, dtype=np.float32), np.zeros((1, 1), np.float32)
        gemm(a=row[None, :], b=row[:, None], c=c, alpha=1, beta=0)
        self.assertEqual(c[0, 0], row @ row)

    def test_every_dtype_and_elements_that_are_not_stored(self):
        names = "i8 u8 i16 u16 i32 u32 i64 u64 f16 f32 f64".split()
        for name in names:
            dtype = np.dtype(name[0] + str(int(name[1:]) // 8))
            x, y = np.arange(12).reshape(3, 4).astype(dtype), np.full((4, 6), 7, dtype)
            ptxloom.loads(SCALE, defines={"T": name, "EXTRA": 1})(x=x, y=y.T[::2], factor=np.int8(3))
            np.testing.assert_array_equal(y.T[::2], np.where(np.arange(4) == 2, 7, x * 3 + 1))
            np.testing.assert_array_equal(y.T[1::2], 7)

    def test_arrays_that_share_memory_meet_the_launchers_rules(self):
        scale, x = ptxloom.loads(SCALE), np.ones((4, 4), np.float32)
        scale(x=x, y=x, factor=5)
        np.testing.assert_array_equal(x, [[5, 5, 1, 5]] * 4)
        with self.assertRaisesRegex(ptxloom.Error, "scale: y = .* overlaps x") as caught:
            scale(x=x[:3], y=x[1:], factor=5)
        self.assertEqual(caught.exception.status, "PTXLOOM_ERROR_ARGUMENT")

    def test_records_come_as_structs_or_bytes(self):
        spec = ROOT / "tests" / "runtime" / "specs" / "dequantize.yaml"
        dequantize = ptxloom.load(spec)
        w = np.zeros((2, 1), [("scale", "f4"), ("codes", "i1", 256)])
        w["scale"], w["codes"] = 0.5, np.arange(-128, 128)
        for given in w, w.view(np.uint8).reshape(2, 1, -1):
            y = np.zeros((2, 256), np.float32)
            dequantize(w=given, y=y, d_head=1)
            np.testing.assert_array_equal(y, [np.arange(-128, 128) / 2 + 1] * 2)
        with self.assertRaisesRegex(ValueError, r"`w: .* shape \(2, 2\), not \(2, 1\)"):
            dequantize(w=w, y=np.zeros((2, 512), np.float32), d_head=1)
        with self.assertRaisesRegex(ptxloom.Error, "K % 256 == 0` does not hold, with K = 300"):
            dequantize(w=w, y=np.zeros((2, 300), np.float32), d_head=1)

    def test_an_array_defines_a_table(self):
        text = 'kernel: k\ndefine: {W: 0}\nparams: {y: "out f32[2]"}\naxes: {i: 2}\nbody: ["y[i] = W[1, i]"]'
        y, table = np.zeros(2, np.float32), np.array([[1, 2], [0.1, -1e-9]], np.float32)
        ptxloom.loads(text, defines={"W": table})(y=y)
        self.assertEqual(y.tolist(), table[1].tolist())

    def test_threads(self):
        def work(extra):
            y = np.zeros((1, 2), np.float32)
            ptxloom.loads(SCALE, defines={"EXTRA": extra})(x=np.ones_like(y), y=y, factor=1)
            return y[0, 0] - 1

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(work, range(12))), list(range(12)))


class Mistakes(unittest.TestCase):
    def test_arguments_are_checked_by_name(self):
        matmul = ptxloom.load(MATMUL, variant="f16")
        a, b, c = integers(4, 8), integers(6, 8), np.zeros((4, 6), np.float16)
        for change, kind, words in [
            (
                {"a": a.astype(np.float32)},
                TypeError,
                r"matmul_f16: `a: in f16\[M, K\]` takes float16, not float32",
            ),
            ({"a": a.astype(">f2")}, TypeError, "`a: .* byte-swapped"),
            ({"a": a.tolist()}, TypeError, "`a: .* not list"),
            ({"a": a[0]}, ValueError, r"`a: .* shape \(8,\)"),
            ({"b": b[:, :7]}, ValueError, "`b: .* makes K 7, but it is 8 from a"),
            ({"b": np.asfortranarray(b)}, ValueError, r"`b: .* strides \(8, 1\), in elements, not \(1, 6\)"),
            ({"b": b[::-1]}, ValueError, "`b: .* make it contiguous"),
            ({"c": np.broadcast_to(c, c.shape)}, ValueError, "`c: .* read-only"),
            ({"M": 5}, ValueError, "makes M 4, but it is 5 from the call"),
            ({"M": 4.0}, TypeError, "`M: dim` takes an integer"),
            ({"M": 2**64 + 4}, ValueError, "`M: dim` cannot hold"),
            ({"d": c}, TypeError, "no param `d`; it has a, b, c, M, N, K"),
            ({"stream": "fast"}, TypeError, "stream takes"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(kind, words):
                matmul(**({"a": a, "b": b, "c": c} | change))
        with self.assertRaisesRegex(TypeError, "also needs b, c"):
            matmul(a=a)
        with self.assertRaisesRegex(TypeError, "also needs factor"):
            ptxloom.loads(SCALE, defines={"T": "f16"})(x=a, y=a)
        self.assertFalse(c.any())

    def test_the_compilers_messages(self):
        with self.assertRaisesRegex(ptxloom.CompileError, "<text>:11:27: error: .*facter") as caught:
            ptxloom.loads(SCALE.replace("* factor", "* facter"))
        (error,) = caught.exception.diagnostics
        self.assertEqual((error.is_error, error.line, error.column), (True, 11, 27))
        self.assertIn("factor", error.hint)
        with self.assertRaisesRegex(ptxloom.Error, "choose one .* f16, bf16"):
            ptxloom.load(MATMUL)
        with self.assertRaisesRegex(ptxloom.CompileError, "missing.yaml: error: cannot read"):
            ptxloom.load("missing.yaml")
        with self.assertWarnsRegex(ptxloom.SpecWarning, "spare"):
            ptxloom.loads(SCALE.replace("EXTRA: 0", "EXTRA: 0, spare: 1"))

    def test_options_for_specs_that_are_not_trusted(self):
        text = "kernel: k\ninclude: [dequantize.yaml]"
        self.assertEqual(ptxloom.loads(text, include_folders=ROOT / "tests" / "runtime" / "specs").name, "k")
        with self.assertRaisesRegex(ptxloom.CompileError, "turned off"):
            ptxloom.loads(f"kernel: k\ninclude: ['{MATMUL}']", "f16", file_includes=False)
        with self.assertRaisesRegex(ptxloom.Error, "memory_limit"):
            ptxloom.load(MATMUL, "f16", memory_limit=200_000)


class Outside(unittest.TestCase):
    def test_the_program(self):
        words = [sys.executable, "-m", "ptxloom", "test", ptxloom.SPECS / "rows" / "swiglu.yaml", "--written"]
        self.assertIn(" passed", subprocess.run(words, capture_output=True, text=True, check=True).stdout)

    def test_the_manuals_example_needs_no_setting(self):
        readme = (ROOT / "README.md").read_text()
        self.follow(readme, re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1])
        self.follow((ROOT / "docs" / "python.md").read_text(), MATMUL.read_text())

    def follow(self, page, spec):
        script = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
        script += "import os; assert os.system('test -z \"$PTXLOOM_DRIVER\"') == 0"
        environment = {name: value for name, value in os.environ.items() if name != "PTXLOOM_DRIVER"}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "matmul.yaml").write_text(spec)
            subprocess.run([sys.executable, "-B", "-c", script], cwd=folder, env=environment, check=True)
