"""What a launch needs to know of an array, from NumPy or by DLPack."""

import ctypes
import sys
from ctypes import POINTER, Structure, c_int32, c_int64, c_uint8, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

# DLPack's kinds of device, and its flags.
HOST_DEVICES, CUDA_DEVICES = (1, 3), (2, 13)
READ_ONLY, COPIED = 1, 2
# DLPack's codes of types. Those of fp8 and fp4 have their width in their name.
TYPE_NAMES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}
TYPE_NAMES |= {10: "float8_e4m3fn", 12: "float8_e5m2", 14: "float8_e8m0fnu", 17: "float4_e2m1fn"}
# DLPack does not let the default stream be called 0.
LEGACY_STREAM = 1


@dataclass(slots=True)
class Array:
    address: int
    dtype: str
    item_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    writable: bool
    device: int | None
    """None on the host."""
    owner: object
    """Keeps the memory alive."""

    @property
    def span(self) -> int:
        """The bytes from its start to its end, if no stride is negative."""
        reaches = ((extent - 1) * stride for extent, stride in zip(self.shape, self.strides))
        return 0 if 0 in self.shape else self.item_bytes + sum(reaches)


class Tensor(Structure):
    """DLTensor, which is also the start of a DLManagedTensor."""

    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
    ]


class VersionedTensor(Structure):
    """DLManagedTensorVersioned."""

    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    ]


# These have prototypes of their own, since those in ctypes.pythonapi are shared by the process.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def open_capsule(capsule: object) -> tuple[Tensor, int]:
    """The tensor and its flags. The capsule is only borrowed, so it still frees them when it goes."""
    name = _capsule_name(capsule)
    if name == b"dltensor":
        return Tensor.from_address(_capsule_pointer(capsule, name)), 0
    versioned = VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
    if versioned.major != 1:
        raise BufferError(f"DLPack {versioned.major} is too new")
    return versioned.tensor, versioned.flags


def _is_instance(value: object, module: str, name: str) -> bool:
    """Without importing the module."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def device_of(label: str, value: Any) -> int | None:
    if _is_instance(value, "numpy", "ndarray"):
        return None
    if not hasattr(value, "__dlpack_device__"):
        raise TypeError(f"{label} takes a NumPy array or one with DLPack, not {type(value).__name__}")
    kind, index = value.__dlpack_device__()
    if kind not in HOST_DEVICES + CUDA_DEVICES:
        raise ValueError(f"{label} is neither on the host nor on a CUDA device")
    return int(index) if kind in CUDA_DEVICES else None


def current_stream(value: object, device: int) -> int | None:
    """That of the array's own library, if it has such a thing."""
    if _is_instance(value, "torch", "Tensor"):
        return stream_handle(sys.modules["torch"].cuda.current_stream(device))
    if _is_instance(value, "cupy", "ndarray"):
        return stream_handle(sys.modules["cupy"].cuda.get_current_stream(device))
    return None


def stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    else:
        handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or isinstance(handle, bool) or handle < 0:
        raise TypeError(f"stream takes a PyTorch or CuPy stream, or a CUstream as an int, not {stream!r}")
    return handle or LEGACY_STREAM


def _from_numpy(value: Any) -> Array:
    address, read_only = value.__array_interface__["data"]
    dtype = value.dtype
    name = dtype.name if dtype.isnative else f"byte-swapped {dtype.name}"
    name = "record" if dtype.names and not dtype.hasobject else name
    return Array(address, name, dtype.itemsize, value.shape, value.strides, not read_only, None, value)


def from_addresses(addresses: list[int]) -> Array:
    table = (c_uint64 * len(addresses))(*addresses)
    return Array(ctypes.addressof(table), "uint64", 8, (len(addresses),), (8,), False, None, table)


def _export(value: Any, stream: int | None) -> object:
    try:
        return value.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:  # It predates DLPack 1.0.
        return value.__dlpack__(stream=stream)


def describe(value: Any, written: bool, device: int | None, stream: int) -> Array:
    """The array's library makes `stream` wait for whatever is still writing the array."""
    if _is_instance(value, "numpy", "ndarray"):
        return _from_numpy(value)
    if not written and _is_instance(value, "torch", "Tensor"):
        value = value.detach()  # PyTorch exports no tensor that wants a gradient.
    capsule = _export(value, None if device is None else stream)
    tensor, flags = open_capsule(capsule)
    item_bytes = (tensor.bits * tensor.lanes + 7) // 8
    name = TYPE_NAMES.get(tensor.code, f"DLPack's type {tensor.code}").format(tensor.bits)
    name += f"x{tensor.lanes}" if tensor.lanes != 1 else ""
    shape = tuple(tensor.shape[: tensor.rank])
    steps = tensor.strides[: tensor.rank] if tensor.strides else dense_strides(shape)
    strides = tuple(step * item_bytes for step in steps)
    writable = not flags & (READ_ONLY | COPIED)
    return Array(
        (tensor.data or 0) + tensor.offset, name, item_bytes, shape, strides, writable, device, capsule
    )


def dense_strides(shape: tuple[int, ...]) -> list[int]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return strides
