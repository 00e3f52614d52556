"""Host code that builds the descriptors of a `--host` port."""

from collections.abc import Sequence
from typing import Any

import triton

from tileport.support.checks import Tensor

Sizes = Sequence[int]


def _enter_cuda_context() -> None:
    """Triton needs one to encode a descriptor, and a new thread, such as autograd's, has none yet."""
    import torch

    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.set_device(torch.cuda.current_device())


def _descriptor(tensor: Tensor, shape: Sizes, strides: Sizes, block_shape: Sizes, padding: str = "zero") -> Any:
    """Its extents are clamped to what a descriptor holds. The kernel does not use an empty one."""
    import torch
    import triton.tools.tensor_descriptor as descriptors

    base = triton.reinterpret(tensor, torch.int8) if tensor.dtype == torch.bool else tensor
    extents = [int(size) if 0 < size < 2**31 else 1 if size < 1 else 2**31 - 1 for size in shape]
    return descriptors.TensorDescriptor(base, extents, [*map(int, strides)], [*map(int, block_shape)], padding)


def _moved_back(tensor: Tensor, before: int = 0) -> Tensor:
    """Its memory from the 16-byte boundary at or below the element that lies this far before its first."""
    skipped = int(before) * tensor.dtype.itemsize
    shift = skipped + (tensor.data_ptr() - skipped) % 16
    if not shift:
        return tensor
    base: Tensor = getattr(tensor, "base", tensor)  # under `triton.reinterpret`
    moved = base.as_strided([1], [1], base.storage_offset() - shift // base.element_size())
    return moved if base is tensor else triton.reinterpret(moved, tensor.dtype)


def _perhaps_unused(tensor: Tensor, shape: Sizes, strides: Sizes, block_shape: Sizes, padding: str = "zero") -> Any:
    """The launch check has passed. So a layout that Triton would reject is not used by this launch."""
    size, block = tensor.dtype.itemsize, [*map(int, block_shape)]
    if any(length < 1 or length & (length - 1) for length in block) or block[-1] * size < 16:
        return None
    if any(not 0 <= stride * size < 2**40 or stride * size % 16 for stride in strides[:-1]):
        shape, strides = [1] * len(shape), [16] * len(strides[:-1]) + [1]
    return _descriptor(_moved_back(tensor), shape, strides, block, padding)


def _window_descriptor(tensor: Tensor, shape: Sizes = (), strides: Sizes = (), block_shape: Sizes = ()) -> Any:
    """For single elements: one more axis counts the tensor in 16 bytes, and another the lanes of those."""
    lanes = 16 // tensor.dtype.itemsize
    return _perhaps_unused(tensor, [2**31 - 1, *shape, lanes], [lanes, *strides, 1], [1, *block_shape, lanes])


def _scalar_descriptor(tensor: Tensor) -> Any:
    """For loads. The block is padded to 128 bytes, since Triton misaligns a smaller one if it pipelines the load."""
    lanes = 16 // tensor.dtype.itemsize
    return _descriptor(_moved_back(tensor), [2**31 - 1, lanes], [lanes, 1], [1, 8 * lanes])


def _whole_rows(width: int, tensor: Tensor) -> int:
    """An extent of a whole number of 16 bytes."""
    return int(width + -width % (16 // tensor.dtype.itemsize))


def _as_words(desc: Any) -> Any:
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    import torch

    if desc is not None:
        size = desc.base.dtype.itemsize
        pack = max(4 // size, 1)
        desc.base = triton.reinterpret(desc.base, torch.uint64 if size == 8 else torch.uint32)
        desc.shape[-1], desc.block_shape[-1] = -(-desc.shape[-1] // pack), desc.block_shape[-1] // pack
        desc.strides[:-1] = [stride // pack for stride in desc.strides[:-1]]
    return desc


def _has_tail(tensor: Tensor, width: int) -> int:
    """Not a bool, which Triton's interpreter rejects where it does not see that the parameter is a constexpr."""
    return int(int(width) * tensor.dtype.itemsize % 16 != 0)
