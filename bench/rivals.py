#!/usr/bin/env python3
"""Times one of ptxloom's peers on the cases that it covers, and prints a line of JSON for each.

    rivals.py PEER [EMULATOR]

Each peer has a process of its own, so that a missing or broken one costs only its column. All are
timed as `ptxloom bench` times: events round batches, a warm-up, the median, random data, and buffers
that take turns. Given the emulator's path, it runs the small cases there and prints no times.
"""

import contextlib
import ctypes
import dataclasses
import json
import math
import os
import random
import shutil
import statistics
import struct
import sys
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from cases import CASES, HEAD_DIM, Case, Dims

Launch = Callable[[], object]
ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4}
L2_BYTES, MAJOR, MINOR = 38, 75, 76  # Attributes of a device.
DYNAMIC_SHARED_BYTES = 8  # An attribute of a function.


class Absent(Exception):
    """The peer is not installed."""


class Library:
    """A C library whose functions return 0 for success."""

    def __init__(self, *names: str) -> None:
        """It looks where the loader does, then in the toolkit, then among NVIDIA's Python packages."""
        roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
        folders = [Path(root, "lib64") for root in roots if root]
        folders += [folder for entry in sys.path for folder in sorted(Path(entry).glob("nvidia/*/lib"))]
        for path in [*names, *(folder / name for folder in folders for name in names)]:
            with contextlib.suppress(OSError):
                self.handle = ctypes.CDLL(str(path))
                return
        raise Absent(f"{names[0]} was not found")

    def __getattr__(self, name: str) -> Callable[..., None]:
        function = getattr(self.handle, name)

        def call(*arguments: object) -> None:
            if status := function(*arguments):
                raise RuntimeError(f"{name} returned {status}")

        setattr(self, name, call)
        return call


def made_by(create: Callable[..., None], *arguments: object) -> c_void_p:
    handle = c_void_p()
    create(byref(handle), *arguments)
    return handle


def random_bytes(element: str, count: int) -> bytes:
    values = [random.uniform(-1, 1) for _ in range(count)]
    if element == "bf16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{count}{'e' if element == 'f16' else 'f'}", *values)


class Device:
    def __init__(self, emulator: str | None) -> None:
        self.emulated = emulator is not None
        self.driver = Library(emulator or "libcuda.so.1")
        self.driver.cuInit(0)
        self.driver.cuCtxSetCurrent(made_by(self.driver.cuDevicePrimaryCtxRetain, 0))
        self.capability = 10 * self.attribute(MAJOR) + self.attribute(MINOR)
        self.allocations: list[c_void_p] = []

    def attribute(self, which: int) -> int:
        value = c_int()
        self.driver.cuDeviceGetAttribute(byref(value), which, 0)
        return value.value

    def allocate(self, size: int) -> c_void_p:
        self.allocations.append(made_by(self.driver.cuMemAlloc_v2, c_size_t(max(size, 1))))
        return self.allocations[-1]

    def random_tensor(self, element: str, shape: tuple[int, ...]) -> c_void_p:
        """A random stretch of an odd length, repeated by copies that double it."""
        size = math.prod(shape) * ELEMENT_BYTES[element]
        tensor, start = self.allocate(size), random_bytes(element, min(math.prod(shape), 10007))
        filled = len(start)
        self.driver.cuMemcpyHtoD_v2(tensor, start, c_size_t(filled))
        while filled < size:
            end = c_uint64((tensor.value or 0) + filled)
            self.driver.cuMemcpyDtoD_v2(end, tensor, c_size_t(min(filled, size - filled)))
            filled *= 2
        return tensor

    def release(self) -> None:
        while self.allocations:
            self.driver.cuMemFree_v2(self.allocations.pop())

    def median_seconds(self, launches: list[Launch]) -> float:
        start, end = (made_by(self.driver.cuEventCreate, 0) for _ in range(2))
        turn = 0

        def batch(size: int) -> float:
            nonlocal turn
            for position in range(size + 1):
                if position == 1:
                    self.driver.cuEventRecord(start, None)
                launches[turn % len(launches)]()
                turn += 1
            self.driver.cuEventRecord(end, None)
            self.driver.cuEventSynchronize(end)
            milliseconds = c_float()
            self.driver.cuEventElapsedTime(byref(milliseconds), start, end)
            return max(milliseconds.value / 1e3 / size, 1e-9)

        first = batch(1)
        size, batches = (1, 1) if self.emulated else (min(math.ceil(5e-3 / first), 1000), 41)
        return statistics.median([batch(size) for _ in range(batches)][batches // 2 :])


def operands(device: Device, case: Case, dims: Dims) -> list[c_void_p]:
    """The inputs, then an output. Each case's is no larger than its first input, but for a product's."""
    shapes = list(case.input_shapes(dims).values())
    output = (dims["M"], dims["N"]) if case.family == "matmul" else shapes[0]
    return [device.random_tensor(case.element, shape) for shape in [*shapes, output]]


class Cublas:
    families = {"matmul"}
    TYPES, PLAIN, TRANSPOSED, COMPUTE_32F, ANY_ALGORITHM = {"f16": 2, "bf16": 14}, 0, 1, 68, -1

    def __init__(self, device: Device) -> None:
        self.device = device
        self.library = Library("libcublas.so.13", "libcublas.so.12")
        self.handle = made_by(self.library.cublasCreate_v2)

    def prepare(self, case: Case, dims: Dims) -> Launch:
        a, b, c = operands(self.device, case, dims)
        m, n, k, kind = dims["M"], dims["N"], dims["K"], self.TYPES[case.element]
        one, zero = c_float(1), c_float(0)
        # cuBLAS is column-major, so it is asked for c transposed: b times a transposed.
        return lambda: self.library.cublasGemmEx(
            self.handle, self.TRANSPOSED, self.PLAIN, n, m, k, byref(one), b, kind, k, a, kind, k,
            byref(zero), c, kind, n, self.COMPUTE_32F, self.ANY_ALGORITHM,
        )  # fmt: skip


class AlgorithmResult(ctypes.Structure):
    _fields_ = [
        ("algorithm", c_int), ("status", c_int), ("time", c_float), ("memory", c_size_t),
        ("determinism", c_int), ("math", c_int), ("reserved", c_int * 3),
    ]  # fmt: skip


class Cudnn:
    families = {"convolution"}
    NHWC, FLOAT, HALF, CROSS_CORRELATION, TENSOR_CORES = 1, 0, 2, 1, 1

    def __init__(self, device: Device) -> None:
        self.device = device
        self.library = Library("libcudnn.so.9", "libcudnn.so.8")
        self.handle = made_by(self.library.cudnnCreate)

    def prepare(self, case: Case, dims: Dims) -> Launch:
        """For a convolution that keeps the shape of its input."""
        cudnn, (x, w, y) = self.library, operands(self.device, case, dims)
        image = made_by(cudnn.cudnnCreateTensorDescriptor)
        weights = made_by(cudnn.cudnnCreateFilterDescriptor)
        how = made_by(cudnn.cudnnCreateConvolutionDescriptor)
        cudnn.cudnnSetTensor4dDescriptor(image, self.NHWC, self.HALF, *(dims[name] for name in "NCHW"))
        cudnn.cudnnSetFilter4dDescriptor(weights, self.HALF, self.NHWC, *(dims[name] for name in "KCRS"))
        geometry = [dims[name] for name in ("pad", "stride", "dilation") for _ in range(2)]
        cudnn.cudnnSetConvolution2dDescriptor(how, *geometry, self.CROSS_CORRELATION, self.FLOAT)
        cudnn.cudnnSetConvolutionMathType(how, self.TENSOR_CORES)
        found, best = c_int(), AlgorithmResult()
        cudnn.cudnnFindConvolutionForwardAlgorithm(
            self.handle, image, weights, how, image, 1, byref(found), byref(best)
        )
        if not found.value or best.status:
            raise RuntimeError(f"no algorithm works: the status is {best.status}")
        cudnn.cudnnSetConvolutionMathType(how, best.math)
        space, one, zero = self.device.allocate(best.memory), c_float(1), c_float(0)
        return lambda: cudnn.cudnnConvolutionForward(
            self.handle, byref(one), image, x, weights, w, how, best.algorithm, space,
            c_size_t(best.memory), byref(zero), image, y,
        )  # fmt: skip


class Triton:
    """The kernels of triton_peers.py, compiled for this device and launched through the driver."""

    families = {"matmul", "attention", "rmsnorm", "softmax"}

    def __init__(self, device: Device) -> None:
        if device.emulated and (ptxas := shutil.which("ptxas")):
            # With its own, Triton may write a newer version of PTX than the emulator reads.
            os.environ["TRITON_PTXAS_PATH"] = os.environ["TRITON_PTXAS_BLACKWELL_PATH"] = ptxas
        try:
            import triton_peers
        except ModuleNotFoundError as error:
            raise Absent(f"Python has no {error.name}") from error
        self.device, self.peers = device, triton_peers
        self.loaded: dict[str, tuple[Any, Any, c_void_p]] = {}

    def peer_for(self, case: Case) -> Any:
        peers, arch = self.peers, self.device.capability
        if case.family == "matmul":
            element = "fp16" if case.element == "f16" else "bf16"
            shape = (peers.WIDE_TILE, 8, 3) if arch == 90 else ((128, 128, 32), 4, 4)
            return peers.pointer_gemm(arch, element, element, *shape)
        if case.family == "attention":
            peer = peers.attention_peer(arch, 128 if arch == 90 else 64)
            return peer if arch in (80, 90, 100) else dataclasses.replace(peer, stages=2)
        return dataclasses.replace(peers.PEERS[f"{case.family}_f32_sm80"], arch=arch)

    def load(self, case: Case) -> tuple[Any, Any, c_void_p]:
        driver, peer = self.device.driver, self.peer_for(case)
        kernel, _ = self.peers.compile_cold(peer)
        image = kernel.asm["ptx"].encode() if self.device.emulated else kernel.asm["cubin"]
        module = made_by(driver.cuModuleLoadData, image)
        function = made_by(driver.cuModuleGetFunction, module, kernel.metadata.name.encode())
        driver.cuFuncSetAttribute(function, DYNAMIC_SHARED_BYTES, kernel.metadata.shared)
        return peer, kernel.metadata, function

    def prepare(self, case: Case, dims: Dims) -> Launch:
        if case.name not in self.loaded:
            self.loaded[case.name] = self.load(case)
        peer, metadata, function = self.loaded[case.name]
        values: list[Any] = [*operands(self.device, case, dims)]
        if case.family == "matmul":
            grid = (dims["M"] // peer.constants["TILE_M"] * (dims["N"] // peer.constants["TILE_N"]), 1)
            values += [c_int(dims[name]) for name in "MNK"]
        elif case.family == "attention":
            grid = (dims["S"] // peer.constants["TILE_QUERIES"], dims["B"] * dims["H"])
            values += [c_int(dims["S"]), c_float(HEAD_DIM**-0.5)]
        else:
            grid = (dims["ROWS"], 1)
            values += [c_float(1e-6)] * (case.family == "rmsnorm")
        values += [c_void_p(), c_void_p()]  # Triton's own scratch, which these kernels do not use.

        def launch() -> None:
            addresses = (c_void_p * len(values))(*map(ctypes.addressof, values))
            self.device.driver.cuLaunchKernel(
                function, *grid, 1, metadata.num_warps * 32, 1, 1, metadata.shared, None, addresses, None
            )

        return launch


class Pytorch:
    """Its default stream is the driver's, so the same events time it."""

    families = {"matmul", "attention", "convolution", "rmsnorm", "softmax", "argmax"}

    def __init__(self, device: Device) -> None:
        try:
            import torch
        except ModuleNotFoundError as error:
            raise Absent(f"Python has no {error.name}") from error
        if not device.emulated and not torch.cuda.is_available():
            raise Absent(f"version {torch.__version__} cannot use the GPU")
        torch.backends.cudnn.benchmark = True
        self.torch, self.place = torch, "cpu" if device.emulated else "cuda"

    def prepare(self, case: Case, dims: Dims) -> Launch:
        torch, functional = self.torch, self.torch.nn.functional
        dtype = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}[case.element]
        shapes = case.input_shapes(dims).values()
        x, *rest = (torch.empty(shape, dtype=dtype, device=self.place).uniform_(-1, 1) for shape in shapes)
        if case.family == "convolution":
            x, rest = x.permute(0, 3, 1, 2), [rest[0].permute(0, 3, 1, 2)]
        launches: dict[str, Launch] = {
            "matmul": lambda: functional.linear(x, *rest),
            "attention": lambda: functional.scaled_dot_product_attention(x, *rest, is_causal=True),
            "convolution": lambda: functional.conv2d(x, *rest, padding=dims["pad"]),
            "rmsnorm": lambda: functional.rms_norm(x, x.shape[-1:], *rest, 1e-6),
            "softmax": lambda: x.softmax(-1),
            "argmax": lambda: x.argmax(-1),
        }
        return launches[case.family]


RIVALS: dict[str, Any] = {"cuBLAS": Cublas, "Triton": Triton, "cuDNN": Cudnn, "PyTorch": Pytorch}


def time_case(device: Device, rival: Any, case: Case) -> float | None:
    dims = case.small if device.emulated else case.dims
    size = sum(map(math.prod, case.input_shapes(dims).values())) * ELEMENT_BYTES[case.element]
    sets = 2 if device.emulated else math.ceil(3 * device.attribute(L2_BYTES) / size)
    seconds = device.median_seconds([rival.prepare(case, dims) for _ in range(sets)])
    device.release()
    return None if device.emulated else seconds


def main(name: str, emulator: str | None = None) -> None:
    device = Device(emulator)
    try:
        rival = RIVALS[name](device)
    except Absent as reason:
        sys.exit(f"left out, since {reason}")
    except RuntimeError as reason:
        sys.exit(f"{'it needs a real GPU' if emulator else 'it did not start'}: {reason}")
    for case in CASES:
        if case.family in rival.families:
            try:
                result: dict[str, object] = {"seconds": time_case(device, rival, case)}
            except Exception as error:  # Whatever a peer raises, its other cases may still work.
                result = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps({"case": case.name} | result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
