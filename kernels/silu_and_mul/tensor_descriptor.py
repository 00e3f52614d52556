# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of silu_and_mul_kernel.
# Original: kernels/silu_and_mul/original.py
# Changes summarized in kernels/silu_and_mul/conversion-notes.md.

import triton
import triton.language as tl


@triton.jit
def _silu_and_mul_kernel_td(x_ptr, out_ptr, x_stride, out_stride, d, BLOCK: tl.constexpr):
    """Each row of x holds a gate and a value of width d, side by side."""
    if d <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    row = tl.program_id(0).to(tl.int64)

    d_extent = tl.minimum(d, 2**31 - 1)
    x_desc = tl.make_tensor_descriptor(x_ptr, [tl.num_programs(0), d_extent], [x_stride, 1], [1, BLOCK])
    x_desc_2 = tl.make_tensor_descriptor(x_ptr + row * x_stride + d, [d_extent], [1], [BLOCK])
    out_desc = tl.make_tensor_descriptor(
        out_ptr, [tl.num_programs(0), _round_up(d_extent, out_ptr)], [out_stride, 1], [1, BLOCK]
    )

    gate = x_desc.load([tl.cast(row, tl.int32), tl.program_id(1) * BLOCK]).reshape(BLOCK).to(tl.float32)
    value = x_desc_2.load([tl.program_id(1) * BLOCK])
    _store_exact(
        out_desc,
        [tl.cast(row, tl.int32), tl.program_id(1) * BLOCK],
        (gate * tl.sigmoid(gate) * value).reshape(1, BLOCK),
        d_extent,
    )


@triton.jit
def _round_up(count, ptr):
    """An extent of a whole number of 16 bytes."""
    LANES: tl.constexpr = 128 // max(ptr.dtype.element_ty.primitive_bitwidth, 8)
    return (tl.minimum(tl.cast(count, tl.int64), 2**31 - 16) + (LANES - 1)) // LANES * LANES


@triton.jit
def _store_exact(desc, offsets, value, width, MAY_HAVE_TAIL: tl.constexpr = True):
    """A store runs on to the next 16-byte boundary. Where the row ends before that, write back what is there."""
    block, left = value.to(desc.dtype), width - offsets[-1]
    if MAY_HAVE_TAIL and width % (16 // desc.dtype.itemsize) != 0 and left < block.shape[-1]:
        block = tl.where(tl.arange(0, block.shape[-1]) < left, block, desc.load(offsets))
    desc.store(offsets, block)  # with a store in each branch, Triton would hold two blocks in shared memory


def _check_silu_and_mul_launch(x_ptr, out_ptr, x_stride, out_stride, d, BLOCK, **_):
    _require(not isinstance(d, float), f"{d=} must be an integer")
    _require(min(out_stride, x_stride) >= 0, f"{out_stride=}, {x_stride=} must be at least 0")
    _check_aligned("x_ptr", x_ptr, {"x_stride": x_stride, "d": d, "BLOCK": BLOCK})
    _check_aligned("out_ptr", out_ptr, {"out_stride": out_stride, "BLOCK": BLOCK})
    _require(d < 2**31 or d >= -2**20, f"{d=} must be at least -2**20")
    _require(d < 2**31 or _span(x_ptr) < 2**31 - 2**21, "x_ptr must span under 2**31 elements")
    _require(d < 2**31 - 16 or _span(out_ptr) < 2**31 - 2**21, "out_ptr must span under 2**31 elements")


def _require(condition, message):
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _check_aligned(name, tensor, counts, may_be_bool=False):
    _require(may_be_bool or str(tensor.dtype) != "torch.bool", f"{name} cannot be bool")
    _require(tensor.data_ptr() % 16 == 0, f"{name} must start on a 16-byte boundary")
    for what, count in counts.items():
        _require(count * tensor.dtype.itemsize % 16 == 0, f"{what}={count} must be a multiple of 16 bytes of {name}")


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


_silu_and_mul_kernel_td = _checked(_silu_and_mul_kernel_td, _check_silu_and_mul_launch)


# tileport: source=993c90ffbd5fb767
# tileport: format=2 sha256=f807980c654d55f6e6c56b99a6329c4a
