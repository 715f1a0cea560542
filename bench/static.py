#!/usr/bin/env python3
"""The work of `./dev bench`: what can be measured with no GPU, beside Triton and CUTLASS in one run.

Machine code is counted by bench/peers/sass_loop.py, so it needs ptxas and nvdisasm. A peer that is not
installed is left out, with a note.
"""

import argparse
import importlib.util
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import EXAMPLES, ROOT, dims_option, table_text

Result = dict[str, Any]
RUNS = 101  # They take about as long as Triton's three, so that a burst of other work moves neither.
CUBE = dict.fromkeys("MNK", 4096)
HEADS = {"B": 1, "H": 32, "G": 32, "S": 4096, "L": 4096}
ROWS = {"ROWS": 4096, "N": 4096}


@dataclass(frozen=True)
class Row:
    name: str
    spec: Path
    options: str
    dims: dict[str, int]
    triton: str
    cutlass: str | None = None
    entry: str = ""  # Part of the name of the pass to count.


MATMUL, ATTENTION, RMSNORM = (EXAMPLES / f"{name}.yaml" for name in ("matmul", "attention", "rmsnorm"))
ARGMAX = EXAMPLES / "argmax.yaml"
WIDE_ATTENTION = ROOT / "bench" / "wide_attention.yaml"
SHIPPED = ROOT / "specs" / "rows"
TABLE = [
    Row("matmul f16, sm_80", MATMUL, "--variant f16", CUBE, "gemm_f16_sm80", "sm_80"),
    Row(
        "matmul bf16, sm_90a", MATMUL, "--variant bf16 --target sm_90a", CUBE, "gemm_bf16_sm90_tma", "sm_90a"
    ),
    Row("attention, sm_80", ATTENTION, "", HEADS, "attention_f16_sm80"),
    Row("attention, sm_90a", WIDE_ATTENTION, "--target sm_90a", HEADS, "attention_f16_sm90"),
    Row("rmsnorm f32", RMSNORM, "--variant f32", ROWS, "rmsnorm_f32_sm80"),
    Row("rmsnorm f16", RMSNORM, "--variant f16", ROWS, "rmsnorm_f16_sm80"),
    Row("softmax f32", SHIPPED / "softmax.yaml", "--variant f32", ROWS, "softmax_f32_sm80"),
    Row("argmax, first pass", ARGMAX, "--set CHUNK=4096", ROWS, "argmax_f32_sm80", entry="block_reduce"),
    Row(
        "swiglu f16",
        SHIPPED / "swiglu.yaml",
        "--variant f16 --set WIDTH=1024",
        {"N": 4096},
        "swiglu_f16_sm80",
    ),
]


def machine_code(path: Path, entry: str = "") -> Result:
    """Of a file's largest kernel: one iteration of its main loop, or all of it if it has no MMA."""
    import sass_loop

    kernels = [each for each in sass_loop.measure_ptx(path) if entry in each["kernel"]]
    kernel = max(kernels, key=lambda each: int(each["instructions"]))
    loop = kernel["hot_loop"] if kernel["hot_loop"] and kernel["hot_loop"]["mma_instructions"] else None
    return {
        "instructions": (loop or kernel)["instructions"],
        "multiply_adds": loop and loop["multiply_adds_per_warp"],
        "registers": kernel["registers"],
        "spill_bytes": kernel["spill_store_bytes"],
    }


def processor_seconds(words: list[str], output: Path, runs: int) -> float:
    """The median for a whole process, which other work on the machine moves less than the clock's."""
    times = []
    for _ in range(runs):
        with output.open("w") as file:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(words, stdout=file, check=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return statistics.median(times)


def peak_megabytes(words: list[str]) -> float:
    """A child's figure is never below that of the process that started it, so a bare Python starts it."""
    script = "import os, sys; os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]); import resource; "
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-IS", "-c", script, *words], capture_output=True, check=True)
    return int(result.stderr.split()[-1]) * 1024 / 1e6


def measure_ours(program: str, row: Row, folder: Path) -> Result:
    words, output = [program, "ptx", str(row.spec), *row.options.split()], folder / "ours.ptx"
    try:
        seconds = processor_seconds(words + dims_option(row.dims), output, RUNS)
    except subprocess.CalledProcessError:
        return {}
    return machine_code(output, row.entry) | {"seconds": seconds, "megabytes": peak_megabytes(words)}


def measure_triton(row: Row, folder: Path) -> Result:
    import triton_compile
    import triton_peers

    triton_compile.warm_up()
    times = []
    for _ in range(3):
        start = time.process_time()  # This leaves out ptxas, which is another process.
        kernel, _ = triton_compile.compile_cold(triton_peers.PEERS[row.triton])
        times.append(time.process_time() - start)
    (folder / "triton.ptx").write_text(kernel.asm["ptx"])
    return machine_code(folder / "triton.ptx") | {"seconds": statistics.median(times)}


def measure_cutlass(root: Path, target: str, folder: Path) -> Result:
    source, output = ROOT / "bench" / f"cutlass_{target}.cu", folder / "cutlass.ptx"
    flags = [
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "-DNDEBUG",
        "-w",
        f"-arch={target}",
        f"-I{root}/include",
    ]
    words = ["nvcc", *flags, "-ptx", str(source), "-o", str(output)]
    seconds = processor_seconds(words, folder / "nvcc.log", 1)
    return machine_code(output) | {"seconds": seconds}


def cost_text(result: Result) -> str:
    if not result:
        return ""
    work = f" for {result['multiply_adds'] // 1024}K" if result["multiply_adds"] else ""
    spills = f", spills {result['spill_bytes']} B" if result["spill_bytes"] else ""
    return f"{result['instructions']}{work} ({result['registers']}{spills})"


def time_text(result: Result) -> str:
    if not result:
        return ""
    seconds = result["seconds"]
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def print_report(report: Result) -> None:
    compilers = ["ptxloom", "Triton", "CUTLASS"]
    costs, times = [["kernel", *compilers]], [["kernel", *compilers, "Triton / ptxloom", "ptxloom's memory"]]
    for name, results in report["kernels"].items():
        ours, triton = results["ptxloom"], results["Triton"]
        costs.append([name, *(cost_text(results[compiler]) for compiler in compilers)])
        ratio = f"{triton['seconds'] / ours['seconds']:.0f}" if ours and triton else ""
        memory = f"{ours['megabytes']:.0f} MB" if ours else ""
        times.append([name, *(time_text(results[compiler]) for compiler in compilers), ratio, memory])
    print("SASS instructions for each warp (and registers): in one iteration of the main loop, for so many")
    print("multiply-adds, or else in the whole kernel. A count is not a speed.\n")
    print(table_text(costs))
    print("\nProcessor time to PTX. ptxloom's is its whole process, for every schedule of one variant.\n")
    print(table_text(times))
    whole, triton = report["whole_matmul"], report["kernels"][TABLE[0].name]["Triton"]
    ratio = f", 1/{triton['seconds'] / whole['seconds']:.0f} of Triton's for one kernel" if triton else ""
    print(
        f"\n`ptxloom ptx matmul.yaml`, both variants: {time_text(whole)}{ratio}; {whole['megabytes']:.0f} MB."
    )
    for note in report["notes"]:
        print(note)


def find_tools() -> None:
    """Triton's wheel has an nvdisasm, for a toolkit that lacks one."""
    triton = importlib.util.find_spec("triton")
    if triton and triton.origin:
        os.environ["PATH"] += os.pathsep + str(Path(triton.origin).parent / "backends" / "nvidia" / "bin")
    for tool in ("ptxas", "nvdisasm"):
        if not shutil.which(tool):
            sys.exit(f"./dev bench needs the CUDA toolkit's {tool} on PATH")
    os.environ["TRITON_PTXAS_PATH"] = shutil.which("ptxas") or ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description="Measure what needs no GPU.")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cutlass", type=Path, default=os.environ.get("CUTLASS_DIR"), metavar="DIR",
                        help="the folder that holds include/cutlass/; $CUTLASS_DIR by default")  # fmt: skip
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results here too")
    options = parser.parse_args()
    find_tools()
    has_triton = importlib.util.find_spec("triton") is not None
    has_cutlass = options.cutlass and shutil.which("nvcc")
    notes = ["Triton is left out: it needs `pip install triton==3.6.0`."] * (not has_triton)
    notes += ["CUTLASS is left out: it needs nvcc and --cutlass DIR."] * (not has_cutlass)
    program, kernels = str((options.build / "bin" / "ptxloom").resolve()), {}
    with tempfile.TemporaryDirectory() as name:
        # Next to the first row, whose time in Triton it is set against: a shared machine's speed drifts.
        words = [program, "ptx", str(MATMUL)]
        seconds = processor_seconds(words, Path(name) / "all.ptx", RUNS)
        for row in TABLE:
            print(row.name, file=sys.stderr)
            cutlass = row.cutlass if has_cutlass else None
            kernels[row.name] = {
                "ptxloom": measure_ours(program, row, Path(name)),
                "Triton": measure_triton(row, Path(name)) if has_triton else {},
                "CUTLASS": measure_cutlass(options.cutlass, cutlass, Path(name)) if cutlass else {},
            }
    whole = {"seconds": seconds, "megabytes": peak_megabytes(words)}
    report = {"kernels": kernels, "whole_matmul": whole, "notes": notes}
    print_report(report)
    if options.json:
        options.json.write_text(json.dumps(report, indent=2) + "\n")
    return 0 if all(results["ptxloom"] for results in kernels.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
