# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of kv_cache_scatter_kernel.
# Original: kernels/kv_cache_scatter/original.py
# Changes summarized in kernels/kv_cache_scatter/conversion-notes.md.

import triton
import triton.language as tl


@triton.jit
def _kv_cache_scatter_kernel_td(
    k_ptr, v_ptr, k_cache_ptr, v_cache_ptr, slots_ptr, n_tokens, width, BLOCK_T: tl.constexpr, BLOCK_W: tl.constexpr
):
    """Copy each token's key and value to its slot in the cache. A slot of -1 is padding."""
    if width <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    slots_desc = tl.make_tensor_descriptor(slots_ptr, [n_tokens], [1], [BLOCK_T])
    k_desc = tl.make_tensor_descriptor(_as_bytes(k_ptr), [n_tokens, width], [width, 1], [BLOCK_T, BLOCK_W])
    k_cache_desc = tl.make_tensor_descriptor(_as_bytes(k_cache_ptr), [2**31 - 1, width], [width, 1], [1, BLOCK_W])
    v_desc = tl.make_tensor_descriptor(_as_bytes(v_ptr), [n_tokens, width], [width, 1], [BLOCK_T, BLOCK_W])
    v_cache_desc = tl.make_tensor_descriptor(_as_bytes(v_cache_ptr), [2**31 - 1, width], [width, 1], [1, BLOCK_W])

    tokens = tl.program_id(0) * BLOCK_T + tl.arange(0, BLOCK_T)
    slots = tl.where(
        tokens < n_tokens,
        slots_desc.load([tl.program_id(0) * BLOCK_T]) if n_tokens > 0 else tl.zeros([BLOCK_T], slots_desc.dtype),
        tl.cast(-1, slots_desc.dtype),
    )

    k_cache_desc.scatter(
        tl.cast(
            _as_stored(
                (
                    k_desc.load([tl.program_id(0) * BLOCK_T, 0])
                    if n_tokens > 0
                    else tl.zeros([BLOCK_T, BLOCK_W], k_desc.dtype)
                ).to(k_ptr.dtype.element_ty),
                k_cache_ptr,
            ),
            k_cache_desc.dtype,
        ),
        tl.where(slots >= 0, tl.cast(slots, tl.int32), 2**31 - 1),
        0,
    )
    _finish_stores_if_same(v_cache_ptr, k_cache_ptr)
    v_cache_desc.scatter(
        tl.cast(
            _as_stored(
                (
                    v_desc.load([tl.program_id(0) * BLOCK_T, 0])
                    if n_tokens > 0
                    else tl.zeros([BLOCK_T, BLOCK_W], v_desc.dtype)
                ).to(v_ptr.dtype.element_ty),
                v_cache_ptr,
            ),
            v_cache_desc.dtype,
        ),
        tl.where(slots >= 0, tl.cast(slots, tl.int32), 2**31 - 1),
        0,
    )


@triton.jit
def _as_bytes(ptr):
    """Descriptors do not take bool."""
    return ptr.to(tl.pointer_type(tl.int8)) if ptr.dtype.element_ty == tl.int1 else ptr


@triton.jit
def _as_stored(value, ptr):
    """For a bool tensor, Triton 3.9 tests a number against zero. The Tritons with block pointers keep its low byte."""
    return tl.cast(value, tl.int1) if ptr.dtype.element_ty == tl.int1 and not hasattr(tl, "advance") else value


@triton.jit
def _finish_stores():
    """A barrier that also waits for this program's descriptor stores, which are asynchronous."""
    if not triton.knobs.runtime.interpret and tl.target_info.cuda_capability_geq(9):
        tl.inline_asm_elementwise(
            "cp.async.bulk.wait_group 0; mov.u32 $0, 0;", "=r", [], dtype=tl.int32, is_pure=False, pack=1
        )
    tl.debug_barrier()


@triton.jit
def _finish_stores_if_same(ptr, written):
    """The same, where an argument is one tensor with another that was just written."""
    if ptr is not None and written is not None and ptr.to(tl.int64) == written.to(tl.int64):
        _finish_stores()


def _check_kv_cache_scatter_launch(
    k_ptr, v_ptr, k_cache_ptr, v_cache_ptr, slots_ptr, n_tokens, width, BLOCK_T, BLOCK_W, **_
):
    _require(BLOCK_T >= 8, f"{BLOCK_T=} must be at least 8")
    _require(not isinstance(n_tokens, float) and n_tokens < 2**31, f"{n_tokens=} must be an integer below 2**31")
    _require(
        not isinstance(width, float) and width >= 0 and width < 2**31,
        f"{width=} must be an integer at least 0 and below 2**31",
    )
    _check_aligned("slots_ptr", slots_ptr, {"BLOCK_T": BLOCK_T})
    _check_aligned("k_ptr", k_ptr, {"width": width, "BLOCK_W": BLOCK_W}, may_be_bool=True)
    _check_aligned("k_cache_ptr", k_cache_ptr, {"width": width}, may_be_bool=True)
    _check_aligned("v_ptr", v_ptr, {"width": width, "BLOCK_W": BLOCK_W}, may_be_bool=True)
    _check_aligned("v_cache_ptr", v_cache_ptr, {"width": width}, may_be_bool=True)
    _require(_holds_indices(slots_ptr), "slots_ptr must hold integers other than uint32 and uint64")
    _require(
        not width or _span(k_cache_ptr) // width < 2**31 - 2**21, f"k_cache_ptr must span under 2**31 steps of {width=}"
    )
    _require(
        not width or _span(v_cache_ptr) // width < 2**31 - 2**21, f"v_cache_ptr must span under 2**31 steps of {width=}"
    )
    _require(
        BLOCK_W * min(k_cache_ptr.dtype.itemsize, v_cache_ptr.dtype.itemsize) >= 32,
        f"{BLOCK_W=} must cover at least 32 bytes of k_cache_ptr and v_cache_ptr",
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


_kv_cache_scatter_kernel_td = _checked(_kv_cache_scatter_kernel_td, _check_kv_cache_scatter_launch)


# tileport: source=b4164f9b0e9d0695
# tileport: format=2 sha256=786034ac1acff730e707cc100a729a27
