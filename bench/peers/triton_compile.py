"""Compiles Triton and Gluon kernels ahead of time, with no GPU.

Each peer gives NAME.ptx, NAME.cubin and NAME.json, which holds all that a launcher needs. Tensors are
dense and row-major. Every pointer, and every size listed under "divisible_by_16" in the JSON, must be
a positive multiple of 16: a JIT launch specialises on the same divisibility. Offsets are 32-bit, so a
tensor holds fewer than 2^31 elements. The assembler is $PTXAS, or else the ptxas on PATH.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel
from triton.experimental.gluon._runtime import GluonASTSource
from triton.runtime.cache import triton_key

WARP_SIZE = 32
SHARED_KIB = {75: 64, 80: 163, 89: 99, 90: 227, 100: 227, 103: 227, 120: 99}


@dataclass(frozen=True)
class Peer:
    """One kernel, specialised for one architecture."""

    kernel: triton.JITFunction
    arch: int
    arguments: dict[str, str]  # Run-time argument -> Triton type, in order.
    constants: dict[str, Any]
    grid: str
    warps: int
    stages: int = 1
    ctas: int = 1
    shows: tuple[str, ...] = ()  # Patterns that the PTX must match, since Triton falls back silently.
    any_size: tuple[str, ...] = ()  # Sizes that need not be multiples of 16.

    @property
    def divisible_by_16(self) -> list[str]:
        names = [name for name, kind in self.arguments.items() if kind[0] == "*" or kind == "i32"]
        return [name for name in names if name not in self.any_size]


def warm_up() -> None:
    """Triton hashes its own library once in each process. That time is charged to no kernel."""
    triton_key()


def compile_cold(peer: Peer) -> tuple[CompiledKernel, dict[str, float]]:
    """Compile into an empty cache; return the kernel and its seconds by phase."""
    source = (GluonASTSource if peer.kernel.is_gluon() else ASTSource)(
        peer.kernel,
        signature=peer.arguments | dict.fromkeys(peer.constants, "constexpr"),
        constexprs=peer.constants,
        attrs={
            (peer.kernel.arg_names.index(name),): [["tt.divisibility", 16]]
            for name in peer.divisible_by_16
        },
    )
    stage_microseconds: dict[str, int] = {}
    with tempfile.TemporaryDirectory() as cache:
        triton.knobs.cache.dir = cache
        triton.knobs.compilation.listener = (
            lambda *, times, **_: stage_microseconds.update(times.lowering_stages)
        )
        start = time.perf_counter()
        kernel = triton.compile(
            source,
            target=GPUTarget("cuda", peer.arch, WARP_SIZE),
            options={"num_warps": peer.warps, "num_stages": peer.stages, "num_ctas": peer.ctas},
        )
        total = time.perf_counter() - start
    ptxas = stage_microseconds["cubin"] / 1e6
    return kernel, {"total": total, "to_ptx": total - ptxas, "ptxas": ptxas}


def entry_params(peer: Peer, ptx: str) -> list[dict[str, str]]:
    """The entry's parameters in order, with those Triton adds, checked against the PTX."""
    params: list[tuple[str, str]] = []
    for name, kind in peer.arguments.items():
        params.append((name, kind))
        if box := re.match(r"tensordesc<\w+\[(.*?)\]", kind):
            axes = range(box[1].count(",") + 1)
            params += [(f"{name}.shape{axis}", "i32") for axis in axes]
            params += [(f"{name}.stride{axis}", "i64") for axis in axes]
    params += [("global_scratch", "*i8"), ("profile_scratch", "*i8")]
    declarations = re.findall(r"^\s*\.param (.*?) \w+_param_\d+(\[\d+\])?", ptx, re.MULTILINE)
    return [
        {"name": name, "type": kind, "ptx": "".join(declaration)}
        for (name, kind), declaration in zip(params, declarations, strict=True)
    ]


def describe(peer: Peer, kernel: CompiledKernel, seconds: dict[str, float]) -> dict[str, Any]:
    metadata, ptx = kernel.metadata, kernel.asm["ptx"]
    return {
        "entry": metadata.name,
        "arch": re.findall(r"^\.target (\w+)", ptx, re.MULTILINE)[0],
        "params": entry_params(peer, ptx),
        "divisible_by_16": peer.divisible_by_16,
        "constants": peer.constants,
        "stages": peer.stages,
        "grid": peer.grid,
        "threads_per_block": metadata.num_warps * WARP_SIZE,
        "dynamic_shared_bytes": metadata.shared,
        "tensor_memory_columns": metadata.tmem_size,
        "cluster_dims": [metadata.num_ctas, 1, 1],
        "global_scratch_bytes": metadata.global_scratch_size,
        "profile_scratch_bytes": metadata.profile_scratch_size,
        "tensor_maps": metadata.tensordesc_meta,
        "cold_compile_seconds": {phase: round(value, 3) for phase, value in seconds.items()},
        "triton_version": triton.__version__,
        "ptxas_version": triton.knobs.nvidia.ptxas.version,
    }


def write_peer(name: str, peer: Peer, directory: Path) -> CompiledKernel:
    kernel, seconds = compile_cold(peer)
    description = json.dumps(describe(peer, kernel, seconds), indent=2, default=str)
    (directory / f"{name}.ptx").write_text(kernel.asm["ptx"])
    (directory / f"{name}.cubin").write_bytes(kernel.asm["cubin"])
    (directory / f"{name}.json").write_text(description + "\n")
    print(f"{name}: {seconds['total']:.2f} s")
    return kernel


def check(peer: Peer, kernel: CompiledKernel) -> None:
    if missing := [pattern for pattern in peer.shows if not re.search(pattern, kernel.asm["ptx"])]:
        raise RuntimeError(f"the PTX has no {', '.join(missing)}")
    if kernel.metadata.shared > SHARED_KIB[peer.arch] * 1024:
        raise RuntimeError(f"{kernel.metadata.shared} bytes of shared memory do not fit sm_{peer.arch}")


def main(peers: dict[str, Peer]) -> int:
    parser = argparse.ArgumentParser(description="Compile Triton kernels with no GPU.")
    parser.add_argument("outdir", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of: {', '.join(peers)}")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in peers]:
        parser.error(f"unknown peer: {', '.join(unknown)} (see --help)")
    ptxas = shutil.which(os.environ.get("PTXAS", "ptxas"))
    if ptxas is None:
        parser.error("ptxas not found: put it on PATH or set PTXAS")
    os.environ["TRITON_PTXAS_PATH"] = os.environ["TRITON_PTXAS_BLACKWELL_PATH"] = ptxas

    options.outdir.mkdir(parents=True, exist_ok=True)
    warm_up()
    failures = 0
    for name in options.names or peers:
        try:
            check(peers[name], write_peer(name, peers[name], options.outdir))
        except (triton.TritonError, RuntimeError) as error:
            print(f"{name}: failed: {error}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0
