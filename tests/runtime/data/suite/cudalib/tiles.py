import triton
import triton.language as tl


@triton.jit
def tile(x, n, B: tl.constexpr):
    block = tl.make_block_ptr(x, (n,), (1,), (tl.program_id(0) * B,), (B,), (0,))
    return tl.load(block, boundary_check=(0,), padding_option="zero")
