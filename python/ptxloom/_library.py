"""The C library, through ctypes: <ptxloom/ptxloom.h>, <ptxloom/table.h> and <ptxloom/compiler.h>."""

import ctypes
import functools
import os
import threading
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_int,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_void_p,
)
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
ERROR_SPEC = 7


class Error(RuntimeError):
    """A failure in the C library, in its words. `status` is such as "PTXLOOM_ERROR_ARGUMENT"."""

    status = ""


class ParamStruct(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("declaration", c_char_p),
        ("kind", c_uint8),
        ("type", c_uint8),
        ("dense", c_uint8),
        ("rank", c_uint16),
        ("aliases", ctypes.c_int32),
        ("end", c_uint32),
        ("alignment", c_uint32),
        ("element_bytes", ctypes.c_int64),
        ("shape", POINTER(c_uint16)),
        ("split_multiple", ctypes.c_int64),
        ("split_refusal", c_char_p),
        ("extras", POINTER(c_uint32)),
    ]


class KernelStruct(Structure):
    """The start of a ptxloom_kernel."""

    _fields_ = [
        ("version", c_uint32),
        ("name", c_char_p),
        ("key", c_char_p),
        ("state", c_void_p),
        ("param_count", c_uint32),
        ("other_counts", c_uint32 * 5),
        ("params", POINTER(ParamStruct)),
    ]


class DeviceStruct(Structure):
    _fields_ = [
        ("name", ctypes.c_char * 128),
        ("capability", c_int),
        ("multiprocessors", c_int),
        ("shared_bytes", c_int),
        ("ptx_version", c_int),
        ("memory_bytes", c_size_t),
        ("emulated", c_bool),
    ]


class OptionsStruct(Structure):
    _fields_ = [
        ("include_folders", POINTER(c_char_p)),
        ("include_folder_count", c_size_t),
        ("no_file_includes", c_bool),
        ("warnings_are_errors", c_bool),
        ("memory_limit", c_size_t),
        ("cache_limit", c_size_t),
    ]


class RequestStruct(Structure):
    _fields_ = [
        ("path", c_char_p),
        ("text", c_char_p),
        ("variant", c_char_p),
        ("defines", POINTER(c_char_p)),  # each name, then its value
        ("define_count", c_size_t),
        ("targets", POINTER(c_char_p)),
        ("target_count", c_size_t),
        ("debug", c_bool),
        ("dependent_launch", c_bool),
    ]


class DiagnosticStruct(Structure):
    _fields_ = [
        ("is_error", c_bool),
        ("path", c_char_p),
        ("line", c_int),
        ("column", c_int),
        ("message", c_char_p),
        ("hint", c_char_p),
    ]


class CompilationStruct(Structure):
    _fields_ = [
        ("kernel", POINTER(KernelStruct)),
        ("diagnostics", POINTER(DiagnosticStruct)),
        ("diagnostic_count", c_size_t),
        ("log", c_char_p),
    ]


_library = ctypes.CDLL(str(FOLDER / "lib" / "ptxloom-python.so"))


def _function(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, f"ptxloom_{name}")
    function.restype, function.argtypes = result, arguments
    return function


_last_error = _function("last_error", c_char_p)
_status_name = _function("status_name", c_char_p, c_int)


def text_of(string: bytes) -> str:
    return string.decode(errors="replace")


def check(status: int) -> None:
    if status:
        error = Error(text_of(_last_error()))
        error.status = text_of(_status_name(status))
        raise error


def _checked(name: str, *arguments: Any) -> Any:
    function = _function(name, c_int, *arguments)
    function.errcheck = lambda status, *_: check(status)
    return function


compiler_create = _checked("compiler_create", c_void_p, c_void_p)
compile_request = _function("compile", c_int, c_void_p, c_void_p, c_void_p)
release = _function("release", None, c_void_p)
target_for = _function("target_for", c_char_p, c_int)
tensor_shapes = _checked("tensor_shapes", c_void_p, c_char_p, c_char_p, c_void_p)
launch = _checked("launch", c_void_p, c_void_p, c_char_p, c_size_t)
preload = _checked("preload", c_void_p)
malloc = _checked("malloc", c_void_p, c_size_t)
free = _function("free", c_int, c_void_p)
upload = _checked("upload", c_void_p, c_void_p, c_void_p, c_size_t)
download = _checked("download", c_void_p, c_void_p, c_void_p, c_size_t)
synchronize = _checked("synchronize", c_void_p)
get_device = _checked("get_device", c_void_p)
set_device = _checked("set_device", c_int)
_device_count = _checked("device_count", c_void_p)
_describe_device = _checked("describe_device", c_int, c_void_p)

_opening = threading.Lock()


@functools.cache
def open_driver() -> None:
    """As for the ptxloom program, the default is `auto`. Child processes must not inherit that."""
    with _opening:
        chosen = os.environ.get("PTXLOOM_DRIVER")
        os.putenv("PTXLOOM_DRIVER", chosen or "auto")
        try:
            _device_count(ctypes.byref(c_int()))
        finally:
            if not chosen:
                os.unsetenv("PTXLOOM_DRIVER")


@dataclass(frozen=True)
class Device:
    name: str
    capability: int
    """86 for compute capability 8.6."""
    emulated: bool
    target: str | None
    """The best of `load`'s targets for it."""


def device(index: int = 0) -> Device:
    """Describes a GPU, or the emulator if there is none."""
    open_driver()
    info = DeviceStruct()
    _describe_device(index, ctypes.byref(info))
    target = target_for(info.capability)
    return Device(text_of(info.name), info.capability, info.emulated, target and text_of(target))
