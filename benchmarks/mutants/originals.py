"""Pointer kernels of the kinds that libraries have. Each has a port in by_hand.py, and launches in witnesses.py."""

import triton
import triton.language as tl


@triton.jit
def axpby_kernel(x_ptr, y_ptr, out_ptr, n, alpha, beta, BLOCK: tl.constexpr, CLIP: tl.constexpr = 6.0):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, mask=at < n).to(tl.float32)
    y = tl.load(y_ptr + at, mask=at < n).to(tl.float32)
    tl.store(out_ptr + at, tl.minimum(alpha * x - beta * y, CLIP), mask=at < n)


@triton.jit
def transpose_kernel(x_ptr, out_ptr, M, N, stride_xm, stride_xn, stride_out, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    inside = (rows < M) & (cols < N)
    x = tl.load(x_ptr + rows * stride_xm + cols * stride_xn, mask=inside)
    tl.store(out_ptr + cols * stride_out + rows, x, mask=inside)


@triton.heuristics({"BLOCK": lambda args: max(triton.next_power_of_2(args["n"]), 16)})
@triton.heuristics({"HAS_BIAS": lambda args: args["bias_ptr"] is not None})
@triton.jit
def layer_norm_kernel(
    x_ptr, weight_ptr, bias_ptr, out_ptr, n, stride, eps=1e-5, BLOCK: tl.constexpr = 16, HAS_BIAS: tl.constexpr = False
):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * stride + cols, mask=cols < n, other=0.0).to(tl.float32)
    centred = tl.where(cols < n, x - tl.sum(x) / n, 0.0)
    y = centred * tl.rsqrt(tl.sum(centred * centred) / n + eps) * tl.load(weight_ptr + cols, mask=cols < n)
    if HAS_BIAS:
        y += tl.load(bias_ptr + cols, mask=cols < n)
    tl.store(out_ptr + row * stride + cols, y, mask=cols < n)


@triton.jit
def cross_entropy_kernel(logits_ptr, labels_ptr, loss_ptr, n_classes, stride, ignore_index, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    label = tl.load(labels_ptr + row)
    if label == ignore_index:
        tl.store(loss_ptr + row, 0.0)
        return
    top, total = -float("inf"), 0.0
    for start in range(0, n_classes, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        x = tl.load(logits_ptr + row * stride + cols, mask=cols < n_classes, other=-float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top))
        top = new_top
    tl.store(loss_ptr + row, top + tl.log(total) - tl.load(logits_ptr + row * stride + label))


@triton.jit
def row_extremes_kernel(x_ptr, least_ptr, where_ptr, M, N, stride, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    least, most = tl.full([BM], float("inf"), tl.float32), tl.full([BM], -float("inf"), tl.float32)
    place = tl.zeros([BM], tl.int32)
    for start in range(0, N, BN):
        cols = start + tl.arange(0, BN)[None, :]
        inside = (rows[:, None] < M) & (cols < N)
        x = tl.load(x_ptr + rows[:, None] * stride + cols, mask=inside).to(tl.float32)
        least = tl.minimum(least, tl.min(tl.where(inside, x, float("inf")), axis=1))
        top, lane = tl.max(tl.where(inside, x, -float("inf")), axis=1, return_indices=True)
        place = tl.where(top > most, start + lane, place)
        most = tl.maximum(most, top)
    tl.store(least_ptr + rows, least, mask=rows < M)
    tl.store(where_ptr + rows, place, mask=rows < M)


@triton.jit
def quantize_kernel(x_ptr, out_ptr, scale_ptr, n, x_stride, out_stride, BLOCK: tl.constexpr, TOP: tl.constexpr = 448.0):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * x_stride + cols, mask=cols < n, other=0.0).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(x)), 1e-4) / TOP
    tl.store(scale_ptr + row, scale)
    tl.store(out_ptr + row * out_stride + cols, (x / scale).to(tl.float8e4nv), mask=cols < n)


@triton.autotune(
    [triton.Config({"BM": 8, "BN": 16}), triton.Config({"BM": 16, "BN": 32})], key=["N"], reset_to_zero=["out_ptr"]
)
@triton.jit
def column_sum_kernel(x_ptr, out_ptr, M, N, stride, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    x = tl.load(x_ptr + rows * stride + cols[None, :], mask=(rows < M) & (cols[None, :] < N), other=0.0)
    tl.atomic_add(out_ptr + cols, tl.sum(x.to(tl.float32), axis=0), mask=cols < N, sem="relaxed")


@triton.jit
def segment_cumsum_kernel(x_ptr, out_ptr, cu_seqlens, D: tl.constexpr, BT: tl.constexpr, EXCLUSIVE: tl.constexpr):
    first, end = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    carried = tl.zeros([D], tl.float32)
    for start in range(first, end, BT):
        rows = start + tl.arange(0, BT)[:, None]
        at = rows * D + tl.arange(0, D)[None, :]
        x = tl.load(x_ptr + at, mask=rows < end, other=0.0).to(tl.float32)
        sums = carried[None, :] + tl.cumsum(x, axis=0)
        if EXCLUSIVE:
            sums -= x
        tl.store(out_ptr + at, sums, mask=rows < end)
        carried += tl.sum(x, axis=0)


@triton.jit
def window_scores_kernel(q_ptr, k_ptr, out_ptr, T, window, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    rows, dims = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    q = tl.load(q_ptr + rows[:, None] * D + dims[None, :], mask=rows[:, None] < T, other=0.0)
    total = tl.zeros([BM], tl.float32)
    for start in range(0, T, BN):
        cols = start + tl.arange(0, BN)
        k = tl.load(k_ptr + cols[None, :] * D + dims[:, None], mask=cols[None, :] < T, other=0.0)
        distance = rows[:, None] - cols[None, :]
        scores = tl.sigmoid(tl.dot(q, k, input_precision="ieee") * scale)
        total += tl.sum(tl.where((distance >= 0) & (distance <= window), scores, 0.0), axis=1)
    tl.store(out_ptr + rows, total, mask=rows < T)


@triton.jit
def causal_conv_kernel(
    x_ptr, weight_ptr, out_ptr, T, C, stride_b, stride_t, TAPS: tl.constexpr, BT: tl.constexpr, BC: tl.constexpr
):
    times = tl.program_id(0) * BT + tl.arange(0, BT)[:, None]
    channels = tl.program_id(1) * BC + tl.arange(0, BC)[None, :]
    base = tl.program_id(2) * stride_b
    acc = tl.zeros([BT, BC], tl.float32)
    for tap in tl.static_range(TAPS):
        inside = (times - tap >= 0) & (times - tap < T) & (channels < C)
        x = tl.load(x_ptr + base + (times - tap) * stride_t + channels, mask=inside, other=0.0)
        acc += x.to(tl.float32) * tl.load(weight_ptr + tap * stride_t + channels, mask=channels < C, other=0.0)
    tl.store(out_ptr + base + times * stride_t + channels, acc, mask=(times < T) & (channels < C))


@triton.jit
def unpack_kernel(packed_ptr, scales_ptr, out_ptr, n, stride, BLOCK: tl.constexpr, ZERO_POINT: tl.constexpr = 8):
    row, cols = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    words = tl.load(packed_ptr + row * stride + cols, mask=cols < n)
    low, high = (words & 15) - ZERO_POINT, words >> 20
    tl.store(out_ptr + row * stride + cols, (low + high).to(tl.float32) * tl.load(scales_ptr + row), mask=cols < n)


@triton.jit
def momentum_kernel(p_ptr, g_ptr, m_ptr, n, lr, momentum, decay, BLOCK: tl.constexpr, NESTEROV: tl.constexpr = False):
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = start + tl.arange(0, BLOCK)
        p = tl.load(p_ptr + at, mask=at < n).to(tl.float32)
        g = tl.load(g_ptr + at, mask=at < n) + decay * p
        m = momentum * tl.load(m_ptr + at, mask=at < n) + g
        step = g + momentum * m if NESTEROV else m
        tl.store(m_ptr + at, m, mask=at < n)
        tl.store(p_ptr + at, p - lr * step, mask=at < n)


@triton.jit
def copy_slots_kernel(x_ptr, slots_ptr, cache_ptr, n_heads, x_stride, cache_stride, BH: tl.constexpr, D: tl.constexpr):
    token = tl.program_id(0)
    slot = tl.load(slots_ptr + token)
    if slot < 0:
        return
    heads = tl.arange(0, BH)[:, None]
    at = heads * D + tl.arange(0, D)[None, :]
    x = tl.load(x_ptr + token * x_stride + at, mask=heads < n_heads)
    tl.store(cache_ptr + slot * cache_stride + at, x, mask=heads < n_heads)


@triton.jit
def relu_backward_kernel(x_ptr, dy_ptr, dx_ptr, rows, slope, D: tl.constexpr):
    at = tl.program_id(0) * D + tl.arange(0, D)
    dy = tl.load(dy_ptr + at)
    tl.store(dx_ptr + at, tl.where(tl.load(x_ptr + at) > 0, dy, dy * slope))
