"""bench/peers/sass_hazards.py, which assemble.sh runs on every module with wgmma, finds real hazards."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "bench/peers"))

from sass_hazards import find_hazards  # noqa: E402
from sass_loop import run_tool  # noqa: E402


def listing_of(ptx):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ptx").write_text(ptx)
        run_tool("ptxas", "-arch=sm_90a", f"{folder}/in.ptx", "-o", f"{folder}/out.cubin")
        return run_tool("nvdisasm", "-c", "-plr", "-lrm", "narrow", f"{folder}/out.cubin").stdout


def loosened(listing, number):
    """With one more group left in flight by the wait of that number."""
    wait = list(re.finditer(r"DEPBAR.LE gsb0, 0x(\d)", listing))[number]
    return f"{listing[: wait.start(1)]}{int(wait[1]) + 1}{listing[wait.end(1) :]}"


class HazardTest(unittest.TestCase):
    def test_a_load_into_the_operand_of_a_wgmma_that_wait_group_1_leaves_running(self):
        """ptxas sees this one, and makes every wait a wait for all. The fault is when it does not."""
        listing = listing_of((HERE / "overwritten_operand.ptx").read_text())
        self.assertEqual(list(find_hazards(listing)), [])
        found = list(find_hazards(listing.replace("gsb0, 0x0", "gsb0, 0x1")))
        self.assertRegex("\n".join(found), r"LDG at \w+ writes R\d+, the A operand")
        self.assertRegex("\n".join(found), r"STG at \w+ reads R\d+, in the accumulator")

    def test_each_wait_of_attentions_loop_is_needed(self):
        program = Path(os.environ["PTXLOOM_BUILD_DIR"], "bin/ptxloom")
        words = [program, "ptx", HERE.parent / "examples/attention.yaml", "--target", "sm_90a"]
        listing = listing_of(subprocess.check_output([*words, "--for", "S=4096,L=4096"], text=True))
        self.assertEqual(list(find_hazards(listing)), [])
        waits = re.findall(r"DEPBAR.LE gsb0, 0x(\d)", listing)
        first = waits.index("1")
        self.assertRegex("\n".join(find_hazards(loosened(listing, first))), "in the accumulator")
        found = "\n".join(find_hazards(loosened(listing, first + 1)))
        self.assertRegex(found, r"writes R\d+, the A operand")
        self.assertRegex(found, r"writes R\d+, in the accumulator")
