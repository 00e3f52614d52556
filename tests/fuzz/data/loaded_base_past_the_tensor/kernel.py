import triton
import triton.language as tl

@triton.jit
def fuzz_kernel(ids_ptr, tensors, strides, M: tl.constexpr, K: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    stride_p, stride_r, stride_c = strides
    a_ptr, b_ptr = tensors
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    p2 = a_ptr + tl.load(ids_ptr + pid_m) * stride_r + (pid_m * 2 * BM * BN + tl.arange(0, BM * BN))
    live3 = pid_m * 2 * BM * BN + tl.arange(0, BM * BN) < M
    x4 = tl.load(p2, mask=live3, other=K)
    total += tl.reshape(x4, [BM, BN])
