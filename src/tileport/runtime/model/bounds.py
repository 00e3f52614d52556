"""How far each value of a launch can move if its sums are added up in another order.

A float carries a radius, which the size of its own terms sets. Every later operation is tried at both ends of that, so
a cast to a narrow type moves only the values that lie close to halfway between two of its numbers.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime import interpreter

from tileport.runtime.model.builder import Builder, pointer_lanes
from tileport.runtime.model.formats import Array, handle_of, values_of

# Rounding errors add up like a random walk. This many times their root sum of squares is over six standard deviations.
_SPREAD = 4
# A recurrence would let radii grow without end, so a sum inherits at most this share of its terms' size.
_MOST_INHERITED = 2.0**-12
_TF32_STEP = 2.0**-10
_LANEWISE = (
    "unary_op ternary_op cast_impl create_fp_to_fp create_fma create_fabs create_rsqrt create_erf create_clampf "
    "create_reshape create_trans create_expand_dims create_broadcast create_cat create_join create_split create_splat "
    "create_unsplat create_gather"
)


def radius_of(value: Any) -> Any:
    """0.0 for a value that no order changes."""
    return vars(value).get("radius", 0.0) if isinstance(value, interpreter.TensorHandle) else 0.0


def follow(operation: Callable[..., Any], *operands: Any) -> Any:
    """Its result, a handle or a tuple of them, with the radius that the operands' give it."""
    result = operation(*operands)
    ends = [_ends(operand) for operand in operands]
    if any(len(both) > 1 for both in ends):
        results = result if isinstance(result, tuple) else (result,)
        for corner in itertools.product(*ends):
            moved = operation(*corner)
            for one, other in zip(results, moved if isinstance(moved, tuple) else (moved,), strict=True):
                if one.dtype.is_floating():
                    one.radius = np.maximum(radius_of(one), _finite(np.abs(_wide(one) - _wide(other))))
    return result


def widen_sum(result: Any, squares: Array, size: Array, count: int, step: float = 0.0) -> None:
    """`count` terms went into each element. `squares` is the sum of their squares, and `size` that of their sizes."""
    unit = _unit(result.dtype)
    # A compiler adds narrow floats as a tree. A port may add wide ones in a loop, one after another.
    depth = count.bit_length() + 1 if result.dtype.primitive_bitwidth < 32 else count
    inherited = np.minimum(radius_of(result), max(_MOST_INHERITED, 4 * unit, 2 * step) * size)
    result.radius = _finite(inherited + _SPREAD * unit * np.sqrt(depth) * (np.sqrt(squares) + np.abs(_wide(result))))


class Bounding(Builder):
    def binary_op(self, lhs: Any, rhs: Any, op: Callable[..., Array]) -> Any:
        result = follow(super().binary_op, lhs, rhs, op)
        if op in (np.add, np.subtract) and (result.dtype.is_fp32() or result.dtype.is_fp64()):  # a step of a sum
            result.radius = radius_of(result) + _finite(2 * _unit(result.dtype) * np.abs(_wide(result)))
        return result

    def create_dot(self, a: Any, b: Any, d: Any, precision: Any, *accumulation: Any) -> Any:
        result = super().create_dot(a, b, d, precision, *accumulation)
        if not d.dtype.is_floating():
            return result
        is_cut = precision == ir.INPUT_PRECISION.TF32 and a.dtype.is_fp32()
        step = _TF32_STEP if is_cut else 2 * _unit(a.dtype)
        left, right, start = (np.abs(_wide(operand)) for operand in (a, b, d))
        # An operand that has moved may be rounded the other way.
        moves = [
            np.where(radius_of(x) > 0, radius_of(x) + step * size, 0 * size) for x, size in ((a, left), (b, right))
        ]
        result.radius = moves[0] @ right + left @ moves[1]
        widen_sum(result, left**2 @ right**2 + start**2, left @ right, left.shape[-1], step)
        result.radius += radius_of(d)
        return result

    def create_masked_store(self, ptrs: Any, value: Any, mask: Any, *hints: Any) -> None:
        super().create_masked_store(ptrs, value, mask, *hints)
        self._keep(*pointer_lanes(ptrs, mask), value, adds=False)

    def create_descriptor_store(self, desc: Any, value: Any, indices: Any) -> None:
        super().create_descriptor_store(desc, value, indices)
        addresses, inside = desc.lanes([index.data.item() for index in indices], writes=True)
        self._keep(addresses, inside, value, adds=False)

    def create_atomic_rmw(self, rmwOp: Any, ptr: Any, val: Any, mask: Any, sem: Any, scope: Any) -> Any:
        old = super().create_atomic_rmw(rmwOp, ptr, val, mask, sem, scope)
        self._keep(*pointer_lanes(ptr, mask), val, adds=True)
        return old

    def create_descriptor_reduce(self, kind: Any, desc: Any, value: Any, indices: Any) -> None:
        super().create_descriptor_reduce(kind, desc, value, indices)
        addresses, inside = desc.lanes([index.data.item() for index in indices], writes=True)
        self._keep(addresses, inside, value, adds=True)

    def _load(self, addresses: Array, active: Array, fill: Array, dtype: Any, *, by_descriptor: bool = False) -> Any:
        result = super()._load(addresses, active, fill, dtype, by_descriptor=by_descriptor)
        size, radii = result.data.itemsize, np.zeros(np.count_nonzero(active))
        for storage, lanes, index in self.memory.locate(addresses[active], size, "load"):
            radii[lanes] = storage.radius[index * size] if storage.is_written else 0
        if dtype.is_floating() and radii.any():
            result.radius = np.zeros(active.shape)
            result.radius[active] = radii
        return result

    def _keep(self, addresses: Array, active: Array, value: Any, *, adds: bool) -> None:
        if not value.dtype.is_floating():
            return
        size, radii = value.data.itemsize, np.broadcast_to(radius_of(value), value.data.shape).reshape(active.shape)
        for storage, lanes, index in self.memory.locate(addresses[active], size, "store"):
            if adds:
                total = interpreter.TensorHandle(storage.bytes.view(value.data.dtype)[index], value.dtype)
                terms = np.abs(_wide(total)) + np.abs(_wide(value).reshape(active.shape)[active][lanes])
                np.add.at(storage.radius, index * size, radii[active][lanes] + _finite(2 * _unit(value.dtype) * terms))
            else:
                storage.radius[index * size] = radii[active][lanes]


def _following(name: str) -> Callable[..., Any]:
    def method(self: Builder, *operands: Any, **named: Any) -> Any:
        return follow(lambda *moved: getattr(Builder, name)(self, *moved, **named), *operands)

    return method


for _name in _LANEWISE.split():
    setattr(Bounding, _name, _following(_name))


def _ends(operand: Any) -> Sequence[Any]:
    if not np.any(radius := radius_of(operand)):
        return [operand]
    return [handle_of(_wide(operand) + sign * radius, operand.dtype) for sign in (-1, 1)]


def _wide(handle: Any) -> Array:
    return values_of(handle).astype(np.float64)


def _finite(radius: Array) -> Array:
    """Nothing is allowed for an infinity or a NaN."""
    return np.nan_to_num(radius, nan=0.0, posinf=0.0)


def _unit(dtype: tl.dtype) -> float:
    """The largest relative error of one rounding."""
    return float(2.0 ** -(dtype.fp_mantissa_width + 1))
