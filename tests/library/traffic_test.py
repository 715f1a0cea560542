"""Holds the shipped specs' schedules to their limits on memory traffic, as `explain` counts it.

A fast entry wastes at most 5% of its global sectors, and has no bank conflicts, unless it is listed. The
sizes are small, and pitches are multiples of 32 bytes, except for the quantized weights.
"""

import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

SPECS = Path(__file__).resolve().parents[2] / "specs"
MOST_WASTE = 0.05
# The specs that waste more, at the sizes below.
WASTEFUL = {
    "compact": 0.06,  # a warp's run of kept elements starts anywhere
    "radix_sort": 0.70,  # it scatters
    "expert_route": 0.75,  # it reads each chosen logit again, alone
    "quantized_gemm": 0.25,  # each field of a block is a load of its own
    "microscaled_gemm_atoms": 0.10,
    "rmsnorm_backward": 0.26,  # a thread stores its eight partial sums as two vectors, once for all its rows
    "layernorm_backward": 0.34,
}
# Its data choose the banks.
CONFLICTING = {"histogram"}


def products(*sizes, more=""):
    return [f"M={m},N={n},K={k}{more}" for m, n, k in sizes]


def gemms(*sizes):
    return [
        f"M={m},N={n},K={k},lda={max(m, k)},ldb={max(n, k)},ldc={max(m, n)},alpha=1,beta=1"
        for m, n, k in sizes
    ]


def images(channels, filters, taps=3, stride=1):
    return (
        f"N=2,H=16,W=16,C={channels},K={filters},R={taps},S={taps},stride_h={stride},"
        f"stride_w={stride},pad_h={taps // 2},pad_w={taps // 2},dilation_h=1,dilation_w=1"
    )


STEPS = "a_step=32768,b_step=32768,c_step=32768"
LAYERS = (16, 64, 128), (64, 64, 128), (1152, 256, 128)
BATCHES = products((64, 64, 64), (128, 128, 64), (128, 256, 64), more=f",BATCH=1,{STEPS}")
GROUPS = (64, 128, 128), (256, 128, 128), (256, 256, 128)
LENGTHS = [f"N={n}" for n in (1024, 4096, 8192, 32768)]
HEADS = "H=32,D=128,ROTATED=128,head_pitch=128"
WEIGHTS = ["N=16,K=4096", "N=16,K=11008", "N=15,K=11008"]
QUANTIZED = [f"q{bits}_k_gemv{path}" for bits in (4, 6) for path in ("", "_q8")]

# The specs, and launches that between them reach each of their schedules on one target or the other.
LAUNCHES = {
    "gemm": gemms(*LAYERS),
    "gemm_split_k": gemms((16, 128, 1024), (64, 128, 1024)),
    "gemm_naive gemm_tiled gemm_tensor_core gemm_wmma_fp16": products((128, 128, 64)),
    "gemm_bias gemm_combination gemm_quantize gemm_residual": products(*LAYERS),
    "gemm_row_reduce gemm_column_reduce": products(*LAYERS),
    "batched_gemm": BATCHES,
    "batched_4d_gemm": [f"{batch},HEADS=1" for batch in BATCHES],
    "grouped_gemm": ["G=1,MAX_M=64,MAX_N=64,A_SIZE=8192,B_SIZE=8192,C_SIZE=4096"],
    "grouped_gemm_uniform grouped_gemm_ragged": products(*GROUPS, more=",G=1"),
    "conv2d_fprop": [images(64, 64, stride=2), images(32, 256, taps=1), images(32, 128), images(48, 128)],
    "conv2d_dgrad": [images(128, 32), images(64, 32, stride=2)],
    "conv2d_wgrad": [images(128, 128), images(64, 64, stride=2)],
    "attention": [
        "B=1,S=256,L=256,H=1,G=1,causal=1,"
        "q_batch=32768,q_token=128,q_head=128,kv_batch=32768,kv_token=128,kv_head=128"
    ],
    "attention_decode": ["B=1,L=512,H=8,G=2,q_batch=1024"],
    "rmsnorm": LENGTHS,
    "batched_rmsnorm layernorm softmax": [f"{length},ROWS=2" for length in LENGTHS],
    "residual_add swiglu": ["N=4096"],
    "batched_residual_add batched_swiglu": ["N=4096,ROWS=2"],
    "argmax": ["N=131072,ROWS=2"],
    "rope rope_indirect": [HEADS],
    "batched_rope batched_rope_indirect": [f"{HEADS},ROWS=2,row_pitch=4096"],
    "embedding": ["ROWS=2,VOCABULARY=64,N=4096"],
    "kv_scatter kv_scatter_indirect": ["B=1,S=2,H=8,L=16,D=128,pitch=1024"],
    "gemv": ["N=64,K=4096"],
    " ".join(QUANTIZED): WEIGHTS,
    " ".join(f"batched_{name}" for name in QUANTIZED): [
        f"{WEIGHTS[0]},ROWS=1",
        *(f"{w},ROWS=4" for w in WEIGHTS),
    ],
}

RAGGED = "B=1,TOKENS=128,MOST_QUERIES=128,H=1,G=1,WINDOW=0,q_token=128,scale=1,cap=0,causal=1"
PAGED = "PAGES=16,MOST_PAGES=16,k_scale=1,v_scale=1"
MASKED = (
    "B=1,L=256,H=4,G=1,q_batch=0,q_token=512,q_head=128,k_batch=0,k_token=128,k_head=0,"
    "v_batch=0,v_token=128,v_head=0,mask_batch=0,mask_token=256,scale=1,cap=0"
)
STRIDED = [f"B=1,ROWS=8,N={n},x_batch=0,x_row={n},y_batch={8 * n},y_row={n}" for n in (128, 1024, 4096, 8192)]
EXPERTS = "TOP=2,E=2,N=128,K=128"

# Specs whose variants differ little in their traffic: the one that stands for them all, and its launches.
SAMPLED = {
    "attention_varlen": ("d128_bf16", [f"{RAGGED},KEY_TOKENS=256,kv_token=128"]),
    "attention_backward": ("d128_bf16", [f"{RAGGED},KEY_TOKENS=256,MOST_KEYS=256,kv_token=128"]),
    "attention_paged": ("d128_bf16", [f"{RAGGED},{PAGED}"]),
    "attention_paged_decode": ("d128_bf16", [f"B=1,H=8,G=1,WINDOW=0,q_token=1024,scale=1,cap=0,{PAGED}"]),
    "attention_masked": ("d128_bf16", [f"{MASKED},S=4", f"{MASKED},S=32"]),
    "attention_mla_decode": ("bf16", ["B=1,PAGES=4,MOST_PAGES=4,H=16,scale=1"]),
    "paged_kv_scatter": ("bf16", ["TOKENS=2,SLOTS=16,N=1024,pitch=1024"]),
    "rope_scaled": ("neox_bf16", [f"{HEADS},ROWS=2,row_pitch=4096,x_row=4096,x_head=128"]),
    "quantized_gemv": ("q4_k", ["ROWS=1,N=16,K=4096", "ROWS=4,N=16,K=4096"]),
    "quantized_gemm": ("q4_k", ["ROWS=256,N=128,K=512"]),
    "w4a16_gemm": ("f16", products((16, 128, 1024))),
    "block_scaled_gemm": ("e4m3_bf16", products((64, 128, 256), (128, 128, 256))),
    "microscale microscale_atoms": ("mxfp4", ["M=2,K=4096"]),
    "microscaled_gemm microscaled_gemm_atoms": ("mxfp4", products((128, 128, 256))),
    "add_rmsnorm rmsnorm_backward layernorm_backward": ("bf16", [f"{n},ROWS=2" for n in LENGTHS[:3]]),
    "strided_rmsnorm strided_layernorm": ("bf16", STRIDED),
    "cross_entropy": ("bf16", ["ROWS=2,N=1024", "ROWS=2,N=32768"]),
    "swiglu_backward": ("bf16", ["N=4096"]),
    "activation_backward": ("silu_bf16", ["N=4096"]),
    "adamw": ("bf16", ["N=4096,step=1,beta1=0.5,beta2=0.5"]),
    "dropout": ("bf16", ["N=4096,p=0.5"]),
    "embedding_backward": ("bf16", ["ROWS=2,VOCABULARY=64,N=4096"]),
    "expert_route": ("f32", [f"TOKENS=32,E={experts},TOP=8" for experts in (32, 128, 256)]),
    "expert_sort": (None, ["TOKENS=512,TOP=8,E=8,pitch=8"]),
    "expert_gate_up": ("bf16", [f"TOKENS=128,{EXPERTS}"]),
    "expert_combine": ("bf16", ["TOKENS=2,TOP=2,N=4096"]),
    "sample": ("f32", ["ROWS=1,V=16384"]),
    "reduce": ("sum_f32", ["N=16384"]),
    "prefix_sum compact radix_sort": ("i32", ["N=16384"]),
    "histogram": ("u8", ["N=16384,BINS=256,low=0,width=1"]),
    "transpose": ("bf16", ["B=1,M=128,N=128"]),
    "conv2d_grouped": ("f16_nhwc", [images(64, 64) + ",G=2", images(128, 128) + ",G=2"]),
    "conv2d_depthwise": ("f16_nhwc", [images(64, 64).replace("K=64,", "")]),
}
VARIANTS = {stem: variant for stems, (variant, _) in SAMPLED.items() for stem in stems.split()}
LAUNCHES |= {stems: launches for stems, (_, launches) in SAMPLED.items()}
STARTS = {"starts": (4, (2,), [0, 128])}
KEY_STARTS = {"key_starts": (4, (2,), [0, 256])}
LENGTH = {"lengths": (4, (1,), [256])}

# The integers that steer a kernel: their bytes, shape and values.
DATA = {
    "attention_decode": {"positions": (4, (1,), [511])},
    "grouped_gemm": {"sizes": (4, (1, 3), [64, 64, 128]), "offsets": (8, (1, 3), [0, 0, 0])},
    "kv_scatter_indirect": {"positions": (4, (1,), [3])},
    "grouped_gemm_ragged": {"ends": (4, (1,), [256])},
    "attention_varlen": STARTS | KEY_STARTS,
    "attention_backward": STARTS | KEY_STARTS,
    "attention_paged": STARTS | LENGTH,
    "attention_paged_decode": LENGTH,
    "attention_mla_decode": LENGTH,
    "expert_gate_up": {"ends": (4, (2,), [128, 256])},
}


def write_npy(path, size, shape, values):
    header = repr({"descr": f"<i{size}", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    data = b"".join(value.to_bytes(size, "little") for value in values)
    path.write_bytes(b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data)


def explain(stem, target, arguments):
    """With no PATH there is no ptxas, which would take most of the time."""
    command = [os.environ["PTXLOOM"], "explain", "--json", next(SPECS.glob(f"*/{stem}.yaml"))]
    command += ["--target", target, "--for", arguments]
    command += ["--variant", VARIANTS[stem]] if VARIANTS.get(stem) else []
    with tempfile.TemporaryDirectory() as folder:
        for name, array in DATA.get(stem, {}).items():
            write_npy(Path(folder, f"{name}.npy"), *array)
            command += ["--data", f"{name}={folder}/{name}.npy"]
        environment = os.environ | {"PATH": folder}
        done = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True)
    return json.loads(done.stdout)["kernels"]


class Traffic(unittest.TestCase):
    def test_every_spec_is_listed(self):
        shipped = [path.stem for path in SPECS.glob("*/*.yaml") if path.parent.name != "parts"]
        self.assertCountEqual(" ".join(LAUNCHES).split(), shipped)

    def check(self, stem, target, arguments):
        most = WASTEFUL.get(stem, MOST_WASTE)
        for kernel in explain(stem, target, arguments):
            for entry in kernel["entries"]:
                with self.subTest(entry["name"], target=target, arguments=arguments):
                    self.assertFalse(kernel["general"])
                    self.assertGreater(entry["sectors"], 0)
                    self.assertLessEqual(1 - entry["least_sectors"] / entry["sectors"], most)
                    self.assertEqual(0 if stem in CONFLICTING else entry["bank_conflicts"], 0)

    def check_target(self, target):
        for stems, launches in LAUNCHES.items():
            for stem in stems.split():
                for arguments in launches:
                    self.check(stem, target, arguments)

    def test_sm_80(self):
        self.check_target("sm_80")

    def test_sm_90a(self):
        self.check_target("sm_90a")
