"""Compile ptxloom specs, and call them on NumPy, PyTorch, CuPy or JAX arrays.

matmul = ptxloom.load("matmul.yaml", variant="f16")
matmul(a=a, b=b, c=c)
"""

from ._compiler import CompileError, Diagnostic, SpecWarning, load, loads
from ._kernel import Kernel
from ._library import FOLDER, Device, Error, device

SPECS = FOLDER / "share" / "ptxloom" / "specs"
"""The folder of the shipped specs."""

__all__ = [
    "SPECS",
    "CompileError",
    "Device",
    "Diagnostic",
    "Error",
    "Kernel",
    "SpecWarning",
    "device",
    "load",
    "loads",
]
