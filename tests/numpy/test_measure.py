"""`ptxloom explain`, `bench` and `tune`, on the emulator."""

import itertools
import json
import os
import re
import shutil
import subprocess
from unittest import mock

from command import EXAMPLES, CommandTest

LARGE = "M=4096,N=4096,K=128"
STRIDED = """kernel: strided
params:
  x: in f32[N, 8]
  y: out f32[N]
  N: dim
grid: {i: N by 128}
body:
  - t[i] = x[i, 0]
  - y[i] = t[i]
"""


class ExplainTest(CommandTest):
    def setUp(self):
        """Without ptxas, which takes most of the time."""
        super().setUp()
        self.path = os.environ["PATH"]
        self.enterContext(mock.patch.dict(os.environ, PATH=str(self.folder)))

    def explain(self, spec, dims, *options):
        return json.loads(self.ptxloom("explain", spec, "--for", dims, "--json", *options).stdout)["kernels"]

    def test_the_examples_waste_nothing(self):
        for name, dims in [
            ("matmul", "M=256,N=256,K=256"),
            ("matmul", "M=32,N=256,K=256"),
            ("rmsnorm", "ROWS=64,N=1024"),
            ("rmsnorm", "ROWS=64,N=4096"),
            ("rmsnorm", "ROWS=64,N=8192"),
            ("attention", "B=1,H=1,G=1,S=128,L=256"),
        ]:
            for target in ("sm_80", "sm_90a"):
                for kernel in self.explain(EXAMPLES / f"{name}.yaml", dims, "--target", target):
                    with self.subTest(kernel=kernel["kernel"], dims=dims, target=target):
                        (entry,) = kernel["entries"]
                        self.assertFalse(kernel["general"])
                        self.assertGreaterEqual(entry["sectors"] * 32, kernel["bytes"])
                        self.assertEqual(entry["sectors"], entry["least_sectors"], entry["lines"])
                        self.assertEqual(entry["bank_conflicts"], 0, entry["lines"])

    def test_waste_is_laid_at_its_line(self):
        (kernel,) = self.explain(self.spec(STRIDED), "N=1048576")
        lines = {
            line["line"]: (line["sectors"], line["least_sectors"]) for line in kernel["entries"][0]["lines"]
        }
        self.assertLess(kernel["entries"][0]["blocks_run"], 100)
        self.assertEqual((lines[8], lines[9]), ((2**20, 2**17), (2**17, 2**17)))

    def test_work_and_its_bound(self):
        (kernel,) = self.explain(EXAMPLES / "matmul.yaml", LARGE, "--variant", "f16")
        self.assertEqual(
            (kernel["operations"], kernel["bytes"]), (2 * 128 * 4096**2, 2 * 4096 * (256 + 4096))
        )
        self.assertAlmostEqual(kernel["roofline"]["seconds"] * 2039e9 / kernel["bytes"], 1, places=2)
        (kernel,) = self.explain(EXAMPLES / "attention.yaml", "B=1,H=2,G=2,S=256,L=256")
        self.assertAlmostEqual(kernel["operations"] / (2 * 256 * 256 * 128), 2, places=1)

    def test_registers_come_from_ptxas(self):
        self.assertIsNone(self.explain(self.spec(STRIDED), "N=128")[0]["entries"][0]["registers"])
        os.environ["PATH"] = self.path
        if not shutil.which("ptxas"):
            self.skipTest("there is no ptxas")
        (entry,) = self.explain("spec.yaml", "N=128")[0]["entries"]
        self.assertIn(entry["registers"], range(4, 33))
        self.assertEqual((entry["spill_bytes"], entry["occupancy"]), (0, min(1, entry["threads"] / 64)))

    def test_sizes_at_the_ends(self):
        (kernel,) = self.explain(self.spec(STRIDED), f"N={2**29}")
        self.assertEqual(kernel["entries"][0]["least_sectors"], 2**27)
        self.assertIn("no blocks", self.ptxloom("explain", "spec.yaml", "--for", "N=0", status=1).stderr)

    def test_it_says_why(self):
        text = self.ptxloom("explain", EXAMPLES / "matmul.yaml", "--for", "M=64,N=64,K=63").stdout
        for words in ("general code", "`M <= 32` is false", "it is for sm_90a", "a bound, not a measurement"):
            self.assertIn(words, text)
        self.assertIn("--for left out", self.ptxloom("explain", EXAMPLES / "grouped_gemm.yaml").stdout)
        self.ptxloom("explain", EXAMPLES / "matmul.yaml", "--for", "Z=1", status=2)
        self.assertIn(
            "L >= S",
            self.ptxloom("explain", EXAMPLES / "attention.yaml", "--for", "S=9,L=1", status=1).stderr,
        )


class BenchTest(CommandTest):
    def test_it_says_that_there_is_no_gpu(self):
        self.assertIn("no GPU", self.ptxloom("bench", EXAMPLES / "rmsnorm.yaml", status=1).stderr)

    def test_a_rehearsal_shows_no_time(self):
        for types, target in itertools.product(("f16", "i8", "f32", "f64"), ("sm_80", "sm_90a")):
            words = [
                "bench",
                EXAMPLES / "matmul.yaml",
                "--set",
                f"T={types}",
                "--variant",
                "f16",
                "--rehearse",
                f"--target={target}",
            ]
            words += ["--for", "M=64,N=64,K=64", "--set", "BK=16", "--set", "BM=64", "--set", "BN=64"]
            self.assertIsNone(json.loads(self.ptxloom(*words, "--json").stdout)["kernels"][0]["seconds"])
        self.assertNotRegex(self.ptxloom(*words).stdout, r"\d ?([num]?s|GB/s|TFLOP/s)\b")


class TimedBenchTest(CommandTest):
    """On the idle driver, whose L2 is 50 MiB and by whose events every launch and copy takes 1 ms."""

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, PTXLOOM_DRIVER=os.environ["IDLE_DRIVER"]))

    def bench(self, spec, dims, *options):
        return json.loads(self.ptxloom("bench", spec, "--for", dims, "--json", *options).stdout)["kernels"][0]

    def test_times_become_speeds(self):
        kernel = self.bench(EXAMPLES / "matmul.yaml", "M=1000,N=1000,K=1000", "--variant", "f16")
        speeds = [kernel[name] for name in ("seconds", "tflops", "gigabytes_per_second")]
        self.assertEqual(speeds, [1e-3, 2, 6])
        self.assertAlmostEqual(kernel["copy_gigabytes_per_second"], 2**30 / 1e6, places=0)
        self.assertAlmostEqual(kernel["fraction_of_ceiling"], 6e6 / 2**30, places=5)

    def test_what_is_touched_outgrows_the_cache_or_it_says_so(self):
        spec = self.spec(STRIDED)
        kernel = self.bench(spec, "N=4096")
        self.assertGreaterEqual(kernel["buffers"] * kernel["bytes"], 150 * 2**20)
        self.assertFalse(kernel["may_be_cached"])
        self.assertIn("stayed in the L2", self.ptxloom("bench", spec, "--for", "N=8").stdout)

    def test_each_ceiling_is_of_the_best_instruction_and_assembles(self):
        os.environ["IDLE_DRIVER_PRINT"] = "1"
        for arch, types, instruction in [
            *(("sm_80", types, "mma.sync") for types in ("f16", "i8")),
            *(("sm_80", types, "fma") for types in ("f32", "f64")),
            *(("sm_90a", types, "wgmma") for types in ("f16", "i8")),
        ]:
            os.environ.update({"IDLE_DRIVER_HOPPER": "1"} if arch == "sm_90a" else {})
            words = ["--variant", "f16", "--set", f"T={types}", "--for", "M=64,N=64,K=64"]
            words += ["--set", "BK=16", "--set", "BM=64", "--set", "BN=64"]
            result = self.ptxloom("bench", EXAMPLES / "matmul.yaml", *words)
            self.assertIn(f"that {instruction} alone reaches", result.stdout)
            (self.folder / "probe.ptx").write_text(result.stderr[result.stderr.rindex(".version") :])
            if shutil.which("ptxas"):
                words = ["ptxas", "-v", "-arch", arch, "probe.ptx"]
                log = subprocess.run(
                    words, cwd=self.folder, check=True, capture_output=True, text=True
                ).stderr
                self.assertIn(" 0 bytes spill stores", log)
                self.assertNotIn("C75", log)


class TuneTest(CommandTest):
    def test_it_improves_on_a_poor_row_and_the_result_can_be_pasted(self):
        text = (EXAMPLES / "matmul.yaml").read_text()
        poor = re.sub(
            r"schedules:\n(  - .*\n)+", "schedules:\n  - {BM: 32, BN: 32, warps: 4, stages: 2}\n", text
        )
        words = ["--variant", "f16", "--for", "M=2048,N=2048,K=256", "--target", "sm_80"]
        result = self.ptxloom("tune", self.spec(poor), *words, "--candidates", "6")
        self.assertIn("[6/6]", result.stderr)
        self.assertIn("estimates", result.stdout)
        self.assertRegex(result.stdout, r"\n- \{target: sm_80, .*# an estimated 0\.\d+ of")
        rows = "".join(f"  {line}\n" for line in result.stdout.splitlines())
        self.spec(poor.replace("schedules:\n", "schedules:\n" + rows))
        self.assertIn("It takes schedule 1", self.ptxloom("explain", "spec.yaml", *words).stdout)

    def test_for_general_code_it_gives_a_last_row(self):
        words = ["--variant", "f16", "--for", "M=100,N=100,K=63", "--json"]
        report = json.loads(
            self.ptxloom("tune", EXAMPLES / "matmul.yaml", *words, "--candidates", "2").stdout
        )
        (row,) = (each["row"] for each in report["kernels"][0]["candidates"] if not each["present"])
        self.assertIn("warps: 8", row)
        spec = self.spec((EXAMPLES / "matmul.yaml").read_text().replace("{warps: 4, stages: 4}", row))
        (kernel,) = json.loads(self.ptxloom("explain", spec, *words).stdout)["kernels"]
        self.assertEqual((kernel["general"], kernel["entries"][0]["threads"]), (True, 256))

    def test_a_rehearsal_gives_only_estimates(self):
        words = ["--for", "ROWS=4,N=2048", "--variant", "f32", "--candidates", "4", "--rehearse", "--json"]
        report = json.loads(self.ptxloom("tune", EXAMPLES / "rmsnorm.yaml", *words).stdout)
        for candidate in report["kernels"][0]["candidates"]:
            self.assertEqual(set(candidate), {"present", "row", "refusal", "estimated_seconds"})
            self.assertIn('when: "N <= 4096"', candidate["row"])
