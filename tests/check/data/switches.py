"""A switch of the author's own excuses what it tests, and nothing else."""

import torch
import triton
import triton.language as tl

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


def fits(args):
    size = args["a"].element_size()
    return args["step"] == 1 and args["stride"] * size % 16 == 0 and args["M"] > 0 and args["K"] > 0


@triton.heuristics(values={"USE_TD": fits})
@triton.jit
def by_heuristic(a, out, M, K, stride, step, B: tl.constexpr, USE_TD: tl.constexpr):
    rows, cols = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    if USE_TD:
        x = tl.make_tensor_descriptor(a, [M, K], [stride, 1], [B, B]).load([tl.program_id(0) * B, 0])
    else:
        x = tl.load(a + rows * stride + cols * step, mask=(rows < M) & (cols < K), other=0.0)
    tl.store(out + rows * B + cols, x)


@triton.jit
def by_launch(a, out, M, K, stride, step, B: tl.constexpr, USE_TD: tl.constexpr):
    rows, cols = tl.program_id(0) * B + tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]
    if USE_TD:
        x = tl.make_tensor_descriptor(a, [M, K], [stride, step], [B, B]).load([tl.program_id(0) * B, 0])
    else:
        x = tl.load(a + rows * stride + cols * step, mask=(rows < M) & (cols < K), other=0.0)
    tl.store(out + rows * B + cols, x)


def is_aligned(t):
    if t.stride(1) != 1 or t.numel() == 0:
        return False
    return t.data_ptr() % 16 == 0 and t.stride(0) * t.element_size() % 16 == 0


def launch(a, out):
    M, K = a.shape
    use_td = is_aligned(a) and M > 0 and K > 0
    by_launch[(1,)](a, out, M, K, a.stride(0), a.stride(1), B=32, USE_TD=use_td)


@triton.heuristics({"USE_TD": lambda args: args["M"] > 0 and args["K"] > 0})
@triton.jit
def untested_stride(a, out, M, K, stride, B: tl.constexpr, USE_TD: tl.constexpr):
    if USE_TD:
        desc = tl.make_tensor_descriptor(a, [M, K], [stride, 1], [B, B])  # expect: TP421
        tl.store(out + tl.arange(0, B)[:, None] * B + tl.arange(0, B)[None, :], desc.load([0, 0]))
