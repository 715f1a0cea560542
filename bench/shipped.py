"""The shipped kernels, through their launch tables and the runtime that users link."""

import ctypes
import dataclasses
import itertools
import struct
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from device import Absent, Device, Launch
from operations import Operation
from workloads import Workload

DIM, SCALAR = 0, 1  # Kinds of param.
FORMATS = {5: "i4x", 6: "I4x", 7: "q", 8: "Q", 13: "f4x", 14: "d"}  # By PTXLOOM_TYPE_*.
UNSUPPORTED_DEVICE = 3
SHARED_STEPS = 12  # The extra of a plan that the compiler chose, whose first step tests if it is preferred.


# The structs of <ptxloom/table.h>, which never change, as far as they are read here.
class Param(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p), ("declaration", c_char_p), ("kind", ctypes.c_uint8), ("type", ctypes.c_uint8),
        ("rest", ctypes.c_uint8 * 62),
    ]  # fmt: skip


class Entry(ctypes.Structure):
    _fields_ = [("name", c_char_p)]


class Plan(ctypes.Structure):
    _fields_ = [
        ("target", c_char_p), ("capability", ctypes.c_uint16), ("needs", ctypes.c_uint16 * 5),
        ("begin", c_uint32), ("middle", c_uint32 * 14), ("entries", POINTER(Entry)), ("images", c_void_p),
        ("extras", POINTER(c_uint32)),
    ]  # fmt: skip


class Kernel(ctypes.Structure):
    _fields_ = [
        ("head", c_void_p * 3), ("state", POINTER(c_void_p)), ("param_count", c_uint32),
        ("counts", c_uint32 * 3), ("plan_count", c_uint32), ("checks_end", c_uint32),
        ("params", POINTER(Param)), ("middle", c_void_p * 3), ("plans", POINTER(Plan)), ("stub", c_void_p),
    ]  # fmt: skip


class Choice(ctypes.Structure):
    _fields_ = [("plan", c_uint32), ("scratch_bytes", c_size_t)]


class DeviceInfo(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char * 128), ("capability", c_int), ("multiprocessors", c_int),
        ("shared_bytes", c_int), ("ptx_version", c_int), ("memory_bytes", c_size_t), ("emulated", c_bool),
    ]  # fmt: skip


class Runtime:
    """It opens the driver that PTXLOOM_DRIVER names."""

    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.ptxloom_last_error.restype = c_char_p
        self.tables: list[Kernel] = []  # Those that were made here, which must outlive their code.

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, f"ptxloom_{name}")(*arguments):
            error = Absent if status == UNSUPPORTED_DEVICE else RuntimeError
            raise error(self.library.ptxloom_last_error().decode())

    def describe(self) -> DeviceInfo:
        info = DeviceInfo()
        self.call("describe_device", 0, byref(info))
        return info


def scaled_sizes(full: int, least: int) -> set[int]:
    """Halves of a size, and doubles of the least, that lie between the two."""
    sizes = {full >> shift for shift in range(20) if full % (1 << shift) == 0}
    return {
        size for size in sizes | {least << shift for shift in range(20)} if min(least, full) <= size <= full
    }


def has_extra(plan: Plan, tag: int) -> bool:
    at = 0
    while plan.extras and plan.extras[at] not in (0, tag):
        at += 2 + plan.extras[at + 1]
    return bool(plan.extras and plan.extras[at])


def preferring(table: Kernel, index: int) -> Kernel:
    """A copy that takes this plan wherever it can run, however slow it is estimated to be."""
    plans = (Plan * table.plan_count)(*table.plans[: table.plan_count])
    for earlier in plans[:index]:
        earlier.capability = 0xFFFF
    plans[index].begin += has_extra(plans[index], SHARED_STEPS)
    copy = Kernel.from_buffer_copy(table)
    copy.plans, copy.state, copy.stub = plans, ctypes.pointer(c_void_p()), None
    return copy


class Launcher:
    def __init__(self, runtime: Runtime, workload: Workload) -> None:
        self.runtime, self.workload = runtime, workload
        self.table = Kernel.in_dll(runtime.library, f"{workload.launcher}_kernel")
        self.params = self.table.params[: self.table.param_count]

    def arguments(self, operation: Operation, pointers: Sequence[c_void_p] = ()) -> bytes:
        addresses = {name: pointer.value for name, pointer in zip(operation.tensors(), pointers)}
        scalars, packed = operation.scalars(), []
        for param in self.params:
            name = param.name.decode()
            if param.kind in (DIM, SCALAR):
                packed.append(struct.pack("q" if param.kind == DIM else FORMATS[param.type], scalars[name]))
            else:
                packed.append(struct.pack("Q", addresses.get(name, 0)))
        return b"".join(packed)

    def choose(self, operation: Operation, device: DeviceInfo) -> Choice:
        given = (c_bool * len(self.params))(*(param.kind in (DIM, SCALAR) for param in self.params))
        choice, arguments = Choice(), self.arguments(operation)
        self.runtime.call(
            "choose_plan", byref(self.table), byref(device), arguments, given, byref(choice), None
        )
        return choice

    def describe(self, choice: Choice) -> dict[str, object]:
        plan = self.table.plans[choice.plan]
        return {"plan": choice.plan, "target": plan.target.decode(), "entry": plan.entries[0].name.decode()}

    def scaled_down(self, full_device: DeviceInfo, device: DeviceInfo) -> Operation:
        """The cheapest smaller operation that takes, on `device`, the plan of the real one on the other.

        Where the launcher prefers another plan at every smaller size, it is made to prefer this one.
        """
        full = self.workload.operation
        wanted = self.choose(full, full_device).plan
        choices = [sorted(scaled_sizes(getattr(full, name), least)) for name, least in full.LEAST.items()]
        smaller = [
            dataclasses.replace(full, **dict[str, Any](zip(full.LEAST, sizes)))
            for sizes in itertools.product(*choices)
        ]
        smaller.sort(key=lambda operation: operation.flops + 50 * operation.bytes)
        self.runtime.tables.append(forced := preferring(self.table, wanted))
        for table in self.table, forced:
            self.table = table
            for operation in smaller:
                if self.choose(operation, device).plan == wanted:
                    return operation
        raise RuntimeError(f"no size takes plan {wanted}, as the full size does")

    def prepare(self, device: Device, operation: Operation, sets: Sequence[list[c_void_p]]) -> list[Launch]:
        """A launch for each set of tensors. Their scratch is lent, as it would be for a captured model."""
        call, table = self.runtime.call, byref(self.table)
        if size := self.choose(operation, self.runtime.describe()).scratch_bytes:
            call("lend_scratch", device.stream, device.allocate(size + 256), c_size_t(size + 256))
            device.resources.callback(self.runtime.library.ptxloom_lend_scratch, device.stream, None, None)

        def launcher(arguments: bytes) -> Launch:
            return lambda: call("launch", table, device.stream, arguments, c_size_t(len(self.params)))

        return [launcher(self.arguments(operation, pointers)) for pointers in sets]
