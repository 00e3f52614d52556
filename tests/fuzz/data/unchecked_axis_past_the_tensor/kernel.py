"""The last axis masks off every lane, while the offset along the unchecked middle axis lies past the tensor."""

import triton
import triton.language as tl


@triton.jit
def advanced(p, step):
    p = tl.advance(p, (0, step, step))
    return tl.load(p, boundary_check=(0, 2), padding_option="zero")


@triton.jit
def fuzz_kernel(
    a_ptr, y0_ptr, M, N: tl.constexpr, K: tl.constexpr, start: tl.constexpr, stride_p: tl.constexpr,
    stride_r: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
):
    pid_m, pid_n = tl.program_id(0), tl.program_id(1)
    p = tl.make_block_ptr(
        a_ptr + start + stride_p, (M - pid_n, K, N - 2), (stride_r, stride_p, 1), (pid_m * BM, 0, N - 8), (BM, 2, BN),
        (2, 1, 0),
    )
    total = tl.sum(advanced(p, 8), 1)
    rows, columns = pid_m * BM + tl.arange(0, BM), pid_n * BN + tl.arange(0, BN)
    tl.store(y0_ptr + rows[:, None] * stride_r + columns[None, :], total)
