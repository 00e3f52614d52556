"""Triton's front end, where the model must see more than the front end passes on to the builder."""

from collections.abc import Callable
from typing import Any

import triton.language as tl
from triton.language.semantic import TritonSemantic

from tileport.runtime.model.builder import AtomicResult
from tileport.runtime.model.descriptors import INT32_LIMIT
from tileport.runtime.model.faults import HardwareFault


class Semantic(TritonSemantic):  # type: ignore[misc]
    def _has_native_tma(self) -> bool:
        return True

    def make_tensor_descriptor(self, base: Any, shape: Any, strides: Any, *arguments: Any, **named: Any) -> Any:
        if len(strides) and isinstance(strides[-1], tl.tensor):
            raise HardwareFault("inner-stride", f"the last stride is {strides[-1]} at run time, not a compile-time 1")
        # The front end would wrap an extent beyond int32 around, and hide it.
        extents = [int(tl.core._unwrap_if_constexpr(extent)) for extent in shape]
        narrowed = [min(max(extent, -INT32_LIMIT), INT32_LIMIT - 1) for extent in extents]
        descriptor = super().make_tensor_descriptor(base, narrowed, strides, *arguments, **named)
        descriptor.handle.extents = extents
        return descriptor

    def atomic_max(self, *arguments: Any) -> Any:
        return self._as_one_atomic(super().atomic_max, *arguments)

    def atomic_min(self, *arguments: Any) -> Any:
        return self._as_one_atomic(super().atomic_min, *arguments)

    def _as_one_atomic(self, atomic: Callable[..., Any], *arguments: Any) -> Any:
        """For floats the front end joins the results of two integer atomics. That is not the kernel using them."""
        synchronised = self.builder.synchronises
        result = atomic(*arguments)
        result.handle = AtomicResult(result.handle.data, result.handle.dtype, self.builder)
        self.builder.synchronises = synchronised
        return result
