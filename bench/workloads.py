"""The one table of real workloads on the shipped kernels, which `./dev gpu` times and checks.

To add a row for an operation that is already here, add a line. A new operation needs a class in
operations.py, and is compared with NumPy until a peer in rivals.py takes it.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from common import ROOT
from operations import (
    Argmax,
    Convolution,
    Decode,
    Gemm,
    Gemv,
    LayerNorm,
    Operation,
    Prefill,
    QuantizedGemv,
    RmsNorm,
    Softmax,
)


@dataclass(frozen=True)
class Group:
    """Workloads whose speeds, each over that of its fastest rival, have one geometric mean."""

    name: str
    rivals: tuple[str, ...]
    target: float | None = None  # For that mean, on an H100.


GEMM = Group("GEMM", ("cuBLAS",), 1.0)
FP8 = Group("fp8 GEMM", ("cuBLAS",), 1.0)
PREFILL = Group("prefill attention", ("cuDNN", "FlashAttention"), 1.0)
DECODE = Group("decode attention", ("cuDNN", "FlashAttention"), 1.0)
GEMV = Group("GEMV", ("copy",))
ROWS = Group("row kernels", ("copy",), 0.95)
CONVOLUTION = Group("convolution", ("cuDNN",))


@dataclass(frozen=True)
class Workload:
    name: str
    group: Group
    stem: str  # Of the shipped spec.
    variant: str | None
    operation: Operation

    @property
    def spec(self) -> Path:
        return next(ROOT.glob(f"specs/*/{self.stem}.yaml"))

    @property
    def launcher(self) -> str:
        return "_".join(filter(None, ["loom", self.stem, self.variant]))


def gemm(name: str, m: int, n: int, k: int, element: str = "bf16") -> Workload:
    group, variant = (FP8, "e4m3_bf16_rcr") if element == "e4m3" else (GEMM, f"{element}_rcr")
    return Workload(f"{name} {element} {m}x{n}x{k}", group, "gemm", variant, Gemm(element, m, n, k))


def prefill(batch: int, length: int) -> Workload:
    operation = Prefill("bf16", batch, length)
    return Workload(f"prefill {batch}x{length}", PREFILL, "attention", "d128_bf16", operation)


def decode(batch: int, length: int) -> Workload:
    operation = Decode("bf16", batch, length)
    return Workload(f"decode {batch}x{length}", DECODE, "attention_decode", "d128_bf16", operation)


def quantized(stem: str, n: int, k: int) -> Workload:
    operation = QuantizedGemv(stem[:4], n, k, rounds_x=stem.endswith("_q8"))
    return Workload(f"{stem} {n}x{k}", GEMV, stem, None, operation)


def rows(stem: str, operation: RmsNorm | LayerNorm | Softmax | Argmax) -> Workload:
    name = f"{stem.removeprefix('batched_')} {operation.element} {operation.ROWS}x{operation.N}"
    return Workload(name, ROWS, stem, operation.element, operation)


def convolution(images: int, side: int, channels: int) -> Workload:
    name, operation = f"conv3x3 {images}x{side}x{side}x{channels}", Convolution("f16", images, side, channels)
    return Workload(name, CONVOLUTION, "conv2d_fprop", "f16_nhwc", operation)


# Llama-3-8B's linear layers as N and K. Its attention has 32 query heads and 8 key heads of 128.
LAYERS = {"qkv": (6144, 4096), "out": (4096, 4096), "gate_up": (28672, 4096), "down": (4096, 14336)}
VOCABULARY = 128256

WORKLOADS = [
    *(gemm(name, m, n, k) for m in (1, 16, 128, 512, 4096) for name, (n, k) in LAYERS.items()),
    *(gemm("square", size, size, size) for size in (1024, 2048, 8192)),
    gemm("square", 4096, 4096, 4096, "f16"),
    gemm("gate_up", 16, *LAYERS["gate_up"], "e4m3"),
    *(gemm("square", size, size, size, "e4m3") for size in (4096, 8192)),
    *(prefill(batch, length) for batch, length in ((16, 512), (4, 2048), (1, 4096), (1, 16384))),
    *(decode(batch, length) for batch, length in ((1, 32768), (16, 4096), (64, 1024))),
    Workload("gemv bf16 14336x4096", GEMV, "gemv", "bf16", Gemv("bf16", 14336, 4096)),
    *(quantized(f"{blocks}_gemv{x}", 14336, 4096) for blocks in ("q4_k", "q6_k") for x in ("", "_q8")),
    quantized("q4_k_gemv_q8", 4096, 14336),
    rows("batched_rmsnorm", RmsNorm("bf16", 16384, 4096)),
    rows("batched_rmsnorm", RmsNorm("f32", 16384, 4096)),
    rows("layernorm", LayerNorm("bf16", 16384, 4096)),
    rows("softmax", Softmax("f32", 16384, 4096)),
    rows("softmax", Softmax("f32", 256, VOCABULARY)),
    rows("argmax", Argmax("f32", 512, VOCABULARY)),
    convolution(32, 56, 64),
    convolution(32, 14, 256),
]


def select(pattern: str) -> list[Workload]:
    return [workload for workload in WORKLOADS if re.search(pattern, workload.name)]
