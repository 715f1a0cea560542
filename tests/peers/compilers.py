"""PTX from other compilers, each file made once and kept in the folder PTXLOOM_PEER_CACHE.

Run as a program, it compiles all that the installed tools allow of what the default tests need; the
slow tests compile their own. A test whose tools are missing exits with status 77, which shows as skipped.
CUTLASS_DIR names the folder that holds include/cutlass.
"""

import hashlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE.parents[1] / "bench" / "peers"
CUTLASS = Path(os.environ.get("CUTLASS_DIR", "/usr"), "include")
CUTLASS_OPTIONS = (f"-I{CUTLASS}", "--expt-relaxed-constexpr", "-DNDEBUG", "-w")
HOPPER = "-gencode=arch=compute_90a,code=compute_90a"
BLACKWELL = "-gencode=arch=compute_100a,code=compute_100a"
WITH_HOST = "--keep -shared -Xcompiler=-fPIC -DCUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL -o host.so".split()

# The peers of blackwell_peers.py that the default tests run, one for each family of instructions.
SAMPLE = (
    "gemm_f16_sm75", "gemm_bf16_sm100_specialized", "gemm_bf16_sm100_pair", "gemm_nvfp4_sm100",
    "gemm_mxfp8_sm120", "gemm_nvfp4_sm120",
)  # fmt: skip


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def require(*, modules=(), programs=()):
    for name in modules:
        if importlib.util.find_spec(name) is None:
            skip(f"the Python package {name} is not installed")
    for name in programs:
        if shutil.which(name) is None:
            skip(f"{name} is not on PATH")


def require_cutlass():
    require(programs=["nvcc"])
    if not (CUTLASS / "cutlass" / "cutlass.h").exists():
        skip("CUTLASS_DIR does not name a folder that holds include/cutlass")


def cached(name, command, *sources):
    """The folder in which a command has run, now or since its sources last changed."""
    folder = Path(os.environ["PTXLOOM_PEER_CACHE"], name)
    stamp = folder / "stamp"
    digest = hashlib.sha256(repr(command).encode() + b"".join(map(Path.read_bytes, sources))).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(command, check=True, cwd=folder)
        for path in folder.iterdir():
            if path.suffix not in (".ptx", ".json", ".so"):
                path.unlink()
        stamp.write_text(digest)
    return folder


def compile_peers(name, script, *arguments):
    require(modules=["triton"], programs=["ptxas"])
    command = [sys.executable, "-B", str(PEERS / script), ".", *arguments]
    return cached(name, command, PEERS / script, *sorted(PEERS.glob("triton_*.py")))


def triton_peers():
    return compile_peers("triton", "triton_peers.py")


def blackwell_peers(*names):
    """Those that are named, or all."""
    return compile_peers("blackwell_sample" if names else "blackwell", "blackwell_peers.py", *names)


def read_peer(folder, name):
    """Its PTX, and what a launcher needs to know."""
    return (folder / f"{name}.ptx").read_text(), json.loads((folder / f"{name}.json").read_text())


def triton_peer(name):
    return read_peer(triton_peers(), name)


def blackwell_peer(name):
    return read_peer(blackwell_peers(*SAMPLE) if name in SAMPLE else blackwell_peers(), name)


def nvcc(name, stem, *options):
    require(programs=["nvcc"])
    source = HERE / f"{stem}.cu"
    return cached(name, ["nvcc", "-std=c++17", *options, str(source)], source) / f"{stem}.ptx"


def cuda_kernels(arch):
    return nvcc(f"nvcc_sm{arch}", "kernels", "-ptx", f"-arch=sm_{arch}")


def debug_kernels():
    return nvcc("nvcc_debug", "kernels", "-ptx", "-arch=sm_90", "-G")


def library_kernels():
    return nvcc("libraries", "libraries", "-ptx", "-arch=sm_80")


def triton_extras():
    require(modules=["triton"], programs=["ptxas"])
    script = HERE / "triton_extras.py"
    return cached("triton_extras", [sys.executable, "-B", str(script)], script)


def cutlass_sm80():
    require_cutlass()
    return nvcc("cutlass_sm80", "cutlass_sm80", "-ptx", "-arch=sm_80", *CUTLASS_OPTIONS)


def cutlass_sm90():
    """Its host half lies beside it, as host.so."""
    require_cutlass()
    return nvcc("cutlass_sm90", "cutlass_sm90", HOPPER, *CUTLASS_OPTIONS, *WITH_HOST)


def cutlass_sm75():
    require_cutlass()
    return nvcc("cutlass_sm75", "cutlass_sm75", "-ptx", "-arch=sm_75", *CUTLASS_OPTIONS)


def cutlass_sm100(*, is_scaled):
    """Its host half lies beside it, as host.so."""
    require_cutlass()
    name, options = ("cutlass_sm100_nvfp4", ["-DSCALED"]) if is_scaled else ("cutlass_sm100", [])
    return nvcc(name, "cutlass_sm100", BLACKWELL, *CUTLASS_OPTIONS, *WITH_HOST, *options)


def cute_tensor_memory():
    require_cutlass()
    return nvcc("cute_tensor_memory", "cute_tensor_memory", "-ptx", BLACKWELL, *CUTLASS_OPTIONS)


def cute_forms():
    require_cutlass()
    return nvcc("cute", "cute_forms", "-ptx", HOPPER, *CUTLASS_OPTIONS)


def main():
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(job) for job in (cutlass_sm90, cute_forms, cutlass_sm80, triton_peers)]
        jobs += [pool.submit(job) for job in (debug_kernels, library_kernels, triton_extras)]
        jobs += [pool.submit(cuda_kernels, arch) for arch in (80, 90)]
        jobs += [pool.submit(blackwell_peers, *SAMPLE)]
    for job in jobs:
        if not isinstance(job.exception(), SystemExit):
            job.result()


if __name__ == "__main__":
    main()
