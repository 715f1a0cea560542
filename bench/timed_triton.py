"""Triton as a peer, in several configurations for each operation, of which the fastest is timed.

    timed_triton.py FOLDER CAPABILITY PATTERN [--rehearse]

compiles those that the matching workloads need into FOLDER, on every core and with no GPU. The
process that times them launches them through the driver, and does not import Triton.
"""

import ctypes
import functools
import json
import math
import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from ctypes import c_float, c_int, c_int64, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from device import MULTIPROCESSORS, SHARED_BYTES, Absent, Device, Launch
from operations import EPSILON, HEAD_SIZE, Gemm, Operation, Prefill, RmsNorm, Softmax
from tensors import Tensor
from timed_peers import Configurations, DevicePeer
from workloads import select

TYPES = {"f32": "fp32", "f16": "fp16", "bf16": "bf16", "e4m3": "fp8e4nv"}
# Tiles, warps and stages. A GEMM's third side counts elements of 16 bits.
FEW_ROWS = [((16, 32, 256), 2, 4), ((16, 64, 128), 4, 5), ((16, 128, 128), 4, 4), ((64, 32, 128), 4, 6)]
MANY_ROWS = [
    ((64, 64, 128), 4, 4), ((64, 128, 64), 4, 5), ((128, 64, 64), 4, 4), ((128, 128, 32), 4, 4),
    ((128, 128, 64), 4, 4), ((128, 256, 64), 8, 3), ((256, 128, 64), 8, 3),
]  # fmt: skip
BY_DESCRIPTORS = [
    ((64, 64, 128), 4, 5),
    ((128, 128, 64), 4, 4),
    ((128, 256, 64), 8, 3),
    ((128, 256, 64), 8, 4),
]
ATTENTION = [((64, 64), 4, 3), ((128, 32), 4, 3), ((128, 64), 8, 3), ((128, 128), 8, 2), ((128, 128), 8, 3)]


@dataclass(frozen=True)
class Configuration:
    kernel: str
    elements: tuple[str, ...]  # Of the tensors.
    sizes: tuple[int, ...]  # Those that are fixed when it is compiled.
    warps: int
    stages: int = 1

    def __str__(self) -> str:
        sizes = "x".join(map(str, self.sizes))
        return f"{self.kernel}-{self.elements[0]}-{sizes}-{self.warps}warps-{self.stages}stages"


def candidates(operation: Operation, capability: int) -> list[Configuration]:
    elements, has_tma = tuple(tensor.element for tensor in operation.tensors().values()), capability >= 90
    if isinstance(operation, Gemm) and (operation.element != "e4m3" or capability >= 89):
        kernels = {"gemm": FEW_ROWS if operation.M <= 16 else MANY_ROWS}
        if has_tma and operation.M > 16:
            kernels |= {"gemm_tma": BY_DESCRIPTORS, "gemm_tma_persistent": BY_DESCRIPTORS[1:]}
        return [
            Configuration(kernel, elements, (m, n, 2 * k // Tensor(elements[0], ()).bytes), warps, stages)
            for kernel, shapes in kernels.items()
            for (m, n, k), warps, stages in shapes
        ]
    if isinstance(operation, Prefill):
        return [
            Configuration(kernel, elements, (*tile, operation.group), warps, stages)
            for kernel in ["by_pointers"] + ["by_descriptors"] * has_tma
            for tile, warps, stages in ATTENTION
        ]
    if isinstance(operation, RmsNorm | Softmax) and operation.N.bit_count() == 1 and operation.N <= 16384:
        kernel = type(operation).__name__.lower()
        return [Configuration(kernel, elements, (operation.N,), warps) for warps in (4, 8, 16)]
    return []


def compile_into(folder: Path, configuration: Configuration, capability: int) -> None:
    import triton_attention
    import triton_compile
    import triton_peers

    name, sizes = configuration.kernel, configuration.sizes
    boxes: list[list[int]] = []
    if name.startswith("gemm"):
        (m, n, k), scalars, constants = sizes, ["i32"] * 3, list[Any](sizes)
        if name == "gemm":
            constants += [False, triton_peers.tl.float32, None]
        else:
            boxes = [[m, k], [n, k], [m, n]]
    elif name.startswith("by_"):
        scalars, constants = ["i32", "i32", "fp32"], [sizes[2], *sizes[:2], HEAD_SIZE]
        boxes = [[sizes[side], HEAD_SIZE] for side in (0, 1, 1)] * (name == "by_descriptors")
    else:
        scalars, constants = ["fp32"] * (name == "rmsnorm"), list(sizes)
    types = [TYPES[element] for element in configuration.elements]
    types = [
        f"tensordesc<{kind}{boxes[i]}>" if i < len(boxes) else f"*{kind}" for i, kind in enumerate(types)
    ]
    kernel = getattr(triton_attention if name.startswith("by_") else triton_peers, name)
    arguments = dict(zip(kernel.arg_names, types + scalars))
    peer = triton_compile.Peer(
        kernel, capability, arguments, dict(zip(kernel.arg_names[len(arguments) :], constants, strict=True)),
        "", configuration.warps, configuration.stages, any_size=("m", "heads"),
    )  # fmt: skip
    triton_compile.write_peer(str(configuration), peer, folder)


class Triton(DevicePeer):
    def __init__(self, device: Device, folder: Path) -> None:
        super().__init__(device)
        self.folder, self.functions = folder, dict[Configuration, c_void_p]()
        if not any(folder.glob("*.json")):
            raise Absent("none of its kernels was compiled")

    def configurations(self, operation: Operation) -> Configurations:
        found: Configurations = {}
        for configuration in candidates(operation, self.device.capability):
            path = self.folder / f"{configuration}.json"
            record = json.loads(path.read_text()) if path.exists() else None
            if record and record["dynamic_shared_bytes"] <= self.device.attribute(SHARED_BYTES):
                found[str(configuration)] = functools.partial(self.prepare, configuration, record, operation)
        return found

    def descriptor(self, memory: c_void_p, tensor: Tensor, layout: dict[str, Any]) -> list[Any]:
        """The arguments that stand for a tensor descriptor, over the tensor's rows and its last axis."""
        storage = ctypes.create_string_buffer(192)
        encoded = (ctypes.c_char * 128).from_buffer(storage, -ctypes.addressof(storage) % 64)
        rows, columns, size = math.prod(tensor.shape[:-1]), tensor.shape[-1], layout["elem_size"]
        promote_128_bytes = 2
        self.device.driver.cuTensorMapEncodeTiled(
            encoded, size - 1, 2, memory, (c_uint64 * 2)(columns, rows), (c_uint64 * 1)(columns * size),
            (c_uint32 * 2)(*layout["block_size"][::-1]), (c_uint32 * 2)(1, 1), 0, layout["swizzle"],
            promote_128_bytes, 0,
        )  # fmt: skip
        return [encoded, c_int(rows), c_int(columns), c_int64(columns), c_int64(1)]

    def prepare(
        self, configuration: Configuration, record: dict[str, Any], operation: Any, tensors: list[c_void_p]
    ) -> Launch:
        device, sizes, shared = self.device, configuration.sizes, record["dynamic_shared_bytes"]
        if configuration not in self.functions:
            image = (self.folder / f"{configuration}.{'ptx' if device.emulated else 'cubin'}").read_bytes()
            self.functions[configuration] = device.load(image, record["entry"], shared)
        values: list[Any] = []
        layouts = record["tensor_maps"] or []
        for i, (memory, tensor) in enumerate(zip(tensors, operation.tensors().values())):
            values += self.descriptor(memory, tensor, layouts[i]) if i < len(layouts) else [memory]
        if isinstance(operation, Gemm):
            tiles = math.ceil(operation.M / sizes[0]) * math.ceil(operation.N / sizes[1])
            persistent = configuration.kernel.endswith("persistent")
            grid = (min(tiles, device.attribute(MULTIPROCESSORS)) if persistent else tiles, 1)
            values += map(c_int, (operation.M, operation.N, operation.K))
        elif isinstance(operation, Prefill):
            grid = (operation.L // sizes[0], operation.B * operation.H)
            values += [c_int(operation.L), c_int(operation.H), c_float(HEAD_SIZE**-0.5)]
        else:
            grid = (operation.ROWS, 1)
            values += [c_float(EPSILON)] * isinstance(operation, RmsNorm)
        values += [c_void_p(), c_void_p()]  # Triton's own scratch, which these kernels do not use.
        return device.launcher(
            self.functions[configuration], grid, record["threads_per_block"], shared, values
        )


def main(folder: Path, capability: int, pattern: str, rehearse: bool) -> None:
    if rehearse and (ptxas := shutil.which("ptxas")):
        # With its own, Triton may write a newer version of PTX than the emulator reads.
        os.environ["TRITON_PTXAS_PATH"] = os.environ["TRITON_PTXAS_BLACKWELL_PATH"] = ptxas
    try:
        import triton_compile
    except ModuleNotFoundError as error:
        sys.exit(f"Python has no {error.name}")
    triton_compile.warm_up()  # Once here, and not in each process.
    needed: set[Configuration] = set()
    for workload in select(pattern):
        offered = candidates(workload.operation, capability)
        # The emulator cannot rank them, so a rehearsal takes the smallest of the most advanced kernel's.
        needed.update(
            [each for each in offered if each.kernel == offered[-1].kernel][:1] if rehearse else offered
        )
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")) as pool:
        jobs = {each: pool.submit(compile_into, folder, each, capability) for each in sorted(needed, key=str)}
    failures = [f"{each}: {job.exception()!r}" for each, job in jobs.items() if job.exception()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], "--rehearse" in sys.argv[4:])
