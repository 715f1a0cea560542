"""A compiled kernel, and one call of it."""

import ctypes
import struct
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

from . import _arrays, _library, _params, _staging
from ._arrays import Array
from ._params import IN, Layout, Param

# An array of a call: its param's index, and which entry it is if that was given as a list.
Key: TypeAlias = tuple[int, int | None]


def _is_list(param: Param, values: Mapping[str, Any]) -> bool:
    return param.is_table and isinstance(values.get(param.name), list | tuple)


@contextmanager
def _on_device(device: int | None) -> Iterator[None]:
    """A default stream, and the copies of host arrays, belong to the thread's current device."""
    current = ctypes.c_int(device or 0)
    if device is not None:
        _library.get_device(ctypes.byref(current))
    if current.value == (device or 0):
        yield
        return
    _library.set_device(device)
    try:
        yield
    finally:
        _library.set_device(current.value)


class Kernel:
    """What `load` gives. Call it with the spec's params by name."""

    name: str
    key: str
    """A hash of its code."""
    params: dict[str, str]
    """Each param's declaration, such as "in f16[M, K]"."""

    def __init__(self, compilation: _library.CompilationStruct) -> None:
        weakref.finalize(self, _library.release, ctypes.addressof(compilation)).atexit = False
        self._kernel = kernel = compilation.kernel.contents
        self._params = _params.read_params(kernel)
        self.name, self.key = kernel.name.decode(), kernel.key.decode()
        self.params = {p.name.decode(): p.declaration.decode() for p in kernel.params[: kernel.param_count]}

    def __repr__(self) -> str:
        params = ", ".join(f"{name}: {declaration}" for name, declaration in self.params.items())
        return f"<ptxloom.Kernel {self.name}({params})>"

    def __deepcopy__(self, memo: object = None) -> "Kernel":
        return self

    __copy__ = __deepcopy__

    def preload(self) -> None:
        """Loads all its code onto the current device, as it must be before a graph captures it."""
        _library.open_driver()
        _library.preload(ctypes.addressof(self._kernel))

    def __call__(self, /, **values: Any) -> None:
        """As `launch`. `stream=` names the stream, unless the spec has a param of that name."""
        self.launch(values, None if "stream" in self.params else values.pop("stream", None))

    def launch(self, values: Mapping[str, Any], stream: Any = None) -> None:
        """Runs the kernel, which writes its outputs in place. Dims that the arrays show may be left out.

        The stream is by default PyTorch's or CuPy's current one, if an array is theirs. The call waits
        for the kernel only if there is no such stream, an array is on the host, or a table is a list.
        """
        tensors = self._find_tensors(values)
        devices = {
            (index, entry): _arrays.device_of(self._params[index].label, value)
            for (index, entry), value in tensors.items()
        }
        device = self._common_device(devices)
        handle = None if stream is None else _arrays.stream_handle(stream)
        for key, own in devices.items():
            if handle is None and own is not None:
                handle = _arrays.current_stream(tensors[key], own)
        queue = handle or _arrays.LEGACY_STREAM
        lists = {i: len(values[p.name]) for i, p in enumerate(self._params) if _is_list(p, values)}
        _library.open_driver()
        with _on_device(device):
            arrays = {}
            for key, value in tensors.items():
                array = _arrays.describe(value, self._is_written(key), devices[key], queue)
                is_pointers = self._params[key[0]].is_table and key[1] is None
                arrays[key] = array if is_pointers else _params.as_elements(self._params[key[0]], array)
            numbers = _params.resolve(self._kernel, self._params, self._layouts(arrays, lists), values)
            self._run(arrays, lists, numbers, queue, wait=handle is None)

    def _find_tensors(self, values: Mapping[str, Any]) -> dict[Key, Any]:
        for name in values:
            if name not in self.params:
                raise TypeError(f"{self.name} has no param `{name}`; it has {', '.join(self.params)}")
        missing = [p.name for p in self._params if p.kind >= IN and not p.optional and p.name not in values]
        if missing:
            raise TypeError(f"{self.name} also needs {', '.join(missing)}")
        tensors: dict[Key, Any] = {}
        for index, param in enumerate(self._params):
            value = values.get(param.name)
            if _is_list(param, values):
                tensors |= {(index, i): each for i, each in enumerate(values[param.name]) if each is not None}
            elif param.kind >= IN and (value is not None or not param.optional):
                tensors[index, None] = value
        return tensors

    def _is_written(self, key: Key) -> bool:
        param = self._params[key[0]]
        return param.kind != IN and (key[1] is not None or not param.is_table)

    def _common_device(self, devices: Mapping[Key, int | None]) -> int | None:
        names = {device: self._params[key[0]].name for key, device in devices.items() if device is not None}
        if len(names) > 1:
            places = ", ".join(f"{name} is on device {device}" for device, name in names.items())
            raise ValueError(f"{self.name}: {places}")
        return next(iter(names), None)

    def _layouts(self, arrays: Mapping[Key, Array], lists: Mapping[int, int]) -> dict[int, Layout]:
        layouts = {}
        for index, param in enumerate(self._params):
            if index in lists:
                entries = [arrays.get((index, entry)) for entry in range(lists[index])]
                layouts[index] = _params.layout_of_entries(param, entries)
            elif (index, None) in arrays:
                describe = _params.layout_of_pointers if param.is_table else _params.layout_of
                layouts[index] = describe(param, arrays[index, None])
        return layouts

    def _run(
        self,
        arrays: Mapping[Key, Array],
        lists: Mapping[int, int],
        numbers: Mapping[int, bytes],
        stream: int,
        wait: bool,
    ) -> None:
        on_host = {key: array for key, array in arrays.items() if array.device is None}
        with ExitStack() as stack:
            copies = stack.enter_context(_staging.staged(list(on_host.values()), stream))
            addresses = {key: array.address for key, array in arrays.items()}
            addresses |= {key: copies.get(array.address, 0) for key, array in on_host.items()}
            for index, length in lists.items():
                table = _arrays.from_addresses([addresses.get((index, i), 0) for i in range(length)])
                copies = stack.enter_context(_staging.staged([table], stream))
                addresses[index, None] = copies.get(table.address, 0)
            count = len(self._params)
            words = (numbers.get(i) or struct.pack("<Q", addresses.get((i, None), 0)) for i in range(count))
            _library.launch(ctypes.addressof(self._kernel), stream, b"".join(words), count)
            if wait or on_host or lists:
                _library.synchronize(stream)
            for key, array in on_host.items():
                if self._is_written(key) and array.span:
                    _staging.copy_back(array, addresses[key], stream)
