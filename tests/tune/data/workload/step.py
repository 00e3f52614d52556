"""python step.py [LENGTH...] runs the library at each length, and compares it with torch."""

import os
import sys

import torch
from shop import ops

torch.manual_seed(0)
if os.environ.get("TRITON_INTERPRET") != "1":
    torch.set_default_device("cuda")
for length in map(int, sys.argv[1:]):
    a, b = torch.randn(length, 64).half(), torch.randn(64, length).half()
    assert torch.allclose(ops.matmul(a, b).float(), a.float() @ b.float(), atol=0.05, rtol=0.01)
    q, k, v = (torch.randn(2, length, 16).half() for _ in range(3))
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1 / 16)
    assert torch.allclose(ops.attention(q, k, v), expected, atol=0.01, rtol=0.01)
    x = torch.randn(512 * (length // 16))
    assert torch.allclose(ops.mean_of_exponentials(x)[0], x.exp().mean(), atol=0, rtol=1e-4)
