"""Host code that lays out the descriptors of a `--host` port."""

from collections.abc import Callable, Sequence
from typing import Any

import triton

from tileport.support.checks import Tensor
from tileport.support.integers import _UNBOUNDED

Sizes = Sequence[int]

_ENCODED: dict[object, list[Any]] = {}  # descriptors as the driver takes them, by layout and address


class _Layout:
    """All of a descriptor but its address, which each launch supplies."""

    def __init__(
        self,
        name: str,
        tensor: Tensor,
        shape: Sizes,
        strides: Sizes,
        block_shape: Sizes,
        padding: str = "zero",
        before: int = 0,
    ) -> None:
        import torch
        import triton.tools.tensor_descriptor as descriptors

        self.name, self.size, self.kind = name, tensor.dtype.itemsize, descriptors.TensorDescriptor
        self.encode: Callable[[Any], list[Any]] | None = None
        self.dtype = torch.int8 if tensor.dtype == torch.bool else None  # if not the tensor's own
        skipped = int(before) * self.size
        self.shift = skipped + (tensor.data_ptr() - skipped) % 16  # it starts this many bytes before the tensor
        self.fields: dict[str, Any] = {
            "shape": [min(max(int(extent), 1), 2**31 - 1) for extent in shape],  # the kernel does not use an empty one
            "strides": [int(stride) for stride in strides],
            "block_shape": [int(size) for size in block_shape],
            "padding": padding,
        }

    def __call__(self, tensor: Tensor) -> Any:
        if self.shift:
            base: Tensor = getattr(tensor, "base", tensor)  # under `triton.reinterpret`
            moved = base.as_strided([1], [1], base.storage_offset() - self.shift // base.element_size())
            tensor = moved if base is tensor else triton.reinterpret(moved, tensor.dtype)
        descriptor = object.__new__(self.kind)  # its own checks are slow, and the launch check covers them
        descriptor.__dict__ = {**self.fields, "base": triton.reinterpret(tensor, self.dtype) if self.dtype else tensor}
        return descriptor

    def again(self, tensor: Tensor) -> list[Any]:
        """Its arguments for `launcher`. An encoding depends on the address alone, so it cannot go stale."""
        if self.encode is None:
            return [self(tensor)]
        key = self, tensor.data_ptr()
        arguments = _ENCODED.get(key)
        if arguments is None:
            if len(_ENCODED) >= 8192:
                _ENCODED.clear()
            arguments = _ENCODED[key] = self.encode(self(tensor))
        return arguments

    @staticmethod
    def launcher(compiled: Any, layouts: Sequence["_Layout"]) -> Any:
        """Triton's own encodes each descriptor at each launch. That of Triton 3.6 for CUDA can do without."""
        import functools

        if not triton.__version__.startswith("3.6.") or type(compiled.run).__name__ != "CudaLauncher":
            return compiled.run
        wrapper = compiled.run.launch
        inner = dict(zip(wrapper.__code__.co_freevars, wrapper.__closure__, strict=True))
        formats = inner["tensordesc_meta"].cell_contents if "tensordesc_meta" in inner else [None]
        if not all(formats) or len(formats) != len(layouts):
            return compiled.run
        for layout, metadata in zip(layouts, formats, strict=True):
            layout.encode = functools.partial(wrapper.__globals__["make_tensordesc_arg"], metadata=metadata)
        launch = object.__new__(type(compiled.run))
        vars(launch).update(vars(compiled.run), launch=inner["launcher"].cell_contents)
        return launch


def _window_layout(
    name: str, tensor: Tensor, shape: Sizes = (), strides: Sizes = (), block_shape: Sizes = (), before: int = 0
) -> _Layout:
    """For single elements: one more axis counts the tensor in 16 bytes, and another the lanes of those."""
    lanes = 16 // tensor.dtype.itemsize
    return _Layout(
        name, tensor, [_UNBOUNDED, *shape, lanes], [lanes, *strides, 1], [1, *block_shape, lanes], before=before
    )


def _scalar_layout(name: str, tensor: Tensor, before: int = 0) -> _Layout:
    """For loads. The block is padded to 128 bytes, since Triton misaligns a smaller one if it pipelines the load."""
    layout = _window_layout(name, tensor, before=before)
    layout.fields["block_shape"][-1] *= 8
    return layout


def _rounded_up(layout: _Layout) -> _Layout:
    """With rows of a whole number of 16 bytes."""
    shape = layout.fields["shape"]
    shape[-1] = min(shape[-1] + -shape[-1] % (16 // layout.size), 2**31 - 1)
    return layout


def _in_words(layout: _Layout) -> _Layout:
    """The same memory as integers of at least 32 bits, which bitwise atomics need."""
    import torch

    fields, pack = layout.fields, max(4 // layout.size, 1)
    layout.dtype, layout.size = torch.uint64 if layout.size == 8 else torch.uint32, layout.size * pack
    fields["shape"][-1] = triton.cdiv(fields["shape"][-1], pack)
    fields["block_shape"][-1] //= pack
    fields["strides"][:-1] = [stride // pack for stride in fields["strides"][:-1]]
    return layout


def _perhaps_unused(layout: _Layout) -> _Layout | None:
    """The launch check has passed. So a layout that Triton or the driver would reject is not used by this launch."""
    fields = layout.fields
    outer, block = fields["strides"][:-1], fields["block_shape"]
    if any(size < 1 or size & (size - 1) for size in block) or block[-1] * layout.size < 16:
        return None
    if any(not 0 <= stride * layout.size < 2**40 or stride * layout.size % 16 for stride in outer):
        fields.update(shape=[1] * len(fields["shape"]), strides=[16] * len(outer) + [1])
    return layout


def _has_tail(tensor: Tensor, width: int) -> int:
    """Not a bool, which Triton's interpreter rejects where it does not see that the parameter is a constexpr."""
    return int(int(width) * tensor.dtype.itemsize % 16 != 0)
