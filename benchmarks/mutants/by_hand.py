"""Right ports of originals.py, written as a person would: with no launch check, and pointers for single numbers."""

import torch
import triton
import triton.language as tl

triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8))


@triton.jit
def whole(n, ptr):
    LANES: tl.constexpr = 128 // ptr.dtype.element_ty.primitive_bitwidth
    return tl.cdiv(n, LANES) * LANES


@triton.jit
def store_below(desc, offsets, value, n):
    lanes = offsets[-1] + tl.arange(0, value.shape[-1])
    desc.store(offsets, tl.where(lanes < n, value.to(desc.dtype), desc.load(offsets)))


@triton.jit
def _axpby_kernel_td(x_ptr, y_ptr, out_ptr, n, alpha, beta, BLOCK: tl.constexpr, CLIP: tl.constexpr = 6.0):
    start = tl.program_id(0) * BLOCK
    x = tl.make_tensor_descriptor(x_ptr, [n], [1], [BLOCK]).load([start]).to(tl.float32)
    y = tl.make_tensor_descriptor(y_ptr, [n], [1], [BLOCK]).load([start]).to(tl.float32)
    out = tl.make_tensor_descriptor(out_ptr, [whole(n, out_ptr)], [1], [BLOCK])
    store_below(out, [start], tl.minimum(alpha * x - beta * y, CLIP), n)


@triton.jit
def _transpose_kernel_td(x_ptr, out_ptr, M, N, stride_xm, stride_xn, stride_out, BM: tl.constexpr, BN: tl.constexpr):
    tl.static_assert(stride_xn == 1)
    top, left = tl.program_id(0) * BM, tl.program_id(1) * BN
    x = tl.make_tensor_descriptor(x_ptr, [M, N], [stride_xm, 1], [BM, BN]).load([top, left])
    out = tl.make_tensor_descriptor(out_ptr, [N, whole(M, out_ptr)], [stride_out, 1], [BN, BM])
    store_below(out, [left, top], x.T, M)


@triton.heuristics({"BLOCK": lambda args: max(triton.next_power_of_2(args["n"]), 16)})
@triton.heuristics({"HAS_BIAS": lambda args: args["bias_ptr"] is not None})
@triton.jit
def _layer_norm_kernel_td(
    x_ptr, weight_ptr, bias_ptr, out_ptr, n, stride, eps=1e-5, BLOCK: tl.constexpr = 16, HAS_BIAS: tl.constexpr = False
):
    if n <= 0:
        return
    row, rows, cols = tl.program_id(0), tl.num_programs(0), tl.arange(0, BLOCK)[None, :]
    x = tl.make_tensor_descriptor(x_ptr, [rows, n], [stride, 1], [1, BLOCK]).load([row, 0]).to(tl.float32)
    centred = tl.where(cols < n, x - tl.sum(x) / n, 0.0)
    weight = tl.make_tensor_descriptor(weight_ptr, [n], [1], [BLOCK]).load([0])
    y = centred * tl.rsqrt(tl.sum(centred * centred) / n + eps) * weight
    if HAS_BIAS:
        y += tl.make_tensor_descriptor(bias_ptr, [n], [1], [BLOCK]).load([0])
    out = tl.make_tensor_descriptor(out_ptr, [rows, whole(n, out_ptr)], [stride, 1], [1, BLOCK])
    store_below(out, [row, 0], y, n)


@triton.jit
def _cross_entropy_kernel_td(logits_ptr, labels_ptr, loss_ptr, n_classes, stride, ignore_index, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    label = tl.load(labels_ptr + row)
    if label == ignore_index:
        tl.store(loss_ptr + row, 0.0)
        return
    logits = tl.make_tensor_descriptor(logits_ptr + row * stride, [n_classes], [1], [BLOCK])
    top, total = -float("inf"), 0.0
    for start in range(0, n_classes, BLOCK):
        x = tl.where(start + tl.arange(0, BLOCK) < n_classes, logits.load([start]).to(tl.float32), -float("inf"))
        new_top = tl.maximum(top, tl.max(x))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top))
        top = new_top
    tl.store(loss_ptr + row, top + tl.log(total) - tl.load(logits_ptr + row * stride + label))


@triton.jit
def _row_extremes_kernel_td(x_ptr, least_ptr, where_ptr, M, N, stride, BM: tl.constexpr, BN: tl.constexpr):
    first = tl.program_id(0) * BM
    tiles = tl.make_tensor_descriptor(x_ptr, [M, N], [stride, 1], [BM, BN])
    least, most = tl.full([BM], float("inf"), tl.float32), tl.full([BM], -float("inf"), tl.float32)
    place = tl.zeros([BM], tl.int32)
    for start in range(0, N, BN):
        inside = start + tl.arange(0, BN)[None, :] < N
        x = tiles.load([first, start]).to(tl.float32)
        least = tl.minimum(least, tl.min(tl.where(inside, x, float("inf")), axis=1))
        top, lane = tl.max(tl.where(inside, x, -float("inf")), axis=1, return_indices=True)
        place = tl.where(top > most, start + lane, place)
        most = tl.maximum(most, top)
    rows = first + tl.arange(0, BM)
    tl.store(least_ptr + rows, least, mask=rows < M)
    tl.store(where_ptr + rows, place, mask=rows < M)


@triton.jit
def _quantize_kernel_td(
    x_ptr, out_ptr, scale_ptr, n, x_stride, out_stride, BLOCK: tl.constexpr, TOP: tl.constexpr = 448.0
):
    row, cols = tl.program_id(0), tl.arange(0, BLOCK)
    x = tl.zeros([BLOCK], tl.float32)
    if n > 0:
        x = tl.make_tensor_descriptor(x_ptr + row * x_stride, [n], [1], [BLOCK]).load([0]).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(x)), 1e-4) / TOP
    tl.store(scale_ptr + row, scale)
    tl.store(out_ptr + row * out_stride + cols, (x / scale).to(tl.float8e4nv), mask=cols < n)


@triton.autotune(
    [triton.Config({"BM": 8, "BN": 16}), triton.Config({"BM": 16, "BN": 32})], key=["N"], reset_to_zero=["out_ptr"]
)
@triton.jit
def _column_sum_kernel_td(x_ptr, out_ptr, M, N, stride, BM: tl.constexpr, BN: tl.constexpr):
    left = tl.program_id(1) * BN
    x = tl.make_tensor_descriptor(x_ptr, [M, N], [stride, 1], [BM, BN]).load([tl.program_id(0) * BM, left])
    cols = left + tl.arange(0, BN)
    tl.atomic_add(out_ptr + cols, tl.sum(x.to(tl.float32), axis=0), mask=cols < N, sem="relaxed")


@triton.jit
def _segment_cumsum_kernel_td(x_ptr, out_ptr, cu_seqlens, D: tl.constexpr, BT: tl.constexpr, EXCLUSIVE: tl.constexpr):
    first = tl.load(cu_seqlens + tl.program_id(0)).to(tl.int32)
    end = tl.load(cu_seqlens + tl.program_id(0) + 1).to(tl.int32)
    rows = tl.make_tensor_descriptor(x_ptr + first * D, [end - first, D], [D, 1], [BT, D])
    out = tl.make_tensor_descriptor(out_ptr + first * D, [end - first, D], [D, 1], [BT, D])
    carried = tl.zeros([D], tl.float32)
    for start in range(0, end - first, BT):
        x = rows.load([start, 0]).to(tl.float32)
        sums = carried[None, :] + tl.cumsum(x, axis=0)
        if EXCLUSIVE:
            sums -= x
        out.store([start, 0], sums.to(out.dtype))
        carried += tl.sum(x, axis=0)


@triton.jit
def _window_scores_kernel_td(
    q_ptr, k_ptr, out_ptr, T, window, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    q = tl.make_tensor_descriptor(q_ptr, [T, D], [D, 1], [BM, D]).load([first, 0])
    keys = tl.make_tensor_descriptor(k_ptr, [T, D], [D, 1], [BN, D])
    total = tl.zeros([BM], tl.float32)
    for start in range(0, tl.minimum(first + BM, T), BN):
        distance = rows[:, None] - (start + tl.arange(0, BN))[None, :]
        scores = tl.sigmoid(tl.dot(q, keys.load([start, 0]).T, input_precision="ieee") * scale)
        total += tl.sum(tl.where((distance >= 0) & (distance <= window), scores, 0.0), axis=1)
    tl.store(out_ptr + rows, total, mask=rows < T)


@triton.jit
def _causal_conv_kernel_td(
    x_ptr, weight_ptr, out_ptr, T, C, stride_b, stride_t, TAPS: tl.constexpr, BT: tl.constexpr, BC: tl.constexpr
):
    time, channel, base = tl.program_id(0) * BT, tl.program_id(1) * BC, tl.program_id(2) * stride_b
    x = tl.make_tensor_descriptor(x_ptr + base, [T, C], [stride_t, 1], [BT, BC])
    weights = tl.make_tensor_descriptor(weight_ptr, [TAPS, C], [stride_t, 1], [1, BC])
    acc = tl.zeros([BT, BC], tl.float32)
    for tap in tl.static_range(TAPS):
        acc += x.load([time - tap, channel]).to(tl.float32) * weights.load([tap, channel])
    out = tl.make_tensor_descriptor(out_ptr + base, [T, whole(C, out_ptr)], [stride_t, 1], [BT, BC])
    store_below(out, [time, channel], acc, C)


@triton.jit
def _unpack_kernel_td(packed_ptr, scales_ptr, out_ptr, n, stride, BLOCK: tl.constexpr, ZERO_POINT: tl.constexpr = 8):
    row, rows, start = tl.program_id(0), tl.num_programs(0), tl.program_id(1) * BLOCK
    words = tl.make_tensor_descriptor(packed_ptr, [rows, n], [stride, 1], [1, BLOCK]).load([row, start])
    low, high = (words & 15) - ZERO_POINT, words >> 20
    out = tl.make_tensor_descriptor(out_ptr, [rows, whole(n, out_ptr)], [stride, 1], [1, BLOCK])
    store_below(out, [row, start], (low + high).to(tl.float32) * tl.load(scales_ptr + row), n)


@triton.jit
def _momentum_kernel_td(
    p_ptr, g_ptr, m_ptr, n, lr, momentum, decay, BLOCK: tl.constexpr, NESTEROV: tl.constexpr = False
):
    parameters = tl.make_tensor_descriptor(p_ptr, [whole(n, p_ptr)], [1], [BLOCK])
    gradients = tl.make_tensor_descriptor(g_ptr, [n], [1], [BLOCK])
    moments = tl.make_tensor_descriptor(m_ptr, [whole(n, m_ptr)], [1], [BLOCK])
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        p = parameters.load([start]).to(tl.float32)
        g = gradients.load([start]) + decay * p
        m = momentum * moments.load([start]) + g
        step = g + momentum * m if NESTEROV else m
        store_below(moments, [start], m, n)
        store_below(parameters, [start], p - lr * step, n)


@triton.jit
def _copy_slots_kernel_td(
    x_ptr, slots_ptr, cache_ptr, n_heads, x_stride, cache_stride, BH: tl.constexpr, D: tl.constexpr
):
    token = tl.program_id(0)
    slot = tl.load(slots_ptr + token)
    if slot < 0 or n_heads <= 0:
        return
    x = tl.make_tensor_descriptor(x_ptr + token * x_stride, [n_heads, D], [D, 1], [BH, D]).load([0, 0])
    tl.make_tensor_descriptor(cache_ptr + slot * cache_stride, [n_heads, D], [D, 1], [BH, D]).store([0, 0], x)


@triton.jit
def _relu_backward_kernel_td(x_ptr, dy_ptr, dx_ptr, rows, slope, D: tl.constexpr):
    row = tl.program_id(0)
    x = tl.make_tensor_descriptor(x_ptr, [rows, D], [D, 1], [1, D]).load([row, 0])
    dy = tl.make_tensor_descriptor(dy_ptr, [rows, D], [D, 1], [1, D]).load([row, 0])
    dx = tl.make_tensor_descriptor(dx_ptr, [rows, D], [D, 1], [1, D])
    dx.store([row, 0], tl.where(x > 0, dy, dy * slope).to(dx.dtype))
