"""The GPU, or the emulator, through the Driver API: memory, kernels, graphs and their times."""

import contextlib
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from tensors import STORAGE, Array, Tensor

Launch = Callable[[], object]  # Enqueues some work on the device's stream.
MULTIPROCESSORS, L2_BYTES, MAJOR, MINOR, SHARED_BYTES = 16, 38, 75, 76, 97  # Attributes of a device.
DYNAMIC_SHARED_BYTES = 8  # An attribute of a function.
NON_BLOCKING, RELAXED_CAPTURE, NOT_READY = 1, 2, 600


class Absent(Exception):
    """Something is not installed, or cannot run here."""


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


class Monitor:
    """Reads the card's clocks and power through NVML. It changes no setting."""

    SM, MEMORY = 1, 2

    def __init__(self, driver: Library) -> None:
        self.nvml, bus = Library("libnvidia-ml.so.1"), ctypes.create_string_buffer(32)
        self.nvml.nvmlInit_v2()
        driver.cuDeviceGetPCIBusId(bus, len(bus), 0)
        self.card = c_void_p()
        self.nvml.nvmlDeviceGetHandleByPciBusId_v2(bus, byref(self.card))

    def read(self, what: str, *arguments: int, unit: int = 1) -> int | None:
        """None where the card does not say."""
        value = c_uint()
        failed = getattr(self.nvml.handle, f"nvmlDeviceGet{what}")(self.card, *arguments, byref(value))
        return None if failed else value.value // unit

    def limits(self) -> dict[str, object]:
        version = ctypes.create_string_buffer(96)
        self.nvml.nvmlSystemGetDriverVersion(version, len(version))
        return {
            "driver": version.value.decode(),
            "max_sm_mhz": self.read("MaxClockInfo", self.SM),
            "max_memory_mhz": self.read("MaxClockInfo", self.MEMORY),
            "max_watts": self.read("EnforcedPowerLimit", unit=1000),
        }

    def sample(self) -> dict[str, int | None]:
        return {
            "sm_mhz": self.read("ClockInfo", self.SM),
            "memory_mhz": self.read("ClockInfo", self.MEMORY),
            "watts": self.read("PowerUsage", unit=1000),
        }


class Device:
    """Device 0's primary context, which the runtime and every peer share, and one stream."""

    def __init__(self, emulator: str | None) -> None:
        self.emulated = emulator is not None
        self.driver = Library(emulator or "libcuda.so.1")
        self.driver.cuInit(0)
        self.driver.cuCtxSetCurrent(made_by(self.driver.cuDevicePrimaryCtxRetain, 0))
        self.stream = made_by(self.driver.cuStreamCreate, NON_BLOCKING)
        self.capability = 10 * self.attribute(MAJOR) + self.attribute(MINOR)
        self.resources = contextlib.ExitStack()  # What one workload holds.
        self.monitor: Monitor | None = None
        with contextlib.suppress(Absent, RuntimeError):
            self.monitor = None if emulator else Monitor(self.driver)

    def attribute(self, which: int) -> int:
        value = c_int()
        self.driver.cuDeviceGetAttribute(byref(value), which, 0)
        return value.value

    def describe(self) -> dict[str, Any]:
        name, version = ctypes.create_string_buffer(128), c_int()
        self.driver.cuDeviceGetName(name, len(name), 0)
        self.driver.cuDriverGetVersion(byref(version))
        return {
            "name": name.value.decode(),
            "capability": self.capability,
            "multiprocessors": self.attribute(MULTIPROCESSORS),
            "l2_bytes": self.attribute(L2_BYTES),
            "cuda": f"{version.value // 1000}.{version.value % 1000 // 10}",
        } | (self.monitor.limits() if self.monitor else {})

    def synchronize(self) -> None:
        if status := self.driver.handle.cuCtxSynchronize():
            report = getattr(self.driver.handle, "ptxloom_emulator_last_report", None)
            words = ctypes.cast(report, ctypes.CFUNCTYPE(ctypes.c_char_p))().decode() if report else ""
            raise RuntimeError(f"the device failed with error {status} {words}".strip())

    def allocate(self, size: int) -> c_void_p:
        memory = made_by(self.driver.cuMemAlloc_v2, c_size_t(max(size, 1)))
        self.resources.callback(self.driver.handle.cuMemFree_v2, memory)
        return memory

    def upload(self, array: Array) -> c_void_p:
        memory = self.allocate(array.nbytes)
        self.driver.cuMemcpyHtoD_v2(memory, array.ctypes, c_size_t(array.nbytes))
        return memory

    def output_of(self, launch: Launch, memory: c_void_p, tensor: Tensor) -> Array:
        """What a launch leaves in a tensor that held all ones in binary: NaN, or the index -1.

        A tensor that the launch adds to says so with a constant of 0, and starts as that.
        """
        self.driver.cuMemsetD8_v2(memory, 0 if tensor.constant == 0 else 255, c_size_t(tensor.bytes))
        self.synchronize()
        launch()
        self.synchronize()
        array = np.empty(tensor.shape, STORAGE[tensor.element])
        self.driver.cuMemcpyDtoH_v2(array.ctypes, memory, c_size_t(array.nbytes))
        return array

    def load(self, image: bytes, entry: str, shared_bytes: int = 0) -> c_void_p:
        module = made_by(self.driver.cuModuleLoadData, image)
        function = made_by(self.driver.cuModuleGetFunction, module, entry.encode())
        self.driver.cuFuncSetAttribute(function, DYNAMIC_SHARED_BYTES, shared_bytes)
        return function

    def launcher(
        self, function: c_void_p, grid: tuple[int, int], threads: int, shared_bytes: int, values: list[Any]
    ) -> Launch:
        def launch() -> None:
            addresses = (c_void_p * len(values))(*map(ctypes.addressof, values))
            shape = (*grid, 1, threads, 1, 1, shared_bytes)
            self.driver.cuLaunchKernel(function, *shape, self.stream, addresses, None)

        return launch

    def capture(self, launches: Sequence[Launch]) -> c_void_p:
        """A graph of them, so that the host's speed has no part in their time."""
        graph = c_void_p()
        self.driver.cuStreamBeginCapture_v2(self.stream, RELAXED_CAPTURE)
        try:
            for launch in launches:
                launch()
        finally:
            self.driver.cuStreamEndCapture(self.stream, byref(graph))
        executable = made_by(self.driver.cuGraphInstantiateWithFlags, graph, ctypes.c_uint64(0))
        self.driver.cuGraphDestroy(graph)
        self.resources.callback(self.driver.handle.cuGraphExecDestroy, executable)
        return executable

    def mark(self) -> c_void_p:
        event = made_by(self.driver.cuEventCreate, 0)
        self.resources.callback(self.driver.handle.cuEventDestroy_v2, event)
        self.driver.cuEventRecord(event, self.stream)
        return event

    def race(self, graphs: Sequence[c_void_p], rounds: int) -> tuple[list[list[float]], dict[str, int]]:
        """Each graph's seconds in each round, and the median clocks meanwhile.

        A round runs every graph once, in the opposite order to the round before, so that all meet the
        same heat and the same neighbours. Everything is enqueued at once, and the device never idles.
        """
        indices = list(range(len(graphs)))
        order = [index for number in range(rounds) for index in (indices[::-1] if number % 2 else indices)]
        marks, samples = [self.mark()], []
        for index in order:
            self.driver.cuGraphLaunch(graphs[index], self.stream)
            marks.append(self.mark())
        while self.monitor and self.driver.handle.cuStreamQuery(self.stream) == NOT_READY:
            samples.append(self.monitor.sample())
            time.sleep(0.01)
        self.synchronize()
        seconds: list[list[float]] = [[] for _ in graphs]
        for index, start, end in zip(order, marks, marks[1:]):
            milliseconds = c_float()
            self.driver.cuEventElapsedTime(byref(milliseconds), start, end)
            seconds[index].append(max(milliseconds.value / 1e3, 1e-9))
        readings = {key: [each[key] or 0 for each in samples] for key in (samples[0] if samples else ())}
        return seconds, {key: statistics.median_low(values) for key, values in readings.items()}
