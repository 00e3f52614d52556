# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of paged_attention_kernel.
# Original: kernels/paged_attention/original.py
# Changes summarized in kernels/paged_attention/conversion-notes.md.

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


_UNBOUNDED = tl.constexpr(2**31 - 1)  # the extent of an axis that the kernel does not bound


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


def _check_paged_attention_launch(
    q_ptr,
    k_cache_ptr,
    v_cache_ptr,
    out_ptr,
    page_table_ptr,
    lengths_ptr,
    scale,
    table_stride,
    page_stride,
    slot_stride,
    HEAD_DIM,
    PAGE_SIZE,
    **_options,
):
    _check_integers({"slot_stride": slot_stride, "page_stride": page_stride}, at_least=0)
    _check_base("q_ptr", q_ptr)
    _check_blocks("q_ptr", q_ptr, {"HEAD_DIM": HEAD_DIM}, 16)
    _check_base("k_cache_ptr", k_cache_ptr)
    _check_aligned("k_cache_ptr", k_cache_ptr, {"slot_stride": slot_stride, "page_stride": page_stride})
    _check_span("k_cache_ptr", k_cache_ptr, {"page_stride": page_stride})
    _check_blocks("k_cache_ptr", k_cache_ptr, {"HEAD_DIM": HEAD_DIM}, 16)
    _check_base("v_cache_ptr", v_cache_ptr)
    _check_aligned("v_cache_ptr", v_cache_ptr, {"slot_stride": slot_stride, "page_stride": page_stride})
    _check_span("v_cache_ptr", v_cache_ptr, {"page_stride": page_stride})
    _check_blocks("v_cache_ptr", v_cache_ptr, {"HEAD_DIM": HEAD_DIM}, 16)
    _check_base("out_ptr", out_ptr)
    _check_blocks("out_ptr", out_ptr, {"HEAD_DIM": HEAD_DIM}, 16)


@_before_launch(_check_paged_attention_launch)
@triton.jit
def _paged_attention_kernel_td(
    q_ptr,
    k_cache_ptr,
    v_cache_ptr,
    out_ptr,
    page_table_ptr,
    lengths_ptr,
    scale,
    table_stride,
    page_stride,
    slot_stride,
    HEAD_DIM: tl.constexpr,
    PAGE_SIZE: tl.constexpr,
):
    """One new token attends to its sequence's cached pages."""
    seq, head = tl.program_id(0), tl.program_id(1)
    length = _load_scalar(lengths_ptr + seq)
    q_desc = tl.make_tensor_descriptor(
        q_ptr, shape=[tl.num_programs(0) * tl.num_programs(1) * HEAD_DIM], strides=[1], block_shape=[HEAD_DIM]
    )
    k_cache_desc = tl.make_tensor_descriptor(
        k_cache_ptr + head * HEAD_DIM,
        shape=[_UNBOUNDED, PAGE_SIZE, HEAD_DIM],
        strides=[page_stride, slot_stride, 1],
        block_shape=[1, PAGE_SIZE, HEAD_DIM],
    )
    v_cache_desc = tl.make_tensor_descriptor(
        v_cache_ptr + head * HEAD_DIM,
        shape=[_UNBOUNDED, PAGE_SIZE, HEAD_DIM],
        strides=[page_stride, slot_stride, 1],
        block_shape=[1, PAGE_SIZE, HEAD_DIM],
    )
    out_desc = tl.make_tensor_descriptor(
        out_ptr,
        shape=[tl.num_programs(0) * tl.num_programs(1) * HEAD_DIM],
        strides=[1],
        block_shape=[HEAD_DIM],
    )

    slots = tl.arange(0, PAGE_SIZE)
    q = q_desc.load([(seq * tl.num_programs(1) + head) * HEAD_DIM]).to(tl.float32) * scale

    top, total = -float("inf"), 0.0
    acc = tl.zeros([HEAD_DIM], tl.float32)
    for index in range(tl.cdiv(length, PAGE_SIZE)):
        page = _load_scalar(page_table_ptr + seq * table_stride + index)
        k = k_cache_desc.load([tl.cast(page, tl.int32), 0, 0]).reshape(PAGE_SIZE, HEAD_DIM)
        v = v_cache_desc.load([tl.cast(page, tl.int32), 0, 0]).reshape(PAGE_SIZE, HEAD_DIM)

        # The last page may be part full.
        filled = index * PAGE_SIZE + slots < length
        scores = tl.where(filled, tl.sum(k * q[None, :], axis=1), -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=0))
        weights = tl.exp(scores - new_top)
        decay = tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, axis=0)
        acc = acc * decay + tl.sum(tl.where(filled[:, None], weights[:, None] * v, 0.0), axis=0)
        top = new_top

    out_desc.store([(seq * tl.num_programs(1) + head) * HEAD_DIM], acc / total)


# tileport: source=4b8c9e9b73b6a701
# tileport: format=1 sha256=1bfbcb1566d36fd9a35a06516fe1d6fd
