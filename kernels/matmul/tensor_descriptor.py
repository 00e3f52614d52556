# SPDX-License-Identifier: Apache-2.0
# SPDX-FileCopyrightText: Copyright the tileport maintainers
#
# Tensor-descriptor conversion of matmul_kernel.
# Original: kernels/matmul/original.py
# Changes summarized in kernels/matmul/conversion-notes.md.

import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 32}, num_warps=4),
    triton.Config({"BLOCK_M": 128, "BLOCK_N": 128, "BLOCK_K": 64}, num_warps=8),
]


@triton.autotune(CONFIGS, key=["M", "N", "K"])
@triton.jit
def _matmul_kernel_td(
    a_ptr,
    b_ptr,
    c_ptr,
    M,
    N,
    K,
    stride_am,
    stride_ak,
    stride_bk,
    stride_bn,
    stride_cm,
    stride_cn,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """C = A @ B, summed in fp32."""
    if M <= 0 or N <= 0:
        return  # nothing to write, and a descriptor cannot be empty
    pid_m, pid_n = tl.program_id(0), tl.program_id(1)
    a_desc = tl.make_tensor_descriptor(a_ptr, [M, K], [stride_am, 1], [BLOCK_M, BLOCK_K])
    b_desc = tl.make_tensor_descriptor(b_ptr, [K, N], [stride_bk, 1], [BLOCK_K, BLOCK_N])
    c_desc = tl.make_tensor_descriptor(c_ptr, [M, _round_up(N, c_ptr)], [stride_cm, 1], [BLOCK_M, BLOCK_N])

    acc = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for k in range(tl.cdiv(K, BLOCK_K)):
        a = a_desc.load([pid_m * BLOCK_M, k * BLOCK_K])
        b = b_desc.load([k * BLOCK_K, pid_n * BLOCK_N])
        acc = tl.dot(a, b, acc)

    _store_exact(c_desc, [pid_m * BLOCK_M, pid_n * BLOCK_N], acc, N)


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


def _check_matmul_launch(
    a_ptr, b_ptr, c_ptr, M, N, K, stride_am, stride_ak, stride_bk, stride_bn, stride_cm, stride_cn, BLOCK_N, BLOCK_K,
    **_
):
    _require(
        not isinstance(K + M + N, float) and max(K, M, N) < 2**31, f"{K=}, {M=}, {N=} must be integers below 2**31"
    )
    _require(stride_ak == stride_bn == stride_cn == 1, f"{stride_ak=}, {stride_bn=}, {stride_cn=} must be 1")
    _require(min(stride_am, stride_bk, stride_cm) >= 0, f"{stride_am=}, {stride_bk=}, {stride_cm=} must be at least 0")
    _check_aligned("a_ptr", a_ptr, {"stride_am": stride_am})
    _check_aligned("b_ptr", b_ptr, {"stride_bk": stride_bk})
    _check_aligned("c_ptr", c_ptr, {"stride_cm": stride_cm})
    _require(N < 2**31 - 16 or _span(c_ptr) < 2**31 - 2**21, "c_ptr must span under 2**31 elements")
    _require_block(BLOCK_K * a_ptr.dtype.itemsize >= 16, f"{BLOCK_K=} must cover at least 16 bytes of a_ptr")
    _require_block(
        BLOCK_N * min(b_ptr.dtype.itemsize, c_ptr.dtype.itemsize) >= 16,
        f"{BLOCK_N=} must cover at least 16 bytes of b_ptr and c_ptr",
    )


def _require(condition, message):
    if not condition:
        raise ValueError(f"{message} for tensor descriptors")


def _check_aligned(name, tensor, counts, may_be_bool=False):
    _require(may_be_bool or str(tensor.dtype) != "torch.bool", f"{name} cannot be bool")
    _require(tensor.data_ptr() % 16 == 0, f"{name} must start on a 16-byte boundary")
    for what, count in counts.items():
        _require(count * tensor.dtype.itemsize % 16 == 0, f"{what}={count} must be a multiple of 16 bytes of {name}")


class _BlockTooSmall(ValueError, getattr(triton, "OutOfResources", Exception)):
    """Being an OutOfResources, it makes an autotuner skip the config."""

    __init__, __str__, __reduce__ = Exception.__init__, Exception.__str__, Exception.__reduce__


def _require_block(condition, message):
    if not condition:
        raise _BlockTooSmall(f"{message} for tensor descriptors")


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


_matmul_kernel_td.fn = _checked(_matmul_kernel_td.fn, _check_matmul_launch)


# tileport: source=2c16853f3af9c5ea
# tileport: format=2 sha256=67dc3f0f13712ae45fab68065c3c129a
