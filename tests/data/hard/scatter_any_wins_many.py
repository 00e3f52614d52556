"""index_put with duplicate indices: any one writer may win, but the port can leave a mixture of their bits."""
import torch
import triton
import triton.language as tl
from values import F, R

SIZES = [16384]


@triton.jit
def scatter_any_wins_many_kernel(ids, vals, out):
    p = tl.program_id(0)
    tl.store(out + tl.load(ids + p), tl.load(vals + p))


def run(kernel, d, size):
    size = 64 if d == "cpu" else size
    p = torch.arange(size, device=d)
    out = torch.zeros(size // 16, dtype=torch.int32, device=d)
    kernel[(size,)](p // 16, (1 << p % 16).int(), out)
    return [((out & (out - 1)) == 0).float(), (out != 0).float()]  # each cell holds exactly one writer's bit
