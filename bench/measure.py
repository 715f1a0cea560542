#!/usr/bin/env python3
"""Checks and times workloads on the device, and prints a line of JSON for each. `./dev gpu` runs it.

ptxloom and its peers share this process and the same tensors, so that they can alternate. A side
that faults or hangs takes the process with it, so each is announced before it runs: gpu.py then
knows whom to blame, and starts again without that side.
"""

import argparse
import faulthandler
import json
import math
import statistics
import sys
from collections.abc import Callable, Iterator
from ctypes import c_size_t, c_void_p
from pathlib import Path
from typing import Any

from device import L2_BYTES, Absent, Device, Launch
from operations import Operation
from shipped import DeviceInfo, Launcher, Runtime
from tensors import Array, decode, worst_error
from timed_peers import LIBRARY_PEERS, Configurations, Cub, Peer
from timed_triton import Triton
from workloads import WORKLOADS

Result = dict[str, Any]
OURS = "ptxloom"
WARM_ROUNDS, ROUNDS, TUNING_ROUNDS = 6, 15, 4
GRAPH_SECONDS, MOST_LAUNCHES, MOST_SETS = 4e-3, 500, 64


def emit(**record: object) -> None:
    print(json.dumps(record), flush=True)


class Measurement:
    """One workload: its tensors, each side's launches, and the result so far."""

    def __init__(self, device: Device, operation: Operation, timed: bool) -> None:
        self.device, self.operation, self.timed = device, operation, timed
        *inputs, self.output = operation.tensors().values()
        self.inputs = [(tensor.element, tensor.data(seed)) for seed, tensor in enumerate(inputs)]
        # Launches rotate through the sets, so that each has left the L2 before it is used again.
        count = min(math.ceil(3 * device.attribute(L2_BYTES) / operation.bytes), MOST_SETS) if timed else 1
        self.sets = [
            [*(device.upload(data) for _, data in self.inputs), device.allocate(self.output.bytes)]
            for _ in range(count)
        ]
        self.launches = 1  # In each graph.
        self.graphs: dict[str, c_void_p] = {}
        self.sides: dict[str, Result] = {}

    def capture(self, launches: list[Launch]) -> c_void_p:
        launches[0]()  # Code is loaded, and plans are made, outside the capture.
        self.device.synchronize()
        return self.device.capture([launches[i % len(launches)] for i in range(self.launches)])

    def restore(self) -> None:
        """Puts back the first set's inputs that launches change."""
        for tensor, (_, data), memory in zip(self.operation.tensors().values(), self.inputs, self.sets[0]):
            if tensor.updated:
                self.device.driver.cuMemcpyHtoD_v2(memory, data.ctypes, c_size_t(data.nbytes))

    def add_ours(self, launcher: Launcher) -> None:
        """Its output comes from a graph, as its time does. That time sets the length of every graph."""
        device, launches = self.device, launcher.prepare(self.device, self.operation, self.sets)
        self.graphs[OURS] = once = self.capture(launches)
        self.restore()
        self.ours = device.output_of(
            lambda: device.driver.cuGraphLaunch(once, device.stream), self.sets[0][-1], self.output
        )
        self.sides[OURS] = {}
        if self.timed:
            wanted = min(GRAPH_SECONDS / min(device.race([once], TUNING_ROUNDS)[0][0]), MOST_LAUNCHES)
            self.launches = math.ceil(wanted / len(launches)) * len(launches)
            self.graphs[OURS] = self.capture(launches)

    def add_peer(self, name: str, peer: Peer, configurations: Configurations) -> None:
        labels = list(configurations)[: None if self.timed else 1]
        launches = [[configurations[label](tensors) for tensors in self.sets] for label in labels]
        graphs, best = [self.capture(each) for each in launches], 0
        if len(graphs) > 1:
            times = [min(seconds) for seconds in self.device.race(graphs, TUNING_ROUNDS)[0]]
            best = times.index(min(times))
        side = {"configuration": labels[best], "configurations": len(labels)}
        self.restore()
        theirs = peer.output(launches[best][0], self.sets[0][-1], self.output)
        self.sides[name] = side | (self.compare(theirs) if theirs is not None else {})
        self.graphs[name] = graphs[best]

    def compare(self, theirs: Array) -> Result:
        error = worst_error(self.output.element, self.ours, theirs)
        return {"agrees": error <= self.operation.tolerance, "gap": error if math.isfinite(error) else None}

    def check(self) -> str | None:
        """NumPy is slow at full size, so there it is asked only if no peer agrees or one disagrees."""
        verdicts = [side["agrees"] for side in self.sides.values() if "agrees" in side]
        if self.timed and verdicts and all(verdicts):
            return None
        reference = self.operation.reference(*(decode(element, data) for element, data in self.inputs))
        verdict = self.sides["NumPy"] = self.compare(reference)
        if verdict["agrees"]:
            return None
        gap = "without bound" if verdict["gap"] is None else f"by {verdict['gap']:.3g}"
        return f"its output differs from NumPy's {gap}, where {self.operation.tolerance:.3g} is allowed"

    def time(self) -> Result:
        """A peer whose output is wrong is not timed."""
        names = [name for name in self.graphs if self.sides[name].get("agrees", True)]
        rounds = WARM_ROUNDS + ROUNDS if self.timed else 1
        seconds, clocks = self.device.race([self.graphs[name] for name in names], rounds)
        for name, each in zip(names, seconds) if self.timed else ():
            times = [time / self.launches for time in each[WARM_ROUNDS:]]
            self.sides[name] |= {
                "seconds": statistics.median(times),
                "fastest": min(times),
                "slowest": max(times),
            }
        return {"clocks": clocks, "launches": self.launches, "sets": len(self.sets)}


def open_peers(device: Device, options: argparse.Namespace) -> Iterator[tuple[str, Peer]]:
    triton: tuple[str, Callable[[Device], Peer]] = ("Triton", lambda device: Triton(device, options.peers))
    cub: tuple[str, Callable[[Device], Peer]] = ("CUB", lambda device: Cub(device, options.peers))
    for name, make in [*LIBRARY_PEERS, triton, cub] if options.peers else []:
        if name in options.without:
            continue
        emit(running=name)
        try:
            yield name, make(device)
        except (Absent, RuntimeError, ImportError, OSError) as reason:
            emit(note=f"{name} is left out: {reason}")


def measure(
    device: Device, launcher: Launcher, peers: list[tuple[str, Peer]], options: argparse.Namespace
) -> Result:
    here = launcher.runtime.describe()
    operation = launcher.workload.operation
    if options.small:
        full_device = DeviceInfo.from_buffer_copy(here)
        full_device.multiprocessors = options.small
        operation = launcher.scaled_down(full_device, here)
    result = launcher.describe(launcher.choose(operation, here)) | {"ran": repr(operation)}
    measurement = Measurement(device, operation, timed=not options.small)
    measurement.add_ours(launcher)
    for name, peer in peers:
        emit(running=name)
        try:
            if configurations := peer.configurations(operation):
                measurement.add_peer(name, peer, configurations)
        except Exception as error:  # Whatever a peer raises, the others may still work.
            device.synchronize()
            measurement.sides[name] = {"error": f"{type(error).__name__}: {error}"}
    emit(running=OURS)
    wrong = measurement.check()
    return result | measurement.time() | {"sides": measurement.sides} | ({"error": wrong} if wrong else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the workloads; with none, it describes the device")
    parser.add_argument("--library", type=Path, help="the shipped kernels and the runtime")
    parser.add_argument("--emulator", help="its library, to use in place of the driver")
    parser.add_argument("--small", type=int, metavar="SMS", help="scale down, keeping such a device's plans")
    parser.add_argument(
        "--peers", type=Path, help="the folder of Triton's and CUB's kernels; without it, no peer runs"
    )
    parser.add_argument("--without", action="append", default=[], metavar="PEER")
    parser.add_argument("--limit", type=float, default=60, help="the seconds after which a workload hangs")
    options = parser.parse_args()
    faulthandler.enable()
    device = Device(options.emulator)
    if not options.names:
        return emit(device=device.describe())
    faulthandler.dump_traceback_later(2 * options.limit, exit=True)
    runtime, peers = Runtime(options.library), list(open_peers(device, options))
    for workload in (workload for workload in WORKLOADS if workload.name in options.names):
        faulthandler.dump_traceback_later(options.limit, exit=True)
        emit(running=OURS)
        with device.resources:
            try:
                result = measure(device, Launcher(runtime, workload), peers, options)
            except Absent as reason:
                result = {"skipped": str(reason)}
            except RuntimeError as error:
                sys.exit(str(error))
        emit(workload=workload.name, result=result)


if __name__ == "__main__":
    main()
