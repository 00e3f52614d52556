import triton
import triton.language as tl

@triton.jit
def helper3(p, live, step):
    live &= step != 80
    return tl.load(p, mask=live, other=3)

@triton.jit
def helper5(p, live, step):
    if step > 64:
        p += step
    return tl.load(p, mask=live, other=3)

@triton.jit
def helper7(p, live, step):
    if step > 64:
        p += step
    return tl.load(p, mask=live, other=3)