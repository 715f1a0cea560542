"""The machine code of the examples, held to the peers' counts. These are counts, not times."""

import sys
from pathlib import Path

from command import EXAMPLES, CommandTest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench/peers"))
import sass_loop

SHIPPED = EXAMPLES.parents[1] / "specs"
PROMPT = "B=1,H=8,G=8,S=4096,L=4096"


class CostTest(CommandTest):
    def ptx(self, name, dims, *options):
        return self.ptxloom("ptx", EXAMPLES / f"{name}.yaml", "--for", dims, *options).stdout

    def measure(self, name, dims, *options):
        return self.measure_spec(EXAMPLES / f"{name}.yaml", dims, *options)

    def measure_spec(self, spec, dims, *options):
        """The longest of the entries that a launch takes."""
        path = self.folder / "kernel.ptx"
        path.write_text(self.ptxloom("ptx", spec, "--for", dims, *options).stdout)
        kernel = max(sass_loop.measure_ptx(path), key=lambda kernel: kernel["instructions"])
        self.assertEqual(kernel["spill_store_bytes"], 0)
        self.assertEqual(kernel["ptxas_warnings"], [])
        return kernel

    def rescheduled(self, shipped, rows):
        return self.spec(f"kernel: rescheduled\ninclude: [{shipped}.yaml]\nschedules: {rows}\n")

    def main_loop(self, name, dims, *options):
        ptx, cubin = self.folder / "kernel.ptx", self.folder / "kernel.cubin"
        ptx.write_text(self.ptx(name, dims, *options))
        sass_loop.run_tool("ptxas", "-arch", "sm_90a" if "sm_90a" in options else "sm_80", ptx, "-o", cubin)
        function = sass_loop.parse_function(sass_loop.run_tool("nvdisasm", "-c", cubin).stdout)
        return [function.code[index] for index in function.hot_loop()]

    def test_matmul_on_sm_80(self):
        loop = self.measure("matmul", "M=4096,N=4096,K=4096", "--variant", "f16")["hot_loop"]
        self.assertEqual((loop["opcodes"]["HMMA"], loop["opcodes"]["BAR"]), (64, 1))
        self.assertLessEqual(loop["instructions"], 139)

    def test_scans_sorts_and_dropout_are_no_longer_than_tritons(self):
        """Cholesky's limit is twice the count of hand-written CUDA, with two matrices for each warp."""
        for name, dims, threads, most in (
            ("cumsum", "ROWS=4096", 256, 193),
            ("sort", "ROWS=4096", 128, 2017),
            ("top_8", "ROWS=4096", 32, 1172),
            ("plain_dropout", "N=1048576", 128, 228),
            ("cholesky", "B=4096", 128, 696),
        ):
            with self.subTest(name):
                kernel = self.measure_spec(EXAMPLES.parent / "language" / f"{name}.yaml", dims)
                self.assertIn(f".reqntid {threads}\n", (self.folder / "kernel.ptx").read_text())
                self.assertLessEqual(kernel["instructions"], most)

    def test_ragged_sizes_take_the_same_entry(self):
        whole = self.ptx("matmul", "M=4096,N=4096,K=4096", "--variant", "f16")
        self.assertEqual(self.ptx("matmul", "M=1001,N=50257,K=4104", "--variant", "f16"), whole)

    def test_matmul_on_sm_90a(self):
        kernel = self.measure("matmul", "M=4096,N=4096,K=4096", "--variant", "bf16", "--target", "sm_90a")
        self.assertEqual(kernel["hot_loop"]["multiply_adds_per_warp"], 128 * 256 * 64 // 8)
        self.assertLessEqual(kernel["hot_loop"]["instructions"], 48)

    def test_attention_is_no_longer_than_tritons(self):
        for target, tile, most in (("sm_80", 64, 512), ("sm_90a", 128, 504)):
            kernel = self.measure("attention", PROMPT, "--target", target, "--set", f"BN={tile}")
            self.assertLessEqual(kernel["hot_loop"]["instructions"], most)

    def test_attention_works_out_its_weights_while_a_product_runs(self):
        code = self.main_loop("attention", PROMPT, "--target", "sm_90a", "--set", "BN=128")
        first, second = (i for i, line in enumerate(code) if "DEPBAR" in line.modifiers)
        self.assertEqual([code[i].operands for i in (first, second)], ["gsb0, 0x1", "gsb0, 0x0"])
        self.assertGreaterEqual(sum(line.opcode == "MUFU" for line in code[first:second]), 64)

    def test_matmul_keeps_two_groups_of_copies_in_flight(self):
        code = self.main_loop("matmul", "M=4096,N=4096,K=4096", "--variant", "f16")
        self.assertEqual([line.operands for line in code if line.opcode == "DEPBAR"], ["SB0, 0x2"])

    def test_fp8_at_tritons_tile(self):
        spec = self.rescheduled("gemm", "[{warps: 4, stages: 4, fast_fp8: true}]")
        loop = self.measure_spec(spec, "M=4096", "--variant", "e4m3_f16_rcr", "--target", "sm_89")["hot_loop"]
        self.assertEqual(loop["opcodes"]["QMMA"], 64)
        self.assertLessEqual(loop["instructions"], 184)

    def test_convolution_is_within_30_percent_of_matmul(self):
        matmul = self.measure("matmul", "M=4096,N=4096,K=4096", "--variant", "f16")["hot_loop"]
        for channels in (128, 136):
            spec = SHIPPED / "convolution/conv2d_fprop.yaml"
            loop = self.measure_spec(spec, f"K=128,C={channels}", "--variant", "f16_nhwc")["hot_loop"]
            self.assertEqual(loop["opcodes"]["HMMA"], matmul["opcodes"]["HMMA"])
            self.assertLessEqual(loop["instructions"], 1.3 * matmul["instructions"])

    def test_a_row_limits_its_registers(self):
        for most in (48, 64):
            spec = self.rescheduled("layernorm", f"[{{when: N <= 4096, warps: 8, registers: {most}}}, {{}}]")
            kernel = self.measure_spec(spec, "N=4096", "--variant", "f32")
            self.assertIn(kernel["registers"], range(most - 15, most + 1))

    def test_quantized_gemvs(self):
        for name, most_for_each_weight in ("q4_k_gemv_q8", 1.5), ("q6_k_gemv_q8", 2.5):
            loop = self.measure_spec(SHIPPED / f"quantized/{name}.yaml", "N=4096,K=4096")["hot_loop"]
            # A warp's iteration is 8 blocks of 256 weights, in each of 4 rows.
            self.assertGreaterEqual(loop["opcodes"]["IDP"], 256 // 4)
            self.assertLessEqual(loop["instructions"], 256 * most_for_each_weight)

    def test_rmsnorm_reads_its_row_once(self):
        kernel = self.measure("rmsnorm", "ROWS=4096,N=4096", "--variant", "f32")
        self.assertLessEqual(kernel["instructions"], 140)
        # Each of 256 threads has 64 bytes of x and of gamma.
        self.assertEqual(kernel["opcodes"]["LDG"], 8)
