"""`ptxloom test` must fail what is wrong, pass what is right, and say which was which."""

import json

import numpy as np
from command import EXAMPLES, CommandTest

ROW_SUMS = """
kernel: row_sums
tiles: {WIDTH: 128}
params:
  x: in f32[R, N]
  y: out f32[R]
  R, N: dim
grid: {r: R}
body:
  - y[r] = sum[i in N by WIDTH](x[r, i])
"""


def with_reference(expression):
    return ROW_SUMS + f"reference:\n  grid: {{r: R}}\n  body:\n    - y[r] = {expression}\n"


def kernel(params, grid, body, reference=None, case="M: 3, N: 300"):
    """A spec with the dims M and N. A reference is a grid and a body."""

    def statements(lines, indent):
        return "".join(f"{indent}- {line}\n" for line in lines.split("; "))

    text = "kernel: k\nparams:\n" + "".join(f"  {line}\n" for line in params.split("; "))
    text += f"  M, N: dim\ngrid: {{{grid}}}\nbody:\n{statements(body, '  ')}"
    if reference:
        text += f"reference:\n  grid: {{{reference[0]}}}\n  body:\n{statements(reference[1], '    ')}"
    return text + (f"tests:\n  - {{{case}}}\n" if case else "")


def loop(header, statement):
    return f'{{for: "{header}", do: ["{statement}"]}}'


MATRICES = "x: in f32[M, N]; y: out f32[M, N]"


def by_rows(body, reference, *case):
    """Each is a statement that sets t, and then the value of y[m, i]."""
    texts = [f"{first}; " + loop("i in N by 128", f"y[m, i] = {value}") for first, value in (body, reference)]
    return kernel(MATRICES, "m: M", texts[0], ("m: M", texts[1]), *case)


def by_elements(value, reference, *case):
    grid = "n: N by 64, m: M"
    return kernel(MATRICES, grid, f"y[m, n] = {value}", reference and (grid, f"y[m, n] = {reference}"), *case)


class VerdictTest(CommandTest):
    def cases(self, spec, *options, status=0):
        report = json.loads(self.ptxloom("test", spec, "--json", *options, status=status).stdout)
        self.assertEqual(report["ok"], status == 0)
        return report["kernels"][0]["cases"]

    def passes(self, text, *options):
        return self.cases(self.spec(text), *options)

    def failure(self, text):
        return self.cases(self.spec(text), "--written", status=1)[0]["message"]

    def failed(self, text):
        """Why each case that fails was added."""
        return {case["added"] for case in self.cases(self.spec(text), status=1) if case["result"] == "failed"}


class Verdicts(VerdictTest):
    def test_one_dropped_term_among_thousands(self):
        tests = "tests:\n  - {R: 4, N: 4000}\n"
        self.cases(self.spec(with_reference("sum[i in N](x[r, i])") + tests))
        spec = self.spec(with_reference("sum[i in N - 1](x[r, i])") + tests)
        message = self.ptxloom("test", spec, "--written", status=1).stderr
        self.assertRegex(
            message, r"spec.yaml:16:5: error: row_sums case 1 \(R=4, N=4000.*y\[0\] is .*`reference`"
        )

    def test_a_mask_that_is_off_by_one(self):
        text = (EXAMPLES / "attention.yaml").read_text().replace("n < visible(m)", "n <= visible(m)")
        self.assertIn("`reference` gives", self.cases(self.spec(text), "--written", status=1)[0]["message"])

    def test_a_mistake_that_only_an_added_case_shows(self):
        text = with_reference("sum[i in min(N, 128)](x[r, i])") + "tests:\n  - {R: 2, N: 100}\n"
        results = {case["arguments"]: case["result"] for case in self.cases(self.spec(text), status=1)}
        self.assertEqual([results["R=2, N=127"], results["R=2, N=129"]], ["passed", "failed"])

    def test_a_result_that_depends_on_a_tile(self):
        spec = self.spec(ROW_SUMS.replace("i in N by", "i in min(N, WIDTH) by") + "schedules: [{}]\n")
        failed = {case["added"] for case in self.cases(spec, status=1) if case["result"] == "failed"}
        self.assertEqual(failed, {"other tile sizes"})

    def test_expect_and_tolerance(self):
        case = ROW_SUMS + "tests:\n  - {R: 1, N: 2, x: [[0.1, 0.2]], expect: {y: [%s]}%s}\n"
        self.cases(self.spec(case % ("0.3", "")), "--written")
        message = self.cases(self.spec(case % ("0.3001", "")), "--written", status=1)[0]["message"]
        self.assertIn("`expect` gives 0.3001", message)
        self.cases(self.spec(case % ("0.3001", ", tolerance: 1e-3")), "--written")
        self.cases(self.spec(case % ("0.302", ", tolerance: 1e-3")), "--written", status=1)

    def test_tensors_from_files(self):
        x = self.uniform(3, 500)
        self.operands(x=x, y=x.sum(axis=1, dtype=np.float32))
        case = ROW_SUMS + "tests:\n  - {R: 3, N: %d, x: x.npy, expect: {y: y.npy}}\n"
        kept = {"R=3, N=500", "R=3, N=0"}  # a file fixes its tensor's shape, unless that is empty
        self.assertEqual({case["arguments"] for case in self.cases(self.spec(case % 500))}, kept)
        message = self.cases(self.spec(case % 400), "--written", status=1)[0]["message"]
        self.assertRegex(message, r"x.npy holds float32\[3, 500\].*needs float32\[3, 400\]")

    def test_a_spec_without_cases_gets_some_that_it_accepts(self):
        cases = self.cases(self.spec(ROW_SUMS + "require:\n  - N % 96 == 0 and R > 4\n"))
        self.assertLessEqual({"R=5, N=0", "R=5, N=96"}, {case["arguments"] for case in cases})
        self.assertIn("unaligned pointers", {case["added"] for case in cases})
        message = self.ptxloom("test", self.spec(ROW_SUMS + "require: [N * N == 2]\n"), status=1).stderr
        self.assertIn("no small dims", message)

    def test_every_schedule_is_reached(self):
        rows = "schedules:\n  - {when: N == 777}\n  - {when: R > N and N > 9}\n  - {warps: 1}\n"
        codes = {case["code"].split(",")[0] for case in self.cases(self.spec(ROW_SUMS + rows))}
        self.assertEqual(codes, {"schedule 1", "schedule 2", "schedule 3"})

    def test_a_sample_gives_each_added_case_to_one_variant(self):
        text = ROW_SUMS.replace("in f32", "in T") + "define: {T: f32}\ntests: [{R: 2, N: 300}]\n"
        spec = self.spec(text + "variants: {a: {T: f32}, b: {T: f32}, c: {T: f32}}\n")
        whole = self.cases(spec)
        kernels = json.loads(self.ptxloom("test", spec, "--json", "--sample").stdout)["kernels"]
        self.assertEqual([kernel["cases"][0] for kernel in kernels], [whole[0]] * 3)
        self.assertCountEqual([case for kernel in kernels for case in kernel["cases"][1:]], whole[1:])

    def test_each_optional_tensor_is_left_out_and_each_device_is_tried(self):
        params = "a, b: in f32[N] optional; y: out f32[M, N]"
        body = loop("m in sm * M / SMS..(sm + 1) * M / SMS", "y[m, n] = a[n] + b[n]")
        added = [case["added"] for case in self.passes(kernel(params, "n: N by 32, sm: SMS", body))]
        self.assertLessEqual({"a null a", "a null b"}, set(added))
        self.assertGreaterEqual(added.count("another number of multiprocessors"), 2)

    def test_a_dropped_store_is_a_warning(self):
        tests = "tests:\n  - {R: 3, N: 5}\n"
        message = self.ptxloom("test", self.spec(ROW_SUMS.replace("y[r] =", "y[r + 1] =") + tests)).stderr
        self.assertRegex(message, r"spec.yaml:10:5: warning: .* y\[3\], which is out of range")
        self.assertEqual(self.ptxloom("test", self.spec(ROW_SUMS + tests)).stderr, "")

    def test_a_sum_of_whole_numbers_may_start_from_a_fraction(self):
        params = "a, b: in f16[M, N]; c: out f32[M, M]"
        dot = "sum[k in N by 32](f16(round(a[m, k] * 100)) * f16(round(b[n, k] * 100)))"
        for value in f"t[m, n] + {dot}", f"t[m, n] - 2 * {dot}":
            body = f"t[m, n] = 0.001; c[m, n] = {value}"
            text = kernel(params, "m: M by 32, n: M by 32", body, case="M: 17, N: 512")
            self.passes(text, "--written", "--target", "sm_80")

    def test_the_worst_error_is_printed(self):
        case = "M: 1, N: 2, x: [[1.00048828125, 2]]"  # halfway between two values of f16
        text = by_elements("f16(x[m, n])", "x[m, n]", case)
        result = self.passes(text, "--written")[0]
        self.assertAlmostEqual(result["worst_absolute_error"], 2**-11)
        self.assertAlmostEqual(result["worst_error"], 2**-12)
        self.assertEqual((result["worst_tensor"], result["worst_against"]), ("y", "`reference`"))
        line = self.ptxloom("test", "spec.yaml", "--written").stdout
        self.assertRegex(line, r"worst error 0.00024 .* y .*0.000488 from `reference`.* case 1")


class NarrowTypes(VerdictTest):
    def running_sum(self, kind, case, output="f32"):
        body = f"t = {kind}(0); " + loop("j in N", f"t = {kind}(t + abs(x[m, j]))") + f"; y[m] = {output}(t)"
        reference = "m: M", f"y[m] = {output}(sum[j in N](abs(x[m, j])))"
        return kernel(f"x: in f32[M, N]; y: out {output}[M]", "m: M", body, reference, case)

    def test_one_rounding_is_forgiven(self):
        for kind in "f16", "bf16", "e4m3", "tf32":
            self.passes(by_elements(f"2 * {kind}(x[m, n])", "2 * x[m, n]"))

    def test_rounded_factors_are_forgiven_though_their_sum_cancels(self):
        params, dot = "a, b: in f32[M, N]; y: out f32[M]", "y[m] = sum[k in N by 64](%s(a[m, k]) * b[m, k])"
        text = kernel(params, "m: M", dot % "f16", ("m: M", dot % "f32"), "M: 1, N: 300")
        self.passes(text)
        for seed in range(1, 12):
            self.passes(text, "--written", "--seed", seed)

    def test_error_that_builds_up_is_not(self):
        for kind, output in ("bf16", "f32"), ("f16", "f32"), ("bf16", "i32"):
            self.assertIn("one rounding", self.failure(self.running_sum(kind, "M: 3, N: 4000", output)))
        self.passes(self.running_sum("f16", "M: 3, N: 4000, tolerance: 0.2"))

    def test_nor_is_it_through_memory_or_atomics(self):
        params = "x: in f32[M, N]; y: inout bf16[N]"
        reference = "n: N by 64", "y[n] += sum[m in M](abs(x[m, n]))"
        serial = "n: N by 64", loop("m in M", "y[n] += abs(x[m, n])")
        for grid, body in serial, ("n: N by 64, m: M", "atomic y[n] += abs(x[m, n])"):
            self.assertIn("one rounding", self.failure(kernel(params, grid, body, reference, "M: 900, N: 8")))

    def test_nor_is_overflow_saturation_underflow_or_cancellation(self):
        for value, reach in (
            ("f16(x[m, n])", 1e5),
            ("e4m3(x[m, n])", 600),
            ("f16(x[m, n])", 1e-6),
            ("f16(x[m, n] + 100) - 100", 1),
        ):
            text = by_elements(value, "x[m, n]", f'M: 3, N: 300, x: "random(0, {reach})"')
            self.assertIn("`reference` gives", self.failure(text))


class UnusualData(VerdictTest):
    SQUARES = "t = sum[j in N by 128](%s(x[m, j] * x[m, j])) / N"

    def test_a_softmax_needs_its_maximum(self):
        shifted = (
            "peak = max[j in N](x[m, j]); t = sum[j in N](exp(x[m, j] - peak))",
            "exp(x[m, i] - peak) / t",
        )
        bare = "t = sum[j in N by 128](exp(x[m, j]))", "exp(x[m, i]) / t"
        self.assertIn("large values in x", self.failed(by_rows(bare, shifted)))
        self.passes(by_rows(shifted, bare))
        from_zero = shifted[0].replace("peak = max[j in N](x[m, j])", "peak = max[j in N](max(x[m, j], 0))")
        self.assertIn("values far from 0 in x", self.failed(by_rows((from_zero, shifted[1]), shifted)))

    def test_squares_overflow_and_underflow_f16(self):
        value = "x[m, i] * rsqrt(t + 1e-12)"
        failed = self.failed(by_rows((self.SQUARES % "f16", value), (self.SQUARES % "f32", value)))
        self.assertLessEqual({"large values in x", "tiny values in x"}, failed)
        self.assertNotIn(None, failed)

    def test_a_norm_needs_its_epsilon(self):
        bare, guarded = ((self.SQUARES % "f32", f"x[m, i] * rsqrt(t{eps})") for eps in ("", " + 1e-30"))
        self.assertEqual(self.failed(by_rows(bare, guarded)), {"zeros"})
        self.passes(by_rows(guarded, bare))

    def test_a_variance_must_not_cancel(self):
        mean = "mean = sum[j in N by 128](x[m, j]) / N; "
        value = "(x[m, i] - mean) * rsqrt(t + 1e-5)"
        one = mean + "t = max(sum[j in N by 128](x[m, j] * x[m, j]) / N - mean * mean, 0)", value
        two = mean + "t = sum[j in N by 128]((x[m, j] - mean) * (x[m, j] - mean)) / N", value
        self.assertEqual(self.failed(by_rows(one, two)), {"values far from 0 in x"})
        self.passes(by_rows(two, one))
        self.passes(by_rows(one, two, 'M: 3, N: 300, x: "random(-1, 1)"'))

    def test_an_output_that_is_all_but_zero_may_cancel(self):
        self.passes(by_elements("1 - 1 / (1 + exp(x[m, n] / 23))", "1 / (1 + exp(-x[m, n] / 23))"))

    def test_a_range_may_be_empty(self):
        ends = "high = max[j in N by 128](x[m, j]); low = min[j in N by 128](x[m, j])"
        value = "x[m, i] / (high - low)"
        text = by_rows((ends, value), (ends, f"where(high == low, 0, {value})"))
        self.assertIn("constant values", self.failed(text + "require: [N >= 2]\n"))

    def test_a_given_range_is_kept(self):
        self.passes(by_elements("log(exp(x[m, n]))", "x[m, n]", 'M: 3, N: 9, x: "random(1, 2)"'))


class EmptyVerdicts(VerdictTest):
    def test_one_output_that_is_all_nan(self):
        body = "y[m, n] = x[m, n]; z[m, n] = sqrt(x[m, n] - 5)"
        spec = self.spec(kernel(f"{MATRICES}; z: out f32[M, N]", "n: N by 64, m: M", body))
        self.assertIn("stored to `z` is NaN", self.ptxloom("test", spec, "--written").stderr)

    def test_outputs_that_are_all_nan(self):
        self.assertIn("every output is NaN", self.failure(by_elements("sqrt(x[m, n] - 5)", None)))
        self.assertTrue(self.failed(by_elements("sqrt(x[m, n] - 5)", None, None)))
        self.passes(by_elements("sqrt(x[m, n] - 5)", None, "M: 1, N: 1, expect: {y: [[nan]]}"))
        self.passes(by_elements("sqrt(x[m, n])", None))

    def test_loads_that_are_nearly_all_outside(self):
        self.assertIn("891 of the 900 loads from `x", self.failure(by_elements("x[n, m]", None)))
        params = "x, z: in f32[M, N]; y: out f32[M, N]"
        text = kernel(params, "n: N by 64, m: M", "y[m, n] = z[m, n] + x[n, m]")
        self.assertIn("loads from `x", self.failure(text))
        zeros = [[0] * 40]
        self.passes(by_elements("x[m, n + 40]", None, f"M: 1, N: 40, expect: {{y: {zeros}}}"), "--written")

    def test_a_short_tensor_that_is_read_whole(self):
        params = "x: in f32[M]; z: in f32[N]; y: out f32[M + N]"
        self.passes(kernel(params, "i: M + N by 64", "y[i] = where(i < M, x[i], z[i - M])"))


class Races(VerdictTest):
    SCATTER = "g: in f32[M]; id: in i32[M]; w: inout f32[N]"
    APART = 'M: 2, N: 9000, id: "random(0, 9000)"'

    def test_a_scatter_add_needs_atomic(self):
        add = "w[id[m]] += g[m] if id[m] >= 0 and id[m] < N"
        failed = self.failed(kernel(self.SCATTER, "m: M", add, case=self.APART))
        self.assertIn("equal indices", failed)
        self.assertNotIn(None, failed)
        self.passes(kernel(self.SCATTER, "m: M", f"atomic {add}", case=self.APART))

    def test_positions_of_one_block_race_too(self):
        def scatter(statement):
            return kernel(self.SCATTER, "one: 1", loop("m in M by 32", statement), case="M: 40, N: 5")

        for update in "+= g[m]", "+= 1", "= max(g[m], w[id[m]])":
            self.assertIn("race between threads", self.failure(scatter(f"w[id[m]] {update}")))
        for statement in "atomic w[id[m]] += 1", "w[id[m]] = max(w[id[m]], 0)":
            self.passes(scatter(statement))

    def test_one_of_several_plain_stores_wins(self):
        store = "w[id[m]] = g[m] if id[m] >= 0 and id[m] < N"
        backwards = "one: 1", loop("j in M", store.replace("[m]", "[M - 1 - j]"))
        for reference in backwards, ("one: 1", loop("m in M", store)):
            self.passes(kernel(self.SCATTER, "m: M", store, reference, "M: 40, N: 5"))

    def test_a_stencil_in_place(self):
        for neighbour in "n + 1", "n - 1":
            text = kernel("y: inout f32[M, N]", "n: N by 64, m: M", f"y[m, n] += y[m, {neighbour}]")
            self.assertRegex(
                self.failure(text), r"the spec has a race between blocks: one reads y\[0, 6[34]\]"
            )
        text = kernel(f"{MATRICES} aliases x", "n: N by 64, m: M", "y[m, n] = x[m, n + 1]")
        self.assertEqual(self.failed(text), {"in place"})

    def test_scratch_from_another_block(self):
        text = kernel(MATRICES, "n: N by 64, m: M", "s[m, n] = x[m, n]; y[m, n] = s[m + 1, n]")
        self.assertIn("one reads s[1, 0]", self.failure(text + "scratch:\n  s: f32[M, N]\n"))

    def test_a_store_beside_atomic_additions(self):
        body = "y[0] = 0 if m == 1; atomic y[0] += x[m]"
        self.assertIn("atomically", self.failure(kernel("x: in f32[M]; y: inout f32[N]", "m: M", body)))

    def test_a_load_that_is_masked_off(self):
        self.passes(
            kernel(
                "y: inout f32[M * N]", "n: 64 by 64, m: M", "y[m * N + n] += 1 if n < N", case="M: 3, N: 9"
            )
        )
