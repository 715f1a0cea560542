#!/usr/bin/env python3
"""The timing model's estimates for the shipped kernels, as `./dev bench` prints them. None is a measurement.

With a folder of measured times it also sets the estimates against the libraries' times in it.
"""

import argparse
import csv
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from common import ROOT, table_text
from operations import HEAD_SIZE, Decode, LayerNorm, Prefill, RmsNorm, Softmax
from workloads import DECODE, PREFILL, WORKLOADS, Workload, gemm, prefill, rows

Result = dict[str, Any]
TARGETS = {75: "sm_75", 80: "sm_80", 86: "sm_86", 89: "sm_89", 90: "sm_90a", 100: "sm_100f", 120: "sm_120f"}
CARDS = {"H100": 90, "A100": 80, "B200": 100}
ROW_LENGTHS = (128, 1001, 1024, 5120, 16392, 32768, 50257, 128256, 262144)
DEFAULT_TIMES = ROOT.parent / "shared" / "measured-times"
# The README's spec, in the type that was measured.
TEN_LINES = ROOT / "bench" / "ten_lines.yaml"
COPY = ROOT / "bench" / "copy.yaml"


def explain(program: str, workload: Workload, capability: int, spec: Path | None = None) -> Result:
    """Empty if the device cannot run it."""
    operation, target = workload.operation, TARGETS[max(each for each in TARGETS if each <= capability)]
    words = [program, "explain", str(spec or workload.spec), "--no-run", "--json", "--target", target]
    words += ["--variant", workload.variant] if workload.variant and not spec else []
    scalars = {name: operation.scalars()[name] for name in "MNK"} if spec else operation.scalars()
    words += [f"--for={name}={value}" for name, value in scalars.items()]
    with tempfile.TemporaryDirectory() as folder:
        for name, tensor in operation.tensors().items():
            if tensor.element[0] == "i" and tensor.constant is not None:
                words += [f"--data={name}={tensor.constant}"]
            elif tensor.element[0] == "i" and tensor.pattern and tensor.bytes < 2**20:
                np.save(f"{folder}/{name}.npy", tensor.data(0))
                words += [f"--data={name}={folder}/{name}.npy"]
        result = subprocess.run(words, capture_output=True, text=True, check=False)
    if result.returncode and not (operation.element == "e4m3" and capability < 89):
        raise RuntimeError(f"{workload.name}: {result.stderr.strip()}")
    return {} if result.returncode else dict(json.loads(result.stdout)["kernels"][0])


def on_every_core(function: Callable[[Workload], Result], workloads: list[Workload]) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, workloads))


def workload_table(program: str) -> list[list[str]]:
    table = [["workload"], *([workload.name] for workload in WORKLOADS)]
    for card, capability in CARDS.items():
        table[0] += [f"{card}: estimate", "bound", "limit"]
        kernels = on_every_core(functools.partial(explain, program, capability=capability), WORKLOADS)
        for row, kernel in zip(table[1:], kernels):
            row += (
                [f"{kernel['estimate_us']:.1f}", f"{kernel['bound_us']:.1f}", kernel["limit"]]
                if kernel
                else [""] * 3
            )
    return table


def row_table(program: str) -> list[list[str]]:
    """Over about 512 MiB of bf16, against the share of its bound that the model gives a copy."""
    elements = 2**28
    table = [["row length", *map(str, ROW_LENGTHS)]]
    for card in "H100", "A100":
        words = [program, "explain", str(COPY), "--no-run", "--json", f"--for=N={elements}"]
        words += ["--target", TARGETS[CARDS[card]]]
        copy = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["kernels"][0]
        best = copy["bound_us"] / copy["estimate_us"]
        for stem, operation in ("softmax", Softmax), ("batched_rmsnorm", RmsNorm), ("layernorm", LayerNorm):
            workloads = [rows(stem, operation("bf16", elements // length, length)) for length in ROW_LENGTHS]
            kernels = on_every_core(functools.partial(explain, program, capability=CARDS[card]), workloads)
            shares = (kernel["bound_us"] / kernel["estimate_us"] / best for kernel in kernels)
            table.append([f"{card}, {stem}", *(f"{share:.2f}" for share in shares)])
    return table


def balance_table(program: str) -> list[list[str]]:
    lengths = 512, 1024, 1536, 2048
    table = [["tokens", *map(str, lengths)]]
    for card, capability in CARDS.items():
        for batch in 1, 4:
            kernels = [explain(program, prefill(batch, length), capability) for length in lengths]
            balances = (f"{kernel['entries'][0]['balance']:.2f}" for kernel in kernels)
            table.append([f"{card}, batch {batch}", *balances])
    return table


def measured(folder: Path, name: str, card: str) -> Iterator[tuple[Workload, float]]:
    """The shapes that the shipped kernels are held to, each with a library's microseconds."""
    with (folder / f"{name}.csv").open() as file:
        for line in csv.DictReader(file):
            if line.pop("device") != card.lower():
                continue
            time = float(line.pop("microseconds"))
            sizes = [int(size) for size in line.values()]
            if name == "gemm" and all(1024 <= size <= 16384 for size in sizes[1:]):
                yield gemm(name, sizes[0], sizes[1], sizes[2]), time
            elif name != "gemm" and sizes[4] == HEAD_SIZE and sizes[2] % sizes[3] == 0:
                shape = sizes[0], sizes[1], sizes[3], sizes[2] // sizes[3]
                if name == "prefill":
                    yield Workload(name, PREFILL, "attention", "d128_bf16", Prefill("bf16", *shape)), time
                else:
                    yield (
                        Workload(name, DECODE, "attention_decode", "d128_bf16", Decode("bf16", *shape)),
                        time,
                    )


def library_table(program: str, folder: Path, every: int) -> list[list[str]]:
    table = [["kernel", "card", "shapes", "geometric mean", "10th percentile"]]
    kernels = [("gemm_bf16_rcr", "gemm", None), ("the README's matmul", "gemm", TEN_LINES)]
    for label, name, spec in [*kernels, ("attention", "prefill", None), ("attention_decode", "decode", None)]:
        for card, capability in CARDS.items():
            workloads, times = zip(*list(measured(folder, name, card))[::every])
            ours = on_every_core(
                functools.partial(explain, program, capability=capability, spec=spec), list(workloads)
            )
            ratios = sorted(time / kernel["estimate_us"] for time, kernel in zip(times, ours))
            figures = statistics.geometric_mean(ratios), ratios[len(ratios) // 10]
            table.append([label, card, str(len(ratios)), *(f"{figure:.3f}" for figure in figures)])
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument(
        "--times", type=Path, metavar="DIR", help="measured times; $MEASURED_TIMES by default"
    )
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="take only every N-th measured shape"
    )
    options = parser.parse_args()
    program = str(options.build / "bin" / "ptxloom")
    print("The timing model's estimates and the roofline bounds, in microseconds. None is a measurement.\n")
    print(table_text(workload_table(program)), flush=True)
    print("\nThe estimated speed of row kernels over that of a copy.\n")
    print(table_text(row_table(program)))
    print("\nCausal attention: the mean SM's load over the busiest one's.\n")
    print(table_text(balance_table(program)), flush=True)
    folder = options.times or Path(os.environ.get("MEASURED_TIMES", DEFAULT_TIMES))
    if not (folder / "gemm.csv").exists():
        print(
            f"\nThe libraries' times are left out: {folder} has no gemm.csv, "
            "and MEASURED_TIMES names no other."
        )
        return 1 if options.times else 0
    print("\nThe estimated speed over a library's measured speed.\n")
    print(table_text(library_table(program, folder, options.every)))
    print("\nThe model's errors on the measured times that it was not fitted to.\n", flush=True)
    return subprocess.run([options.build / "bin" / "fit_timing", folder], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
