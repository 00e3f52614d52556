"""Device code for atomics on some lanes of a block.

Triton's interpreter lacks descriptor atomics. It runs one program at a time, so a load and a store will do there.
"""

import triton
import triton.language as tl

from tileport.support.integers import _extent


@triton.jit
def _zero_of(DTYPE: tl.constexpr):
    """For floats it is -0.0, the only number whose addition changes nothing."""
    return (tl.zeros([], tl.float32) * -1.0).to(DTYPE)


@triton.jit
def _extreme_of(DTYPE: tl.constexpr, HIGHEST: tl.constexpr):
    if DTYPE.is_floating():
        extreme = tl.full([], float("inf") if HIGHEST else float("-inf"), tl.float32).to(DTYPE)
    else:
        extreme = tl.full([], DTYPE.get_int_max_value() if HIGHEST else DTYPE.get_int_min_value(), DTYPE)
    return extreme


@triton.jit
def _operand(desc, offsets, value, mask, neutral):
    """An atomic runs on to the next 16-byte boundary, so the lanes past the row get a value that changes nothing."""
    mine = mask & (tl.arange(0, value.shape[-1]) < desc.shape[-1] - offsets[-1])
    return tl.where(mine, value.to(desc.dtype), neutral)


@triton.jit
def _atomic_add(desc, offsets, operand, mask=True):
    value = _operand(desc, offsets, operand, mask, _zero_of(desc.dtype))
    if not triton.knobs.runtime.interpret:
        desc.atomic_add(offsets, value)
    else:
        desc.store(offsets, desc.load(offsets) + value)


@triton.jit
def _atomic_min(desc, offsets, operand, mask=True):
    value = _operand(desc, offsets, operand, mask, _extreme_of(desc.dtype, True))
    if not triton.knobs.runtime.interpret:
        desc.atomic_min(offsets, value)
    else:
        desc.store(offsets, tl.minimum(desc.load(offsets), value))


@triton.jit
def _atomic_max(desc, offsets, operand, mask=True):
    value = _operand(desc, offsets, operand, mask, _extreme_of(desc.dtype, False))
    if not triton.knobs.runtime.interpret:
        desc.atomic_max(offsets, value)
    else:
        desc.store(offsets, tl.maximum(desc.load(offsets), value))


@triton.jit
def _atomic_and(desc, offsets, operand, mask=True):
    value = _operand(desc, offsets, operand, mask, tl.cast(-1, desc.dtype))
    if not triton.knobs.runtime.interpret:
        desc.atomic_and(offsets, value)
    else:
        desc.store(offsets, desc.load(offsets) & value)


@triton.jit
def _atomic_or(desc, offsets, operand, mask=True):
    value = _operand(desc, offsets, operand, mask, 0)
    if not triton.knobs.runtime.interpret:
        desc.atomic_or(offsets, value)
    else:
        desc.store(offsets, desc.load(offsets) | value)


@triton.jit
def _atomic_xor(desc, offsets, operand, mask=True):
    value = _operand(desc, offsets, operand, mask, 0)
    if not triton.knobs.runtime.interpret:
        desc.atomic_xor(offsets, value)
    else:
        desc.store(offsets, desc.load(offsets) ^ value)


@triton.jit
def _atomic_add_masked(base, shape, strides, offsets, value, mask=True):
    desc = tl.make_tensor_descriptor(base, [_extent(size) for size in shape], strides[:-1] + [1], value.shape)
    _atomic_add(desc, offsets, value, mask)
