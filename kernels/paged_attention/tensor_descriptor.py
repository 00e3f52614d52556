# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of paged_attention_kernel.
# Original: kernels/paged_attention/original.py
# Changes summarized in kernels/paged_attention/conversion-notes.md.

import triton
import triton.language as tl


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
    k_cache_before=0,
    v_cache_before=0,
):
    """One new token attends to its sequence's cached pages."""
    seq, head = tl.program_id(0), tl.program_id(1)
    length = _load_scalar(lengths_ptr + seq)
    q_desc = tl.make_tensor_descriptor(
        q_ptr + (seq * tl.num_programs(1) + head) * HEAD_DIM, [HEAD_DIM], [1], [HEAD_DIM]
    )
    page_table_desc = _make_scalar_descriptor(page_table_ptr, "load")
    out_desc = tl.make_tensor_descriptor(
        out_ptr + (seq * tl.num_programs(1) + head) * HEAD_DIM, [HEAD_DIM], [1], [HEAD_DIM]
    )

    slots = tl.arange(0, PAGE_SIZE)
    q = q_desc.load([0]).to(tl.float32) * scale

    top, total = -float("inf"), 0.0
    acc = tl.zeros([HEAD_DIM], tl.float32)
    rows_before = (tl.cast(head * HEAD_DIM, tl.int64) + k_cache_before) // tl.maximum(page_stride, 1)
    rows_before_2 = (tl.cast(head * HEAD_DIM, tl.int64) + v_cache_before) // tl.maximum(page_stride, 1)
    k_cache_desc = tl.make_tensor_descriptor(
        k_cache_ptr + head * HEAD_DIM - rows_before * page_stride,
        [2**31 - 1, PAGE_SIZE, HEAD_DIM],
        [page_stride, slot_stride, 1],
        [1, PAGE_SIZE, HEAD_DIM],
    )
    v_cache_desc = tl.make_tensor_descriptor(
        v_cache_ptr + head * HEAD_DIM - rows_before_2 * page_stride,
        [2**31 - 1, PAGE_SIZE, HEAD_DIM],
        [page_stride, slot_stride, 1],
        [1, PAGE_SIZE, HEAD_DIM],
    )

    for index in range(tl.cdiv(length, PAGE_SIZE)):
        page = _load_scalar_in(page_table_desc, page_table_ptr, page_table_ptr + seq * table_stride + index)
        k = k_cache_desc.load([tl.cast(page + rows_before, tl.int32), 0, 0]).reshape(PAGE_SIZE, HEAD_DIM)
        v = v_cache_desc.load([tl.cast(page + rows_before_2, tl.int32), 0, 0]).reshape(PAGE_SIZE, HEAD_DIM)

        # The last page may be part full.
        filled = index * PAGE_SIZE + slots < length
        scores = tl.where(filled, tl.sum(k * q[None, :], axis=1), -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=0))
        weights = tl.exp(scores - new_top)
        decay = tl.exp(top - new_top)
        total = total * decay + tl.sum(weights, axis=0)
        acc = acc * decay + tl.sum(tl.where(filled[:, None], weights[:, None] * v, 0.0), axis=0)
        top = new_top

    out_desc.store([0], acc / total)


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


def _check_paged_attention_launch(
    q_ptr, k_cache_ptr, v_cache_ptr, out_ptr, page_table_ptr, table_stride, page_stride, slot_stride, HEAD_DIM, **_
):
    _require(page_stride >= 1, f"{page_stride=} must be at least 1")
    _require(min(slot_stride, table_stride) >= 0, f"{slot_stride=}, {table_stride=} must be at least 0")
    _check_aligned("q_ptr", q_ptr, {"HEAD_DIM": HEAD_DIM})
    _check_aligned(
        "k_cache_ptr", k_cache_ptr, {"slot_stride": slot_stride, "page_stride": page_stride, "HEAD_DIM": HEAD_DIM}
    )
    _check_aligned(
        "v_cache_ptr", v_cache_ptr, {"slot_stride": slot_stride, "page_stride": page_stride, "HEAD_DIM": HEAD_DIM}
    )
    _check_aligned("out_ptr", out_ptr, {"HEAD_DIM": HEAD_DIM})
    _require(_holds_indices(page_table_ptr), "page_table_ptr must hold integers other than uint32 and uint64")
    _require(
        _span(page_table_ptr) // (16 // page_table_ptr.dtype.itemsize) < 2**31 - 2**21,
        "page_table_ptr must be under 32 GiB",
    )
    _require(
        not page_stride or (_storage_offset(k_cache_ptr) + _span(k_cache_ptr)) // page_stride < 2**31 - 2**21,
        f"k_cache_ptr must span under 2**31 steps of {page_stride=}",
    )
    _require(
        not page_stride or (_storage_offset(v_cache_ptr) + _span(v_cache_ptr)) // page_stride < 2**31 - 2**21,
        f"v_cache_ptr must span under 2**31 steps of {page_stride=}",
    )


def _describe_paged_attention_launch(k_cache_ptr, v_cache_ptr, **_):
    return {
        "k_cache_before": _storage_offset(k_cache_ptr),
        "v_cache_before": _storage_offset(v_cache_ptr),
    }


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


def _storage_offset(tensor):
    """The number of elements that its storage holds before it."""
    base = getattr(tensor, "base", tensor)
    if not hasattr(base, "storage_offset"):  # None, or a warm-up's stand-in
        return 0
    return int(base.storage_offset() * base.dtype.itemsize // tensor.dtype.itemsize)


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


_paged_attention_kernel_td = _checked(
    _paged_attention_kernel_td, _check_paged_attention_launch, _describe_paged_attention_launch
)


# tileport: source=4b8c9e9b73b6a701
# tileport: format=2 sha256=d0fa20b5fe6c5e20aef681ffaecff0fb
