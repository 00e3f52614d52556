import triton
import triton.language as tl


@triton.jit
def fuzz_kernel(b_ptr, y0_ptr, stride_r, BM: tl.constexpr):
    rows = tl.arange(0, BM)
    x = tl.zeros([BM], tl.float32)
    for _ in range(2):
        x += tl.load(b_ptr + rows * 96, rows != 0, 0)
        if tl.sum(x) != 12345.0:
            b_ptr -= stride_r
    tl.store(y0_ptr + rows, x)
