"""Prints the table of cliffs in docs/performance.md, and fails if a row is over its limit.

    python3 tests/cliffs/costs.py build/bin/ptxloom

It needs ptxas and nvdisasm, and no GPU.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
CUBE = "M=4096,N=4096,K=4096"
SKINNY = "M=16,N=4096,K=4096"
PROMPTS = "TOKENS=8192,B=4,H=32,G=8,PAGES=4096,MAXP=512,MAXQ=2048"
CACHE = "B=32,H=32,G=8,MAXP=512,SPLITS=4,PAGES=200000"
SCALED = "../../specs/quantized/microscaled_gemm"


class Case(NamedTuple):
    spec: str
    variant: str
    target: str
    dims: str
    limit: int
    shows: str = ""  # in the PTX
    spills: int = 0


CASES = [
    Case("w4a16", "naive", "sm_90a", SKINNY, 300, "fma.rn.f16x2"),
    Case("w4a16_u4", "", "sm_90a", SKINNY, 240, "fma.rn.f16x2"),
    *(Case("packed_operand", v, "sm_90a", SKINNY, 300) for v in ("masked", "packed", "halves")),
    Case("paged_prefill", "plain", "sm_90a", PROMPTS, 520, "cp.async.bulk.tensor"),
    Case("paged_prefill", "fp8", "sm_90a", PROMPTS, 900, "cp.async.bulk.tensor", spills=8),
    Case("paged_decode", "plain", "sm_90a", CACHE, 560, "cp.async.cg"),
    Case("q8_0_mmq", "", "sm_89", "M=512,N=4096,BLOCKS=128", 190),
    Case("linear_backward", "", "sm_90a", CUBE, 100, "wait_group.sync.aligned 1"),
    Case("attention_backward", "", "sm_80", "B=32,S=4096", 600),
    Case("dgemm", "", "sm_80", CUBE, 520, "f64.f64.f64.f64"),
    Case("../spellings/gemm", "", "sm_80", "M=4096,N=4096,K=4100", 180, "cp.async.ca"),
    Case("../spellings/gemm", "", "sm_80", "M=4096,N=4096,K=4097", 350),
    Case("filter9", "", "sm_80", "H=4096,W=4096", 1000, "cp.async.cg"),
    Case("box7", "", "sm_80", "H=4096,W=4096", 400, "cp.async.cg"),
    Case("odd_length", "", "sm_80", "N=100000001", 180, "st.global.v4"),
    Case("embedding_backward", "bf16", "sm_90a", "B=8,S=1024,C=1024,V=50304", 110, "v4.bf16x2"),
    Case("sqrt", "", "sm_80", "N=4096", 64, "sqrt.approx"),
    Case(SCALED, "mxfp8", "sm_100f", CUBE, 70, "block_scale"),
    Case(SCALED, "mxfp4", "sm_100f", CUBE, 70, "block_scale"),
    Case(SCALED, "nvfp4", "sm_100f", CUBE, 70, "block_scale"),
    Case(SCALED, "mxfp8", "sm_120f", CUBE, 229, "block_scale"),
    Case(SCALED, "mxfp4", "sm_120f", CUBE, 229, "block_scale"),
    Case(SCALED, "nvfp4", "sm_120f", CUBE, 229, "block_scale"),
]


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def measure(ptxloom, case):
    """The row, and whether it holds. Of several passes, the costliest counts."""
    variant = ("--variant", case.variant) if case.variant else ()
    spec = HERE / f"{case.spec}.yaml"
    ptx = output(ptxloom, "ptx", spec, "--target", case.target, "--for", case.dims, *variant)
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "module.ptx")
        module.write_text(ptx)
        kernels = json.loads(output(sys.executable, HERE / "../../bench/peers/sass_loop.py", module))
    loops = [kernel["hot_loop"]["shortest_full_pass"] for kernel in kernels if kernel["hot_loop"]]
    count = max(loops or [kernel["instructions"] for kernel in kernels])
    spills = max(kernel["spill_store_bytes"] for kernel in kernels)
    name = f"`{spec.stem}` {case.variant}".strip() + (f", {case.dims[-6:]}" if spec.stem == "gemm" else "")
    row = f"| {name} | {case.target} | {count} {'an iteration' if loops else 'in all'} | {spills} |"
    return row, count <= case.limit and spills <= case.spills and case.shows in ptx


def main():
    print("| kernel | target | instructions | bytes spilled |\n| --- | --- | --- | --- |")
    failed = False
    for case in CASES:
        row, holds = measure(sys.argv[1], case)
        print(row if holds else f"{row} FAILS: {case}")
        failed |= not holds
    return failed


if __name__ == "__main__":
    sys.exit(main())
