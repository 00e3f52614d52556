import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(b_ptr, codes_ptr, y0_ptr, K, least, stride_r, BM: tl.constexpr, BN: tl.constexpr):
    total = tl.zeros([BM, BN], tl.int32)
    base0 = b_ptr + stride_r
    for i1 in range(K, -1, -1):
        live = (tl.load(codes_ptr + tl.arange(0, BM)) >= least)[:, None]
        live &= stride_r != 80
        x2 = tl.load(base0 + tl.arange(0, BN)[None, :] + tl.load(codes_ptr + tl.arange(0, BM))[:, None], live, 3)
        total += tl.dot(x2.to(tl.float16), (tl.arange(0, BN)[:, None] + tl.arange(0, BN)[None, :] == 0).to(tl.float16)).to(tl.int32)
        base0 -= i1
    tl.store(y0_ptr + tl.program_id(1) * BM * BN + tl.arange(0, BM)[:, None] * BN + tl.arange(0, BN)[None, :], total.to(tl.bfloat16))
