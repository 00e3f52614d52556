"""The rules of the table of operations that move lanes about without computing anything."""

import math
from collections.abc import Callable, Sequence

from tileport.analysis import operators
from tileport.analysis.calls import Call, Model
from tileport.analysis.joins import distribute
from tileport.ir.atoms import Shape
from tileport.ir.poly import ONE, Poly
from tileport.ir.values import Items, Num, Value, broadcast, shape_of
from tileport.source.operations import ValueRule

_Order = Sequence[int | None]  # for each axis of the result: one of the operand's, or None for a new one of size 1


def _rearranged(new_order: Callable[[Shape, Sequence[Poly]], _Order | None]) -> Model:
    def model(call: Call) -> Value:
        second = [name.lstrip("*") for name in call.operation.parameters()[1:2]]
        arguments = call.sizes(*(call.given[name] for name in second if name in call.given))
        return _rearrange(call, new_order, arguments)

    return model


def _rearrange(call: Call, new_order: Callable[[Shape, Sequence[Poly]], _Order | None], arguments: Shape) -> Value:
    def apply(value: Value) -> Value:
        number = call.number(value)
        order = None if number.shape is None else new_order(number.shape, arguments)
        if order is None:
            return call.unknown(arguments if new_order is _reshaped else None, dtype=number.dtype)
        return operators.rearrange(call.machine, call.node, number, order)

    return distribute(call.machine, call.node, [call.operand()], apply)


def _ravel(call: Call) -> Value:
    shape = shape_of(call.operand())
    return call.unknown() if shape is None else _rearrange(call, _reshaped, (math.prod(shape, start=ONE),))


def _reshaped(shape: Shape, sizes: Sequence[Poly]) -> _Order | None:
    """Only where it adds or drops axes of size 1."""
    kept = [position for position, size in enumerate(shape) if size != ONE]
    if [shape[position] for position in kept] != [size for size in sizes if size != ONE]:
        return None
    return [None if size == ONE else kept.pop(0) for size in sizes]


def _permuted(shape: Shape, axes: Sequence[Poly]) -> _Order | None:
    rank = len(shape)
    order = [axis.constant for axis in axes] or [*range(rank - 2), rank - 1, rank - 2]
    return order if len(order) == rank and set(order) == set(range(rank)) else None


def _unsqueezed(shape: Shape, axes: Sequence[Poly]) -> _Order | None:
    rank, kept = len(shape) + len(axes), iter(range(len(shape)))
    new = {axis.constant % rank for axis in axes if axis.constant is not None}
    return [None if axis in new else next(kept) for axis in range(rank)] if len(new) == len(axes) else None


def _squeezed(shape: Shape, axes: Sequence[Poly]) -> _Order | None:
    gone = {axis.constant % len(shape) for axis in axes if axis.constant is not None and shape}
    if len(gone) != len(axes) or any(shape[axis] != ONE for axis in gone):
        return None
    return [axis for axis in range(len(shape)) if axis not in gone]


def _broadcast(call: Call) -> Value:
    def spread(value: Value, shape: Shape | None) -> Num:
        number = call.number(value)
        return Num(number.poly, shape, [number], number.type, dtype=number.dtype)

    if "shape" in call.given:
        return spread(call.operand(), call.sizes(call.given["shape"]))
    pair = call.operand(0), call.operand(1)
    return Items(tuple(spread(value, broadcast(*map(shape_of, pair))) for value in pair))


def _split(call: Call) -> Value:
    shape = shape_of(call.operand())
    half = shape[:-1] if shape else None
    return Items(tuple(call.machine.opaque(None, half, call.arguments, **call.result_type()) for _ in range(2)))


def _join(call: Call) -> Value:
    shape = broadcast(*map(shape_of, call.arguments))
    return call.unknown(None if shape is None else (*shape, Poly.of(2)))


def _interleave(call: Call) -> Value:
    shape = broadcast(*map(shape_of, call.arguments))
    return call.unknown((*shape[:-1], shape[-1] * 2) if shape else None)


def _slice(call: Call) -> Value:
    """Ascend's: a part of a tensor, or the tensor with a part replaced by `sub`."""
    return call.unknown(shape_of(call.operand()) if "sub" in call.given else call.sizes(call.given["sizes"]))


RESHAPING: dict[ValueRule, Model] = {
    "broadcast": _broadcast,
    "interleave": _interleave,
    "join": _join,
    "permute": _rearranged(_permuted),
    "ravel": _ravel,
    "reshape": _rearranged(_reshaped),
    "slice": _slice,
    "split": _split,
    "squeeze": _rearranged(_squeezed),
    "unsqueeze": _rearranged(_unsqueezed),
}
