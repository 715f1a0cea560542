"""Copies of host arrays on the device, for the length of one launch.

Arrays that share memory on the host share it in the same way on the device. So `aliases`, views that
interleave and the launcher's check for overlap all behave as they would for device arrays.
"""

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from . import _library
from ._arrays import Array

# A copy keeps its address modulo this, and so its alignment.
ALIGNMENT = 256


def _groups(arrays: Sequence[Array]) -> list[tuple[int, int]]:
    """The runs of memory that the arrays cover, as starts and ends."""
    runs: list[tuple[int, int]] = []
    for start, end in sorted((array.address, array.address + array.span) for array in arrays if array.span):
        if runs and start < runs[-1][1]:
            runs[-1] = (runs[-1][0], max(runs[-1][1], end))
        else:
            runs.append((start, end))
    return runs


@contextmanager
def staged(arrays: Sequence[Array], stream: int) -> Iterator[dict[int, int]]:
    """Gives the device's address for each host address that starts an array with elements."""
    with ExitStack() as stack:
        addresses: dict[int, int] = {}
        for start, end in _groups(arrays):
            memory = ctypes.c_void_p()
            _library.malloc(ctypes.byref(memory), start % ALIGNMENT + end - start)
            stack.callback(_library.free, memory)
            copy = (memory.value or 0) + start % ALIGNMENT
            _library.upload(stream, copy, start, end - start)
            addresses |= {a.address: copy + a.address - start for a in arrays if start <= a.address < end}
        yield addresses


def copy_back(array: Array, address: int, stream: int) -> None:
    """It writes the array's own elements alone, since another thread may be using those between."""
    axes = sorted((stride, extent) for extent, stride in zip(array.shape, array.strides) if extent > 1)
    run = array.item_bytes
    while axes and axes[0][0] == run:
        run *= axes.pop(0)[1]
    if not axes:
        _library.download(stream, array.address, address, run)
        return
    buffer = ctypes.create_string_buffer(array.span)
    _library.download(stream, buffer, address, array.span)
    for steps in itertools.product(*(range(0, stride * extent, stride) for stride, extent in axes)):
        offset = sum(steps)
        ctypes.memmove(array.address + offset, ctypes.addressof(buffer) + offset, run)
