#!/bin/sh
# `./dev gpu`: finds the tools, and leaves the rest to gpu.py. In a bundle, vendor/ has the libraries
# and tools that the machine may lack.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)

fail() {
    echo "./dev gpu: $1" >&2
    exit 1
}

if [ -d "$root/vendor" ]; then
    export PATH="$root/vendor/bin:$PATH" CMAKE_PREFIX_PATH="$root/vendor"
    export PKG_CONFIG_PATH="$root/vendor/lib/pkgconfig"
    export PYTHONPATH="$root/vendor/python${PYTHONPATH:+:$PYTHONPATH}"
    export LD_LIBRARY_PATH="$root/vendor/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi
# The toolkit's libraries stay off the path, where they would displace those that PyTorch brings.
for cuda in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda; do
    [ -z "$cuda" ] || [ ! -d "$cuda/bin" ] || export PATH="$PATH:$cuda/bin"
done
command -v cmake >/dev/null || fail "it needs CMake, which \`./dev bundle\` packs"
python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "it needs Python 3.10 or later"
python3 -c 'import numpy, gguf' 2>/dev/null || fail "it needs NumPy, and gguf, which \`./dev bundle\` packs"

case " $* " in
*" --help "* | *" -h "* | *" --rehearse "*) ;;
*) python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL("libcuda.so.1").cuInit(0))' 2>/dev/null ||
    fail "there is no GPU; --rehearse goes through all but the timing on the emulator" ;;
esac
exec python3 "$root/bench/gpu.py" --build "${PTXLOOM_BUILD_DIR:-$root/build}" "$@"
