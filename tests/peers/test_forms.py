"""The emulator loads just those forms of the scalar instructions that ptxas assembles, out of every
way of putting their modifiers and types together. The same goes for which targets have each larger
instruction."""

import itertools
import os
import re
import subprocess
import tempfile
import unittest

from compilers import require
from emulator import ARCH, DriverError, Module, call, on

require(programs=["ptxas"])

REGISTERS = {
    "p": "pred",
    "h": "b8 u8 s8 b16 u16 s16 f16 bf16 e4m3x2 e5m2x2",
    "r": "b32 u32 s32 f32 f16x2 bf16x2 tf32 u16x2 s16x2",
    "d": "b64 u64 s64 f64",
}
KINDS = {name: kind for kind, names in REGISTERS.items() for name in names.split()}
CONVERTED = [name for name in KINDS if not re.match(r"pred|b\d|[us]16x2", name)]

# Opcodes, sets of modifiers, and operands: t of the type, w twice as wide, r 32 bits, p a predicate.
FAMILIES = (
    ("add sub mul div rem", "|rn|rz|approx|full|lo|hi |ftz |sat", "ttt"),
    ("mul", "wide", "wtt"),
    ("mad", "wide", "wttw"),
    ("mad fma mad24 sad", "|rn|rm|lo|hi |ftz |sat|relu", "tttt"),
    ("min max", "|ftz |NaN|relu |xorsign.abs", "ttt"),
    ("abs neg not cnot brev mov rcp sqrt rsqrt sin lg2 ex2 tanh", "|rn|rp|approx |ftz", "tt"),
    ("and copysign", "", "ttt"),
    ("shl shr", "", "ttr"),
    ("selp", "", "tttp"),
    ("popc clz bfind", "", "rt"),
    ("bfe", "", "ttrr"),
    ("setp", "eq|lt|lo|hs|ltu|num |ftz", "ptt"),
)
VIDEO = "vadd vshl vmad vset vsub2 vset2 vavrg4"
VIDEO_OPERANDS = ("r0, r1.h1, r2", "r0, r1, r2, r3", "r0.h1, r1, r2, r3", "r0.b20, r1.b7000, r2, r3")

# Q stands for four registers, and P for two.
MMA = "mma.sync.aligned.m16n8k"
SCALES = "Q, Q, P, Q, r0, {0, 0}, r1, {0, 0}"
TENSOR = "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
FEATURES = f"""
    {MMA}8.row.col.f32.f16.f16.f32 Q, P, {{r0}}, Q
    {MMA}8.row.col.f32.bf16.bf16.f32 Q, P, {{r0}}, Q
    {MMA}4.row.col.f32.tf32.tf32.f32 Q, P, {{r0}}, Q
    {MMA}16.row.col.f32.f16.f16.f32 Q, Q, P, Q
    {MMA}16.row.col.s32.s8.s8.s32 Q, P, {{r0}}, Q
    {MMA}32.row.col.f32.e4m3.e5m2.f32 Q, Q, P, Q
    {MMA}4.row.col.f64.f64.f64.f64 {{d0, d1, d2, d3}}, {{d0, d1}}, {{d0}}, {{d0, d1, d2, d3}}
    mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 P, {{r0}}, {{r1}}, P
    mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{d0, d1}}, {{d0}}, {{d1}}, {{d0, d1}}
    {MMA}32.row.col.kind::f8f6f4.f32.e3m2.e2m1.f32 Q, Q, P, Q
    {MMA}32.row.col.kind::mxf8f6f4.block_scale.f32.e2m3.e5m2.f32.ue8m0 {SCALES}
    {MMA}32.row.col.kind::mxf8f6f4.block_scale.scale_vec::2X.f32.e4m3.e4m3.f32.ue8m0 {SCALES}
    {MMA}64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {SCALES}
    {MMA}64.row.col.kind::mxf4nvf4.block_scale.f32.e2m1.e2m1.f32.ue8m0 {SCALES}
    {MMA}64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3 {SCALES}
    {MMA}64.row.col.kind::mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue4m3 {SCALES}
    ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 Q, [r0]
    stmatrix.sync.aligned.m8n8.x4.shared.b16 [r0], Q
    movmatrix.sync.aligned.m8n8.trans.b16 r0, r1
    cp.async.cg.shared.global [r0], [d0], 16
    mbarrier.init.shared.b64 [r0], 1
    mbarrier.arrive.expect_tx.shared.b64 _, [r0], 16
    mbarrier.try_wait.parity.shared.b64 p0, [r0], 0
    {TENSOR} [r0], [d0, {{r1}}], [r2]
    {TENSOR}.cta_group::1 [r0], [d0, {{r1}}], [r2]
    redux.sync.add.u32 r0, r1, -1
    redux.sync.max.NaN.f32 r0, r1, -1
    elect.sync _|p0, -1
    ld.global.L2::128B.b32 r0, [d0]
    ld.global.L2::256B.b32 r0, [d0]
    ld.global.L2::cache_hint.b32 r0, [d0], d1
    ld.global.v4.b64 {{d0, d1, d2, d3}}, [d0]
    createpolicy.fractional.L2::evict_last.b64 d0
    red.global.add.v4.f32 [d0], Q
    red.global.max.noftz.v2.f16x2 [d0], P
    max.f32 r0, r1, r2, r3
    fma.rn.f32x2 d0, d1, d2, d3
    setmaxnreg.inc.sync.aligned.u32 232
    tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [r0], 32
    tcgen05.ld.sync.aligned.16x256b.x1.pack::16b.b32 Q, [r0]
    tcgen05.st.sync.aligned.16x32bx2.x2.unpack::16b.b32 [r0], 4, P
    tcgen05.cp.cta_group::1.64x128b.warpx2::02_13 [r0], d0
    tcgen05.cp.cta_group::1.32x128b [r0], d0
    tcgen05.mma.cta_group::1.kind::f16 [r0], [r1], d0, r2, Q, p0, 3
    tcgen05.mma.cta_group::1.kind::f8f6f4 [r0], d0, d1, r2, p0, 3
    tcgen05.mma.cta_group::1.kind::i8 [r0], d0, d1, r2, p0
    tcgen05.mma.cta_group::1.kind::mxf4.block_scale [r0], d0, d1, r2, [r1], [r3], p0
    tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block16 [r0], d0, d1, r2, [r1], [r3], p0
    tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16 [r0], d0, d1, r2, [r1], [r3], p0
    tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X [r0], d0, d1, r2, [r1], [r3], p0
    tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.block32 [r0], d0, d1, r2, [r1], [r3], p0
    tcgen05.fence::after_thread_sync
    clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [d0], [d1]
    clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [d0], [d1]
"""


def spellings(opcodes, modifiers):
    for words in itertools.product(opcodes.split(), *(each.split("|") for each in modifiers.split())):
        yield ".".join(filter(None, words))


def instructions():
    for opcodes, modifiers, operands in FAMILIES:
        for start, (name, kind) in itertools.product(spellings(opcodes, modifiers), KINDS.items()):
            letters = operands.replace("t", kind).replace("w", "r" if kind == "h" else "d")
            yield f"{start}.{name} " + ", ".join(f"{letter}{i}" for i, letter in enumerate(letters))
    conversions = spellings("cvt", "|rn|rz|rm|rna|rni |ftz |sat|relu|satfinite")
    for start, to, source in itertools.product(conversions, CONVERTED, CONVERTED):
        second = ", r2" if "x2" in to and source == "f32" else ""
        yield f"{start}.{to}.{source} {KINDS[to]}0, {KINDS[source]}1{second}"
    for start in spellings(VIDEO, "s32.u32.u32|u32.s32.s32|s32.u32.lt |sat |wrap|po |add|max"):
        yield from (f"{start} {operands}" for operands in VIDEO_OPERANDS)
    updates = spellings("atom red", "global|shared add|add.noftz|min|inc|and|exch")
    for start, (name, kind) in itertools.product(updates, KINDS.items()):
        yield f"{start}.{name} {kind + '0, ' if start[0] == 'a' else ''}[d3], {kind}1"


def features():
    for line in FEATURES.strip().splitlines():
        yield line.strip().replace("Q", "{r0, r1, r2, r3}").replace("P", "{r0, r1}")
    kinds = KINDS | {"e2m1x2": "b", "e2m3x2": "h", "e3m2x2": "h", "ue8m0x2": "h"}
    pairs = itertools.product(kinds.keys() - KINDS.keys(), ("f32", "f16x2", "bf16x2"))
    for start, pair in itertools.product(spellings("cvt", "|rn|rz|rp |satfinite |relu"), sorted(pairs)):
        for to, source in pair, pair[::-1]:
            yield f"{start}.{to}.{source} {kinds[to]}0, {kinds[source]}1" + ", r2" * (source == "f32")


def module_of(target, lines):
    """Its first line is the header, and each that follows is one of `lines`."""
    header = f".version 8.8 .target {target} .address_size 64 .entry k() {{"
    registers = ".reg .pred p<4>; .reg .b8 b<4>; .reg .b16 h<4>; .reg .b32 r<4>; .reg .b64 d<4>;"
    return f"{header} {registers}\n" + "".join(f"{line};\n" for line in lines) + "}"


def loads(ptx):
    try:
        call("cuModuleUnload", Module(ptx).handle)
    except DriverError:
        return False
    return True


class Forms(unittest.TestCase):
    maxDiff = None

    def compare(self, lines, targets, least):
        for target in targets.split():
            with self.subTest(target), tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
                file.write(module_of(target, lines))
                file.flush()
                command = ["ptxas", f"-arch={target}", file.name, "-o", os.devnull]
                errors = subprocess.run(command, capture_output=True, text=True, check=False).stderr
                refused = {lines[int(number) - 2] for number in re.findall(r"line (\d+); error", errors)}
                self.assertGreater(len(lines) - len(refused), least)
                disputed = [line for line in lines if loads(module_of(target, [line])) == (line in refused)]
                self.assertEqual(disputed, [])

    @on(100)
    def test_scalar_instructions(self):
        self.compare(list(instructions()), "sm_75 sm_80 sm_90", 800)

    def test_what_each_target_has(self):
        targets = {100: "sm_75 sm_80 sm_89 sm_90 sm_100 sm_100f sm_100a", 120: "sm_120 sm_120f sm_120a"}
        self.compare(list(features()), targets[ARCH], 4)


if __name__ == "__main__":
    unittest.main()
