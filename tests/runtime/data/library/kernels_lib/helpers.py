import triton
import triton.language as tl


@triton.jit
def write(pointer, block):
    tl.store(pointer, block)
