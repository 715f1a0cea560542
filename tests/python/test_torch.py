"""PyTorch's tensors. `./dev gpu` runs this; without a GPU, a run by hand covers tensors on the host."""

import unittest

import ptxloom
import torch
from test_package import MATMUL

DEVICE = "cpu" if ptxloom.device().emulated else "cuda"


def operands(dtype, m=200):
    a, b = (torch.randint(-2, 3, (rows, 32), device=DEVICE).to(dtype) for rows in (m, 136))
    return a, b, torch.zeros(m, 136, dtype=dtype, device=DEVICE)


class Tensors(unittest.TestCase):
    def check(self, a, b, c):
        self.assertTrue(torch.equal(c.float(), a.float() @ b.float().T))

    def test_products(self):
        for variant, dtype, m in ("f16", torch.float16, 200), ("bf16", torch.bfloat16, 1):
            a, b, c = operands(dtype, m)
            ptxloom.load(MATMUL, variant)(a=a, b=torch.nn.Parameter(b), c=c)
            self.check(a, b, c)

    def test_mistakes(self):
        a, b, c = operands(torch.float16)
        with self.assertRaisesRegex(TypeError, "takes bfloat16, not float16"):
            ptxloom.load(MATMUL, "bf16")(a=a, b=b, c=c)
        with self.assertRaisesRegex(ValueError, "`b: .* strides"):
            ptxloom.load(MATMUL, "f16")(a=a, b=b.T.contiguous().T, c=c)

    @unittest.skipIf(DEVICE == "cpu", "it needs a GPU")
    def test_the_current_stream_is_captured(self):
        a, b, c = operands(torch.float16)
        matmul, graph = ptxloom.load(MATMUL, "f16"), torch.cuda.CUDAGraph()
        matmul.preload()
        with torch.cuda.graph(graph):
            matmul(a=a, b=b, c=c)
        self.assertFalse(c.any())
        a.neg_()
        graph.replay()
        self.check(a, b, c)
