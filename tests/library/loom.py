"""Calls the shipped kernels from NumPy, through their C launchers.

LOOM_LIBRARY names a shared library that holds them all, and LOOM_HEADERS the folder of their
headers. Nothing here reads a spec: tensors are raw memory, laid out by the test.
"""

import ctypes
import functools
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
random = np.random.default_rng(0)


class Format(NamedTuple):
    """An element type: how it lies in memory, and the largest relative error of its rounding."""

    storage: type
    roundoff: float
    encode: Callable[[ArrayLike], Array]
    decode: Callable[[Array], Array]

    def rounded(self, values: ArrayLike) -> Array:
        return self.decode(self.encode(values))

    def sample(self, *shape: int) -> Array:
        """Random values that the type holds exactly, as f64."""
        if self.roundoff == 0:
            limits: np.iinfo[Any] = np.iinfo(self.storage)
            return random.integers(max(limits.min, -128), min(limits.max, 255) + 1, shape) * 1.0
        return self.rounded(random.normal(size=shape))


def native(storage: type, roundoff: float) -> Format:
    return Format(storage, roundoff, lambda x: np.asarray(x).astype(storage), lambda x: x.astype(np.float64))


def tabled(storage: type, roundoff: float, table: Array) -> Format:
    """A float that NumPy lacks, given the value of each code without a sign. Finite values saturate."""
    finite = table[np.isfinite(table)]

    def encode(values: ArrayLike) -> Array:
        x = np.asarray(values, np.float64)
        middles = (finite[1:] + finite[:-1]) / 2
        low, high = (np.searchsorted(middles, abs(x), side) for side in ("left", "right"))
        code = np.where(np.isnan(x), len(table) - 1, np.where(low % 2 == 0, low, high))
        code = np.where(np.isinf(x) & np.isinf(table).any(), len(finite), code)
        return np.asarray(code + len(table) * (x < 0), storage)

    return Format(storage, roundoff, encode, lambda codes: np.concatenate([table, -table])[codes])


def e4m3_values() -> Array:
    exponent, fraction = np.divmod(np.arange(127), 8)
    values = np.where(exponent == 0, fraction / 2**9, (8 + fraction) * 2.0 ** (exponent - 10))
    return np.append(values, np.nan)


def top_half(wide: type, codes: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return (codes << 4 * codes.itemsize).view(wide).astype(np.float64)


F64, F32, F16 = native(np.float64, 2**-53), native(np.float32, 2**-24), native(np.float16, 2**-11)
BF16 = tabled(np.uint16, 2**-8, top_half(np.float32, np.arange(2**15, dtype=np.uint32)))
E5M2 = tabled(np.uint8, 2**-3, top_half(np.float16, np.arange(2**7, dtype=np.uint16)))
E4M3 = tabled(np.uint8, 2**-4, e4m3_values())
E2M1 = tabled(np.uint8, 2**-2, np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]))
I8, I32, I64 = (native(storage, 0) for storage in (np.int8, np.int32, np.int64))
U8, U32, U64 = (native(storage, 0) for storage in (np.uint8, np.uint32, np.uint64))

# By C type. Anything else that is pointed to is a record, and is given as bytes.
TENSORS = {
    "double": F64,
    "float": F32,
    "ptxloom_f16": F16,
    "ptxloom_bf16": BF16,
    "ptxloom_e4m3": E4M3,
    "ptxloom_e5m2": E5M2,
    "int8_t": I8,
    "uint8_t": U8,
    "int32_t": I32,
    "int64_t": I64,
    "uint32_t": U32,
    "uint64_t": U64,
}
SCALARS: dict[str, Any] = {
    "int64_t": ctypes.c_int64,
    "int32_t": ctypes.c_int32,
    "uint64_t": ctypes.c_uint64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(os.environ["LOOM_LIBRARY"])
    loaded.ptxloom_last_error.restype = ctypes.c_char_p
    return loaded


class UnsupportedDeviceError(Exception):
    pass


def call(name: str, *arguments: object) -> None:
    status = getattr(library(), name)(*arguments)
    if status != 0:
        error = UnsupportedDeviceError if status == 3 else RuntimeError
        raise error(library().ptxloom_last_error().decode())


class Kernel:
    """A launcher. Its tensors' formats are attributes, by name."""

    def __init__(self, name: str, parameters: str) -> None:
        self.name = name
        self.words = name.split("_")
        self.parameters = re.findall(r"(const\s+)?(\w+)\s+(\*?)(\w+)", parameters)[1:]

    def __getattr__(self, tensor: str) -> Format:
        return next(TENSORS.get(kind, U8) for _, kind, _, name in self.parameters if name == tensor)

    def __call__(self, **given: Any) -> dict[str, Array]:
        """Takes every argument by name, and gives the written tensors back as f64.

        A tensor goes to the device in C order. For one that is only written, a shape will do, and
        it then starts as all ones in binary. A string makes a tensor the same as the one it
        names, and None makes it null.
        """
        assert given.keys() == {name for *_, name in self.parameters}, self.parameters
        hosts: dict[str, Array] = {}
        arguments: dict[str, Any] = {}
        for _, kind, star, name in self.parameters:
            value = given[name]
            if not star:
                arguments[name] = SCALARS[kind](value)
            elif value is None:
                arguments[name] = None
            elif isinstance(value, str):
                hosts[name], arguments[name] = hosts[value], arguments[value]
            else:
                hosts[name] = host_tensor(getattr(self, name), value)
                arguments[name] = upload(hosts[name])
        call(f"loom_{self.name}", None, *arguments.values())

        results = {}
        for const, _, _, name in self.parameters:
            if name in hosts and not const:
                host = hosts[name]
                size = ctypes.c_size_t(host.nbytes)
                call("ptxloom_download", None, host.ctypes, arguments[name], size)
                results[name] = getattr(self, name).decode(host)
        for name in hosts.keys() - {name for name in given if isinstance(given[name], str)}:
            call("ptxloom_free", arguments[name])
        return results


def host_tensor(element: Format, value: Any) -> Array:
    if not isinstance(value, tuple):
        return np.ascontiguousarray(element.encode(value))
    size = math.prod(value) * np.dtype(element.storage).itemsize
    return np.full(size, 255, np.uint8).view(element.storage).reshape(value)


def upload(host: Array) -> ctypes.c_void_p:
    device, size = ctypes.c_void_p(), ctypes.c_size_t(host.nbytes)
    call("ptxloom_malloc", ctypes.byref(device), size)
    call("ptxloom_upload", None, device, host.ctypes, size)
    return device


def headers() -> dict[str, Path]:
    return {path.stem: path for path in Path(os.environ["LOOM_HEADERS"]).glob("*.h")}


def kernels(stem: str) -> list[Kernel]:
    """Every launcher that a header declares, for one device."""
    found = re.findall(r"ptxloom_status\s+loom_(\w+)\(([^)]*)\);", headers()[stem].read_text())
    found = [(name, parameters) for name, parameters in found if not name.endswith("_sharded")]
    assert found, stem
    return [Kernel(name, parameters) for name, parameters in found]
