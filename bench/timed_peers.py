"""The peers that `./dev gpu` sets the shipped kernels against, but for Triton, which has its own file.

A peer is made from the device, and raises Absent if it is not installed. For an operation it offers
configurations by name, and each of those turns a set of device tensors into a launch. A peer reads
and writes the very tensors that ptxloom's kernel does.
"""

import ctypes
import functools
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from device import Absent, Device, Launch, Library, made_by
from operations import HEAD_SIZE, Attention, Convolution, Gemm, Gemv, Operation, Prefill
from primitive_operations import Compact, Histogram, PrefixSum, RadixSort, Reduce
from tensors import Array, Tensor

Configurations = dict[str, Callable[[list[c_void_p]], Launch]]
ONE, ZERO = c_float(1), c_float(0)


class Peer(Protocol):
    def configurations(self, operation: Operation) -> Configurations:
        """Empty if it has no such operation."""

    def output(self, launch: Launch, memory: c_void_p, tensor: Tensor) -> Array | None:
        """What the launch computes, as it is stored; None if it is only a yardstick."""


class DevicePeer:
    def __init__(self, device: Device) -> None:
        self.device = device

    def output(self, launch: Launch, memory: c_void_p, tensor: Tensor) -> Array | None:
        return self.device.output_of(launch, memory, tensor)


class Copy(DevicePeer):
    """A kernel that moves as many bytes as an operation must, half of them in and half out."""

    THREADS = 256
    PTX = b""".version 8.0
        .target sm_80
        .address_size 64
        .entry copy(.param .u64 from, .param .u64 to) {
            .reg .b32 %r<6>;
            .reg .b64 %d<3>;
            mov.u32 %r4, %ctaid.x;
            mov.u32 %r5, %tid.x;
            mad.lo.u32 %r4, %r4, 256, %r5;
            ld.param.u64 %d0, [from];
            ld.param.u64 %d1, [to];
            mad.wide.u32 %d0, %r4, 16, %d0;
            mad.wide.u32 %d1, %r4, 16, %d1;
            ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%d0];
            st.global.v4.b32 [%d1], {%r0, %r1, %r2, %r3};
            ret;
        }"""

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.function = device.load(self.PTX, "copy")

    def configurations(self, operation: Operation) -> Configurations:
        device, blocks = self.device, max(1, operation.bytes // (32 * self.THREADS))

        def prepare(tensors: list[c_void_p]) -> Launch:
            source = device.upload(Tensor("f32", (blocks * self.THREADS * 4,)).data(0))
            values = [source, device.allocate(blocks * self.THREADS * 16)]
            return device.launcher(self.function, (blocks, 1), self.THREADS, 0, values)

        return {} if operation.flops else {"": prepare}

    def output(self, launch: Launch, memory: c_void_p, tensor: Tensor) -> None:
        return None


class HeuristicResult(ctypes.Structure):
    _fields_ = [
        ("algorithm", c_uint64 * 8), ("workspace", c_size_t), ("status", c_int), ("waves", c_float),
        ("reserved", c_int * 4),
    ]  # fmt: skip


class Cublas(DevicePeer):
    """cuBLASLt's first choice, with the workspace that it recommends for Hopper and f32 accumulators."""

    TYPES = {"f32": 0, "f16": 2, "bf16": 14, "e4m3": 28}
    COMPUTE_32F, TRANSPOSE_A, TRANSPOSED = 68, 3, 1
    WORKSPACE_LIMIT, REDUCTIONS, IN_COMPUTE_TYPE = 1, 3, 2
    WORKSPACE = c_size_t(32 << 20)

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.library = Library("libcublasLt.so.13", "libcublasLt.so.12")
        self.handle = made_by(self.library.cublasLtCreate)

    def configurations(self, operation: Operation) -> Configurations:
        # cuBLAS is column-major, so it is asked for c transposed: the weights times a transposed.
        if isinstance(operation, Gemm):
            return {"": self.product(operation, weights=1)}
        if type(operation) is Gemv:
            return {"": self.product(Gemm(operation.element, 1, operation.N, operation.K), weights=0)}
        return {}

    def product(self, gemm: Gemm, weights: int) -> Callable[[list[c_void_p]], Launch]:
        def layout(element: str, rows: int, columns: int) -> c_void_p:
            shape = c_uint64(rows), c_uint64(columns), c_int64(rows)
            return made_by(lt.cublasLtMatrixLayoutCreate, self.TYPES[element], *shape)

        def set_attribute(setter: Callable[..., None], owner: c_void_p, name: int, value: Any) -> None:
            setter(owner, name, byref(value), c_size_t(ctypes.sizeof(value)))

        lt = self.library
        how = made_by(lt.cublasLtMatmulDescCreate, self.COMPUTE_32F, self.TYPES["f32"])
        set_attribute(lt.cublasLtMatmulDescSetAttribute, how, self.TRANSPOSE_A, c_int(self.TRANSPOSED))
        wishes, wish = made_by(lt.cublasLtMatmulPreferenceCreate), lt.cublasLtMatmulPreferenceSetAttribute
        set_attribute(wish, wishes, self.WORKSPACE_LIMIT, self.WORKSPACE)
        set_attribute(wish, wishes, self.REDUCTIONS, c_int(self.IN_COMPUTE_TYPE))
        w, x = layout(gemm.element, gemm.K, gemm.N), layout(gemm.element, gemm.K, gemm.M)
        y, best, found = layout(gemm.output.element, gemm.N, gemm.M), HeuristicResult(), c_int()
        lt.cublasLtMatmulAlgoGetHeuristic(self.handle, how, w, x, y, y, wishes, 1, byref(best), byref(found))
        if not found.value or best.status:
            raise RuntimeError("it has no algorithm for this")
        space = self.device.allocate(self.WORKSPACE.value)
        return lambda tensors: lambda: lt.cublasLtMatmul(
            self.handle, how, byref(ONE), tensors[weights], w, tensors[1 - weights], x, byref(ZERO),
            tensors[2], y, tensors[2], y, byref(best), space, self.WORKSPACE, self.device.stream,
        )  # fmt: skip


class AlgorithmResult(ctypes.Structure):
    _fields_ = [
        ("algorithm", c_int), ("status", c_int), ("time", c_float), ("memory", c_size_t),
        ("determinism", c_int), ("math", c_int), ("reserved", c_int * 3),
    ]  # fmt: skip


class CudnnConvolution(DevicePeer):
    """The algorithm that cuDNN's own search finds fastest."""

    NHWC, FLOAT, CROSS_CORRELATION, TENSOR_CORES = 1, 0, 1, 1
    TYPES = {"f16": 2, "bf16": 9}

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self.library = Library("libcudnn.so.9", "libcudnn.so.8")
        self.handle = made_by(self.library.cudnnCreate)
        self.library.cudnnSetStream(self.handle, device.stream)

    def configurations(self, operation: Operation) -> Configurations:
        if not isinstance(operation, Convolution):
            return {}
        cudnn, sizes, kind = self.library, operation.scalars(), self.TYPES[operation.element]
        image = made_by(cudnn.cudnnCreateTensorDescriptor)
        weights = made_by(cudnn.cudnnCreateFilterDescriptor)
        how = made_by(cudnn.cudnnCreateConvolutionDescriptor)
        cudnn.cudnnSetTensor4dDescriptor(image, self.NHWC, kind, *(sizes[name] for name in "NCHW"))
        cudnn.cudnnSetFilter4dDescriptor(weights, kind, self.NHWC, *(sizes[name] for name in "KCRS"))
        geometry = [sizes[f"{name}_{axis}"] for name in ("pad", "stride", "dilation") for axis in "hw"]
        cudnn.cudnnSetConvolution2dDescriptor(how, *geometry, self.CROSS_CORRELATION, self.FLOAT)
        cudnn.cudnnSetConvolutionMathType(how, self.TENSOR_CORES)
        found, best = c_int(), AlgorithmResult()
        cudnn.cudnnFindConvolutionForwardAlgorithm(
            self.handle, image, weights, how, image, 1, byref(found), byref(best)
        )
        if not found.value or best.status:
            raise RuntimeError(f"no algorithm works: the status is {best.status}")
        cudnn.cudnnSetConvolutionMathType(how, best.math)
        space = self.device.allocate(best.memory)

        def prepare(tensors: list[c_void_p]) -> Launch:
            x, w, y = tensors
            return lambda: cudnn.cudnnConvolutionForward(
                self.handle, byref(ONE), image, x, weights, w, how, best.algorithm, space,
                c_size_t(best.memory), byref(ZERO), image, y,
            )  # fmt: skip

        return {f"algorithm {best.algorithm}": prepare}


class Pytorch:
    """Its operators, on the device's stream. Beside the emulator they run on the host, on copies."""

    TYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i32": "int32", "i64": "int64"}
    TYPES |= {"u8": "uint8"}

    def __init__(self, device: Device) -> None:
        try:
            import torch
        except ModuleNotFoundError as error:
            raise Absent(f"Python has no {error.name}") from error
        if not device.emulated:
            if not torch.cuda.is_available():
                raise Absent(f"PyTorch {torch.__version__} cannot use the GPU")
            torch.cuda.set_stream(torch.cuda.ExternalStream(device.stream.value))
        torch.backends.cudnn.benchmark = True
        self.torch, self.device = torch, device

    def view(self, memory: c_void_p, tensor: Tensor) -> Any:
        if self.device.emulated:
            host = np.empty(tensor.bytes, np.uint8)
            self.device.driver.cuMemcpyDtoH_v2(host.ctypes, memory, c_size_t(host.nbytes))
            raw = self.torch.from_numpy(host)
        else:
            interface = {
                "shape": (tensor.bytes,),
                "typestr": "|u1",
                "data": (memory.value, False),
                "version": 2,
            }
            raw = self.torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")
        return raw.view(getattr(self.torch, self.TYPES[tensor.element])).view(tensor.shape)

    def operator(self, operation: Operation) -> Callable[..., Any] | None:
        if operation.element not in self.TYPES or isinstance(operation, Attention):
            return None
        return operation.pytorch(self.torch)

    def configurations(self, operation: Operation) -> Configurations:
        operator, inputs = self.operator(operation), list(operation.tensors().values())[:-1]
        if not operator:
            return {}
        return {"": lambda tensors: functools.partial(operator, *map(self.view, tensors, inputs))}

    def output(self, launch: Launch, memory: c_void_p, tensor: Tensor) -> Array | None:
        result: Any = launch()
        wide = result.float() if result.is_floating_point() else result
        return np.asarray(wide.cpu().numpy()).reshape(tensor.shape)


class PytorchAttention(Pytorch):
    """One backend of its attention, with no other to fall back on."""

    def __init__(self, device: Device, backend: str) -> None:
        super().__init__(device)
        if device.emulated and backend == "CUDNN_ATTENTION":
            raise Absent("cuDNN's attention needs a real GPU")
        from torch.nn.attention import SDPBackend, sdpa_kernel

        self.only_backend = functools.partial(sdpa_kernel, getattr(SDPBackend, backend))

    def operator(self, operation: Operation) -> Callable[..., Any] | None:
        def attention(q: Any, k: Any, v: Any, *positions: Any) -> Any:
            return self.torch.nn.functional.scaled_dot_product_attention(
                q.view(*q.shape[:2], -1, HEAD_SIZE), k, v,
                is_causal=isinstance(operation, Prefill), enable_gqa=True,
            ).transpose(1, 2)  # fmt: skip

        def restricted(*inputs: Any) -> Any:
            with self.only_backend():
                return (operation.pytorch(self.torch) or attention)(*inputs)

        return restricted if isinstance(operation, Attention) and operation.element in self.TYPES else None


class Cub(DevicePeer):
    """The device-wide algorithms of cub_peers.cu, which gpu.py compiles into a folder where there is nvcc."""

    FUNCTIONS: dict[type, str] = {
        Reduce: "reduce",
        PrefixSum: "scan",
        Compact: "select",
        Histogram: "histogram",
        RadixSort: "sort",
    }

    def __init__(self, device: Device, folder: Path) -> None:
        super().__init__(device)
        if not (folder / "libcub_peers.so").exists():
            raise Absent("it needs nvcc and a real GPU")
        self.library = ctypes.CDLL(str(folder / "libcub_peers.so"))

    def configurations(self, operation: Operation) -> Configurations:
        if type(operation) not in self.FUNCTIONS:
            return {}
        function, size = getattr(self.library, f"cub_{self.FUNCTIONS[type(operation)]}"), c_size_t()

        def call(space: c_void_p | None, tensors: list[c_void_p]) -> None:
            count = int(operation.scalars()["N"])
            if status := function(space, byref(size), (c_void_p * 4)(*tensors), count, self.device.stream):
                raise RuntimeError(f"it failed with CUDA's error {status}")

        call(None, [])
        space = self.device.allocate(size.value)
        return {"": lambda tensors: functools.partial(call, space, tensors)}


# PyTorch comes first, so that the others get the copies of the libraries that it was built with.
LIBRARY_PEERS: list[tuple[str, Callable[[Device], Peer]]] = [
    ("PyTorch", Pytorch),
    ("FlashAttention", lambda device: PytorchAttention(device, "FLASH_ATTENTION")),
    ("cuDNN", lambda device: PytorchAttention(device, "CUDNN_ATTENTION")),
    ("cuDNN", CudnnConvolution),
    ("cuBLAS", Cublas),
    ("copy", Copy),
]
