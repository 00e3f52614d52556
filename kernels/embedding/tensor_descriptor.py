# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of embedding_kernel.
# Original: kernels/embedding/original.py
# Changes summarized in kernels/embedding/conversion-notes.md.

import triton
import triton.language as tl


@triton.jit
def _embedding_kernel_td(table_ptr, ids_ptr, out_ptr, n_tokens, dim, BLOCK_T: tl.constexpr, BLOCK_D: tl.constexpr):
    """Look up one row of the table for each token."""
    if n_tokens <= 0 or dim <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    ids_desc = tl.make_tensor_descriptor(ids_ptr, [n_tokens], [1], [BLOCK_T])
    out_desc = tl.make_tensor_descriptor(_as_bytes(out_ptr), [n_tokens, dim], [dim, 1], [BLOCK_T, BLOCK_D])

    tokens = tl.program_id(0) * BLOCK_T + tl.arange(0, BLOCK_T)
    ids = ids_desc.load([tl.program_id(0) * BLOCK_T])

    first_row = tl.minimum(tl.min(tl.where(tokens < n_tokens, ids, 0)), 0)
    table_desc = tl.make_tensor_descriptor(
        _as_bytes(table_ptr + tl.cast(first_row, tl.int64) * dim), [2**31 - 1, dim], [dim, 1], [1, BLOCK_D]
    )

    rows = table_desc.gather(
        tl.where(tokens < n_tokens, tl.cast(ids, tl.int32) - tl.cast(first_row, tl.int32), 2**31 - 1),
        tl.program_id(1) * BLOCK_D,
    ).to(table_ptr.dtype.element_ty)
    out_desc.store([tl.program_id(0) * BLOCK_T, tl.program_id(1) * BLOCK_D], _as_stored(rows, out_ptr))


@triton.jit
def _as_bytes(ptr):
    """Descriptors do not take bool."""
    return ptr.to(tl.pointer_type(tl.int8)) if ptr.dtype.element_ty == tl.int1 else ptr


@triton.jit
def _as_stored(value, ptr):
    """For a bool tensor, Triton 3.9 tests a number against zero. The Tritons with block pointers keep its low byte."""
    return tl.cast(value, tl.int1) if ptr.dtype.element_ty == tl.int1 and not hasattr(tl, "advance") else value


def _check_embedding_launch(table_ptr, ids_ptr, out_ptr, n_tokens, dim, BLOCK_T, BLOCK_D, **_):
    _require(BLOCK_T >= 8, f"{BLOCK_T=} must be at least 8")
    _require(
        not isinstance(dim, float) and dim >= 0 and dim < 2**31, f"{dim=} must be an integer at least 0 and below 2**31"
    )
    _require(not isinstance(n_tokens, float) and n_tokens < 2**31, f"{n_tokens=} must be an integer below 2**31")
    _check_aligned("ids_ptr", ids_ptr, {"BLOCK_T": BLOCK_T})
    _check_aligned("table_ptr", table_ptr, {"dim": dim}, may_be_bool=True)
    _check_aligned("out_ptr", out_ptr, {"dim": dim, "BLOCK_D": BLOCK_D}, may_be_bool=True)
    _require(_holds_indices(ids_ptr), "ids_ptr must hold integers other than uint32 and uint64")
    _require(
        not dim or (_storage_offset(table_ptr) + _span(table_ptr)) // dim < 2**31 - 2**21,
        f"table_ptr must span under 2**31 steps of {dim=}",
    )
    _require(BLOCK_D * table_ptr.dtype.itemsize >= 32, f"{BLOCK_D=} must cover at least 32 bytes of table_ptr")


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


_embedding_kernel_td = _checked(_embedding_kernel_td, _check_embedding_launch)


# tileport: source=bafcc9225a02a026
# tileport: format=2 sha256=119b3ae8923cf6ee6496aeaef59307ab
