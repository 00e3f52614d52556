# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of rotary_embedding_kernel.
# Original: kernels/rotary_embedding/original.py
# Changes summarized in kernels/rotary_embedding/conversion-notes.md.

import triton
import triton.language as tl


@triton.jit
def _rotary_embedding_kernel_td(
    x_ptr,
    positions_ptr,
    cos_ptr,
    sin_ptr,
    token_stride,
    head_stride,
    n_heads,
    HALF: tl.constexpr,
    BLOCK_H: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    """Rotate the two halves of each head of one token, in place."""
    if n_heads <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    token = tl.program_id(0)
    position = _load_scalar(positions_ptr + token)
    cos_desc = tl.make_tensor_descriptor(cos_ptr + position * HALF, [HALF], [1], [BLOCK_D])
    sin_desc = tl.make_tensor_descriptor(sin_ptr + position * HALF, [HALF], [1], [BLOCK_D])
    x_desc = tl.make_tensor_descriptor(
        x_ptr + token * token_stride, [n_heads, HALF], [head_stride, 1], [BLOCK_H, BLOCK_D]
    )
    x_desc_2 = tl.make_tensor_descriptor(
        x_ptr + token * token_stride + HALF, [n_heads, HALF], [head_stride, 1], [BLOCK_H, BLOCK_D]
    )

    cos = cos_desc.load([0])[None, :]
    sin = sin_desc.load([0])[None, :]

    first = x_desc.load([0, 0])
    second = x_desc_2.load([0, 0])
    x_desc.store([0, 0], first * cos - second * sin)
    x_desc_2.store([0, 0], second * cos + first * sin)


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


def _check_rotary_embedding_launch(
    x_ptr, positions_ptr, cos_ptr, sin_ptr, token_stride, head_stride, n_heads, HALF, BLOCK_D, **_
):
    _require(
        not isinstance(HALF, float) and HALF >= 1 and HALF < 2**31,
        f"{HALF=} must be an integer at least 1 and below 2**31",
    )
    _require(head_stride >= 0, f"{head_stride=} must be at least 0")
    _require(not isinstance(n_heads, float) and n_heads < 2**31, f"{n_heads=} must be an integer below 2**31")
    _check_aligned("cos_ptr", cos_ptr, {"HALF": HALF, "BLOCK_D": BLOCK_D})
    _check_aligned("sin_ptr", sin_ptr, {"HALF": HALF, "BLOCK_D": BLOCK_D})
    _check_aligned(
        "x_ptr", x_ptr, {"head_stride": head_stride, "token_stride": token_stride, "HALF": HALF, "BLOCK_D": BLOCK_D}
    )
    _require(_holds_indices(positions_ptr), "positions_ptr must hold integers other than uint32 and uint64")
    _require(
        positions_ptr.dtype.itemsize >= 4 or "int" not in str(positions_ptr.dtype),
        "positions_ptr must hold at least 32 bits",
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


_rotary_embedding_kernel_td = _checked(_rotary_embedding_kernel_td, _check_rotary_embedding_launch)


# tileport: source=188ac1afd7f4037b
# tileport: format=2 sha256=b0e3583eef30bd47b354ae12c3a7207a
