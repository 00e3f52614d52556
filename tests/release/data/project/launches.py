"""The launches of the recordings."""

import sys

sys.path.append("old")

import torch
from matmul.original import matmul_kernel
from rms_norm.original import rms_norm_kernel
from tiles import device, host, pointers

torch.manual_seed(0)
x = torch.randn(3, 16)
rms_norm_kernel[(3,)](x, torch.randn(16), torch.zeros_like(x), 16, 16, 13, 1e-6, BLOCK=16)
a = torch.randn(16, 16).half()
matmul_kernel[(1, 1)](a, a + 1, torch.zeros_like(a), 16, 16, 16, 16, 1, 16, 1, 16, 1)
for kernel in (pointers.negate, device.double, host.square):
    kernel[(1,)](x, torch.zeros_like(x), 3, 13, 16, B=16)
