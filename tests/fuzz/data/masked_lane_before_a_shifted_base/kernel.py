import triton
import triton.language as tl


@triton.jit
def fuzz_kernel(b_ptr, y0_ptr, start, stride_r, BM: tl.constexpr):
    rows = tl.arange(0, BM)
    x = tl.load(b_ptr + start + rows * stride_r, rows != 0, 0)
    tl.store(y0_ptr + rows, x)
