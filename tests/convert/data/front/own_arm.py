"""A kernel with a descriptor arm of its own, in a helper too."""
import torch
import triton
import triton.language as tl

SIZES = [21, 32]


@triton.jit
def fetch(x, at, n, B: tl.constexpr, USE_TD: tl.constexpr):
    if USE_TD:
        # the descriptor way
        return tl.make_tensor_descriptor(x, [n], [1], [B]).load([at])
    offs = at + tl.arange(0, B)
    return tl.load(x + offs, mask=offs < n, other=0.0)


@triton.jit
def own_arm_kernel(x, y, n, B: tl.constexpr, ACT: tl.constexpr = "relu", USE_TD: tl.constexpr = False):
    at = tl.program_id(0) * B

    # Only with descriptors.
    if USE_TD:
        y_desc = tl.make_tensor_descriptor(y, [n], [1], [B])

    v = fetch(x, at, n, B, USE_TD)
    if ACT == "gelu":
        v = v * tl.sigmoid(v)
    elif ACT == "relu":
        # clip
        v = tl.maximum(v, 0.0)
    else:
        v = -v
    v = v * (2 if USE_TD else 1 + 2)
    if n > 5 and USE_TD:
        y_desc.store([at], v)
    elif B > 8 and not USE_TD:
        offs = at + tl.arange(0, B)
        tl.store(y + offs, v, mask=offs < n)
    elif USE_TD:
        y_desc.store([at], v)


def run(kernel, device, size):
    x, y = torch.linspace(-3, 3, 32, device=device), torch.full([32], -7.0, device=device)
    kernel[(2,)](x, y, size, B=16)
    return [y]
