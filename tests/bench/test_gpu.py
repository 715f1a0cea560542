"""`./dev gpu` with no GPU: all of it on the emulator, where a time means nothing."""

import ctypes
import dataclasses
import importlib.util
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
BENCH = HERE.parent.parent / "bench"
BUILD = Path(os.environ["PTXLOOM_BUILD_DIR"])
EMULATOR = os.environ["PTXLOOM_DRIVER"] = str(BUILD / "lib/libptxloom-emulator.so")
sys.path.insert(0, str(BENCH))

import gpu_report  # noqa: E402
import measure  # noqa: E402
import numpy as np  # noqa: E402
import shipped  # noqa: E402
import timed_triton  # noqa: E402
from device import Device  # noqa: E402
from operations import Gemm, RmsNorm  # noqa: E402
from tensors import Tensor, decode, worst_error  # noqa: E402
from timed_peers import Copy, DevicePeer  # noqa: E402
from workloads import WORKLOADS, select  # noqa: E402

RUNTIME = shipped.Runtime(BUILD / "bench/libbench_library.so")
HAS_TRITON = importlib.util.find_spec("triton")
LINEAR = "out bf16 16x"


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def make_stand_ins(self):
        """False without the headers of cuBLAS and cuDNN."""
        include = Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent / "include"
        if not all((include / name).exists() for name in ("cublasLt.h", "cudnn.h")):
            return False
        library = self.folder / "libcublasLt.so.13"
        words = ["cc", "-O1", "-shared", "-fPIC", "-w", "-I", include, "-x", "c", HERE / "stand_ins.c.in"]
        subprocess.run([*words, "-x", "none", EMULATOR, "-o", library], check=True)
        shutil.copy(library, self.folder / "libcudnn.so.9")
        return True

    def make_program(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def run_gpu(self, only, *options, triton=False, **settings):
        """With a CTest suite of its own, since the real one is running this."""
        build = Path(tempfile.mkdtemp(dir=self.folder))
        for name in ("bin", "lib", "bench"):
            (build / name).symlink_to(BUILD / name)
        tests = ["kernels.good true", "kernels.bad false", "kernels.emulated false", "frontend.bad false"]
        (build / "CTestTestfile.cmake").write_text(
            "".join(f"add_test({test})\n" for test in tests)
            + "set_tests_properties(kernels.emulated PROPERTIES ENVIRONMENT PTXLOOM_DRIVER=emulator)\n"
        )
        for module in ["torch"] + ["triton"] * (not triton):
            (self.folder / f"{module}.py").write_text(f"raise ModuleNotFoundError(name='{module}')")
        for name in ("LD_LIBRARY_PATH", "PYTHONPATH", "PATH"):
            settings[name] = os.pathsep.join(filter(None, [str(self.folder), os.environ.get(name)]))
        words = [sys.executable, "-B", BENCH / "gpu.py", "--build", build, "--built", "--rehearse"]
        words += ["--json", "out/run.json", "--only", only, *options]
        result = subprocess.run(
            words, cwd=self.folder, env=os.environ | settings, capture_output=True, text=True
        )
        return result, json.loads((self.folder / "out/run.json").read_text())

    def test_a_rehearsal(self):
        has_stand_ins = self.make_stand_ins()
        self.make_program("compute-sanitizer", 'while [ "${1#/}" = "$1" ]; do shift; done; exec "$@"')
        result, report = self.run_gpu(f"{LINEAR}|gemv bf16|q6_k_gemv_q8|x56x64", triton=True)
        self.assertEqual((report["tests"]["passed"], report["tests"]["failed"], result.returncode), (1, 1, 1))
        self.assertEqual(report["failures"], ["CTest: kernels.bad; see out/run-tests.log"])
        self.assertEqual(set(report["sanitizer"].values()), {"nothing found in 4 of 4 small cases"})
        self.assertNotRegex(result.stdout, "FLOP/s|GB/s")
        logs = {f"run-{topic}.log" for topic in ("build", "workloads", "sanitizer", "tests", "table")}
        self.assertEqual({path.name for path in (self.folder / "out").iterdir()}, logs | {"run.json"})
        for each in report["workloads"].values():
            self.assertGreater(each["estimate_us"], each["bound_us"])
            self.assertIn(f"| {each['estimate_us']:.1f} ", result.stdout)
        expected = [["cuBLAS"], ["cuBLAS"], [], ["cuDNN"]] if has_stand_ins else [[], [], [], []]
        expected[0] += ["Triton"] * bool(HAS_TRITON)
        self.assertEqual(
            [gpu_report.verdict_text(each) for each in report["workloads"].values()],
            [", ".join([*peers, "NumPy"]) for peers in expected],
        )

    def test_a_peer_that_is_wrong_or_crashes_costs_only_its_column(self):
        if not self.make_stand_ins():
            self.skipTest("there are no headers of cuBLAS and cuDNN")
        for fault, note in (
            ("wrong", "cuBLAS: not timed, since it differs"),
            ("crash", "cuBLAS is left out"),
        ):
            result, report = self.run_gpu(LINEAR, "--no-tests", STAND_IN_FAULT=fault)
            self.assertEqual(result.returncode, 0, result.stdout)
            self.assertIn(note, result.stdout)
            self.assertEqual(
                [gpu_report.verdict_text(each) for each in report["workloads"].values()], ["NumPy"]
            )

    def test_what_the_sanitizer_finds_fails_the_run(self):
        self.make_program("compute-sanitizer", "echo '========= Invalid __global__ read of size 4'; exit 1")
        result, report = self.run_gpu(LINEAR, "--no-tests")
        self.assertEqual(result.returncode, 1)
        self.assertIn("compute-sanitizer's memcheck: Invalid __global__ read of size 4", report["failures"])

    def test_llama_bench_is_run_on_the_back_end(self):
        line = '{"n_prompt": 512, "n_gen": 0, "avg_ts": 9.5}'
        self.make_program("llama-bench", f"test \"$2 $4\" = 'a.gguf ptxloom0' && echo '{line}'")
        result, report = self.run_gpu("rmsnorm f32", "--no-tests", "--llama-bench", "llama-bench -m a.gguf")
        self.assertEqual(report["llama_bench"], [json.loads(line)])
        self.assertIn("llama-bench, 512 tokens read and 0 made: it ran", result.stdout)

    def test_it_ends_with_a_table_when_time_runs_out(self):
        result, report = self.run_gpu(".", "--seconds", "0")
        self.assertIn("| workload", result.stdout)
        self.assertEqual(len(report["failures"]), len(WORKLOADS) + 1)
        self.assertIn("CTest: out of time", report["failures"])


class Scripted(DevicePeer):
    """A peer that runs ptxloom's own launches, each so many times."""

    def __init__(self, measurement, launcher, repeats):
        super().__init__(measurement.device)

        def repeated(count):
            def prepare(tensors):
                (launch,) = launcher.prepare(self.device, measurement.operation, [tensors])
                return lambda: [launch() for _ in range(count)]

            return prepare

        self.offered = {f"{count} times": repeated(count) for count in repeats}


class MeasureTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.device = Device(EMULATOR)

    def measurement(self, pattern, operation, timed):
        self.enterContext(self.device.resources)
        launcher = shipped.Launcher(RUNTIME, select(pattern)[0])
        measurement = measure.Measurement(self.device, operation, timed)
        measurement.add_ours(launcher)
        return measurement, launcher

    def test_every_workload_scales_down_to_its_own_tuned_plan(self):
        for capability, multiprocessors, shared_kib in ((80, 108, 163), (89, 142, 99), (90, 132, 227)):
            full, small = (
                shipped.DeviceInfo(b"", capability, count, shared_kib << 10, 90)
                for count in (multiprocessors, 4)
            )
            for workload in WORKLOADS:
                if workload.operation.element == "e4m3" and capability < 89:
                    continue
                with self.subTest(workload.name, capability=capability):
                    launcher = shipped.Launcher(RUNTIME, workload)
                    plan = launcher.describe(launcher.choose(workload.operation, full))
                    operation = launcher.scaled_down(full, small)
                    self.assertEqual(launcher.describe(launcher.choose(operation, small)), plan)
                    self.assertNotRegex(plan["entry"], "_general$")
                    self.assertLess(operation.flops + 50 * operation.bytes, 5e9)

    def test_each_kind_of_operation_agrees_with_its_reference(self):
        for workload in {(type(each.operation), each.launcher): each for each in WORKLOADS[::-1]}.values():
            least = {
                name: min(size, getattr(workload.operation, name))
                for name, size in workload.operation.LEAST.items()
            }
            operation = dataclasses.replace(workload.operation, **least)
            with self.subTest(workload.name):
                self.assertIsNone(self.measurement(workload.name, operation, timed=False)[0].check())

    def test_a_wrong_output_is_found_though_a_peer_is_there(self):
        measurement, launcher = self.measurement(LINEAR, Gemm("bf16", 16, 64, 14336), timed=False)
        a, b = (decode(*each) for each in measurement.inputs)
        self.assertIsNone(measurement.check())
        # One iteration of 224 is missed in one row, or one element is not written.
        short, unwritten = measurement.ours.copy(), measurement.ours.copy()
        short[5] = (a[5, 64:] @ b[:, 64:].T).view(np.uint32) >> 16
        unwritten[15, 63] = 0xFFFF
        for measurement.ours in (short, unwritten):
            peer = Scripted(measurement, launcher, [1])
            measurement.add_peer("peer", peer, peer.offered)
            self.assertFalse(measurement.sides["peer"]["agrees"])
            self.assertIn("differs from NumPy's", measurement.check())
        self.assertEqual(worst_error("i64", np.array([1, 2]), np.array([1, 3])), math.inf)

    def test_sides_alternate_and_a_peer_gets_its_best_configuration(self):
        """The clock here counts the kernels that have been launched, and gives each 1 ms."""
        sizes, launched, times = {}, [], {}
        driver, real_capture = self.device.driver, self.device.capture

        def capture(launches):
            repeats = [launch() for launch in launches[:1]][0]
            graph = real_capture(launches)
            sizes[graph.value] = len(launches) * len(repeats or [1])
            return graph

        def elapsed(result, start, end):
            ctypes.cast(result, ctypes.POINTER(ctypes.c_float))[0] = times[end.value] - times[start.value]

        def launch_graph(graph, stream, real_launch=driver.cuGraphLaunch):
            launched.append(graph.value)
            real_launch(graph, stream)

        def record(event, stream):
            times[event.value] = sum(map(sizes.get, launched))

        for owner, name, replacement in (
            (self.device, "capture", capture),
            (driver, "cuGraphLaunch", launch_graph),
            (driver, "cuEventRecord", record),
            (driver, "cuEventElapsedTime", elapsed),
            (measure, "MOST_SETS", 3),
        ):  # fmt: skip
            self.enterContext(mock.patch.object(owner, name, replacement))
        measurement, launcher = self.measurement("rmsnorm f32", RmsNorm("f32", 1, 1024), timed=True)
        peer, copy = Scripted(measurement, launcher, [4, 2, 3]), Copy(self.device)
        measurement.add_peer("PyTorch", peer, peer.offered)
        measurement.add_peer("copy", copy, copy.configurations(measurement.operation))
        self.assertIsNone(measurement.check())
        result, sides = measurement.time(), measurement.sides
        self.assertEqual((result["sets"], result["launches"]), (3, 6))
        self.assertEqual(
            {name: side["seconds"] for name, side in sides.items()},
            {"ptxloom": 1e-3, "PyTorch": 2e-3, "copy": 1e-3},
        )
        self.assertEqual(sides["PyTorch"]["configuration"], "2 times")
        graphs = [graph.value for graph in measurement.graphs.values()]
        self.assertEqual(launched[-6:], graphs[::-1] + graphs)

    def test_times_become_speeds_ratios_and_means(self):
        def result(**times):
            sides = {
                name: {"seconds": time, "fastest": 0.99 * time, "slowest": 1.03 * time}
                for name, time in times.items()
            }
            return {"sides": sides, "clocks": {"sm_mhz": 1755}}

        device = {"name": "Card", "multiprocessors": 132, "cuda": "13.0", "driver": "580.1"}
        device |= {"max_sm_mhz": 1980, "max_memory_mhz": 2619, "max_watts": 700}
        workloads = {
            "square bf16 8192x8192x8192": result(ptxloom=2e-3, cuBLAS=1e-3, Triton=5e-4),
            "out bf16 1x4096x4096": result(ptxloom=1e-5, cuBLAS=2e-5),
            "out bf16 16x4096x4096": result(ptxloom=1e-5, cuBLAS=9e-5) | {"error": "wrong"},
            "prefill 1x4096": result(ptxloom=4e-4, cuDNN=3e-4, FlashAttention=2e-4),
        }
        report = {"device": device, "rehearsal": False, "workloads": workloads, "sanitizer": {}}
        text = gpu_report.report_text(report | {"failures": [], "notes": []})
        self.assertIn("Card, 132 SMs, CUDA 13.0, driver 580.1; at most 1980 MHz", text)
        self.assertRegex(text, r"8192 +\| 2000.0 \(4%\) .* 550 TFLOP/s .* 1755 .* 1000.0 \(4%\) .* 0.50 ")
        self.assertRegex(text, r"1x4096x4096 .* 3357 GB/s .* 2.00 ")
        self.assertIn(
            "GEMM: 1.00 of cuBLAS, as the geometric mean of 2 of 3; the target on an H100 is 1.0", text
        )
        self.assertIn("prefill attention: 0.50 of cuDNN or FlashAttention", text)

    def test_no_two_rows_of_a_tensor_are_the_same(self):
        self.assertEqual(len(np.unique(Tensor("bf16", (1024, 4096)).data(0)[:, :8], axis=0)), 1024)


class SlowTest(unittest.TestCase):
    def test_every_configuration_of_tritons_is_right(self):
        device, checked = Device(EMULATOR), set()
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        os.environ["TRITON_PTXAS_PATH"] = shutil.which("ptxas")
        subprocess.run(
            [sys.executable, BENCH / "timed_triton.py", folder, str(device.capability), "."], check=True
        )
        triton, here = timed_triton.Triton(device, folder), RUNTIME.describe()
        for workload in WORKLOADS:
            if set(triton.configurations(workload.operation)) <= checked:
                continue
            with device.resources:
                launcher = shipped.Launcher(RUNTIME, workload)
                measurement = measure.Measurement(device, launcher.scaled_down(here, here), timed=False)
                measurement.add_ours(launcher)
                for label, prepare in triton.configurations(measurement.operation).items():
                    measurement.add_peer(label, triton, {label: prepare})
                    self.assertTrue(measurement.sides[label]["agrees"], label)
                    checked.add(label)
        self.assertGreater(len(checked), 30)
