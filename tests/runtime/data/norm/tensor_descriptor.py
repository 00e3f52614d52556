# Tensor-descriptor conversion of norm_kernel.
# Original: norm/original.py
import torch
import triton
import triton.language as tl

@triton.heuristics({"BLOCK": lambda args: max(16, triton.next_power_of_2(args["n"]))})
@triton.jit
def _norm_kernel_td(x_ptr, y_ptr, rstd_ptr, n, stride, eps=1e-5, BLOCK: tl.constexpr = 16):
    tl.static_assert(x_ptr.dtype.element_ty == tl.float32, "x_ptr must hold fp32")
    row, rows = tl.program_id(0), tl.num_programs(0)
    cols = tl.arange(0, BLOCK)[None, :]
    x = tl.make_tensor_descriptor(x_ptr, [rows, n], [stride, 1], [1, BLOCK]).load([row, 0])
    centred = tl.where(cols < n, x - tl.sum(x) / n, 0.0)
    rstd = tl.rsqrt(tl.sum(centred * centred) / n + eps)

    words = tl.make_tensor_descriptor(rstd_ptr.to(tl.pointer_type(tl.int32)), [(rows + 3) // 4 * 4], [1], [4])
    start, mine = row // 4 * 4, tl.arange(0, 4) == row % 4
    old, new = words.load([start]), rstd.to(tl.int32, bitcast=True)
    words.atomic_xor([start], tl.where(mine, old ^ new, 0))

    y_desc = tl.make_tensor_descriptor(y_ptr, [rows, (n + 3) // 4 * 4], [stride, 1], [1, BLOCK])
    y_desc.store([row, 0], tl.where(cols < n, centred * rstd, y_desc.load([row, 0])))


def _before_launch(x_ptr, y_ptr, rstd_ptr, n, stride, *_args, num_warps, **_kwargs):
    if stride % 4:
        raise ValueError("stride must be a multiple of 16 bytes")
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=x_ptr.device))


_norm_kernel_td.fn.add_pre_run_hook(_before_launch)
