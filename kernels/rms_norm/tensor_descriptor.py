# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of rms_norm_kernel.
# Original: kernels/rms_norm/original.py
# Changes summarized in kernels/rms_norm/conversion-notes.md.

import triton
import triton.language as tl


@triton.jit
def _rms_norm_kernel_td(x_ptr, weight_ptr, out_ptr, x_stride, out_stride, n_cols, eps, BLOCK: tl.constexpr):
    """Scale each row by the reciprocal of its root mean square, then by a weight."""
    if n_cols <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    row = tl.program_id(0)
    x_desc = tl.make_tensor_descriptor(x_ptr, [tl.num_programs(0), n_cols], [x_stride, 1], [1, BLOCK])
    weight_desc = tl.make_tensor_descriptor(weight_ptr, [n_cols], [1], [BLOCK])
    out_desc = tl.make_tensor_descriptor(
        out_ptr, [tl.num_programs(0), _round_up(n_cols, out_ptr)], [out_stride, 1], [1, BLOCK]
    )

    x = x_desc.load([row, 0]).reshape(BLOCK).to(tl.float32)
    weight = weight_desc.load([0])

    # The statistics are in fp32 whatever the input's type.
    rstd = tl.rsqrt(tl.sum(x * x, axis=0) / n_cols + eps)
    _store_exact(out_desc, [row, 0], (x * rstd * weight).reshape(1, BLOCK), n_cols)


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


def _check_rms_norm_launch(x_ptr, weight_ptr, out_ptr, x_stride, out_stride, n_cols, BLOCK, **_):
    _require(not isinstance(n_cols, float) and n_cols < 2**31, f"{n_cols=} must be an integer below 2**31")
    _require(min(out_stride, x_stride) >= 0, f"{out_stride=}, {x_stride=} must be at least 0")
    _check_aligned("x_ptr", x_ptr, {"x_stride": x_stride, "BLOCK": BLOCK})
    _check_aligned("weight_ptr", weight_ptr, {"BLOCK": BLOCK})
    _check_aligned("out_ptr", out_ptr, {"out_stride": out_stride, "BLOCK": BLOCK})


def _require(condition, message):
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _check_aligned(name, tensor, counts, may_be_bool=False):
    _require(may_be_bool or str(tensor.dtype) != "torch.bool", f"{name} cannot be bool")
    _require(tensor.data_ptr() % 16 == 0, f"{name} must start on a 16-byte boundary")
    for what, count in counts.items():
        _require(count * tensor.dtype.itemsize % 16 == 0, f"{what}={count} must be a multiple of 16 bytes of {name}")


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


_rms_norm_kernel_td = _checked(_rms_norm_kernel_td, _check_rms_norm_launch)


# tileport: source=dbaf86be12824fb7
# tileport: format=2 sha256=0679cefad62a68d63ae2704afced1f1c
