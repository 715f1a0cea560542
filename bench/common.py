"""What the benchmark scripts share: the repository's folders, and printing a table."""

import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "tests" / "examples"
sys.path.insert(0, str(ROOT / "bench/peers"))


def dims_option(dims: dict[str, int]) -> list[str]:
    return ["--for", ",".join(f"{name}={value}" for name, value in dims.items())]


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """As Markdown. The first row is the heading."""
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in lines)
