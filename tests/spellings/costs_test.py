"""However a kernel is spelt, its main loop has the same machine code, near enough."""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = os.environ["TARGET"]
MECHANISMS = {
    "mma": r"\bmma\.sync",
    "wgmma": r"wgmma\.mma_async",
    "TMA": r"cp\.async\.bulk\.tensor",
    "overlap": r"wgmma\.wait_group\.sync\.aligned [1-9]",
}


@dataclass
class Cost:
    instructions: int
    tensor_instructions: int
    spill_bytes: int
    mechanisms: set[str]


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@functools.cache
def cost(name, old="", new="", options=()):
    text = (HERE / f"{name}.yaml").read_text()
    assert old in text
    dims = "M=4096,N=4096,K=4096" if name.startswith("gemm") else "B=2,S=4096,H=8"
    dims += ",W=256" if "W: dim" in text else ""
    with tempfile.TemporaryDirectory() as folder:
        spec, module = Path(folder, "spec.yaml"), Path(folder, "module.ptx")
        spec.write_text(text.replace(old, new))
        ptx = output(os.environ["PTXLOOM"], "ptx", spec, "--target", TARGET, "--for", dims, *options)
        module.write_text(ptx)
        (kernel,) = json.loads(output(sys.executable, HERE / "../../bench/peers/sass_loop.py", module))
    assert not kernel["ptxas_warnings"], kernel["ptxas_warnings"]
    loop = kernel["hot_loop"]
    return Cost(
        loop["instructions"],
        sum(count for opcode, count in loop["opcodes"].items() if "MMA" in opcode),
        kernel["spill_store_bytes"],
        {word for word, pattern in MECHANISMS.items() if re.search(pattern, ptx)},
    )


class SpellingTest(unittest.TestCase):
    def assert_costs_the_same(self, other, base):
        self.assertEqual(other.mechanisms, base.mechanisms)
        self.assertEqual(other.tensor_instructions, base.tensor_instructions)
        self.assertEqual(other.spill_bytes, 0)
        self.assertLessEqual(other.instructions, 1.05 * base.instructions)

    def test_the_bases_use_all_that_the_target_has(self):
        expected = {"wgmma", "TMA", "overlap"} if TARGET == "sm_90a" else {"mma"}
        self.assertEqual(cost("gemm").mechanisms, expected)
        self.assertEqual(cost("attention").mechanisms, expected)

    def test_gemm(self):
        for name in ("alpha_inside", "flat_a", "guarded", "minus_equals", "named_partial", "neg_a"):
            with self.subTest(name):
                self.assert_costs_the_same(cost(f"gemm_{name}"), cost("gemm"))

    def test_attention(self):
        for name in ("block_sparse_if", "mask_flipped", "named_pv", "paged_kv", "sliding", "swap_total_acc"):
            with self.subTest(name):
                self.assert_costs_the_same(cost(f"attention_{name}"), cost("attention"))

    def test_mixed_types_cost_what_a_cast_does(self):
        self.assert_costs_the_same(cost("gemm_w8a16"), cost("gemm_w8a16", "b[n, k]", "f16(b[n, k])"))

    def test_two_products_cost_two_products(self):
        one, two = cost("gemm", options=("--set", "BN=128")), cost("gemm_two_products")
        self.assertEqual(two.mechanisms, one.mechanisms)
        self.assertEqual(two.tensor_instructions, 2 * one.tensor_instructions)
        self.assertEqual(two.spill_bytes, 0)
        self.assertLessEqual(two.instructions, 2 * one.instructions)

    @unittest.skipUnless(TARGET == "sm_90a", "it needs wgmma")
    def test_an_fp8_cache_keeps_both_products_on_wgmma(self):
        narrow, base = cost("attention_e4m3_kv"), cost("attention")
        self.assertEqual(narrow.mechanisms, base.mechanisms)
        self.assertEqual(narrow.tensor_instructions, base.tensor_instructions)
        self.assertEqual(narrow.spill_bytes, 0)
