import triton
import triton.language as tl

@triton.jit
def helper7(p, step):
    p = tl.advance(p, (step, 0, 0))
    return tl.load(p, boundary_check=(1, 2), padding_option='zero')