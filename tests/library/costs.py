"""Prints the static costs in docs/kernels.md. It needs ptxas and nvdisasm, and no GPU.

python3 tests/library/costs.py build/bin/ptxloom [WORD...]

With words, it measures only the rows whose names hold one of them.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CUBE = "M=4096,N=4096,K=4096"
GEMM = f"{CUBE},lda=4096,ldb=4096,ldc=4096,alpha=1,beta=0"
SKINNY = "M=16,N=1024,K=8192,lda=8192,ldb=8192,ldc=1024,alpha=1,beta=0"
IMAGES = "N=8,H=56,W=56,C=128,K=128,R=3,S=3,stride_h=1,stride_w=1,pad_h=1,pad_w=1,dilation_h=1,dilation_w=1"
PROMPT = (
    "B=1,S=4096,L=4096,H=8,G=8,scale=0.1,causal=1,"
    "q_batch=4194304,q_token=1024,q_head=128,kv_batch=4194304,kv_token=1024,kv_head=128"
)
HEADS = "ROWS=8,H=32,D=128,ROTATED=128,row_pitch=4096,head_pitch=128,theta=10000,position=9"
ROWS = "ROWS=8,N=4096"
LAYER = "N=4096,K=4096"

# Spec, variant, target and arguments.
CASES = [
    *(("gemm", v, "sm_80", GEMM) for v in ("f16_rcr", "f16_rrr", "tf32_rcr", "i8_i32_rcr", "f32_rrr")),
    ("gemm", "e4m3_f16_rcr", "sm_89", GEMM),
    ("gemm", "bf16_rcr", "sm_90a", GEMM),
    ("gemm", "e4m3_bf16_rcr", "sm_90a", GEMM),
    ("gemm_split_k", "f16_rcr", "sm_80", SKINNY),
    ("gemm_bias", "gelu_f16", "sm_80", CUBE),
    ("gemm_residual", "bf16", "sm_90a", CUBE),
    *((f"conv2d_{kind}", "f16_nhwc", "sm_80", IMAGES) for kind in ("fprop", "dgrad", "wgrad")),
    ("conv2d_fprop", "f16_nchw", "sm_80", IMAGES),
    ("attention", "d128_f16", "sm_80", PROMPT),
    ("attention", "d128_f16", "sm_90a", PROMPT),
    ("batched_rmsnorm", "f32", "sm_80", f"{ROWS},eps=1"),
    ("layernorm", "f16", "sm_80", f"{ROWS},eps=1"),
    ("softmax", "f32", "sm_80", ROWS),
    ("argmax", "f32", "sm_80", "ROWS=8,N=131072"),
    ("swiglu", "f16", "sm_80", "N=4096"),
    *(("batched_rope", f"{pairs}_f16", "sm_80", HEADS) for pairs in ("adjacent", "neox")),
    *(("gemv", variant, "sm_80", LAYER) for variant in ("f16", "bf16_f32")),
    *((f"q{bits}_k_gemv{path}", "", "sm_80", LAYER) for bits in (4, 6) for path in ("", "_q8")),
    *(("quantized_gemv", blocks, "sm_80", f"ROWS=1,{LAYER}") for blocks in ("q4_0", "q4_k", "iq4_nl")),
    *(("quantized_gemm", "q4_k", target, f"ROWS=512,{LAYER}") for target in ("sm_80", "sm_90a")),
    *(("w4a16_gemm", "f16", target, CUBE) for target in ("sm_80", "sm_90a")),
]


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def measure(ptxloom: str, stem: str, variant: str, target: str, arguments: str) -> list[object]:
    """The figures of the pass that runs the most instructions."""
    spec = next(ROOT.glob(f"specs/*/{stem}.yaml"))
    options = [str(spec), "--target", target, "--for", arguments]
    options += ["--variant", variant] if variant else []
    entries = json.loads(output(ptxloom, "explain", "--json", *options))["kernels"][0]["entries"]
    entry = max(entries, key=lambda entry: entry["instructions"])
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        print(output(ptxloom, "ptx", *options), file=file, flush=True)
        kernels = json.loads(output(sys.executable, ROOT / "bench/peers/sass_loop.py", file.name))
    code = next(kernel for kernel in kernels if kernel["kernel"] == entry["name"])
    loop = code["hot_loop"]
    wasted = 1 - entry["least_sectors"] / entry["sectors"] if entry["sectors"] else 0
    return [
        f"{loop['instructions']} an iteration" if loop else code["instructions"],
        entry["registers"],
        entry["spill_bytes"],
        f"{entry['bank_conflicts'] / max(entry['wavefronts'], 1):.0%}",
        f"{wasted:.0%}",
    ]


def main(ptxloom: str, *words: str) -> None:
    print("| kernel | target | instructions | registers | bytes spilled | bank conflicts | sectors wasted |")
    print("| --- " * 7 + "|")
    for case in CASES:
        name = f"{case[0]}_{case[1]}".rstrip("_")
        if not words or any(word in name for word in words):
            print(f"| `{name}`", case[2], *measure(ptxloom, *case), sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
