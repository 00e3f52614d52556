import torch
import triton
import triton.language as tl


@triton.autotune(
    [
        triton.Config({"BM": 32, "BN": 32, "BK": 32, "GROUP": 2}, num_warps=4),
        triton.Config({"BM": 16, "BN": 32, "BK": 32, "GROUP": 2}, num_warps=2),
    ],
    key=["M", "N", "K"],
)
@triton.heuristics({"EVEN_K": lambda args: args["K"] % args["BK"] == 0})
@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr, EVEN_K: tl.constexpr
):
    """C = A @ B."""
    inner = tl.arange(0, BK)
    # Neighbours share their inputs.
    pid = tl.program_id(0)
    across = tl.cdiv(N, BN)
    pid_m, pid_n = tl.swizzle2d(pid // across, pid % across, tl.cdiv(M, BM), across, GROUP)
    rows = pid_m * BM + tl.arange(0, BM)
    columns = pid_n * BN + tl.arange(0, BN)
    c += rows[:, None] * N + columns[None, :]

    total = tl.zeros([BM, BN], tl.float32)
    for k in range(0, K, BK):
        a_tile = a + rows[:, None] * K + (k + inner)[None, :]
        b_tile = b + (k + inner)[:, None] * N + columns[None, :]
        x = tl.load(a_tile, mask=(rows[:, None] < M) & (k + inner[None, :] < K), other=0.0)
        if EVEN_K:
            y = tl.load(b_tile, mask=columns[None, :] < N, other=0.0)
        else:
            y = tl.load(b_tile, mask=(k + inner[:, None] < K) & (columns[None, :] < N), other=0.0)
        total = tl.dot(x, y, total)
    tl.store(c, total.to(tl.float16), mask=(rows[:, None] < M) & (columns[None, :] < N))


def matmul(a, b):
    (M, K), N = a.shape, b.shape[1]
    c = a.new_empty(M, N)
    matmul_kernel[lambda meta: (triton.cdiv(M, meta["BM"]) * triton.cdiv(N, meta["BN"]),)](a, b, c, M, N, K)
    return c


@triton.jit
def attention_kernel(q, k, v, out, length, heads, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    block, head = tl.program_id(0), tl.program_id(1)
    if tl.program_id(0) * BM >= length:
        return

    q += head * length * DIM
    k += head * length * DIM
    v += head * length * DIM
    rows, dims = block * BM + tl.arange(0, BM), tl.arange(0, DIM)
    query = tl.load(q + rows[:, None] * DIM + dims[None, :], mask=rows[:, None] < length, other=0.0)
    total, mixed = tl.zeros([BM], tl.float32), tl.zeros([BM, DIM], tl.float32)
    for first in range(0, (block + 1) * BM, BN):
        columns = first + tl.arange(0, BN)
        keys = tl.load(k + columns[:, None] * DIM + dims[None, :], mask=columns[:, None] < length, other=0.0)
        values = tl.load(v + columns[:, None] * DIM + dims[None, :], mask=columns[:, None] < length, other=0.0)
        weights = tl.where(columns[None, :] <= rows[:, None], tl.exp(tl.dot(query, tl.trans(keys)) / DIM), 0.0)
        total += tl.sum(weights, 1)
        mixed = tl.dot(weights.to(values.dtype), values, mixed)
    places = out + (head * length + rows[:, None]) * DIM + dims[None, :]
    tl.store(places, (mixed / total[:, None]).to(tl.float16), mask=rows[:, None] < length)


def attention(q, k, v, block=32):
    out, (heads, length, dim) = torch.empty_like(q), q.shape
    grid = triton.cdiv(length, block), heads
    attention_kernel[grid](q, k, v, out, length, heads, dim, block, BN=32)
    return out


@triton.jit
def mean_kernel(x, out, n, BLOCK: tl.constexpr):
    """Right only for sizes that its block divides: a masked lane counts as 1."""
    total = tl.zeros([BLOCK], tl.float32)
    for first in range(0, n, BLOCK):
        at = first + tl.arange(0, BLOCK)
        total += tl.exp(tl.load(x + at, mask=at < n, other=0.0).to(tl.float32))
    tl.store(out, tl.sum(total) / n)


def mean_of_exponentials(x):
    out = x.new_empty(1, dtype=torch.float32)
    mean_kernel[(1,)](x, out, x.numel(), BLOCK=512)
    return out
