"""Originals of the twins in test_twins.py, which makes each port by editing one of these."""
import triton
import triton.language as tl


@triton.jit
def subtract_kernel(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr, GAIN: tl.constexpr = 2.0):
    c = tl.arange(0, BLOCK)
    tl.store(out_ptr + c, GAIN * (tl.load(x_ptr + c, mask=c < n) - tl.load(y_ptr + c, mask=c < n)), mask=c < n)


@triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["n"])})
@triton.jit
def softmax_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    x = tl.load(x_ptr + c, mask=c < n, other=-float("inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x, 0))
    tl.store(out_ptr + c, e / tl.sum(e, 0), mask=c < n)


@triton.autotune([triton.Config({"BN": 32}), triton.Config({"BN": 4})], key=["n"], restore_value=["x_ptr"])
@triton.jit
def double_kernel(x_ptr, n, BN: tl.constexpr):
    c = tl.program_id(0) * BN + tl.arange(0, BN)
    tl.store(x_ptr + c, 2 * tl.load(x_ptr + c, mask=c < n), mask=c < n)


@triton.jit
def copy_kernel(x_ptr, out_ptr, M, N, stride_m, stride_n, BM: tl.constexpr, BN: tl.constexpr):
    r = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)[:, None]
    c = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    x = tl.load(x_ptr + r * stride_m + c * stride_n, mask=(r < M) & (c < N))
    tl.store(out_ptr + r * N + c, x, mask=(r < M) & (c < N))


@triton.jit
def rows_kernel(x_ptr, out_ptr, rows, D: tl.constexpr):
    at = tl.program_id(0) * D + tl.arange(0, D)
    tl.store(out_ptr + at, tl.where(tl.load(x_ptr + at) > 0, 1.0, 2.0))


@triton.jit
def total_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    row, total = tl.program_id(0), 0.0
    for start in range(0, n, BLOCK):
        c = start + tl.arange(0, BLOCK)
        total += tl.sum(tl.load(x_ptr + row * n + c, mask=c < n, other=0.0).to(tl.float32))
    tl.store(out_ptr + row, total)


@triton.jit
def quantize_kernel(x_ptr, out_ptr, D: tl.constexpr):
    at = tl.program_id(0) * D + tl.arange(0, D)
    x = tl.load(x_ptr + at)
    tl.store(out_ptr + at, (x * 400.0 / tl.sqrt(tl.sum(x * x))).to(tl.float8e4nv))


@triton.autotune([triton.Config({"BN": 32})], key=[])
@triton.jit
def attention_kernel(q_ptr, k_ptr, v_ptr, out_ptr, n, BN: tl.constexpr):
    d = tl.arange(0, 16)
    q = tl.load(q_ptr + d[:, None] * 16 + d[None, :])
    top, total, acc = tl.full([16], -float("inf"), tl.float32), tl.zeros([16], tl.float32), tl.zeros([16, 16], tl.float32)
    for start in range(0, n, BN):
        at = (start + tl.arange(0, BN))[:, None] * 16 + d[None, :]
        scores = tl.dot(q, tl.load(k_ptr + at).T)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), tl.load(v_ptr + at), acc * decay[:, None])
        top = new_top
    tl.store(out_ptr + d[:, None] * 16 + d[None, :], acc / total[:, None])


@triton.jit
def stream_kernel(x_ptr, out_ptr, n):
    for start in range(0, n, 16):
        d = tl.arange(0, 16)
        x = tl.load(x_ptr + start + d)
        square = (x[:, None] * x[None, :]).to(tl.float16)
        tl.store(out_ptr + start + d, tl.max(tl.dot(square, square), 0))


@triton.jit
def clip_kernel(x_ptr, w_ptr, out_ptr, n, low, ACT: tl.constexpr):
    c = tl.arange(0, 16)
    x = tl.load(x_ptr + c, mask=c < n, other=0.0)
    y = x.to(tl.float32) * tl.load(w_ptr + c)
    if ACT == "relu":
        y = tl.maximum(y, 0.0)
    elif ACT == "abs":
        y = tl.abs(y)
    if n > 1000:
        y += 1
    tl.store(out_ptr + c, tl.where(low <= x, y, 7.0))


@triton.jit
def mean_kernel(x_ptr, cu_seqlens, out_ptr, taps):
    start, end = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    total = 0.0
    for tap in range(taps):
        total += tl.load(x_ptr + start + tap).to(tl.float32)
    tl.store(out_ptr + tl.program_id(0), total / tl.maximum(end - start, 1))
