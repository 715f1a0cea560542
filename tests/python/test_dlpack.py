"""Device arrays by DLPack, on the emulator. NumPy makes the capsules, over the device's addresses."""

import ctypes
import sys
import types
import unittest
from unittest import mock

import numpy as np
import ptxloom
from ptxloom import _arrays, _library
from test_package import MATMUL, SCALE, integers

CUDA = 2


def driver(name, *arguments):
    find = _library._function("driver_function", ctypes.c_void_p, ctypes.c_char_p)
    assert ctypes.CFUNCTYPE(ctypes.c_int)(find(name.encode()))(*arguments) == 0, name


def new_handle(name, *more):
    handle = ctypes.c_void_p()
    driver(name, ctypes.byref(handle), *more)
    return handle


class DeviceArray:
    def __init__(self, host, device=0, code=None):
        self.host, self.device, self.code, self.streams = host, device, code, []
        self.memory = ctypes.c_void_p()
        ptxloom.device()
        _library.set_device(device)
        _library.malloc(ctypes.byref(self.memory), host.nbytes)
        _library.upload(None, self.memory, host.ctypes.data, host.nbytes)
        _library.set_device(0)
        interface = host.__array_interface__ | {"data": (self.memory.value, False)}
        self.view = np.asarray(types.SimpleNamespace(__array_interface__=interface))

    def __dlpack_device__(self):
        return CUDA, self.device

    def __dlpack__(self, stream, max_version=None):
        self.streams.append(stream)
        capsule = self.view.__dlpack__(**({"max_version": max_version} if max_version else {}))
        tensor, _ = _arrays.open_capsule(capsule)
        tensor.device_type, tensor.device, tensor.code = CUDA, self.device, self.code or tensor.code
        return capsule

    def read(self):
        result = np.empty_like(self.host)
        _library.download(None, result.ctypes.data, self.memory, result.nbytes)
        return result


class OldDeviceArray(DeviceArray):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream)


class DLPack(unittest.TestCase):
    def product(self, kind=DeviceArray, device=0):
        self.a, self.b = integers(9, 16), integers(5, 16)
        hosts = self.a, self.b, np.zeros((9, 5), np.float16)
        return {name: kind(host, device) for name, host in zip("abc", hosts)}

    def test_nothing_is_copied_or_kept(self):
        for kind in DeviceArray, OldDeviceArray:
            arrays = self.product(kind)
            references = sys.getrefcount(arrays["c"].view)
            with mock.patch.object(_library, "malloc", side_effect=AssertionError):
                ptxloom.load(MATMUL, "f16")(**arrays)
            np.testing.assert_array_equal(arrays["c"].read(), self.a @ self.b.T)
            self.assertEqual(arrays["a"].streams, [1])
            self.assertEqual(sys.getrefcount(arrays["c"].view), references)

    def captured(self, arrays, call):
        """A launch that is on the stream, and does not wait, runs only when the graph does."""
        matmul = ptxloom.load(MATMUL, "f16")
        matmul.preload()
        stream, graph = new_handle("cuStreamCreate", 1), ctypes.c_void_p()
        driver("cuStreamBeginCapture_v2", stream, 0)
        call(matmul, stream.value)
        driver("cuStreamEndCapture", stream, ctypes.byref(graph))
        self.assertFalse(arrays["c"].read().any())
        self.assertEqual(arrays["b"].streams, [stream.value])
        driver("cuGraphLaunch", new_handle("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0)), stream)
        np.testing.assert_array_equal(arrays["c"].read(), self.a @ self.b.T)

    def test_a_stream_that_is_named(self):
        for wrap in int, lambda handle: types.SimpleNamespace(__cuda_stream__=lambda: (0, handle)):
            arrays = self.product()
            self.captured(arrays, lambda matmul, stream, a=arrays, w=wrap: matmul(**a, stream=w(stream)))

    def test_the_current_stream_of_the_arrays_library(self):
        arrays = self.product()

        def call(matmul, stream):
            cuda = types.SimpleNamespace(get_current_stream=lambda _: types.SimpleNamespace(ptr=stream))
            with mock.patch.dict(sys.modules, cupy=types.SimpleNamespace(ndarray=DeviceArray, cuda=cuda)):
                matmul(**arrays)

        self.captured(arrays, call)

    def test_another_device_and_a_host_array_beside_it(self):
        arrays, current = self.product(device=1), ctypes.c_int(-1)
        ptxloom.load(MATMUL, "f16")(**(arrays | {"a": self.a}))
        np.testing.assert_array_equal(arrays["c"].read(), self.a @ self.b.T)
        _library.get_device(ctypes.byref(current))
        self.assertEqual(current.value, 0)
        with self.assertRaisesRegex(ValueError, "a is on device 0, c is on device 1"):
            ptxloom.load(MATMUL, "f16")(**(arrays | {"a": DeviceArray(self.a)}))

    def test_bfloat16_views_and_read_only_arrays(self):
        x = np.arange(32, dtype=np.float32).reshape(4, 8)
        bits = DeviceArray((x.view(np.uint32) >> 16).astype(np.uint16), code=4)
        out = DeviceArray(np.zeros((4, 3), np.uint16), code=4)
        bits.view = bits.view[:, 5:]
        scale = ptxloom.loads(SCALE, defines={"T": "bf16"})
        scale(x=bits, y=out, factor=2)
        np.testing.assert_array_equal(
            (out.read().astype(np.uint32) << 16).view(np.float32), x[:, 5:] * [2, 2, 0]
        )
        out.view.flags.writeable = False
        with self.assertRaisesRegex(ValueError, "read-only"):
            scale(x=bits, y=out, factor=2)
        with self.assertRaisesRegex(TypeError, "takes float32, not bfloat16"):
            ptxloom.loads(SCALE)(x=bits, y=out, factor=2)
