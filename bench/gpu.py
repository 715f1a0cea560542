#!/usr/bin/env python3
"""The work of `./dev gpu`, with what matters most first.

Every step gets what is left of one budget of time, and whatever touches the device runs in another
process, so the table is printed whatever hangs. With --rehearse the emulator stands in for the GPU.
"""

import argparse
import contextlib
import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import ROOT
from estimates import explain
from gpu_report import OURS, report_text
from workloads import WORKLOADS, select

Result = dict[str, Any]
# The tests that run kernels, less those that name a driver of their own, are the ones that use the device.
KERNEL_TESTS = re.compile(
    r"(ptxloom_kernels|kernels|examples|math)\.(?!.*\.check$)"
    r"|(library\.(extremes|faults|head_sizes|numpy|windowed)|numpy\.(examples|language|run|test))$"
    r"|(program\.splits|runtime\.(programs|shard))$"
    r"|(python\.(package|torch)|compiler_library\.(api|cache))$"
)
SANITIZERS = ("memcheck", "racecheck", "synccheck")
# The seconds after which something is taken to hang, as a kernel that waits for ever would.
WORKLOAD_LIMIT, SANITIZER_LIMIT, TEST_LIMIT = 60, 90, 120
# So few that persistent blocks take several tiles of a small case.
REHEARSAL_MULTIPROCESSORS = "4"
JOBS = str(len(os.sched_getaffinity(0)))
OUT_OF_TIME = "out of time"


class Runner:
    """Runs commands within one budget of time, and logs them."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.build, self.json, self.rehearse = options.build.resolve(), options.json, options.rehearse
        self.end = time.monotonic() + options.seconds
        emulator = str(self.build / "lib" / "libptxloom-emulator.so")
        self.environment = os.environ | {"PTXLOOM_DRIVER": emulator if self.rehearse else "cuda"}
        self.measure = [sys.executable, "-B", str(ROOT / "bench" / "measure.py")]
        self.measure += ["--library", str(self.build / "bench" / "libbench_library.so")]
        self.running: set[int] = set()
        if self.rehearse:  # A real library must not be given the emulator's pointers.
            self.environment["CUDA_VISIBLE_DEVICES"] = ""
            self.measure += ["--emulator", emulator]

    def log(self, topic: str) -> Path:
        return Path(self.json.with_name(f"{self.json.stem}-{topic}.log"))

    def stop(self, *_: object) -> None:
        """Ends what is running, and leaves no time for the rest."""
        self.end = 0
        for group in list(self.running):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def run(
        self, topic: str, words: list[str], limit: float = math.inf, **more: str
    ) -> tuple[str, str | None]:
        """What the command printed, which is logged too, and what went wrong if anything did."""
        limit = min(limit, self.end - time.monotonic())
        if limit <= 0:
            return "", OUT_OF_TIME
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env=self.environment | more, errors="replace", start_new_session=True,
        ) as process:  # fmt: skip
            self.running.add(process.pid)
            try:
                output, late = process.communicate(timeout=limit)[0], not self.end
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output, late = process.communicate()[0], True
            self.running.remove(process.pid)
        with self.log(topic).open("a") as log:
            log.write(f"$ {shlex.join(words)}\n{output}\n")
        if late or not process.returncode:
            return output, OUT_OF_TIME if late else None
        causes = re.findall(r"^.*(?:\berror:|CMake Error|Fatal Python|Timeout \().*", output, re.MULTILINE)
        last = [line for line in output.splitlines() if line.strip() and line[0] != "{"][-1:]
        return (
            output,
            f"{(causes or last or [f'exit status {process.returncode}'])[0]}; see {self.log(topic)}",
        )


def records(output: str) -> list[Result]:
    return [json.loads(line) for line in output.splitlines() if re.fullmatch(r'\{".*\}', line)]


def build(runner: Runner, *targets: str) -> str | None:
    """It keeps going, so that a test that does not compile here costs only itself."""
    folder, is_new = str(runner.build), not (runner.build / "CMakeCache.txt").exists()
    generator = ["-GNinja"] if is_new and shutil.which("ninja") else []
    _, error = runner.run("build", ["cmake", "-S", str(ROOT), "-B", folder, *generator])
    keep_going = "-k0" if (runner.build / "build.ninja").exists() else "-k"
    words = ["cmake", "--build", folder, "-j", JOBS, "--target", *targets, "--", keep_going]
    return error or runner.run("build", words)[1]


def compile_peers(runner: Runner, pattern: str, folder: str, report: Result) -> Iterator[str]:
    """Each may take a quarter of the time that is left, and one that fails is only left out."""
    capability = report["device"]["capability"]
    triton = [sys.executable, "-B", str(ROOT / "bench" / "timed_triton.py"), folder, str(capability), pattern]
    commands = {"Triton": triton + ["--rehearse"] * runner.rehearse}
    if shutil.which("nvcc") and not runner.rehearse:
        commands["CUB"] = ["nvcc", "-O2", "-shared", "-Xcompiler=-fPIC", f"-arch=sm_{capability}"]
        commands["CUB"] += [str(ROOT / "bench" / "cub_peers.cu"), "-o", f"{folder}/libcub_peers.so"]
    for name, words in commands.items():
        yield f"compiling {name}'s kernels"
        if error := runner.run("build", words, (runner.end - time.monotonic()) / 4)[1]:
            report["notes"].append(f"{name}: {error}")


def run_workloads(runner: Runner, names: list[str], folder: str, report: Result) -> Iterator[str]:
    """After a crash it starts again: past the workload if ptxloom was running, else without that peer."""
    words, settings = [*runner.measure, "--peers", folder, "--limit", str(WORKLOAD_LIMIT)], {}
    if runner.rehearse:
        words += ["--small", str(report["device"]["multiprocessors"])]
        settings = {"PTXLOOM_EMULATOR_MULTIPROCESSORS": REHEARSAL_MULTIPROCESSORS}
    results = report["workloads"]
    while left := [name for name in names if name not in results]:
        yield f"{len(left)} workloads"
        output, error = runner.run("workloads", words + left, math.inf, **settings)
        culprit = OURS
        for record in records(output):
            culprit = record.get("running", culprit)
            if "workload" in record:
                results[record["workload"]] = record["result"]
            elif "note" in record and record["note"] not in report["notes"]:
                report["notes"].append(record["note"])
        left = [name for name in left if name not in results]
        if left and (culprit == OURS or error == OUT_OF_TIME):
            results |= {name: {"error": error} for name in left[: None if error == OUT_OF_TIME else 1]}
        elif left:
            report["notes"].append(f"{culprit} is left out from {left[0]} on: {error}")
            words += ["--without", culprit]
    for name, result in results.items():
        report["failures"] += [f"{name}: {result['error']}"] if "error" in result else []
        report["notes"] += [f"{name} is skipped: {result['skipped']}"] if "skipped" in result else []
        for peer, side in result.get("sides", {}).items():
            if "error" in side:
                report["notes"].append(f"{name}, {peer}: {side['error'][:200]}")
            elif not side.get("agrees", True) and "error" not in result:
                report["notes"].append(f"{name}, {peer}: not timed, since it differs where NumPy agrees")


def add_estimates(runner: Runner, report: Result) -> None:
    """They are for the full sizes, on the card that stands for this one's compute capability."""
    for workload in WORKLOADS:
        if "sides" not in (result := report["workloads"].get(workload.name, {})):
            continue
        try:
            kernel = explain(str(runner.build / "bin" / "ptxloom"), workload, report["device"]["capability"])
        except RuntimeError as error:
            report["notes"].append(f"There is no estimate for {error}")
            continue
        result |= {key: kernel[key] for key in ("estimate_us", "bound_us", "limit")}
        report["estimates_are_for"] = kernel["roofline"]["machine"]


def sanitize(runner: Runner, tool: str, names: list[str], report: Result) -> None:
    """The small cases, with ptxloom's kernels alone."""
    words = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "20"]
    words += ["--report-api-errors", "no"] * (tool == "memcheck")
    words += [*runner.measure, "--small", str(report["device"]["multiprocessors"]), *names]
    output, error = runner.run("sanitizer", words, SANITIZER_LIMIT)
    results = [record["result"] for record in records(output) if "workload" in record]
    # It cannot attach to every device, and its reports are not lost if it is stopped.
    unable = re.search(
        r"Device not supported|not supported on this|Target application terminated before", output
    )
    finding = re.search(
        r"^=+ +(?:Invalid|Error|Warning: Race|Barrier error|Program hit).*", output, re.MULTILINE
    )
    wrong = next((result["error"] for result in results if "error" in result), None)
    problem = finding[0].strip("= ") if finding else wrong or (error if error != OUT_OF_TIME else None)
    if unable:
        report["sanitizer"][tool] = f"cannot run here; see {runner.log('sanitizer')}"
    elif problem:
        report["sanitizer"][tool] = "failed"
        report["failures"].append(f"compute-sanitizer's {tool}: {problem}")
    else:
        report["sanitizer"][tool] = f"nothing found in {len(results)} of {len(names)} small cases"


def device_tests(runner: Runner, pattern: str) -> list[str]:
    words = ["ctest", "--test-dir", str(runner.build), "--show-only=json-v1", "-R", pattern]
    listing = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    return [
        test["name"]
        for test in json.loads(listing or "{}").get("tests", [])
        if KERNEL_TESTS.match(test["name"]) and "PTXLOOM_DRIVER=" not in json.dumps(test.get("properties"))
    ]


def run_tests(runner: Runner, pattern: str) -> Result:
    names, output = device_tests(runner, pattern), ""
    error: str | None = f"no test that uses the device matches {pattern}"
    if names:
        ctest = ["ctest", "--test-dir", str(runner.build)]
        listing = subprocess.run([*ctest, "-N"], capture_output=True, text=True, check=False).stdout
        numbers = [number for number, name in re.findall(r"Test +#(\d+): (\S+)", listing) if name in names]
        words = [*ctest, "-I", ",".join(["0,0,0", *numbers]), "-j", JOBS, "--timeout", str(TEST_LIMIT)]
        output, error = runner.run("tests", [*words, "--output-on-failure"])
    verdicts = dict(re.findall(r"^ *\d+/\d+ Test +#\d+: (\S+) [ .*]*(\w+)", output, re.MULTILINE))
    passed, skipped = (list(verdicts.values()).count(word) for word in ("Passed", "Skipped"))
    failed = [name for name, verdict in verdicts.items() if verdict not in ("Passed", "Skipped")]
    unfinished = [name for name in names if name not in verdicts]
    if failed:
        error = f"{' '.join(failed)}; see {runner.log('tests')}"
    counts = {"passed": passed, "skipped": skipped, "failed": len(failed), "unfinished": len(unfinished)}
    return counts | {"failed_names": failed, "unfinished_names": unfinished, "error": error}


def run_llama_bench(runner: Runner, command: str, report: Result) -> None:
    """GGML_BACKEND_PATH must name the ggml back end. llama-bench refuses a device that it lacks."""
    words = [*shlex.split(command), "--device", "ptxloom0", "--n-gpu-layers", "999", "--output", "jsonl"]
    output, error = runner.run("workloads", words)
    report["llama_bench"] = records(output)
    report["failures"] += [f"llama-bench: {error}"] if error else []


def steps(runner: Runner, options: argparse.Namespace, report: Result) -> Iterator[str]:
    """Fills the report, and yields each step's name before it. Nothing else runs while it times."""
    names = [workload.name for workload in select(options.only)]
    yield "building the shipped kernels"
    if not options.built and (error := build(runner, "ptxloom_cli", "ptxloom_emulator", "bench_library")):
        sys.exit(f"./dev gpu: the build failed: {error}")
    output, error = runner.run("workloads", runner.measure, WORKLOAD_LIMIT)
    if error and error != OUT_OF_TIME:
        sys.exit(f"./dev gpu: the device did not open: {error}")
    unknown = {
        "name": "A device that did not open in time",
        "capability": 0,
        "multiprocessors": 0,
        "cuda": "?",
    }
    report["device"] = unknown if error else records(output)[0]["device"]
    with tempfile.TemporaryDirectory() as folder:
        yield from compile_peers(runner, options.only, folder, report)
        yield from run_workloads(runner, names, folder, report)
    if options.llama_bench:
        yield "llama-bench"
        run_llama_bench(runner, options.llama_bench, report)
    yield "the timing model's estimates"
    add_estimates(runner, report)
    with ThreadPoolExecutor() as pool:
        checks = []
        if shutil.which("compute-sanitizer"):
            yield "compute-sanitizer"
            checks = [pool.submit(sanitize, runner, tool, names, report) for tool in SANITIZERS]
        else:
            report["notes"].append("compute-sanitizer is left out: it is not on PATH")
        if not options.no_tests and not options.built and (error := build(runner, "all")):
            report["failures"].append(f"the build: {error}")
        for check in checks:
            check.result()
    if not options.no_tests:
        yield "CTest"
        tests = report["tests"] = run_tests(runner, options.tests)
        report["failures"] += [f"CTest: {tests['error']}"] if tests["error"] else []
    yield "done"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev gpu", description="Test and time ptxloom on a GPU.")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--built", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "--seconds", type=float, help="stop after this long; 540 by default, or in a rehearsal 3600"
    )
    parser.add_argument("--json", type=Path, default=Path("gpu.json"), help="the results; logs go beside it")
    parser.add_argument("--only", default=".", metavar="REGEX", help="run only these workloads")
    parser.add_argument("--tests", default=".", metavar="REGEX", help="run only these of the device's tests")
    parser.add_argument("--no-tests", action="store_true", help="neither build nor run CTest's cases")
    parser.add_argument(
        "--llama-bench", metavar="COMMAND", help="such as 'llama-bench -m MODEL', for the ggml back end"
    )
    parser.add_argument("--rehearse", action="store_true", help="use the emulator, and show no times")
    options = parser.parse_args()
    if options.seconds is None:
        options.seconds = 3600 if options.rehearse else 540
    try:
        if not select(options.only):
            parser.error(f"no workload matches {options.only}; bench/workloads.py lists them")
    except re.error as error:
        parser.error(f"--only: {error}")
    runner, start = Runner(options), time.monotonic()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, runner.stop)
    report: Result = {
        "rehearsal": options.rehearse,
        "workloads": {},
        "sanitizer": {},
        "failures": [],
        "notes": [],
    }
    try:
        options.json.parent.mkdir(parents=True, exist_ok=True)
        for topic in ("build", "workloads", "sanitizer", "tests", "table"):
            runner.log(topic).unlink(missing_ok=True)
        for step in steps(runner, options, report):
            print(f"[{time.monotonic() - start:3.0f} s] {step}", file=sys.stderr)
            options.json.write_text(json.dumps(report, indent=2) + "\n")
        runner.log("table").write_text(report_text(report) + "\n")
    except OSError as error:
        sys.exit(f"./dev gpu: {error.filename}: {error.strerror}")
    print(f"{report_text(report)}\nThe results are in {options.json}, and the logs beside it.")
    return 1 if report["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
