"""Which argument is a tensor's innermost stride. This only chooses a reading: the choice becomes a requirement."""

import ast
import functools
import re
from collections.abc import Iterator

from tileport.ir.atoms import (
    Atom,
    Kind,
    Lane,
    Op,
    Param,
    alternatives,
    atoms,
    axes,
    deep_atoms,
    is_defined,
    is_op,
    lone,
    only_on_device,
)
from tileport.ir.base_pointer import find_base
from tileport.ir.operators import COMPARISONS, Ops
from tileport.ir.poly import ONE, ZERO, Poly, Symbol
from tileport.ir.trace import Trace
from tileport.ir.values import BlockPtr, Choice, Num, Value, leaves
from tileport.source.launches import LaunchSite, find_launches

MAX_INTERLEAVE = 8
_LAST_DIMENSION = 64  # what `stride(-1)` counts back from
_WHOLE_OFFSET = re.compile(r"offset|start|base")  # such an argument moves a tensor, and picks no column


@functools.lru_cache(maxsize=1)
def strides_of(trace: Trace) -> "Strides":
    return Strides(trace)


class Strides:
    """Evidence comes from every address of the kernel, and from launches in its module."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def argument(self, stride: Poly) -> Atom | None:
        """The argument, if the stride is one stride argument, perhaps times a small number."""
        if len(stride.terms) != 1 or stride.degree != 1 or not 0 < _coefficient(stride) <= MAX_INTERLEAVE:
            return None
        atom = atoms(stride)[0]
        return atom if self._is_stride(atom) else None

    def innermost(self, candidates: list[Atom]) -> Atom | None:
        """Among the strides of one tile."""
        inner = [atom for atom in candidates if self.may_be_innermost(atom)]
        return functools.reduce(lambda a, b: b if self._is_inside(b, a) else a, inner) if inner else None

    def may_be_innermost(self, atom: Atom) -> bool:
        if not self._is_stride(atom):
            return False
        tensor, dimension = self._passed.get(atom, ("", 0))
        if dimension == _LAST_DIMENSION - 1:
            return True
        has_inner = any(other == tensor and later > dimension for other, later in self._passed.values())
        return not (tensor and has_inner) and atom not in self._outer

    def may_be_aligned(self, stride: Poly) -> bool:
        """Whether a launch can be expected to make the stride of a column a multiple of 16 bytes."""
        for term in stride.summands():
            sizes = (atom for atom in atoms(term) if isinstance(atom, Param) and not self._is_declared(atom))
            has_size = any(size.const for size in sizes)
            if not has_size and any(map(self.may_be_innermost, filter(self._is_declared, deep_atoms(term)))):
                return False  # a diagonal, or a choice between innermost strides
        return self._outer.get(stride.symbol, True)

    def is_size_or_stride(self, atom: Atom) -> bool:
        return self._is_declared(atom) or atom in self._sizes

    def _is_stride(self, atom: Atom) -> bool:
        if not (isinstance(atom, Param) or (is_op(atom, Ops.ITEM) and atom.on_host)):
            return False
        return self._is_declared(atom) or not (atom.const or atom in self._sizes)

    def _is_declared(self, atom: Atom) -> bool:
        return "stride" in atom.lower() or bool(self._passed.get(atom, ("", 0))[0])

    def _is_inside(self, inner: Atom, outer: Atom) -> bool:
        """Failing a launch, strides are passed in the order of the dimensions, though that of a batch may trail."""
        mine, theirs = (self._passed.get(atom, ("", 0))[1] for atom in (inner, outer))
        are_known = inner in self._passed and outer in self._passed
        if mine != theirs and (are_known or _LAST_DIMENSION - 1 in (mine, theirs)):
            return mine > theirs
        return ("batch" not in inner.lower(), _position(inner)) > ("batch" not in outer.lower(), _position(outer))

    @functools.cached_property
    def _passed(self) -> dict[Atom, tuple[str, int]]:
        """The tensor and the dimension whose stride each argument is, where all launches agree."""
        launches = find_launches(self._trace.kernel.function)
        passed: dict[Atom, tuple[str, int]] = {}
        for parameter in self._trace.parameters if launches else ():
            found = [_as_stride(launch, launch.arguments.get(parameter.name)) for launch in launches]
            if found[0] is not None and all(other is not None and other[1] == found[0][1] for other in found):
                passed[parameter] = found[0]
        return passed

    @functools.cached_property
    def _sizes(self) -> set[Atom]:
        """What masks compare with, and what addresses divide by."""
        given = (value for access in self._trace.accesses for value in access.arguments.values())
        inside = (atom for value in given for leaf in leaves(value) for atom in deep_atoms(leaf.poly))
        return {
            size
            for atom in inside
            if is_op(atom, *COMPARISONS, Ops.DIV, Ops.MOD, Ops.CDIV)
            for operand in atom.operands
            if (size := lone(operand, Param)) is not None
        }

    @functools.cached_property
    def _outer(self) -> dict[Symbol | None, bool]:
        """The strides beside which some address has a finer step, and whether their rows may be long."""
        pointers = (access.arguments["pointer"] for access in self._trace.accesses)
        outer: dict[Symbol | None, bool] = {}
        for address in dict.fromkeys(address for pointer in pointers for address in _addresses(pointer)):
            for atom, is_long in self._outer_in(address):
                outer[atom] = is_long or outer.get(atom, False)
        return outer

    def _outer_in(self, address: Poly) -> Iterator[tuple[Atom, bool]]:
        base = find_base(address, self._trace.arithmetic)
        steps = (address - base.poly if base is not None else ZERO).collect(only_on_device)
        scalar = steps.pop(ONE, ZERO)
        indexed = {atom: step for step in steps.values() if (atom := self.argument(step)) is not None}
        lanes = [atom for index, step in steps.items() if axes(index) and (atom := self.argument(step)) is not None]
        moving = [*lanes, *(atom for step in steps.values() for atom in atoms(step) if self._is_declared(atom))]
        has_unit_index = any(
            0 < abs(step.constant or 0) <= MAX_INTERLEAVE and not self._is_scaled(index)
            for index, step in steps.items()
        )
        has_column = len(lanes) == 1 and any(map(self._picks_column, scalar.summands()))
        constant = scalar.terms.get((), 0)
        for atom, step in indexed.items():
            inner = [other for other in atoms(scalar) if self._is_declared(other) and self._is_inside(other, atom)]
            if has_unit_index or has_column or any(self._is_inside(other, atom) for other in moving):
                yield atom, True
            elif inner or not 0 <= constant < _coefficient(step):  # in `2 * i * stride + 1`, it picks one of a pair
                # Columns that are only ever picked by small constants are those of a short row, such as (x, y, z).
                yield atom, constant >= MAX_INTERLEAVE

    def _picks_column(self, term: Poly) -> bool:
        atom = lone(term, Param)
        return atom is not None and not self._is_declared(atom) and not _WHOLE_OFFSET.search(atom.lower())

    def _is_scaled(self, index: Poly, depth: int = 3) -> bool:
        """Whether an offset that a branch or a loop made has been multiplied by a stride already."""
        values = [value for atom in atoms(index) for _, value in alternatives(atom)] if depth else []
        values += [atom.definition.operands[2] for atom in atoms(index) if is_defined(atom, Kind.ITERATION)]
        return any(any(map(self._is_declared, atoms(value))) or self._is_scaled(value, depth - 1) for value in values)


def _addresses(pointer: Value) -> Iterator[Poly]:
    if isinstance(pointer, Choice):
        yield from (address for side in (pointer.then, pointer.otherwise) for address in _addresses(side))
    elif isinstance(pointer, BlockPtr):
        along = zip(reversed(pointer.block), reversed(pointer.strides), strict=True)
        yield pointer.base.poly + Poly.total(Lane(axis, size).poly * step for axis, (size, step) in enumerate(along))
    elif isinstance(pointer, Num):
        yield pointer.poly


def _as_stride(launch: LaunchSite, node: ast.expr | None) -> tuple[str, int] | None:
    """For `x.stride(1)` and `x.stride()[1]`, or a name that holds one. A literal 1 is the last of no tensor."""
    if isinstance(node, ast.Name) and len(launch.definitions(node.id)) == 1:
        node = next(iter(launch.values(node.id)), None)
    if isinstance(node, ast.Constant) and node.value == 1:
        return "", _LAST_DIMENSION - 1
    match = re.fullmatch(r"(.+)\.stride(?:\((-?\d+)\)|\(\)\[(-?\d+)\])", ast.unparse(node)) if node else None
    return (match[1], int(match[2] or match[3]) % _LAST_DIMENSION) if match else None


def _coefficient(term: Poly) -> int:
    return next(iter(term.terms.values()))


def _position(argument: Atom) -> tuple[int, int]:
    if isinstance(argument, Param):
        return argument.position, 0
    container = lone(argument.operands[0], Param) if isinstance(argument, Op) else None
    if not isinstance(argument, Op) or container is None or argument.name != Ops.ITEM:
        return -1, 0
    return container.position, (argument.operands[1].constant or 0) % _LAST_DIMENSION
