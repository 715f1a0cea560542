"""The one table of real workloads on the shipped kernels, which `./dev gpu` times and checks.

To add a row for an operation that is already here, add a line. A new operation needs a class in
operations.py or one of its companions. It is compared with NumPy, and with the peers that take it.
"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path

import model_operations as model
import primitive_operations as primitives
import training_operations as training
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
from tensors import BLOCKS


@dataclass(frozen=True)
class Group:
    """Workloads whose speeds, each over that of its fastest baseline, have one geometric mean."""

    name: str
    baselines: tuple[str, ...]
    target: float | None = None  # For that mean, on an H100.


GEMM = Group("GEMM", ("cuBLAS",), 1.0)
FP8 = Group("fp8 GEMM", ("cuBLAS",), 1.0)
PREFILL = Group("prefill attention", ("cuDNN", "FlashAttention"), 1.0)
DECODE = Group("decode attention", ("cuDNN", "FlashAttention"), 1.0)
GEMV = Group("GEMV", ("copy",))
ROWS = Group("row kernels", ("copy",), 0.95)
CONVOLUTION = Group("convolution", ("cuDNN",))
SERVING = Group("ragged, paged and backward attention", ("cuDNN", "FlashAttention", "PyTorch"))
QUANTIZED = Group("quantised GEMM", ("PyTorch",))
LAYERS_AND_STEPS = Group("experts, sampling and training", ("PyTorch",))
PRIMITIVES = Group("primitives", ("CUB", "PyTorch"))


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


def line(group: Group, stem: str, variant: str | None, operation: Operation) -> Workload:
    """It is named for its launcher and its dims."""
    sizes = "x".join(str(size) for name, size in asdict(operation).items() if name.isupper())
    return Workload(" ".join(filter(None, [stem, variant, sizes])), group, stem, variant, operation)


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
    line(SERVING, "attention_varlen", "d128_bf16", model.Ragged("bf16", 4, 4096)),
    line(SERVING, "attention_paged", "d128_bf16", model.PagedPrefill("bf16", 4, 4096)),
    line(SERVING, "attention_paged_decode", "d128_bf16", model.PagedDecode("bf16", 32, 4096)),
    line(SERVING, "attention_paged_decode", "d128_e4m3_bf16", model.PagedDecode("e4m3", 32, 4096)),
    line(SERVING, "attention_masked", "d128_bf16", model.Masked("bf16", 1, 8192, S=512)),
    line(SERVING, "attention_masked", "d128_bf16", model.Masked("bf16", 1, 32768, S=1)),
    line(SERVING, "attention_mla_decode", "bf16", model.LatentDecode("bf16", 64, 4096, 16)),
    line(SERVING, "attention_backward", "d128_bf16", training.AttentionBackward("bf16", 8192, 16)),
    *(line(GEMV, "quantized_gemv", each, model.BlockGemv(each, 1, 28672, 4096)) for each in BLOCKS),
    *(line(QUANTIZED, "quantized_gemm", each, model.BlockGemm(each, 512, 14336, 4096)) for each in BLOCKS),
    *(line(QUANTIZED, "w4a16_gemm", "f16", model.W4A16("f16", m, 28672, 4096)) for m in (16, 2048)),
    line(QUANTIZED, "block_scaled_gemm", "e4m3_bf16", model.BlockScaled("e4m3", 4096, 7168, 4096)),
    line(QUANTIZED, "microscaled_gemm", "mxfp8", model.Microscaled("e4m3", 4096, 4096, 4096)),
    line(QUANTIZED, "microscaled_gemm", "mxfp4", model.Microscaled("u8", 4096, 4096, 4096)),
    line(ROWS, "microscale", "mxfp4", model.Microscale("bf16", 16384, 4096)),
    line(ROWS, "add_rmsnorm", "bf16", model.AddRmsNorm("bf16", 16384, 4096)),
    line(ROWS, "strided_rmsnorm", "bf16", model.HeadNorm("bf16", 16384, 32)),
    line(ROWS, "strided_layernorm", "bf16", model.HeadNorm("bf16", 16384, 32, centred=True)),
    line(ROWS, "rope_scaled", "neox_bf16", model.Rope("bf16", 16384, 32)),
    line(ROWS, "paged_kv_scatter", "bf16", model.PagedScatter("bf16", 32768, 1024)),
    # Qwen3-30B-A3B's experts, for 4,096 tokens.
    line(LAYERS_AND_STEPS, "expert_route", "f32", model.Route("f32", 4096, 128, 8)),
    line(LAYERS_AND_STEPS, "expert_sort", None, model.SortChoices("i32", 4096, 128, 8)),
    line(LAYERS_AND_STEPS, "expert_gate_up", "bf16", model.GateUp("bf16", 4096, 128, 8, 768, 2048)),
    line(LAYERS_AND_STEPS, "expert_combine", "bf16", model.Combine("bf16", 4096, 8, 2048)),
    line(LAYERS_AND_STEPS, "sample", "f32", primitives.Sample("f32", 32, VOCABULARY)),
    line(LAYERS_AND_STEPS, "rmsnorm_backward", "bf16", training.NormBackward("bf16", 16384, 4096)),
    line(LAYERS_AND_STEPS, "layernorm_backward", "bf16", training.NormBackward("bf16", 16384, 4096, True)),
    line(LAYERS_AND_STEPS, "activation_backward", "silu_bf16", training.SiluBackward("bf16", 2**26)),
    line(LAYERS_AND_STEPS, "swiglu_backward", "bf16", training.SwigluBackward("bf16", 2**26)),
    line(LAYERS_AND_STEPS, "embedding_backward", "bf16", training.EmbeddingBackward("bf16", 16384, 4096)),
    line(LAYERS_AND_STEPS, "cross_entropy", "bf16", training.CrossEntropy("bf16", 1024, VOCABULARY)),
    line(LAYERS_AND_STEPS, "dropout", "bf16", training.Dropout("bf16", 2**26)),
    line(LAYERS_AND_STEPS, "adamw", "bf16", training.AdamW("bf16", 2**25)),
    line(PRIMITIVES, "reduce", "sum_i32", primitives.Reduce("i32", 2**26)),
    line(PRIMITIVES, "prefix_sum", "i32", primitives.PrefixSum("i32", 2**26)),
    line(PRIMITIVES, "compact", "i32", primitives.Compact("i32", 2**26)),
    line(PRIMITIVES, "histogram", "u8", primitives.Histogram("u8", 2**26)),
    line(PRIMITIVES, "radix_sort", "i32", primitives.RadixSort("i32", 2**24)),
    line(PRIMITIVES, "transpose", "bf16", primitives.Transpose("bf16", 8192, 8192)),
    line(PRIMITIVES, "conv2d_grouped", "f16_nhwc", primitives.Grouped("f16", 64, 14, 1024, groups=32)),
    line(PRIMITIVES, "conv2d_depthwise", "f16_nhwc", primitives.Grouped("f16", 64, 56, 192, groups=192)),
]


def select(pattern: str) -> list[Workload]:
    return [workload for workload in WORKLOADS if re.search(pattern, workload.name)]
