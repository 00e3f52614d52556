# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of prefill_attention_kernel.
# Original: kernels/prefill_attention/original.py
# Changes summarized in kernels/prefill_attention/conversion-notes.md.

import triton
import triton.language as tl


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
    cu_seqlens_desc = _make_scalar_descriptor(cu_seqlens_ptr, "load")

    start = _load_scalar_in(cu_seqlens_desc, cu_seqlens_ptr, cu_seqlens_ptr + seq)
    length = _load_scalar_in(cu_seqlens_desc, cu_seqlens_ptr, cu_seqlens_ptr + seq + 1) - start
    if block * BLOCK_M >= length:
        return

    base = start * token_stride + head * head_stride
    rows = block * BLOCK_M + tl.arange(0, BLOCK_M)
    extent = tl.minimum(tl.cast(length, tl.int64), 2**31 - 1)
    q_desc = tl.make_tensor_descriptor(q_ptr + base, [extent, HEAD_DIM], [token_stride, 1], [BLOCK_M, HEAD_DIM])
    k_desc = tl.make_tensor_descriptor(k_ptr + base, [extent, HEAD_DIM], [token_stride, 1], [BLOCK_N, HEAD_DIM])
    v_desc = tl.make_tensor_descriptor(v_ptr + base, [extent, HEAD_DIM], [token_stride, 1], [BLOCK_N, HEAD_DIM])
    out_desc = tl.make_tensor_descriptor(out_ptr + base, [extent, HEAD_DIM], [token_stride, 1], [BLOCK_M, HEAD_DIM])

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


@triton.jit
def _align(ptr):
    """The 16-byte boundary at or before a pointer, and the number of elements between the two."""
    base = ptr.to(tl.pointer_type(tl.int8)) if ptr.dtype.element_ty == tl.int1 else ptr
    lane = (base.to(tl.int64) & 15).to(tl.int32) // base.dtype.element_ty.itemsize
    return base - lane, lane


@triton.jit
def _pick(block, lane):
    """One lane of the last axis. Not by a reduction, whose result would change layout through shared memory."""
    LANES: tl.constexpr = block.shape[-1]
    for bit in tl.static_range(int(LANES).bit_length() - 1):
        even, odd = block.reshape(block.shape[:-1] + [block.shape[-1] // 2, 2]).split()
        block = tl.where(lane >> bit & 1 != 0, odd, even)
    return block.reshape(block.shape[:-1])


@triton.jit
def _make_scalar_descriptor(ptr, USE: tl.constexpr):
    """For single elements anywhere in a tensor: one row for each aligned 16 bytes."""
    base = _align(ptr)[0]
    WORD: tl.constexpr = tl.core.get_int_dtype(max(base.dtype.element_ty.primitive_bitwidth, 32), False)
    start = base.to(tl.pointer_type(WORD)) if USE == "store" else base
    LANES: tl.constexpr = 128 // start.dtype.element_ty.primitive_bitwidth
    # Triton misaligns a block of under 128 bytes if it pipelines the load, so that one is padded.
    return tl.make_tensor_descriptor(start, [2**31 - 1, LANES], [LANES, 1], [1, 8 * LANES if USE == "load" else LANES])


@triton.jit
def _locate_in(base, ptr):
    """Which 16 bytes of the tensor at `base` hold an element, and its lane in them. The launch check bounds it."""
    window = (ptr.to(tl.int64) >> 4) - (base.to(tl.int64) >> 4)
    return window.to(tl.int32), _align(ptr)[1]


@triton.jit
def _load_scalar_in(desc, base, ptr, mask=True, other=0.0):
    """One element, out of the aligned 16 bytes around it."""
    window, lane = _locate_in(base, ptr)
    value = tl.cast(other, desc.dtype)
    if mask:
        value = _pick(desc.load([window, 0]), lane).reshape([])
    return value.to(ptr.dtype.element_ty)


def _check_prefill_attention_launch(
    q_ptr, k_ptr, v_ptr, out_ptr, cu_seqlens_ptr, token_stride, head_stride, HEAD_DIM, BLOCK_M, **_
):
    _require(min(BLOCK_M, token_stride) >= 0, f"{BLOCK_M=}, {token_stride=} must be at least 0")
    _check_aligned("q_ptr", q_ptr, {"token_stride": token_stride, "head_stride": head_stride, "HEAD_DIM": HEAD_DIM})
    _check_aligned("k_ptr", k_ptr, {"token_stride": token_stride, "head_stride": head_stride, "HEAD_DIM": HEAD_DIM})
    _check_aligned("v_ptr", v_ptr, {"token_stride": token_stride, "head_stride": head_stride, "HEAD_DIM": HEAD_DIM})
    _check_aligned("out_ptr", out_ptr, {"token_stride": token_stride, "head_stride": head_stride, "HEAD_DIM": HEAD_DIM})
    _require(_holds_indices(cu_seqlens_ptr), "cu_seqlens_ptr must hold integers other than uint32 and uint64")
    _require(
        _span(cu_seqlens_ptr) // (16 // cu_seqlens_ptr.dtype.itemsize) < 2**31 - 2**21,
        "cu_seqlens_ptr must be under 32 GiB",
    )
    _require(
        not token_stride or _span(q_ptr) // token_stride < 2**31 - 2**21,
        f"q_ptr must span under 2**31 steps of {token_stride=}",
    )
    _require(
        not token_stride or _span(k_ptr) // token_stride < 2**31 - 2**21,
        f"k_ptr must span under 2**31 steps of {token_stride=}",
    )
    _require(
        not token_stride or _span(v_ptr) // token_stride < 2**31 - 2**21,
        f"v_ptr must span under 2**31 steps of {token_stride=}",
    )
    _require(
        not token_stride or _span(out_ptr) // token_stride < 2**31 - 2**21,
        f"out_ptr must span under 2**31 steps of {token_stride=}",
    )


def _require(condition, message):
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _check_aligned(name, tensor, counts, may_be_bool=False):
    _require(may_be_bool or str(tensor.dtype) != "torch.bool", f"{name} cannot be bool")
    _require(tensor.data_ptr() % 16 == 0, f"{name} must start on a 16-byte boundary")
    for what, count in counts.items():
        _require(count * tensor.dtype.itemsize % 16 == 0, f"{what}={count} must be a multiple of 16 bytes of {name}")


def _holds_indices(tensor):
    """Beside a uint32 or a uint64, a negative number is a large one."""
    return str(tensor.dtype).removeprefix("torch.") in ("int8", "int16", "int32", "int64", "uint8", "uint16", "bool")


def _span(tensor):
    """The number of elements from its first to its last."""
    if tensor is None or 0 in tensor.shape:
        return 0
    span = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    base = getattr(tensor, "base", tensor)  # under `triton.reinterpret`
    return int(-(-span * base.dtype.itemsize // tensor.dtype.itemsize))  # `triton.cdiv` takes microseconds


def _checked(kernel, check, describe=lambda **_: {}):
    """Check each launch, and give it scratch memory. torch.compile would skip both, so its graph breaks."""
    import torch

    def allocate(size, alignment, stream):
        _require(size <= 2**32, "the grid must take at most 4 GiB of scratch memory")
        start = 2**31 * (size > 2**31)  # Triton 3.6 and 3.7 index it by an int32, which wraps
        return torch.empty(start + size, dtype=torch.int8, device=torch.accelerator.current_accelerator())[start:]

    def run(*args, **kwargs):
        _require(version >= [3, 6], "Triton must be 3.6 or later")
        check(**(named := dict(zip(kernel.arg_names, args, strict=False), **kwargs)))
        own = triton.runtime._allocation._allocator.get()
        own = allocate if type(own).__name__ == "NullAllocator" else own  # as in each new thread
        triton.set_allocator(lambda size, *rest: (allocate if size > 2**31 else own)(size, *rest))
        try:
            return kernel.run(*args, **kwargs, **describe(**named))
        except triton.OutOfResources as error:
            raise type(error)(error.required, error.limit, f"{error.name} for descriptors' blocks") from None
        finally:
            triton.set_allocator(own)

    version = [int(part) for part in triton.__version__.split(".")[:2]]
    port = triton.heuristics({"launch this port in a custom_op": lambda a: (check, describe, allocate, a)})(kernel)
    port.run = lambda *a, **k: (torch.compiler.disable(run) if torch.compiler.is_compiling() else run)(*a, **k)
    return port


_prefill_attention_kernel_td = _checked(_prefill_attention_kernel_td, _check_prefill_attention_launch)


# tileport: source=182d89a27a7206ac
# tileport: format=2 sha256=827211fe6917fda9300dd5af0fc05ad4
