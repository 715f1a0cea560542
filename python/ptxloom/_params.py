"""Holds a call's values to a kernel's params, and infers the dims that were left out."""

import ctypes
import itertools
import math
import operator
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from . import _library
from ._arrays import Array

# As <ptxloom/table.h> numbers them.
DIM, SCALAR, IN = 0, 1, 2
DTYPES = (
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float8_e4m3fn float8_e5m2 bfloat16 float16 "
    "float32 float64 record"
).split()
# A ptxloom_argument of each type.
FORMATS = {"int32": "i4x", "uint32": "I4x", "int64": "q", "uint64": "Q", "float32": "f4x", "float64": "d"}


@dataclass(frozen=True, slots=True)
class Param:
    name: str
    label: str
    """Such as "matmul: `a: in f16[M, K]`", to start a message."""
    kind: int
    dtype: str
    element_bytes: int
    extent_slots: tuple[int, ...]
    stride_slots: tuple[int, ...]
    """A slot below the count of params holds that param."""


def read_params(kernel: _library.KernelStruct) -> list[Param]:
    params = []
    for each in kernel.params[: kernel.param_count]:
        name, slots = each.name.decode(), tuple(each.shape[: 2 * each.rank])
        label = f"{kernel.name.decode()}: `{name}: {each.declaration.decode()}`"
        extents, strides = slots[: each.rank], slots[each.rank :]
        params.append(Param(name, label, each.kind, DTYPES[each.type], each.element_bytes, extents, strides))
    return params


def pack_number(param: Param, value: Any) -> bytes:
    is_real = param.dtype.startswith("float")
    if not (isinstance(value, Real) if is_real else hasattr(value, "__index__")):
        raise TypeError(f"{param.label} takes {'a number' if is_real else 'an integer'}, not {value!r}")
    try:
        return struct.pack("<" + FORMATS[param.dtype], float(value) if is_real else operator.index(value))
    except (struct.error, OverflowError):
        raise ValueError(f"{param.label} cannot hold {value!r}") from None


def as_elements(param: Param, array: Array) -> Array:
    """Checks all that does not depend on dims. A record may come as a last axis of bytes."""
    size = param.element_bytes
    if param.dtype == "record" and array.dtype == "uint8" and len(array.shape) == len(param.extent_slots) + 1:
        if array.shape[-1] != size or (array.strides[-1] != 1 and size > 1 and 0 not in array.shape):
            raise ValueError(f"{param.label} needs a last axis of {size} adjacent bytes, for a record")
        array = replace(
            array, dtype="record", item_bytes=size, shape=array.shape[:-1], strides=array.strides[:-1]
        )
    if array.dtype != param.dtype or array.item_bytes != size:
        wanted = (
            f"records of {size} bytes, or uint8 with one more axis"
            if param.dtype == "record"
            else param.dtype
        )
        raise TypeError(f"{param.label} takes {wanted}, not {array.dtype}")
    if len(array.shape) != len(param.extent_slots):
        raise ValueError(f"{param.label} cannot have the shape {array.shape}")
    if param.kind != IN and not array.writable:
        raise ValueError(f"{param.label} is written, but the array is read-only")
    if any(
        _steps(array, axis) and (stride < 0 or stride % size) for axis, stride in enumerate(array.strides)
    ):
        raise ValueError(f"{param.label} cannot have strides of {array.strides} bytes; make it contiguous")
    return array


def _steps(array: Array, axis: int) -> bool:
    """Whether the stride along an axis matters. Libraries put anything there if it does not."""
    return array.shape[axis] > 1 and 0 not in array.shape


def _infer(params: Sequence[Param], arrays: Mapping[int, Array], numbers: dict[int, bytes]) -> None:
    """Takes each dim that stands alone as an extent or a stride from the first array that shows it."""
    sources = dict.fromkeys(numbers, "the call")
    for index, array in arrays.items():
        param = params[index]
        shown = list(zip(param.extent_slots, array.shape))
        strides = enumerate(zip(param.stride_slots, array.strides))
        shown += [
            (slot, stride // array.item_bytes) for axis, (slot, stride) in strides if _steps(array, axis)
        ]
        for slot, value in shown[: len(array.shape)]:
            if slot < len(params) and slot in numbers and numbers[slot] != struct.pack("<q", value):
                raise ValueError(
                    f"{param.label} has the shape {array.shape}, which makes {params[slot].name} {value}, "
                    f"but it is {struct.unpack('<q', numbers[slot])[0]} from {sources[slot]}"
                )
        for slot, value in shown:
            if slot < len(params) and slot not in numbers:
                numbers[slot], sources[slot] = struct.pack("<q", value), param.name


def _idle_strides(params: Sequence[Param], arrays: Mapping[int, Array], roomy: bool) -> dict[int, bytes]:
    """Values for the dims that are only strides that do not matter: the arrays' own, or roomy ones."""
    values: dict[int, int] = {}
    for index, array in arrays.items():
        room = max(array.span // array.item_bytes, math.prod(max(extent, 1) for extent in array.shape))
        for slot, stride in zip(params[index].stride_slots, array.strides):
            if slot < len(params):
                values[slot] = max(values.get(slot, 1), room if roomy else stride // array.item_bytes)
    return {slot: struct.pack("<q", value) for slot, value in values.items()}


def _check_shapes(
    kernel: int, params: Sequence[Param], arrays: Mapping[int, Array], numbers: Mapping[int, bytes]
) -> None:
    shapes = (ctypes.c_int64 * sum(2 * len(array.shape) for array in arrays.values()))()
    packed = b"".join(numbers.get(index, bytes(8)) for index in range(len(params)))
    _library.tensor_shapes(kernel, packed, bytes(param.kind < IN for param in params), shapes)
    rest = iter(shapes)
    for index, array in arrays.items():
        extents, strides = (tuple(itertools.islice(rest, len(array.shape))) for _ in range(2))
        if array.shape != extents:
            raise ValueError(f"{params[index].label} must have the shape {extents}, not {array.shape}")
        own = tuple(stride // array.item_bytes for stride in array.strides)
        if own != strides and any(
            own[axis] != strides[axis] and _steps(array, axis) for axis in range(len(own))
        ):
            raise ValueError(f"{params[index].label} must have the strides {strides}, in elements, not {own}")


def resolve(
    kernel: _library.KernelStruct,
    params: Sequence[Param],
    arrays: Mapping[int, Array],
    values: Mapping[str, Any],
) -> dict[int, bytes]:
    """Each dim and scalar, by index, as a ptxloom_argument."""
    numbers = {
        index: pack_number(param, values[param.name])
        for index, param in enumerate(params)
        if param.kind < IN and param.name in values
    }
    _infer(params, arrays, numbers)
    address = ctypes.addressof(kernel)
    if len(numbers) + len(arrays) == len(params):
        _check_shapes(address, params, arrays, numbers)
        return numbers
    guessed = _idle_strides(params, arrays, roomy=False) | numbers
    missing = [
        param.name for index, param in enumerate(params) if index not in guessed and index not in arrays
    ]
    if missing:
        raise TypeError(f"{kernel.name.decode()} also needs {', '.join(missing)}")
    try:
        _check_shapes(address, params, arrays, guessed)
    except (ValueError, _library.Error):
        guessed = _idle_strides(params, arrays, roomy=True) | numbers
        _check_shapes(address, params, arrays, guessed)
    return guessed
