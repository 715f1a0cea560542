"""The table that `./dev gpu` ends with."""

import statistics
from typing import Any

from common import table_text
from workloads import WORKLOADS, Workload

Result = dict[str, Any]
OURS = "ptxloom"
COLUMNS = ("cuBLAS", "cuDNN", "FlashAttention", "CUB", "Triton", "PyTorch", "copy")


def time_text(side: Result | None) -> str:
    """The median, and the gap between the fastest and the slowest round as a share of it."""
    if side is None:
        return ""
    if "error" in side or not side.get("agrees", True):
        return "failed" if "error" in side else "differs"
    if "seconds" not in side:
        return "ran"
    return f"{side['seconds'] * 1e6:.1f} ({(side['slowest'] - side['fastest']) / side['seconds']:.0%})"


def speed_text(workload: Workload, side: Result) -> str:
    operation = workload.operation
    if "seconds" not in side:
        return ""
    if operation.flops > 100 * operation.bytes:
        return f"{operation.flops / side['seconds'] / 1e12:.0f} TFLOP/s"
    return f"{operation.bytes / side['seconds'] / 1e9:.0f} GB/s"


def ratio(workload: Workload, result: Result) -> float | None:
    """Our speed over that of the group's fastest baseline, if both are right and were timed."""
    times = {name: side["seconds"] for name, side in result.get("sides", {}).items() if "seconds" in side}
    baselines = [times[name] for name in workload.group.baselines if name in times]
    return min(baselines) / times[OURS] if baselines and OURS in times and "error" not in result else None


def verdict_text(result: Result) -> str:
    if "error" in result or "skipped" in result:
        return "FAILED" if "error" in result else "skipped"
    return ", ".join(name for name, side in result["sides"].items() if side.get("agrees"))


def device_text(report: Result) -> str:
    device = report["device"]
    text = "{name}, {multiprocessors} SMs, CUDA {cuda}".format(**device)
    if "driver" in device:
        text += ", driver {driver}; at most {max_sm_mhz} MHz, {max_memory_mhz} MHz for memory, {max_watts} W"
    if report["rehearsal"]:
        return f"{text}\nThis is a rehearsal on smaller sizes that take the same code: nothing was timed."
    return f"{text.format(**device)}\nMicroseconds: the median of alternating rounds (and their spread)."


def workload_rows(results: dict[Workload, Result]) -> list[list[str]]:
    rows = [["workload", OURS, "estimate", "speed", "MHz", *COLUMNS, "ratio", "agrees with"]]
    for workload, result in results.items():
        sides, relative = result.get("sides", {}), ratio(workload, result)
        estimate = f"{result['estimate_us']:.1f}" if "estimate_us" in result else ""
        ours = [time_text(sides.get(OURS)), estimate, speed_text(workload, sides.get(OURS, {}))]
        clock, peers = result.get("clocks", {}).get("sm_mhz", ""), [time_text(sides.get(n)) for n in COLUMNS]
        ends = [f"{relative:.2f}" if relative else "", verdict_text(result)]
        rows.append([workload.name, *ours, str(clock), *peers, *ends])
    used = [column for column in zip(*rows) if any(column[1:])]
    return [list(row) for row in zip(*used)]


def group_lines(results: dict[Workload, Result]) -> list[str]:
    lines = []
    for group in dict.fromkeys(workload.group for workload in results):
        members = [ratio(workload, result) for workload, result in results.items() if workload.group == group]
        if ratios := [each for each in members if each]:
            target = f"; the target on an H100 is {group.target}" if group.target else ""
            lines.append(
                f"{group.name}: {statistics.geometric_mean(ratios):.2f} of {' or '.join(group.baselines)}, "
                f"as the geometric mean of {len(ratios)} of {len(members)}{target}"
            )
    return lines


def report_text(report: Result) -> str:
    """What matters most comes last, since a terminal shows the end."""
    results = {each: report["workloads"][each.name] for each in WORKLOADS if each.name in report["workloads"]}
    lines = [*report["notes"], "", device_text(report), "", table_text(workload_rows(results)), ""]
    if "estimates_are_for" in report:
        lines.append(
            f"The estimates are the timing model's microseconds for the {report['estimates_are_for']}."
        )
    lines += group_lines(results)
    for run in report.get("llama_bench", []):
        speed = "it ran" if report["rehearsal"] else f"{run['avg_ts']:.1f} tokens a second"
        lines.append(f"llama-bench, {run['n_prompt']} tokens read and {run['n_gen']} made: {speed}")
    lines += [f"compute-sanitizer's {tool}: {verdict}" for tool, verdict in report["sanitizer"].items()]
    if "tests" in report:
        counts = "{passed} passed, {failed} failed, {skipped} skipped, {unfinished} unfinished"
        lines.append(f"CTest: {counts.format(**report['tests'])}")
    return "\n".join(lines + [f"FAILED: {failure}" for failure in report["failures"]])
