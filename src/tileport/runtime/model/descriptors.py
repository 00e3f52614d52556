"""The rules of the card's tensor memory accelerator. docs/hardware.md lists the measurements behind them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tileport.runtime.model.faults import HardwareFault
from tileport.runtime.model.formats import Array, numpy_type
from tileport.runtime.model.storage import CHUNK

INT32_LIMIT = 2**31
_STRIDE_LIMIT = 2**40


@dataclass
class Descriptor:
    base: int
    extents: list[int]
    strides: list[int]
    block: list[int]
    dtype: Any
    pads_with_nan: bool
    rounds_to_tf32: bool = False  # what it loads

    @property
    def itemsize(self) -> int:
        return numpy_type(self.dtype).itemsize

    def check(self, offsets: Sequence[int], *, writes: bool) -> None:
        """Making a bad descriptor is harmless. Using it is not, even for a block that is wholly out of range."""
        if self.base % CHUNK:
            raise HardwareFault("misaligned-base", f"the base is {self.base % CHUNK} bytes past a 16-byte boundary")
        for axis, stride in enumerate(stride * self.itemsize for stride in self.strides[:-1]):
            if stride < 0:
                raise HardwareFault("negative-stride", f"the stride of axis {axis} is {stride} bytes")
            if stride % CHUNK:
                reason = f"the stride of axis {axis} is {stride} bytes, which is not a multiple of 16"
                raise HardwareFault("misaligned-stride", reason)
            if stride >= _STRIDE_LIMIT:
                raise HardwareFault("int32-range", f"the stride of axis {axis} is {stride} bytes, 2**40 or more")
        for axis, (extent, offset, block) in enumerate(zip(self.extents, offsets, self.block, strict=True)):
            if extent <= 0:
                raise HardwareFault("empty-extent", f"the extent of axis {axis} is {extent}")
            if extent >= INT32_LIMIT:
                raise HardwareFault("int32-range", f"the extent of axis {axis} is {extent}, beyond int32")
            if offset + block > INT32_LIMIT:
                raise HardwareFault("int32-range", f"the block at offset {offset} of axis {axis} ends beyond int32")
            if writes and offset < 0:
                raise HardwareFault("negative-store-offset", f"the offset on axis {axis} is {offset}")
        if offsets[-1] * self.itemsize % CHUNK:
            reason = f"the inner offset is {offsets[-1] * self.itemsize} bytes, which is not a multiple of 16"
            raise HardwareFault("misaligned-offset", reason)

    def lanes(self, offsets: Sequence[int], *, writes: bool) -> tuple[Array, Array]:
        """The address of each lane of the block, and whether the card touches it."""
        extents = list(self.extents)
        if writes:  # the card clips a write only at the next 16-byte boundary
            extents[-1] += -extents[-1] % (CHUNK // self.itemsize)
        addresses, inside = np.array(self.base), np.array(True)
        for extent, stride, block, offset in zip(extents, self.strides, self.block, offsets, strict=True):
            index = np.arange(offset, offset + block)
            addresses = addresses[..., None] + index * (stride * self.itemsize)
            inside = inside[..., None] & (index >= 0) & (index < extent)
        return addresses, inside
