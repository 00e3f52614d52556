import triton
import triton.language as tl

@triton.jit
def helper3(value, entry):
    tl.atomic_add(entry, 1, sem='relaxed')
    return value

@triton.jit
def helper6(value, entry):
    tl.store(entry, 1)
    return value

@triton.autotune(configs=[triton.Config({'BM': 2, 'BN': 16}), triton.Config({'BM': 2, 'BN': 16}, num_warps=8)], key=[])
@triton.heuristics({'FLAG': lambda args: args['c_ptr'] is not None})
@triton.jit
def fuzz_kernel(c_ptr, ids_ptr, codes_ptr, log_ptr, y0_ptr, tensors, sizes, strides, K, shift, FLAG: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    """A docstring."""
    M, N = sizes
    a_ptr, b_ptr = tensors
    pid_m, pid_n = (tl.program_id(0), tl.program_id(1))
    total = tl.zeros([BM, BN], tl.int32)
    plane = 0
    s0 = pid_n
    for i1 in range(tl.cdiv(N, 16)):
        s0 = 1
        x2 = tl.load(a_ptr)
        total += x2.to(tl.int32)
        x4 = tl.load(a_ptr.to(tl.pointer_type(tl.uint8)) + strides[0] + ((pid_n * BN + tl.arange(0, BN))[None, :] * strides[2] + ((i1 + 1) * BM + tl.arange(0, BM))[:, None] * strides[1]), mask=(((i1 + 1) * BM + tl.arange(0, BM) - 4).to(tl.int64).to(tl.int64) < M)[:, None] & ((i1 + 1) * BM + tl.arange(0, BM) >= 0)[:, None] & helper3((pid_n * BN + tl.arange(0, BN) < N)[None, :], log_ptr + (pid_m * 2 + pid_n) * 32 + 0), other=0)
        total += tl.dot((x4 + x4).to(tl.float16), ((tl.arange(0, BN)[:, None] + 2 * tl.arange(0, BN)[None, :]) % 5 == 0).to(tl.float16)).to(tl.int32)
        s0 = 1
    x5 = tl.where((tl.load(codes_ptr + pid_m * BM + tl.arange(0, BM)) - shift).to(tl.int1)[:, None] & (0 + tl.arange(0, BN) < N)[None, :] & (0 + tl.arange(0, BN) < tl.where(K > 1, N, 5) + 1)[None, :] & (tl.load(ids_ptr + pid_m) < shift), tl.load((c_ptr if FLAG else b_ptr) + (shift * 2 + tl.load(ids_ptr + pid_m)) * strides[1] + strides[0] + (0 + tl.arange(0, BN))[None, :] + tl.load(codes_ptr + pid_m * BM + tl.arange(0, BM))[:, None].to(tl.int64) * strides[1], mask=(tl.load(codes_ptr + pid_m * BM + tl.arange(0, BM)) - shift).to(tl.int1)[:, None] & (0 + tl.arange(0, BN) < N)[None, :] & (0 + tl.arange(0, BN) < tl.where(K > 1, N, 5) + 1)[None, :] & (tl.load(ids_ptr + pid_m) < shift), other=0), 0)
    total += x5.to(tl.int32)
    tl.store(y0_ptr + (pid_n * BN + tl.arange(0, BN))[None, :] + tl.expand_dims(pid_m * BM + tl.arange(0, BM), 1) * strides[1], helper6(total, log_ptr + (pid_m * 2 + pid_n) * 32 + 1), mask=(pid_m * BM + tl.arange(0, BM) < M)[:, None] & (pid_m * BM + tl.arange(0, BM) <= M - s0)[:, None] & (pid_n * BN + tl.arange(0, BN) >= 0)[None, :])