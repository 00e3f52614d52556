import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (2, 4)], key=["n"])
@triton.heuristics({"BLOCK": lambda args: max(16, triton.next_power_of_2(args["n"]))})
@triton.jit
def norm_kernel(x_ptr, y_ptr, rstd_ptr, n, stride, eps=1e-5, BLOCK: tl.constexpr = 16):
    row = tl.program_id(0)
    cols = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * stride + cols, mask=cols < n, other=0.0)
    centred = tl.where(cols < n, x - tl.sum(x) / n, 0.0)
    rstd = tl.rsqrt(tl.sum(centred * centred) / n + eps)
    tl.store(rstd_ptr + row, rstd)
    tl.store(y_ptr + row * stride + cols, centred * rstd, mask=cols < n)
