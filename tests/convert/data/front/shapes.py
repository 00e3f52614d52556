"""Addresses whose shapes come through tuples, branches, loops and selections."""
import torch
import triton
import triton.language as tl

SIZES = [(False, False), (False, True), (True, False), (True, True)]


@triton.jit
def fetch(x, start, offs):
    return tl.load(x + start + offs)


@triton.jit
def shapes_kernel(x, index, y, n, STEPS: tl.constexpr, A: tl.constexpr, C: tl.constexpr, B: tl.constexpr):
    offs = tl.arange(0, B)
    picks = tl.load(index + offs)
    # A tensor of pointers in one arm, and one pointer in the other.
    if A:
        scales = x + picks
    else:
        scales = x
    total = tl.zeros([B], tl.float32) + tl.load(scales)

    source = (x, STEPS[1][0])
    total += fetch(*source, offs)
    rows = (tl.load(index), tl.load(index + 1))
    for i in tl.static_range(2):
        total += tl.load(x + rows[i] * B + offs)
    _, largest = tl.max(picks, axis=0, return_indices=True)
    total += tl.load(x + largest * B + offs)
    total += tl.sum(tl.load(x + tl.topk(picks, 8)))

    if A:
        ptrs = x + offs
    else:
        ptrs = x + 2 * offs
    for k in range(n):
        if A or C:
            row = tl.load(index + k)
        if C:
            total += tl.load(x + row * B + offs)
        else:
            total += tl.load(ptrs)
            if A:
                ptrs += B
            else:
                ptrs += 2 * B
    tl.store(y + offs, total)


def run(kernel, device, size):
    x, y = torch.arange(512.0, device=device) * 7 % 61, torch.zeros(16, device=device)
    index = torch.arange(16, dtype=torch.int32, device=device) * 5 % 16
    kernel[(1,)](x, index, y, 3, ((1, 2), (32, 4)), *size, B=16)
    return [y]
