"""`ptxloom explain`, `bench` and `tune`, on the emulator."""

import itertools
import json
import os
import re
import shutil
import subprocess
from unittest import mock
from xml.etree import ElementTree

import numpy as np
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
PAGED = """kernel: paged
params:
  pool: in f32[PAGES, 16, 64]
  table: in i32[B, SLOTS]
  lengths: in i32[B]
  y: out f32[B, 64]
  PAGES, B, SLOTS: dim
grid: {b: B}
axes: {d: 64}
body:
  - y[b, d] = sum[t in lengths[b] by 16](pool[table[b, t / 16], t % 16, d])
"""
TEN_LINES = (EXAMPLES.parents[1] / "bench/ten_lines.yaml").read_text()
SHIPPED = EXAMPLES.parents[1] / "specs"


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

    def test_a_pitch_that_is_left_out_is_dense(self):
        words = "--variant", "f32_rcr", "--for", "M=512,N=2048,K=4096", "--no-run"
        text = self.ptxloom("explain", SHIPPED / "gemm/gemm.yaml", *words).stdout
        self.assertIn("lda=4096, ldb=4096, ldc=2048", text)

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


class EstimateTest(CommandTest):
    def explain(self, spec, dims, *options, target="sm_90a", **tensors):
        """With no emulator or ptxas to be found."""
        words = ["explain", spec, "--for", dims, "--no-run", "--json", "--target", target, *options]
        with mock.patch.dict(os.environ, PATH=str(self.folder), PTXLOOM_EMULATOR_MEMORY="1"):
            words += [f"--data={word}" for word in self.operands(**tensors)]
            kernel = json.loads(self.ptxloom(*words).stdout)["kernels"][0]
        self.assertGreater(kernel["estimate_us"], kernel["bound_us"])
        return kernel

    def scheduled(self, schedule):
        return self.spec(f"{TEN_LINES}schedules:\n  - {{target: sm_90a, {schedule}}}\n  - {{}}\n")

    def test_tiles_are_dealt_to_the_sms(self):
        spec = self.scheduled("BN: 256, BK: 64, warps: 8, stages: 3, cluster: 2")
        kernel = self.explain(spec, "M=512,N=4096,K=4096")
        (entry,) = kernel["entries"]
        schedule = [entry[key] for key in ("tile", "stages", "k_splits", "cluster")]
        self.assertEqual(schedule, [[128, 256, 64], 3, 1, 2])
        self.assertAlmostEqual(entry["balance"], 64 / 132, places=2)
        self.assertAlmostEqual(kernel["bound_us"], 2 * 512 * 4096**2 / 989e6, places=2)
        self.assertTrue(33 < kernel["estimate_us"] < 50, kernel["estimate_us"])
        self.assertEqual((kernel["limit"], kernel["estimate_is_partial"]), ("tensor cores", False))
        self.assertNotIn("lines", entry)
        # Far beyond what the emulator or any memory could hold.
        kernel = self.explain(spec, "M=32768,N=32768,K=32768")
        self.assertLess(kernel["estimate_us"], 2 * kernel["bound_us"])
        self.assertEqual(self.explain(spec, "M=1,N=65536,K=4096")["limit"], "DRAM")

    def test_poor_schedules_are_estimated_to_be_slower(self):
        good = self.explain(self.scheduled("BN: 256, BK: 64, warps: 8, stages: 3"), "M=4096,N=4096,K=4096")
        for schedule in (
            "BN: 256, BK: 64, warps: 8, stages: 1",
            "BM: 64, BN: 32, BK: 64, warps: 4, stages: 4",
            "BN: 256, BK: 64, warps: 8, stages: 3, engine: mma",
            "BN: 256, BK: 64, warps: 4, stages: 3, engine: mma",
        ):
            poor = self.explain(self.scheduled(schedule), "M=4096,N=4096,K=4096")
            self.assertGreater(poor["estimate_us"], 1.25 * good["estimate_us"], schedule)

    def test_a_run_changes_no_estimate(self):
        words = ["explain", EXAMPLES / "rmsnorm.yaml", "--variant", "f32", "--for", "ROWS=16384,N=4096"]
        with mock.patch.dict(os.environ, PATH=str(self.folder)):
            ran, quick = (
                json.loads(self.ptxloom(*words, "--json", *more).stdout) for more in ([], ["--no-run"])
            )
        for key in ("estimate_us", "bound_us", "limit"):
            self.assertEqual(ran["kernels"][0][key], quick["kernels"][0][key])
        self.assertIn("an estimate, not a measurement", self.ptxloom(*words, "--no-run").stdout)

    def test_a_written_split_is_reported(self):
        text = TEN_LINES.replace("out bf16", "inout f32").replace("by BN}", "by BN, part: K / 512}")
        text = text.replace("c[m, n] =", "atomic c[m, n] +=").replace(
            "k in K", "k in part * 512..part * 512 + 512"
        )
        self.assertEqual(self.explain(self.spec(text), "M=128,N=128,K=4096")["entries"][0]["k_splits"], 8)

    def test_a_bound_counts_only_the_experts_that_are_reached(self):
        spec, dims = SHIPPED / "grouped/grouped_gemm_ragged.yaml", "G=128,M=64,N=512,K=256"
        ends = np.repeat(np.array([0, 40, 60], np.int32), [5, 95, 28])
        kernel = self.explain(spec, dims, "--variant", "bf16", ends=ends)
        self.assertEqual(kernel["operations"], 2 * 60 * 512 * 256)
        self.assertEqual(kernel["bytes"], 2 * (60 * 256 + 2 * 512 * 256 + 60 * 512) + 4 * 128)

    def test_a_bound_counts_only_the_pages_that_are_reached_and_each_once(self):
        table, lengths = np.array([[7, 3, 9, 1], [7, 5, 2, 4]], np.int32), np.array([40, 17], np.int32)
        kernel = self.explain(self.spec(PAGED), "PAGES=1000000,B=2,SLOTS=4", table=table, lengths=lengths)
        self.assertEqual(kernel["bytes"], 4 * (64 * (40 + 1) + 5 + 2 * 64))

    def test_given_lengths_decide_the_time(self):
        spec, dims = self.spec(PAGED), "PAGES=100000,B=64,SLOTS=2048"
        table = np.arange(64 * 2048, dtype=np.int32).reshape(64, -1) % 100000
        even = self.explain(spec, dims, table=table, lengths=1024)
        uneven = self.explain(spec, dims, table=table, lengths=np.array([1024] * 63 + [32768], np.int32))
        self.assertGreater(uneven["estimate_us"], 10 * even["estimate_us"])
        self.assertLess(uneven["entries"][0]["balance"], 0.05)
        self.assertIn(
            "--data left out table, lengths", self.ptxloom("explain", spec, "--for", dims, "--no-run").stdout
        )
        self.assertIn(
            "cannot be", self.ptxloom("explain", spec, "--data", f"lengths={2**40}", status=1).stderr
        )

    def test_what_both_arms_of_an_if_do_is_counted(self):
        spec = SHIPPED / "rows/batched_rmsnorm.yaml"
        self.assertEqual(self.explain(spec, "ROWS=8,N=4096", "--variant", "f32")["bytes"], 4 * 4096 * 17)

    def test_every_shipped_kernel_has_an_estimate(self):
        for spec in sorted(set(SHIPPED.glob("*/*.yaml")) - set(SHIPPED.glob("parts/*"))):
            complaint = self.ptxloom("ptx", spec, "--variant", "?", status=2).stderr
            variant = re.findall(r"\w*f(?:16|32)\w*", complaint.partition("`?`")[2])[:1]
            words = ["explain", spec, "--no-run", "--json", "--target", "sm_90a"]
            for kernel in json.loads(self.ptxloom(*words, *(f"--variant={name}" for name in variant)).stdout)[
                "kernels"
            ]:
                with self.subTest(kernel["kernel"]):
                    self.assertTrue(kernel["bound_us"] < kernel["estimate_us"] < 500, kernel["estimate_us"])
                    # These two have loops whose lengths turn on values that the model does not follow.
                    is_found_late = spec.stem in ("attention_masked", "sample")
                    self.assertEqual(kernel["estimate_is_partial"], is_found_late)

    def test_the_page_stands_alone(self):
        words = [
            "explain",
            EXAMPLES / "attention.yaml",
            "--target",
            "sm_90a",
            "--for",
            "S=2048,L=2048",
            "--html",
        ]
        page = self.ptxloom(*words).stdout
        self.assertNotRegex(page, r"<script|src=|href=|url\(|\bnan\b|\binf\b")
        charts = [ElementTree.fromstring(svg) for svg in re.findall(r"(?s)<svg.*?</svg>", page)]
        self.assertEqual(
            [chart.get("aria-label") for chart in charts[:3]],
            ["Roofline", "Each SM's load", "Timeline of the warp roles"],
        )
        self.assertEqual(len(charts[1].findall("rect")), 132)
        self.assertIn("producer: stage 1", page)
        for _ in range(2):
            self.ptxloom(*words, "page.html")
        self.assertEqual((self.folder / "page.html").read_text(), page)
        (self.folder / "page.html").write_text("mine")
        self.assertIn("not generated by ptxloom", self.ptxloom(*words, "page.html", status=1).stderr)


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
    def test_a_chosen_split_is_pasted_for_grids_that_are_no_larger(self):
        text = (EXAMPLES.parents[1] / "bench" / "ten_lines.yaml").read_text()
        words = ["--for", "M=64,N=64,K=65536", "--target", "sm_80"]
        printed = self.ptxloom("tune", self.spec(text), *words, "--candidates", "1").stdout
        self.assertRegex(printed, r'\n  - \{.*when: "M <= 64 and N <= 64", .*splits: \d+\}\n')
        report = self.ptxloom("explain", self.spec(text + printed), *words, "--no-run", "--json").stdout
        kernel = json.loads(report)["kernels"][0]
        self.assertEqual(kernel["row"], 1)
        self.assertGreater(kernel["entries"][0]["k_splits"], 16)

    def test_it_improves_on_a_poor_row_and_the_result_can_be_pasted(self):
        text = (EXAMPLES / "matmul.yaml").read_text()
        poor = re.sub(
            r"schedules:\n(  - .*\n)+", "schedules:\n  - {BM: 32, BN: 32, warps: 4, stages: 2}\n", text
        )
        words = ["--variant", "f16", "--for", "M=2048,N=2048,K=256", "--target", "sm_80"]
        result = self.ptxloom("tune", self.spec(poor), *words, "--candidates", "6")
        self.assertIn("[6/6]", result.stderr)
        self.assertIn("estimates", result.stdout)
        self.assertRegex(result.stdout, r"\n- \{target: sm_80, .*# an estimated [\d.]+ us, 0\.\d+ of")
        rows = "".join(f"  {line}\n" for line in result.stdout.splitlines())
        self.spec(poor.replace("schedules:\n", "schedules:\n" + rows))
        self.assertIn("It takes schedule 1", self.ptxloom("explain", "spec.yaml", *words).stdout)

    def tune(self, spec, *options, status=0):
        return self.ptxloom("tune", spec, "--target", "sm_80", "--candidates", "4", *options, status=status)

    def entry(self, spec, dims):
        words = ["explain", spec, "--for", dims, "--target", "sm_80", "--no-run", "--json"]
        return json.loads(self.ptxloom(*words).stdout)["kernels"][0]["entries"][0]

    def test_each_of_a_list_of_shapes_gets_its_best_schedule_written(self):
        before = f"{TEN_LINES}schedules: # mine\n  - {{BM: 32, BN: 32, warps: 4, stages: 2}} # poor\n"
        path = self.folder / self.spec(before)
        path.chmod(0o640)
        (self.folder / "link.yaml").symlink_to(path)
        result = self.tune("link.yaml", "--for", "M=4096,N=1024,K=512", "--for", "M=16", "--write", "--json")
        kernels = json.loads(result.stdout)["kernels"]
        self.assertEqual(
            [kernel["dims"] for kernel in kernels], [{"M": m, "N": 1024, "K": 512} for m in (16, 4096)]
        )
        for kernel in kernels:
            estimate = self.entry(path, f"M={kernel['dims']['M']},N=1024,K=512")["estimate_us"]
            self.assertAlmostEqual(
                estimate / kernel["candidates"][0]["estimated_seconds"] / 1e6, 1, delta=0.02
            )
        self.assertEqual(re.sub(r"  - \{target: sm_80.*\n", "", path.read_text()), before)
        self.assertEqual((path.stat().st_mode & 0o777, len(list(self.folder.iterdir()))), (0o640, 2))
        # Tuning again replaces what it wrote.
        self.tune("link.yaml", "--for", "M=4096,N=1024,K=512", "--write")
        self.assertEqual(path.read_text().count("target: sm_80"), 2)

    def test_write_takes_a_spec_however_its_schedules_are_written(self):
        poor, small = "BM: 32, BN: 32, warps: 4, stages: 2", TEN_LINES.replace("128", "32")
        included = f"{TEN_LINES}schedules:\n  - {{{poor}}}\n# the end\n"
        (self.folder / "base.yaml").write_text(included)
        for text in (
            small.rstrip(),
            f"{TEN_LINES}schedules: [{{{poor}}}]\n",
            f"\ufeff{TEN_LINES}schedules:\n- {poor.replace(', ', chr(10) + '  ')}\n".replace("\n", "\r\n"),
            "kernel: mine\ninclude: [base.yaml]\n",
        ):
            (self.folder / "spec.yaml").write_bytes(text.encode())
            before = self.entry("spec.yaml", "M=2048,N=2048,K=256")
            result = self.tune("spec.yaml", "--for", "M=2048,N=2048,K=256", "--write")
            if "Wrote" in result.stderr or text != small.rstrip():
                self.assertLess(
                    self.entry("spec.yaml", "M=2048,N=2048,K=256")["estimate_us"], before["estimate_us"]
                )
        self.assertEqual((self.folder / "base.yaml").read_text(), included)

    def test_write_leaves_a_spec_that_another_variant_could_not_compile(self):
        text = TEN_LINES.replace("bf16[", "T[") + "variants: {narrow: {T: f16}, wide: {T: f64}}\n"
        text += (
            "schedules:\n  - {when: T == f16 or M > 0, BM: 64, BN: 128, warps: 4, stages: 3}\n  - {BK: 8}\n"
        )
        text = text.replace("tiles: {", "tiles: {BK: 32, ").replace(", BK: 32}", "}")
        result = self.tune(self.spec(text), "--for", "M=4096,N=4096,K=256", "--write", status=1)
        self.assertIn("is left as it is, since with these schedules it would not compile", result.stderr)
        self.assertEqual((self.folder / "spec.yaml").read_text(), text)

    def test_what_it_prints_can_be_pasted_into_a_spec_with_no_schedules(self):
        printed = self.tune(self.spec(TEN_LINES), "--for", "M=16,N=1024,K=256", "--for", "M=2048").stdout
        tile = [
            int(size)
            for size in re.search(r"\n  - .*M <= 16.*BM: (\d+), BN: (\d+), BK: (\d+)", printed).groups()
        ]
        self.assertEqual(self.entry(self.spec(TEN_LINES + printed), "M=16,N=1024,K=256")["tile"], tile)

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
