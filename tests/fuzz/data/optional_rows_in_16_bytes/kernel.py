import triton
import triton.language as lang

@triton.jit
def helper6(p, live, step):
    return lang.load(p, live, 0)

@triton.jit
def fuzz_kernel(b_ptr, c_ptr, slots_ptr, N: lang.constexpr, stride_p, stride_r: lang.constexpr, FLAG: lang.constexpr, BM: lang.constexpr, BN: lang.constexpr):
    pid_m, pid_n = (lang.program_id(0), lang.program_id(1))
    x5 = helper6(live=(pid_n * BN + lang.arange(0, end=BN) < N)[None, None, :], p=(c_ptr if FLAG else b_ptr) + (lang.arange(0, 2)[:, None, None] * stride_p + (pid_n * BN + lang.arange(0, BN))[None, None, :] + lang.load(slots_ptr + lang.arange(0, BM))[None, :, None] * stride_r), step=stride_r)
    lang.store(b_ptr + 40000 + pid_m, lang.sum((x5 > 0).to(lang.int32)))
