import triton
import triton.language as tl

@triton.jit
def helper5(p, step):
    return tl.load(p, boundary_check=(0, 1), padding_option='zero')