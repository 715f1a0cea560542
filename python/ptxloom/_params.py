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
    "float32 float64 record uint4x2 int4x2 float4_e2m1fnx2 float8_e8m0fnu"
).split()
OPTIONAL, DECLARED_SHAPE, POINTERS = 8, 9, 10
# Two of these share a byte. They and e8m0, which few libraries have, may come as uint8.
PACKED = ("uint4x2", "int4x2", "float4_e2m1fnx2")
AS_BYTES = (*PACKED, "float8_e8m0fnu")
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
    optional: bool
    is_table: bool
    """Of pointers. Its first extent counts them, and the rest describes what each points to."""


@dataclass(frozen=True, slots=True)
class Layout:
    """What a value shows of its param's shape, in elements. A table may show only its first extent."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    matters: tuple[bool, ...]
    """For each stride. Libraries put anything in one that does not."""


def _read_extras(param: _library.ParamStruct) -> dict[int, list[int]]:
    extras, at = {}, 0
    while param.extras and param.extras[at]:
        end = at + 2 + param.extras[at + 1]
        extras[param.extras[at]], at = param.extras[at + 2 : end], end
    return extras


def read_params(kernel: _library.KernelStruct) -> list[Param]:
    params = []
    for each in kernel.params[: kernel.param_count]:
        name, extras = each.name.decode(), _read_extras(each)
        label = f"{kernel.name.decode()}: `{name}: {each.declaration.decode()}`"
        slots = tuple(extras.get(DECLARED_SHAPE, each.shape[: 2 * each.rank]))
        kind, size = extras.get(POINTERS, (each.kind, each.element_bytes))
        extents, strides = slots[: len(slots) // 2], slots[len(slots) // 2 :]
        optional, is_table = OPTIONAL in extras, POINTERS in extras
        params.append(Param(name, label, kind, DTYPES[each.type], size, extents, strides, optional, is_table))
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
    size, rank = param.element_bytes, len(param.extent_slots) - param.is_table
    if param.dtype in AS_BYTES and array.dtype == "uint8":
        array = replace(array, dtype=param.dtype)
    if param.dtype == "record" and array.dtype == "uint8" and len(array.shape) == rank + 1:
        if array.shape[-1] != size or (array.strides[-1] != 1 and size > 1 and 0 not in array.shape):
            raise ValueError(f"{param.label} needs a last axis of {size} adjacent bytes, for a record")
        array = replace(
            array, dtype="record", item_bytes=size, shape=array.shape[:-1], strides=array.strides[:-1]
        )
    if array.dtype != param.dtype or array.item_bytes != size:
        wanted = {"record": f"records of {size} bytes, or uint8 with one more axis"}
        wanted |= dict.fromkeys(PACKED, "uint8, with two elements in each")
        raise TypeError(f"{param.label} takes {wanted.get(param.dtype, param.dtype)}, not {array.dtype}")
    if len(array.shape) != rank:
        raise ValueError(f"{param.label} cannot have the shape {array.shape}")
    if param.kind != IN and not array.writable:
        raise ValueError(f"{param.label} is written, but the array is read-only")
    if any(
        _steps(array, axis) and (stride < 0 or stride % size) for axis, stride in enumerate(array.strides)
    ):
        raise ValueError(f"{param.label} cannot have strides of {array.strides} bytes; make it contiguous")
    return array


def _steps(array: Array, axis: int) -> bool:
    return array.shape[axis] > 1 and 0 not in array.shape


def layout_of(param: Param, array: Array) -> Layout:
    shape, strides = array.shape, tuple(stride // array.item_bytes for stride in array.strides)
    matters = tuple(_steps(array, axis) for axis in range(len(shape)))
    if param.dtype in PACKED:
        shape = (*shape[:-1], 2 * shape[-1])
        strides = (*(2 * stride for stride in strides[:-1]), strides[-1] if matters[-1] else 1)
    return Layout(shape, strides, matters)


def layout_of_entries(param: Param, entries: Sequence[Array | None]) -> Layout:
    layouts = [layout_of(param, entry) for entry in entries if entry]
    first = layouts[0] if layouts else Layout((), (), ())
    for other in layouts:
        strides = zip(first.strides, other.strides, first.matters)
        if other.shape != first.shape or any(ours != theirs and matters for ours, theirs, matters in strides):
            raise ValueError(f"{param.label} needs entries that all have one shape and the same strides")
    return Layout((len(entries), *first.shape), (1, *first.strides), (False, *first.matters))


def layout_of_pointers(param: Param, array: Array) -> Layout:
    adjacent = len(array.shape) == 1 and (array.strides == (8,) or not _steps(array, 0))
    if array.dtype not in ("int64", "uint64") or not adjacent:
        raise TypeError(f"{param.label} takes a list of arrays, or a dense int64 array of their addresses")
    return Layout(array.shape, (1,), (False,))


def _infer(params: Sequence[Param], layouts: Mapping[int, Layout], numbers: dict[int, bytes]) -> None:
    """Takes each dim that stands alone as an extent or a stride from the first array that shows it."""
    sources = dict.fromkeys(numbers, "the call")
    for index, layout in layouts.items():
        param = params[index]
        shown = list(zip(param.extent_slots, layout.shape))
        for slot, value in shown:
            if slot < len(params) and slot in numbers and numbers[slot] != struct.pack("<q", value):
                raise ValueError(
                    f"{param.label} has the shape {layout.shape}, which makes {params[slot].name} {value}, "
                    f"but it is {struct.unpack('<q', numbers[slot])[0]} from {sources[slot]}"
                )
        shown += itertools.compress(zip(param.stride_slots, layout.strides), layout.matters)
        for slot, value in shown:
            if slot < len(params) and slot not in numbers:
                numbers[slot], sources[slot] = struct.pack("<q", value), param.name


def _idle_dims(params: Sequence[Param], layouts: Mapping[int, Layout], roomy: bool) -> dict[int, bytes]:
    """Values for the dims that only size an absent tensor, or are only strides that do not matter."""
    values: dict[int, int] = {}
    for index, param in enumerate(params):
        if index not in layouts:
            values |= dict.fromkeys(param.extent_slots + param.stride_slots, 0)
    for index, layout in layouts.items():
        span = 1 + sum((extent - 1) * stride for extent, stride in zip(layout.shape, layout.strides))
        room = max(span, math.prod(max(extent, 1) for extent in layout.shape))
        strides = list(zip(params[index].stride_slots, layout.strides))
        for slot, stride in strides[params[index].is_table :]:
            values[slot] = max(values.get(slot, 1), room + room % 2 if roomy else stride)
    return {slot: struct.pack("<q", value) for slot, value in values.items() if slot < len(params)}


def _check_shapes(
    kernel: int, params: Sequence[Param], layouts: Mapping[int, Layout], numbers: Mapping[int, bytes]
) -> None:
    shapes = (ctypes.c_int64 * sum(2 * len(param.extent_slots) for param in params))()
    packed = b"".join(numbers.get(index, bytes(8)) for index in range(len(params)))
    _library.tensor_shapes(kernel, packed, bytes(param.kind < IN for param in params), shapes)
    rest = iter(shapes)
    for index, param in enumerate(params):
        extents, strides = (tuple(itertools.islice(rest, len(param.extent_slots))) for _ in range(2))
        own = layouts.get(index)
        if own and own.shape != extents[: len(own.shape)]:
            raise ValueError(f"{param.label} must have the shape {extents}, not {own.shape}")
        if own and any(itertools.compress(map(operator.ne, own.strides, strides), own.matters)):
            raise ValueError(f"{param.label} must have the strides {strides}, in elements, not {own.strides}")


def resolve(
    kernel: _library.KernelStruct,
    params: Sequence[Param],
    layouts: Mapping[int, Layout],
    values: Mapping[str, Any],
) -> dict[int, bytes]:
    """Each dim and scalar, by index, as a ptxloom_argument."""
    needed = [index for index, param in enumerate(params) if param.kind < IN]
    numbers = {i: pack_number(params[i], values[params[i].name]) for i in needed if params[i].name in values}
    _infer(params, layouts, numbers)
    address = ctypes.addressof(kernel)
    if len(numbers) == len(needed):
        _check_shapes(address, params, layouts, numbers)
        return numbers
    guessed = _idle_dims(params, layouts, roomy=False) | numbers
    missing = [params[index].name for index in needed if index not in guessed]
    if missing:
        raise TypeError(f"{kernel.name.decode()} also needs {', '.join(missing)}")
    try:
        _check_shapes(address, params, layouts, guessed)
    except (ValueError, _library.Error):
        guessed = _idle_dims(params, layouts, roomy=True) | numbers
        _check_shapes(address, params, layouts, guessed)
    return guessed
