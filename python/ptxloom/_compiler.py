"""From a spec to a Kernel."""

import ctypes
import functools
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _library
from ._kernel import Kernel
from ._library import Error, text_of

AnyPath: TypeAlias = str | os.PathLike[str]
Defines: TypeAlias = Mapping[str, str | int | float | bool | Iterable[Any]]


@dataclass(frozen=True)
class Diagnostic:
    is_error: bool
    path: str | None
    line: int
    column: int
    message: str
    hint: str | None


class CompileError(Error):
    """A mistake in a spec. Its text is what the ptxloom program would print."""

    status = "PTXLOOM_ERROR_SPEC"
    diagnostics: tuple[Diagnostic, ...] = ()


class SpecWarning(UserWarning):
    """The compiler's warnings about a spec."""


def _c_string(text: AnyPath) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError("embedded null character")
    return encoded


def _c_strings(texts: Sequence[AnyPath]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*map(_c_string, texts))


def _sequence(items: AnyPath | Sequence[AnyPath]) -> tuple[str, ...]:
    return tuple(os.fspath(item) for item in ([items] if isinstance(items, str | os.PathLike) else items))


@functools.cache
def _compiler(folders: tuple[str, ...], file_includes: bool, memory_limit: int) -> ctypes.c_void_p:
    """Each set of options has one compiler, and so one cache, for the life of the process."""
    if memory_limit < 0:
        raise ValueError("memory_limit is negative")
    options = _library.OptionsStruct(
        _c_strings(folders), len(folders), not file_includes, False, memory_limit
    )
    compiler = ctypes.c_void_p()
    _library.compiler_create(ctypes.byref(options), ctypes.byref(compiler))
    return compiler


def _error_of(compilation: _library.CompilationStruct) -> CompileError:
    error = CompileError(text_of(compilation.log).rstrip())
    error.diagnostics = tuple(
        Diagnostic(
            each.is_error,
            each.path and os.fsdecode(each.path),
            each.line,
            each.column,
            text_of(each.message),
            each.hint and text_of(each.hint),
        )
        for each in compilation.diagnostics[: compilation.diagnostic_count]
    )
    return error


def _define_text(value: object) -> str:
    """A list, tuple or array is a table."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return f"[{', '.join(map(_define_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _compile(
    compiler: ctypes.c_void_p,
    request: _library.RequestStruct,
    variant: str | None,
    defines: Defines | None,
    targets: str | Sequence[str],
) -> Kernel:
    words = []
    for name, value in (defines or {}).items():
        words += [name, _define_text(value)]
    request.variant = None if variant is None else _c_string(variant)
    request.defines, request.define_count = _c_strings(words), len(words) // 2
    request.targets, request.target_count = _c_strings(_sequence(targets)), len(_sequence(targets))
    result = ctypes.POINTER(_library.CompilationStruct)()
    status = _library.compile_request(compiler, ctypes.byref(request), ctypes.byref(result))
    if status == _library.ERROR_SPEC:
        error = _error_of(result.contents)
        _library.release(result)
        raise error
    _library.check(status)
    kernel = Kernel(result.contents)
    if result.contents.log:
        warnings.warn(text_of(result.contents.log).rstrip(), SpecWarning, stacklevel=3)
    return kernel


def load(
    path: AnyPath,
    variant: str | None = None,
    *,
    defines: Defines | None = None,
    targets: str | Sequence[str] = (),
    debug: bool = False,
    dependent_launch: bool = False,
    include_folders: AnyPath | Sequence[AnyPath] = (),
    file_includes: bool = True,
    memory_limit: int = 0,
) -> Kernel:
    """Compiles a spec's file, or finds it in the cache. It needs no device.

    `defines` replace defines or tile sizes, and `targets` are such as "sm_90a". `debug` keeps the
    spec's `assert` and `print`. For a spec that is not trusted, turn off `file_includes` and give a
    `memory_limit` in bytes.
    """
    compiler = _compiler(_sequence(include_folders), file_includes, memory_limit)
    request = _library.RequestStruct(path=_c_string(path), debug=debug, dependent_launch=dependent_launch)
    return _compile(compiler, request, variant, defines, targets)


def loads(
    text: str,
    variant: str | None = None,
    *,
    defines: Defines | None = None,
    targets: str | Sequence[str] = (),
    debug: bool = False,
    dependent_launch: bool = False,
    include_folders: AnyPath | Sequence[AnyPath] = (),
    file_includes: bool = True,
    memory_limit: int = 0,
) -> Kernel:
    """The same as `load`, for a spec's text."""
    if "\0" in text:
        raise ValueError("embedded null character")
    compiler = _compiler(_sequence(include_folders), file_includes, memory_limit)
    request = _library.RequestStruct(text=text.encode(), debug=debug, dependent_launch=dependent_launch)
    return _compile(compiler, request, variant, defines, targets)
