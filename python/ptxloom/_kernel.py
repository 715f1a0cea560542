"""A compiled kernel, and one call of it."""

import ctypes
import struct
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _arrays, _library, _params, _staging
from ._arrays import Array
from ._params import IN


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
        for the kernel only if there is no such stream, or an array is on the host.
        """
        tensors = self._find_tensors(values)
        devices = {
            index: _arrays.device_of(self._params[index].label, value) for index, value in tensors.items()
        }
        device = self._common_device(devices)
        handle = None if stream is None else _arrays.stream_handle(stream)
        for index, own in devices.items():
            if handle is None and own is not None:
                handle = _arrays.current_stream(tensors[index], own)
        queue = handle or _arrays.LEGACY_STREAM
        _library.open_driver()
        with _on_device(device):
            arrays = {}
            for index, value in tensors.items():
                param = self._params[index]
                array = _arrays.describe(value, param.kind != IN, devices[index], queue)
                arrays[index] = _params.as_elements(param, array)
            numbers = _params.resolve(self._kernel, self._params, arrays, values)
            self._run(arrays, numbers, queue, wait=handle is None)

    def _find_tensors(self, values: Mapping[str, Any]) -> dict[int, Any]:
        for name in values:
            if name not in self.params:
                raise TypeError(f"{self.name} has no param `{name}`; it has {', '.join(self.params)}")
        missing = [param.name for param in self._params if param.kind >= IN and param.name not in values]
        if missing:
            raise TypeError(f"{self.name} also needs {', '.join(missing)}")
        return {index: values[param.name] for index, param in enumerate(self._params) if param.kind >= IN}

    def _common_device(self, devices: Mapping[int, int | None]) -> int | None:
        names = {device: self._params[index].name for index, device in devices.items() if device is not None}
        if len(names) > 1:
            places = ", ".join(f"{name} is on device {device}" for device, name in names.items())
            raise ValueError(f"{self.name}: {places}")
        return next(iter(names), None)

    def _run(
        self, arrays: Mapping[int, Array], numbers: Mapping[int, bytes], stream: int, wait: bool
    ) -> None:
        on_host = {index: array for index, array in arrays.items() if array.device is None}
        with _staging.staged(list(on_host.values()), stream) as copies:
            addresses = {index: array.address for index, array in arrays.items()}
            addresses |= {index: copies.get(array.address, 0) for index, array in on_host.items()}
            count = len(self._params)
            packed = b"".join(numbers.get(i) or struct.pack("<Q", addresses[i]) for i in range(count))
            _library.launch(ctypes.addressof(self._kernel), stream, packed, count)
            if wait or on_host:
                _library.synchronize(stream)
            for index, array in on_host.items():
                if self._params[index].kind != IN and array.span:
                    _staging.copy_back(array, addresses[index], stream)
