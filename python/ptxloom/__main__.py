"""Runs the ptxloom program, which lies inside this package."""

import os
import subprocess
import sys
from pathlib import Path


def main() -> int:
    words = [str(Path(__file__).parent / "bin" / "ptxloom"), *sys.argv[1:]]
    if os.name == "posix":
        os.execv(words[0], words)
    return subprocess.call(words)


if __name__ == "__main__":
    sys.exit(main())
