"""The operations that touch memory. Pointers, block pointers and descriptors all become lanes with an address."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tileport.prove import floats
from tileport.prove.findings import Unmodelled
from tileport.prove.integers import truth
from tileport.prove.terms import FALSE, TRUE, Term, all_of, between, div, ite, number, total
from tileport.prove.trace import CHUNK, HINTS, Index, Lane, Layout, Tensor, scalar
from tileport.prove.ttir import Operation, is_integer, size_of

Held = Tensor | Layout

_POINTER_ATOMICS = dict(enumerate(("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "xchg"), start=1))
_DESCRIPTOR_ATOMICS = {1: "add", 2: "min", 3: "max", 6: "and", 7: "or", 8: "xor"}
_PAD_NAN = 2
CARRIED_BY = "tileport.carried_by"  # on the pointers of an access that stands for a support function: its name
READS = ("tt.load", "tt.descriptor_load", "tt.descriptor_gather")
WRITES = (
    *("tt.store", "tt.atomic_rmw", "tt.atomic_cas"),
    *("tt.descriptor_store", "tt.descriptor_reduce", "tt.descriptor_scatter"),
)
# Any other attribute might change what an access does.
_KNOWN = {
    *(
        "boundaryCheck",
        "padding",
        "isVolatile",
        "operandSegmentSizes",
        "order",
        "kind",
        "atomic_rmw_op",
        "sem",
        "scope",
    ),
    *("cache", "evict", "cachePolicy", *HINTS),
}


@dataclass
class Transfer:
    operation: str
    element: str
    shape: tuple[int, ...]
    lane: Callable[[Index], Lane]
    values: tuple[Tensor, ...] = ()
    fill: Callable[[Index], Term] = lambda _: number(0)
    descriptor: Layout | None = None
    offsets: Callable[[Index], Index] = lambda _: ()
    ordering: tuple[int, int] | None = None
    carried_by: str = ""


def layout_of(operation: Operation, operands: Sequence[Held]) -> Layout:
    _require_known(operation)
    first, rest = operands[0], _tensors(operands[1:])
    if isinstance(first, Layout):  # `tl.advance`, which adds in 64 bits
        moved = [scalar("i64", a.at() + b.at()) for a, b in zip(first.offsets, rest, strict=True)]
        return first.with_parts([*first.parts[: -len(moved)], *moved])
    made = operation.results[0].type
    extents, strides, offsets = (tuple(rest[n * len(made.shape) :][: len(made.shape)]) for n in range(3))
    offsets = tuple(scalar("i64", offset.at()) for offset in offsets)
    return Layout(
        made, first, extents, strides, offsets, scalar("i1", truth(operation.number("padding", 1) == _PAD_NAN))
    )


def transfer_of(operation: Operation, operands: Sequence[Held]) -> Transfer:
    _require_known(operation)
    target, rest = operands[0], _tensors(operands[1:])
    if isinstance(target, Tensor):
        return _through_pointers(operation, target, rest)
    return (_through_descriptor if target.type.holder == "descriptor" else _through_block)(operation, target, rest)


def _require_known(operation: Operation) -> None:
    if unknown := sorted(set(operation.attributes) - _KNOWN):
        raise Unmodelled(f"the attribute {unknown[0]} of {operation.name} is not modelled")
    if operation.attributes.get("isVolatile") == "true":
        raise Unmodelled("a volatile load is not modelled")


def _tensors(operands: Sequence[Held]) -> list[Tensor]:
    return [operand for operand in operands if isinstance(operand, Tensor)]


def _zero(element: str) -> Term:
    return FALSE if element == "i1" else number(0) if element.startswith("ptr<") else floats.constant(0, element)


def _through_pointers(operation: Operation, pointers: Tensor, rest: Sequence[Tensor]) -> Transfer:
    name, element = operation.name, pointers.element[4:-1]
    count = {"tt.load": 0, "tt.atomic_cas": 2}.get(name, 1)
    values, (mask, other) = tuple(rest[:count]), [*rest[count:], None, None][:2]
    if name == "tt.load" and operation.numbers("operandSegmentSizes")[1:] == [0, 1]:
        mask = None

    def lane(index: Index) -> Lane:
        return Lane(TRUE if mask is None else mask.at(index), pointers.at(index))

    transfer = Transfer(name.removeprefix("tt.").removeprefix("atomic_"), element, pointers.shape, lane, values)
    transfer.fill = (lambda _: _zero(element)) if other is None else other.at
    transfer.carried_by = pointers.carried_by
    if name.startswith("tt.atomic"):
        transfer.ordering = None if pointers.carried_by else (operation.number("sem"), operation.number("scope"))
        transfer.operation = "cas" if count == 2 else _POINTER_ATOMICS[operation.number("atomic_rmw_op")]
    return transfer


def _address(layout: Layout, coordinates: Index) -> Term:
    steps = (coordinate * stride.at() for coordinate, stride in zip(coordinates, layout.strides, strict=True))
    return layout.base.at() + total(steps) * size_of(layout.type.element)


def _padding(is_nan: Term, element: str) -> Term:
    return _zero(element) if is_integer(element) else ite(is_nan, floats.constant(math.nan, element), _zero(element))


def _through_block(operation: Operation, block: Layout, rest: Sequence[Tensor]) -> Transfer:
    checked, element = operation.numbers("boundaryCheck"), block.type.element
    if operation.name not in ("tt.load", "tt.store") or len(rest) != (operation.name == "tt.store"):
        raise Unmodelled(f"this {operation.name} through a block pointer is not modelled")

    def lane(index: Index) -> Lane:
        at = tuple(offset.at() + i for offset, i in zip(block.offsets, index, strict=True))
        return Lane(all_of(between(0, at[axis], block.extents[axis].at()) for axis in checked), _address(block, at))

    fill = _padding(truth(operation.number("padding", 1) == _PAD_NAN), element)
    return Transfer(operation.name.removeprefix("tt."), element, block.type.shape, lane, tuple(rest), lambda _: fill)


def _through_descriptor(operation: Operation, descriptor: Layout, rest: Sequence[Tensor]) -> Transfer:
    name, element = operation.name.removeprefix("tt.descriptor_"), descriptor.type.element
    by_rows, writes = name in ("gather", "scatter"), name not in ("load", "gather")
    values: tuple[Tensor, ...] = (rest[-1 if by_rows else 0],) if writes else ()
    coordinates = rest[writes and not by_rows :][: len(descriptor.extents)]
    shape = (coordinates[0].shape[0], descriptor.type.shape[1]) if by_rows else descriptor.type.shape
    moved = values[0] if writes else operation.results[0].type
    if (moved.shape, moved.element) != (shape, element):
        raise Unmodelled("a block whose shape or type is not its descriptor's is not modelled")

    def offsets(index: Index) -> Index:
        return tuple(coordinate.at(index[: len(coordinate.shape)]) for coordinate in coordinates)

    def lane(index: Index) -> Lane:
        inside = (number(0), index[1]) if by_rows else index
        at = tuple(offset + i for offset, i in zip(offsets(index), inside, strict=True))
        extents = [extent.at() for extent in descriptor.extents]
        if writes:  # the card clips a write only at the next 16-byte boundary
            lanes = CHUNK // size_of(element)
            extents[-1] = div(extents[-1] + (lanes - 1), lanes) * lanes
        live = all_of(between(0, coordinate, extent) for coordinate, extent in zip(at, extents, strict=True))
        return Lane(live, _address(descriptor, at))

    kind = "store" if writes else "load"
    if name == "reduce":
        if (kind := _DESCRIPTOR_ATOMICS.get(operation.number("kind"), "")) == "":
            raise Unmodelled("this kind of descriptor atomic is not modelled")
        if not is_integer(element):
            kind = f"f{kind}"
        elif kind in ("min", "max") and descriptor.type.is_unsigned:
            kind = f"u{kind}"
    fill = _padding(descriptor.pads_with_nan.at(), element)
    return Transfer(kind, element, shape, lane, values, lambda _: fill, descriptor, offsets)
