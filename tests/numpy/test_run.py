"""`ptxloom run` on every kind of file that NumPy writes, and on wrong ones."""

import itertools
import os
import subprocess

import numpy as np
from command import CommandTest
from numpy.testing import assert_array_equal

COPY = """
kernel: copy
define: {T: f32}
params:
  x: in T[A, B, C]
  y: out T[A, B, C] strides [1, A + 1, (A + 1) * (B + 2)]
  A, B, C: dim
grid: {c: C by 4, b: B, a: A}
body:
  - y[a, b, c] = x[a, b, c]
"""

ADD = """
kernel: add
params:
  x: in f32[N]
  z: in f32[N] strides [step]
  y: inout f32[N]
  N, step: dim
require: [N % 2 == 0]
grid: {i: N by 32}
body:
  - y[i] += x[i] + z[i]
"""


class Files(CommandTest):
    def test_any_version_byte_order_and_memory_order(self):
        x = self.uniform(2, 3, 5)
        for version, order, memory in itertools.product((1, 2, 3), "<>", "CF"):
            with open(self.folder / "in.npy", "wb") as file:
                np.lib.format.write_array(file, x.astype(order + "f4", order=memory), (version, 0))
            assert_array_equal(self.launch(self.spec(COPY), x="in.npy")["y"], x)

    def test_every_dtype(self):
        noise = self.random.integers(-(2**63), 2**63, (2, 3, 5))
        for name in ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f64"):
            dtype = np.dtype(f"{name[0]}{int(name[1:]) // 8}")
            x = self.uniform(2, 3, 5, dtype=dtype) if name[0] == "f" else noise.astype(dtype)
            y = self.launch(self.spec(COPY), "--set", f"T={name}", x=x.astype(dtype.newbyteorder(">")))["y"]
            assert_array_equal(y, x, strict=True)
        assert_array_equal(self.launch(self.spec(COPY), "--set", "T=bool", x=noise > 0)["y"], noise > 0)

    def test_narrow_floats_travel_as_float32(self):
        x = np.array([[[1.3, 1000, np.inf, np.nan]]], np.float32)
        for name, wanted in (
            ("bf16", [1.296875, 1000, np.inf, np.nan]),
            ("e4m3", [1.25, 448, 448, np.nan]),
            ("e5m2", [1.25, 1024, np.inf, np.nan]),
        ):
            assert_array_equal(self.launch(self.spec(COPY), "--set", f"T={name}", x=x)["y"][0, 0], wanted)

    def test_an_empty_array(self):
        self.assertEqual(self.launch(self.spec(COPY), x=self.uniform(2, 0, 5))["y"].shape, (2, 0, 5))

    def test_inout_starts_as_given_or_as_zeros(self):
        x = np.arange(4, dtype=np.float32)
        assert_array_equal(self.launch(self.spec(ADD), x=x, z=x, step=3)["y"], 2 * x)
        assert_array_equal(self.launch(self.spec(ADD), x=x, z=x, y=x, step=1)["y"], 3 * x)

    def test_the_gaps_of_a_vast_stride_are_not_touched(self):
        x = self.uniform(2)
        spec = self.spec(ADD.replace("y: inout f32[N]", "y: inout f32[N] strides [step]"))
        words = [os.environ["PTXLOOM"], "run", spec, *self.operands(x=x, z=x, y=x, step=2**30), "-o", "out"]
        with subprocess.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        assert_array_equal(np.load(self.folder / "out/y.npy"), x + (x + x))
        self.assertLess(usage.ru_maxrss, 2**21)  # KiB; each of the two tensors spans twice that


class Refusals(CommandTest):
    def refused(self, wanted, status=1, **changes):
        x = np.arange(4, dtype=np.float32)
        values = {"x": x, "z": x, "step": 1} | changes
        words = self.operands(**{name: value for name, value in values.items() if value is not None})
        message = self.ptxloom("run", self.spec(ADD), *words, "-o", "out", status=status).stderr
        for part in wanted:
            self.assertIn(part, message)
        self.assertFalse((self.folder / "out").exists())

    def test_a_wrong_array_names_both_sides(self):
        self.refused(["z.npy", "float64[4]", "float32[4]"], z=np.zeros(4))
        self.refused(["z.npy", "<c8", "float32"], z=np.zeros(4, np.complex64))
        self.refused(["structured", "float32"], z=np.zeros(4, [("a", "f4")]))
        self.refused(["z.npy", "[2, 2]", "f32[N]"], z=self.uniform(2, 2))
        self.refused(["z.npy", "N 6", "4 from x.npy"], z=self.uniform(6))
        self.refused(["x.npy", "N 4", "8 from the command line"], N=8)
        self.refused(["z[0]", "strides [0]"], step=0)

    def test_a_wrong_dtype_is_told_how_to_convert(self):
        self.refused(['array.astype("float32")'], z=np.zeros(4))
        words = self.operands(x=np.zeros((1, 1, 2), np.uint16))
        result = self.ptxloom("run", self.spec(COPY), "--set", "T=bf16", *words, "-o", "out", status=1)
        self.assertRegex(
            result.stderr, r'bf16 travels as float32 values, so view its bits.*astype\("float32"\)'
        )

    def test_a_wrong_file(self):
        np.save(self.folder / "whole.npy", self.uniform(4))
        (self.folder / "short.npy").write_bytes((self.folder / "whole.npy").read_bytes()[:-3])
        np.savez(self.folder / "many.npz", z=self.uniform(4))
        self.refused(["short.npy", "13 bytes", "needs 16"], z="short.npy")
        self.refused(["many.npz", "numpy.save"], z="many.npz")
        self.refused(["spec.yaml", "not a .npy file"], z="spec.yaml")
        self.refused(["absent.npy", "No such file"], z="absent.npy")

    def test_a_wrong_launch(self):
        self.refused(["N % 2 == 0"], x=self.uniform(3), z=self.uniform(3))
        self.refused(["step", "-1"], step=-1)

    def test_a_wrong_command_line(self):
        self.refused(["z=FILE.npy", "step=VALUE"], status=2, z=None, step=None)
        self.refused(["no param `stop`", "step"], status=2, stop=1)
        self.refused(["step", "`1.5`"], status=2, step=1.5)
