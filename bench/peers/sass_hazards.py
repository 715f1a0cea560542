#!/usr/bin/env python3
"""Finds machine code that touches the registers of a wgmma that may still be running.

    sass_hazards.py CUBIN

A wgmma owns its accumulator, and its A operand if that is in registers, from its issue until a wait
retires its group. PTX that respects this can still go wrong: ptxas before CUDA 13.3 may drop the moves
that keep an operand apart from the next one across `wait_group 1`. Only the SASS shows that.

nvdisasm says which registers each instruction reads and writes. This follows every path through the
code, and keeps for each instruction the registers that each group in flight may own.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from sass_loop import (
    INSTRUCTION,
    WARPGROUP_MMAS,
    Function,
    Instruction,
    MeasureError,
    parse_function,
    run_tool,
    split_sections,
)

# Sets of registers are masks. In a group's mask the accumulators come first, then the operands.
REGISTERS = 256
ALL = (1 << REGISTERS) - 1
OLDEST = 8  # No wait can tell older groups apart.
# The group that is not yet committed, and then those in flight from the youngest.
Groups = tuple[int, ...]


@dataclass(frozen=True)
class Access:
    reads: int
    writes: int


def parse_accesses(listing: str) -> list[Access]:
    """From the chart beside the code, whose heading spells each register's number downward."""
    rows = [(line, line.partition("// |")[2].partition("|")[0]) for line in listing.splitlines()]
    heading = [chart for line, chart in rows if line.lstrip().startswith("//") and re.search(r"\d", chart)]
    columns = enumerate("".join(digits) for digits in zip(*heading))
    bits = {column: 1 << int(digits) for column, digits in columns if digits.isdigit()}
    if not bits:
        raise MeasureError("nvdisasm gave no chart of the registers")

    def marked(chart: str, marks: str) -> int:
        return sum(bits[mark.start()] for mark in re.finditer(marks, chart))

    return [
        Access(marked(chart, "[vx]"), marked(chart, "[x^]"))
        for line, chart in rows
        if INSTRUCTION.match(line)
    ]


def merged(left: Groups, right: Groups) -> Groups:
    return tuple(a | b for a, b in zip_longest(left, right, fillvalue=0))


def after(groups: Groups, instruction: Instruction, access: Access) -> Groups:
    result = groups
    if instruction.opcode in WARPGROUP_MMAS:
        operand = access.reads & ~access.writes
        result = (groups[0] | access.writes | operand << REGISTERS, *groups[1:])
        if "gsb0" in instruction.operands:  # It commits its group.
            result = merged((0, *result[:OLDEST]), (0,) * OLDEST + result[OLDEST:])
    elif instruction.opcode == "WARPGROUP" and "DEPBAR" in instruction.modifiers:
        result = groups[: 1 + int(instruction.operands.split(",")[1], 16)]
    return merged(groups, result) if instruction.guarded else result


def groups_in_flight(function: Function, accesses: list[Access]) -> dict[int, Groups]:
    """Before each instruction that can be reached."""
    before: dict[int, Groups] = {0: (0,)}
    pending = [0]
    while pending:
        index = pending.pop()
        groups = after(before[index], function.code[index], accesses[index])
        for following in function.successors[index]:
            joined = merged(before.get(following, ()), groups)
            if joined != before.get(following):
                before[following] = joined
                pending.append(following)
    return before


def find_hazards(listing: str) -> Iterator[str]:
    """In one function, as `nvdisasm -plr -lrm narrow` lists it."""
    function, accesses = parse_function(re.sub(r" *//.*", "", listing)), parse_accesses(listing)
    for index, groups in sorted(groups_in_flight(function, accesses).items()):
        instruction, access, owned = function.code[index], accesses[index], 0
        for group in groups:
            owned |= group
        # The tensor cores keep order among the wgmmas on one accumulator.
        accumulators = 0 if instruction.opcode in WARPGROUP_MMAS else owned & ALL
        for clash, words in (
            (access.writes & owned >> REGISTERS, "writes R{}, the A operand"),
            (access.writes & accumulators, "writes R{}, in the accumulator"),
            (access.reads & ~access.writes & accumulators, "reads R{}, in the accumulator"),
        ):
            if clash:
                what = words.format((clash & -clash).bit_length() - 1)
                yield f"{instruction.opcode} at {instruction.address:#06x} {what} of a running wgmma"


def check_cubin(cubin: str) -> tuple[int, list[str]]:
    """How many functions have a wgmma, and the hazards in them."""
    sections = split_sections(run_tool("nvdisasm", "-c", "-plr", "-lrm", "narrow", cubin).stdout)
    chosen = {name.removeprefix(".text."): text for name, text in sections.items() if "GMMA." in text}
    return len(chosen), [
        f"{name}: {hazard}" for name, text in chosen.items() for hazard in find_hazards(text)
    ]


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        count, hazards = check_cubin(sys.argv[1])
    except MeasureError as error:
        sys.exit(f"sass_hazards.py: {error}")
    print(*hazards, f"{len(hazards)} hazards in the {count} functions with wgmma", sep="\n")
    return 1 if hazards or not count else 0


if __name__ == "__main__":
    sys.exit(main())
