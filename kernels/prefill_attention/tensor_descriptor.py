# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of prefill_attention_kernel.
# Original: kernels/prefill_attention/original.py
# Changes summarized in kernels/prefill_attention/conversion-notes.md.

import triton
import triton.language as tl


def _before_launch(check):
    """Run a check before each launch of a kernel, and see that its descriptors can be allocated."""

    def hook(*args, **kwargs):
        check(*args, **kwargs)
        # The allocator is set for each thread, so a backward pass does not see the main thread's.
        allocation = triton.runtime._allocation
        if isinstance(allocation._allocator.get(), allocation.NullAllocator):
            triton.set_allocator(_allocate_scratch)

    def attach(kernel):
        kernel.add_pre_run_hook(hook)
        return kernel

    return attach


def _allocate_scratch(size, alignment, stream):
    import torch

    return torch.empty(size, dtype=torch.int8, device=torch.accelerator.current_accelerator())


class _BlockTooSmall(ValueError, triton.OutOfResources):
    """Being an OutOfResources, it makes an autotuner skip the config."""

    def __init__(self, message):
        self.args = (message,)

    def __str__(self):
        return self.args[0]


def _check_integers(values, at_least=None, below=None, equal_to=None):
    for label, value in values.items():
        if isinstance(value, float):
            raise ValueError(f"{label} must be an integer, not {value}")
        if value is None:
            continue
        if equal_to is not None and value != equal_to:
            raise ValueError(f"{label} must be {equal_to} for tensor descriptors, not {value}")
        if at_least is not None and value < at_least:
            raise ValueError(f"{label} must be at least {at_least} for tensor descriptors, not {value}")
        if below is not None and value >= below:
            raise ValueError(f"{label} must be below {below} for tensor descriptors, not {value}")


def _check_base(name, tensor, may_be_bool=False):
    if tensor is not None and tensor.data_ptr() % 16:
        raise ValueError(f"{name} must start on a 16-byte boundary for tensor descriptors")
    if tensor is not None and not may_be_bool and str(tensor.dtype) == "torch.bool":
        raise ValueError(f"{name} cannot be bool for tensor descriptors; pass {name}.view(torch.int8)")


def _element_size(tensor):
    return tensor if isinstance(tensor, int) else tensor.dtype.itemsize


def _check_aligned(name, tensor, counts):
    """The card does not check strides: it silently reads and writes the wrong elements."""
    for label, count in counts.items():
        if tensor is not None and count is not None and count * _element_size(tensor) % 16:
            size = count * _element_size(tensor)
            raise ValueError(f"{label} = {count} is {size} bytes of {name}; tensor descriptors need a multiple of 16")


def _check_blocks(name, tensor, blocks, least):
    for label, block in blocks.items():
        if tensor is not None and block * _element_size(tensor) < least:
            raise _BlockTooSmall(f"{label} = {block} must cover at least {least} bytes of {name}")


def _check_span(name, tensor, strides):
    """Descriptor coordinates are int32."""
    if tensor is not None:
        span = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        for label, stride in strides.items():
            if stride and span // stride >= 2**31 - 1:
                raise ValueError(f"{name} is too large for tensor descriptors: over 2**31 steps of {label} elements")


def _check_dtype(name, tensor, allowed):
    if tensor is not None and str(tensor.dtype).removeprefix("torch.") not in allowed.split():
        raise ValueError(f"{name} must be one of {allowed} for tensor descriptors, not {tensor.dtype}")


@triton.jit
def _as_bytes(ptr):
    """Descriptors do not take bool."""
    if ptr.dtype.element_ty == tl.int1:
        bytes_ptr = ptr.to(tl.pointer_type(tl.int8))
    else:
        bytes_ptr = ptr
    return bytes_ptr


@triton.jit
def _align(ptr):
    """The 16-byte boundary at or before a pointer, and the number of elements between the two."""
    base = _as_bytes(ptr)
    lane = (base.to(tl.int64) & 15).to(tl.int32) // (base.dtype.element_ty.primitive_bitwidth // 8)
    return base - lane, lane


@triton.jit
def _pick(block, lane):
    """One lane of the last axis, bit for bit."""
    BITS: tl.constexpr = tl.core.get_int_dtype(block.dtype.primitive_bitwidth, False)
    bits = tl.where(tl.arange(0, block.shape[-1]) == lane, block.to(BITS, bitcast=True), 0)
    return tl.max(bits, axis=-1).to(BITS).to(block.dtype, bitcast=True)


@triton.jit
def _load_scalar(ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    base, lane = _align(ptr)
    LANES: tl.constexpr = 128 // base.dtype.element_ty.primitive_bitwidth
    value = tl.cast(other, base.dtype.element_ty)
    # `lane >= 0` always holds. The branch lets Triton pipeline a loop around this descriptor.
    if mask and lane >= 0:
        desc = tl.make_tensor_descriptor(base, [lane + 1], [1], [LANES])
        value = _pick(desc.load([0]), lane)
    return value.to(ptr.dtype.element_ty)


def _check_prefill_attention_launch(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    cu_seqlens_ptr,
    scale,
    token_stride,
    head_stride,
    HEAD_DIM,
    BLOCK_M,
    BLOCK_N,
    **_options,
):
    _check_integers({"token_stride": token_stride, "BLOCK_M": BLOCK_M}, at_least=0)
    _check_base("q_ptr", q_ptr)
    _check_aligned("q_ptr", q_ptr, {"token_stride": token_stride, "head_stride": head_stride})
    _check_span("q_ptr", q_ptr, {"token_stride": token_stride})
    _check_blocks("q_ptr", q_ptr, {"HEAD_DIM": HEAD_DIM}, 16)
    _check_dtype("cu_seqlens_ptr", cu_seqlens_ptr, "int32 int64")
    _check_base("k_ptr", k_ptr)
    _check_aligned("k_ptr", k_ptr, {"token_stride": token_stride, "head_stride": head_stride})
    _check_span("k_ptr", k_ptr, {"token_stride": token_stride})
    _check_blocks("k_ptr", k_ptr, {"HEAD_DIM": HEAD_DIM}, 16)
    _check_base("v_ptr", v_ptr)
    _check_aligned("v_ptr", v_ptr, {"token_stride": token_stride, "head_stride": head_stride})
    _check_span("v_ptr", v_ptr, {"token_stride": token_stride})
    _check_blocks("v_ptr", v_ptr, {"HEAD_DIM": HEAD_DIM}, 16)
    _check_base("out_ptr", out_ptr)
    _check_aligned("out_ptr", out_ptr, {"token_stride": token_stride, "head_stride": head_stride})
    _check_span("out_ptr", out_ptr, {"token_stride": token_stride})
    _check_blocks("out_ptr", out_ptr, {"HEAD_DIM": HEAD_DIM}, 16)


@_before_launch(_check_prefill_attention_launch)
@triton.jit
def _prefill_attention_kernel_td(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    cu_seqlens_ptr,
    scale,
    token_stride,
    head_stride,
    HEAD_DIM: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    """Causal attention over sequences of different lengths, packed end to end."""
    block, head, seq = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    start = _load_scalar(cu_seqlens_ptr + seq)
    length = _load_scalar(cu_seqlens_ptr + seq + 1) - start
    if block * BLOCK_M >= length:
        return

    base = start * token_stride + head * head_stride
    q_desc = tl.make_tensor_descriptor(
        q_ptr + base, shape=[length, HEAD_DIM], strides=[token_stride, 1], block_shape=[BLOCK_M, HEAD_DIM]
    )
    k_desc = tl.make_tensor_descriptor(
        k_ptr + base, shape=[length, HEAD_DIM], strides=[token_stride, 1], block_shape=[BLOCK_N, HEAD_DIM]
    )
    v_desc = tl.make_tensor_descriptor(
        v_ptr + base, shape=[length, HEAD_DIM], strides=[token_stride, 1], block_shape=[BLOCK_N, HEAD_DIM]
    )
    out_desc = tl.make_tensor_descriptor(
        out_ptr + base, shape=[length, HEAD_DIM], strides=[token_stride, 1], block_shape=[BLOCK_M, HEAD_DIM]
    )

    rows = block * BLOCK_M + tl.arange(0, BLOCK_M)
    q = q_desc.load([block * BLOCK_M, 0])

    # An online softmax: the running maximum, the running sum, and the weighted values.
    top = tl.full([BLOCK_M], -float("inf"), tl.float32)
    total = tl.zeros([BLOCK_M], tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD_DIM], tl.float32)
    for first in range(0, (block + 1) * BLOCK_M, BLOCK_N):
        cols = first + tl.arange(0, BLOCK_N)
        k = tl.trans(k_desc.load([first, 0]))
        v = v_desc.load([first, 0])

        scores = tl.where(cols[None, :] <= rows[:, None], tl.dot(q, k) * scale, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        weights = tl.exp(scores - new_top[:, None])
        decay = tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, axis=1)
        acc = acc * decay[:, None] + tl.dot(weights.to(v.dtype), v)
        top = new_top

    out_desc.store([block * BLOCK_M, 0], acc / total[:, None])


# tileport: source=182d89a27a7206ac
# tileport: format=1 sha256=9c61fe619ea575d06a0f294112ddf7a3
