"""The emulator through ctypes and the plain Driver API, and what the peers' tests share.

CTest names the library in PTXLOOM_EMULATOR.
"""

import ctypes
import os
import unittest

from compilers import require

ARCH = int(os.environ.get("PTXLOOM_EMULATOR_ARCH", "sm_90").removeprefix("sm_"))

require(modules=["numpy"])

import numpy as np  # noqa: E402

library = ctypes.CDLL(os.environ["PTXLOOM_EMULATOR"], ctypes.RTLD_GLOBAL)
library.ptxloom_emulator_last_report.restype = ctypes.c_char_p
u64 = ctypes.c_uint64


class DriverError(Exception):
    def __init__(self, code):
        super().__init__(f"{code}: {library.ptxloom_emulator_last_report().decode()}")
        self.code = code


def call(name, *arguments):
    if code := getattr(library, name)(*arguments):
        error = DriverError(code)
        library.ptxloom_emulator_recover()
        raise error


def make(name, *arguments):
    result = u64()
    call(name, ctypes.byref(result), *arguments)
    return result


call("cuInit", 0)
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))


class Buffer:
    """A copy of an array on the device, or with `written=False`, room for one."""

    def __init__(self, array, written=True):
        self.like = np.ascontiguousarray(array)
        self.address = make("cuMemAlloc_v2", u64(array.nbytes))
        if written:
            call("cuMemcpyHtoD_v2", self.address, u64(self.like.ctypes.data), u64(array.nbytes))

    def read(self):
        array = np.empty_like(self.like)
        call("cuMemcpyDtoH_v2", u64(array.ctypes.data), self.address, u64(array.nbytes))
        return array


def output(shape, dtype):
    return Buffer(np.empty(shape, dtype), written=False)


def tensor_map(buffer, box, swizzle):
    """For a dense array of 8- or 16-bit elements. The box is given as the shape is, outermost first."""
    storage = np.zeros(192, np.uint8)
    result = storage[-storage.ctypes.data % 64 :][:128]
    shape, strides, rank = buffer.like.shape[::-1], buffer.like.strides[-2::-1], len(box)
    call(
        "cuTensorMapEncodeTiled", u64(result.ctypes.data), buffer.like.itemsize - 1, rank, buffer.address,
        (u64 * rank)(*shape), (u64 * rank)(*strides), (ctypes.c_uint32 * rank)(*box[::-1]),
        (ctypes.c_uint32 * rank)(*[1] * rank), 0, swizzle, 0, 0,
    )  # fmt: skip
    return result


def parameter(value):
    if isinstance(value, Buffer):
        return np.array(value.address.value, np.uint64)
    return np.array(value, {int: np.int32, float: np.float32}.get(type(value)))


class Module:
    def __init__(self, ptx):
        self.handle = make("cuModuleLoadData", ptx.encode())

    def launch(self, name, grid, block, *arguments, shared=0):
        function = make("cuModuleGetFunction", self.handle, name.encode())
        if shared:
            call("cuFuncSetAttribute", function, 8, shared)
        values = [parameter(argument) for argument in arguments]
        pointers = (u64 * len(values))(*[value.ctypes.data for value in values])
        extents = [(*np.atleast_1d(given).tolist(), 1, 1)[:3] for given in (grid, block)]
        call("cuLaunchKernel", function, *extents[0], *extents[1], shared, None, pointers, None)
        call("cuCtxSynchronize")


def close(actual, expected, relative, absolute):
    np.testing.assert_allclose(actual.astype(np.float64), expected, relative, absolute, equal_nan=False)


def on(*archs):
    return unittest.skipUnless(ARCH in archs, "for another device")


def to_bf16(values):
    """The bits of the nearest bf16."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bf16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def from_e4m3(bits):
    """For all but NaN."""
    exponent, fraction = (bits >> 3 & 15).astype(int), bits & 7
    size = np.where(exponent, 8 + fraction, 2 * fraction) * 2.0 ** (exponent - 10)
    return np.where(bits >> 7, -size, size)


def from_e2m1(bits):
    return np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])[bits & 7] * np.where(bits & 8, -1, 1)


def block_scaled(form, rows, depth):
    """Random elements of mxfp8, mxfp4 or nvfp4 as they are stored, their scales in the hardware's atoms
    of 128 rows by 4, and their values."""
    random = np.random.default_rng(rows)
    block, padded = 16 if form == "nvfp4" else 32, -(-rows // 128) * 128
    if form == "mxfp8":
        stored = random.integers(0, 0x48, (rows, depth), np.uint8)
        stored |= random.integers(0, 2, stored.shape, np.uint8) << 7
        values = from_e4m3(stored)
    else:
        codes = random.integers(0, 16, (rows, depth), np.uint8)
        stored, values = codes[:, ::2] | codes[:, 1::2] << 4, from_e2m1(codes)
    near_one = (0x28, 0x40) if form == "nvfp4" else (124, 129)
    scales = random.integers(*near_one, (padded, depth // block), np.uint8)
    sizes = from_e4m3(scales) if form == "nvfp4" else 2.0 ** (scales - 127.0)
    atoms = scales.reshape(padded // 128, 4, 32, -1, 4).transpose(0, 3, 2, 1, 4)
    return stored, atoms.reshape(padded // 128, -1, 2, 256), values * sizes[:rows].repeat(block, 1)
