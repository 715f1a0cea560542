"""Runs the cases of llama.cpp's test-backend-ops that the back end claims, and counts them for each op.

GGML_BACKEND_PATH must name the back end, and PTXLOOM_DRIVER the emulator.
"""

import argparse
import csv
import math
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

BATCH = 100


def claimed_cases(program):
    """With no device memory, each fails at once and is listed. The `support` mode misses fused ops."""
    environment = os.environ | {"PTXLOOM_EMULATOR_MEMORY": "1"}
    done = subprocess.run([program, "-b", "ptxloom0"], env=environment, capture_output=True, text=True)
    cases = re.findall(r"^  (\w+\(.*\))$", done.stdout.partition("Failing tests:")[2], re.MULTILINE)
    assert cases, done.stdout[-2000:] + done.stderr[-2000:]
    return list(dict.fromkeys(cases))


def op_of(case):
    return case.partition("(")[0]


def size_of(case):
    """Roughly, in millions: its elements, and a fiftieth of its products."""
    lists = re.findall(r"(\w+)=(\[[\d,]+\]|\d+(?=[,)]))", case)
    sizes = defaultdict(
        lambda: 1, {name: math.prod(map(int, re.findall(r"\d+", text))) for name, text in lists}
    )

    def product(names):
        return math.prod(sizes[name] for name in names.split())

    if "hsk" in sizes:
        return 2 * product("hsk nh kv") * (1 + product("nr23 nb") / 50) / 1e6
    shapes = [size for name, size in sizes.items() if name.startswith("ne")]
    weights, outputs = product("m k bs n_mats batch_dims"), product("m n bs nr n_used batch_dims")
    return (max(shapes, default=0) * sizes["nr"] + weights + outputs * (1 + sizes["k"] / 50)) / 1e6


def run(program, cases):
    """Gives those that passed. The CPU's threads would spin while they wait for the emulator's."""
    words = [program, "-b", "ptxloom0", "--output", "csv", "-o", ",".join(cases)]
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    rows = [row for row in csv.reader(re.findall(r'"ptxloom0",.*', done.stdout)) if row[4] == "1"]
    passed, failed = ({f"{row[1]}({row[2]})" for row in rows if bool(row[5]) == bad} for bad in (False, True))
    passed = set() if done.returncode and not failed else passed - failed
    if wrong := [case for case in cases if case not in passed]:
        print(done.stderr[-1000:], *wrong, sep="\nfailed: ", file=sys.stderr, flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="test-backend-ops")
    parser.add_argument("--ops", default="", metavar="REGEX", help="only the ops whose names this matches")
    parser.add_argument("--each", type=int, metavar="N", help="at most N cases of each op, evenly spread")
    parser.add_argument("--largest", type=float, default=math.inf, metavar="SIZE", help=size_of.__doc__)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--record", default=os.devnull, metavar="FILE", help="keeps the passes, to resume")
    options = parser.parse_args()
    claimed = [case for case in claimed_cases(options.program) if re.match(options.ops, op_of(case))]
    counts, chosen = Counter(map(op_of, claimed)), []
    for op in counts:
        cases = [case for case in claimed if op_of(case) == op]
        cases = [case for case in cases if size_of(case) < options.largest]
        count = min(len(cases), options.each or len(cases))
        chosen += [cases[i * len(cases) // count] for i in range(count)]
    with open(options.record, "a+") as record, ThreadPoolExecutor(options.jobs) as pool:
        record.seek(0)
        passed = set(record.read().splitlines())
        left = sorted((case for case in chosen if case not in passed), key=size_of)
        batches = [left[i : i + BATCH] for i in range(0, len(left), BATCH)]
        for cases in pool.map(lambda cases: run(options.program, cases), batches):
            print(*cases, sep="\n", file=record, flush=True)
            passed |= cases
    wrong = [case for case in chosen if case not in passed]
    tried, failed = Counter(map(op_of, chosen)), Counter(map(op_of, wrong))
    print("| op | claimed | run | passed |\n| --- | --- | --- | --- |")
    for op in sorted(counts):
        print(f"| `{op}` | {counts[op]} | {tried[op]} | {tried[op] - failed[op]} |")
    print(f"| all | {len(claimed)} | {len(chosen)} | {len(chosen) - len(wrong)} |")
    return 1 if wrong or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
