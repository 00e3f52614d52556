import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(a_ptr, N: tl.constexpr, stride_r, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    if FLAG:
        pass
    else:
        a_ptr += stride_r
    x1 = tl.load(tl.make_block_ptr(base=a_ptr, shape=(N,), strides=(1,), offsets=(BN,), block_shape=(BN,), order=(0,)), boundary_check=(0,), padding_option='zero')
    total += x1[None, :]
