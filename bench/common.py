"""What the benchmark scripts share: the repository's folders, and printing a table."""

import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "tests" / "examples"
sys.path.insert(0, str(ROOT / "bench/peers"))


def dims_option(dims: dict[str, int]) -> list[str]:
    return ["--for", ",".join(f"{name}={value}" for name, value in dims.items())]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """As Markdown. The first row is the heading."""
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
