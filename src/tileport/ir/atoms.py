"""The symbols of a kernel's polynomials. An atom is a definition, never a name, because names are reassigned."""

import ast
import enum
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeGuard, TypeVar, cast

from tileport.ir.dtypes import DType, IntType, promoted
from tileport.ir.operators import ALWAYS_INT32, GRID, OVER_LANES, RING, Ops
from tileport.ir.poly import Poly, Symbol
from tileport.source.modules import Variable

Shape = tuple[Poly, ...]
# Axes count from the right, so that broadcasting leaves them alone: 0 is the last.
UNKNOWN_AXIS = 99


class Atom(Symbol):
    axes: frozenset[int] = frozenset()  # along which it varies
    born = 0  # the clock of the latest definition that it depends on
    const = False  # known at compile time
    on_host = False  # computable from the arguments before the launch
    type = IntType.CONSTANT

    def __new__(cls, *parts: Any) -> "Atom":
        return super().__new__(cls, cls.identity(*parts))

    @staticmethod
    def identity(*parts: Any) -> str:
        raise NotImplementedError

    @property
    def poly(self) -> Poly:
        return Poly({(self,): 1})


class Param(Atom):
    """An argument of the kernel, as it was passed."""

    on_host = True

    def __init__(self, name: str, position: int, const: bool, annotation: str) -> None:
        self.name, self.position, self.const, self.annotation = name, position, const, annotation
        self.is_pointer = "pointer" in annotation or "*" in annotation  # by its annotation; most have none
        self.dtype = None if const else DType.named_in(annotation)  # of a pointer, that of its elements
        declared = self.dtype.int_type if self.dtype and not self.is_pointer else IntType.ARGUMENT
        self.type = IntType.CONSTANT if const else declared

    @staticmethod
    def identity(*parts: Any) -> str:
        return str(parts[0])


class Global(Atom):
    """A module's `tl.constexpr`."""

    const = True

    def __init__(self, variable: Variable, literal: int | None, in_kernel_module: bool) -> None:
        self.variable, self.literal = variable, literal
        self.on_host = in_kernel_module or literal is not None

    @staticmethod
    def identity(*parts: Any) -> str:
        return f"{parts[0].name}@{'' if parts[2] else parts[0].module.source.path}"


class Constant(Atom):
    """A literal that is no integer: a float, a string or None."""

    const = on_host = True

    def __init__(self, value: object) -> None:
        self.value = value

    @staticmethod
    def identity(*parts: Any) -> str:
        return f"<{parts[0]!r}>"


class Lane(Atom):
    """`tl.arange(0, size)`, laid along one axis."""

    type = IntType.INT32

    def __init__(self, axis: int, size: Poly) -> None:
        self.axis, self.size = axis, size
        self.axes, self.born = frozenset({axis}), born(size)

    @staticmethod
    def identity(*parts: Any) -> str:
        return f"lane{parts[0]}({parts[1]!r})"


class Op(Atom):
    """A pure operation that polynomials lack. It can be computed again wherever its operands are at hand.

    `computed_in` is the type in which the author computed it. One that tileport made has none, and is exact.
    """

    def __init__(self, name: Ops, operands: tuple[Poly, ...], computed_in: IntType | None = None) -> None:
        self.name, self.operands, self.computed_in = name, operands, computed_in
        inner = [atom for operand in operands for atom in atoms(operand)]
        from_grid = name in GRID
        self.axes = frozenset() if name in OVER_LANES else frozenset().union(*(atom.axes for atom in inner))
        self.born = max((atom.born for atom in inner), default=0)
        self.const = name in (Ops.IS_NONE, Ops.AT_LAUNCH) or (not from_grid and all(atom.const for atom in inner))
        self.on_host = not (from_grid or self._may_wrap) and all(atom.on_host for atom in inner)
        if name in ALWAYS_INT32:
            self.type = IntType.INT32
        else:
            self.type = computed_in or promoted(*(atom.type for atom in inner))

    @property
    def _may_wrap(self) -> bool:
        """Python's integers would not."""
        return self.computed_in is IntType.DATA and self.name in RING

    @staticmethod
    def identity(*parts: Any) -> str:
        return f"{parts[0]}({','.join(map(repr, parts[1]))})"


@dataclass(frozen=True)
class Guard:
    """A scalar condition, and which way it went."""

    condition: Poly
    holds: bool

    def negated(self) -> "Guard":
        return Guard(self.condition, not self.holds)


Guards = tuple[Guard, ...]


class Kind(enum.Enum):
    LOAD = enum.auto()  # operands: the address
    CAST = enum.auto()  # to an integer; operands: the value
    POINTER_CAST = enum.auto()  # operands: the value
    ITERATION = enum.auto()  # operands: start, stop, step
    JOIN = enum.auto()  # one of `alternatives`, after a branch or around a loop
    CONVERSION = enum.auto()  # to any other type; operands: the value
    REDUCTION = enum.auto()  # has the kind of type that its operand has
    DIVISION = enum.auto()  # that might round the other way if it were written anew
    OTHER = enum.auto()


@dataclass(eq=False)
class Definition:
    """A value that cannot be computed again. A port reaches it by a name, or keeps it in a variable of its own."""

    clock: int
    kind: Kind
    shape: Shape | None
    point: Any  # the `trace.Point` before its statement, whose names hold atoms in their turn
    node: ast.expr | None = None
    operands: tuple[Poly, ...] = ()
    alternatives: list[tuple[Guards, Poly]] = field(default_factory=list)
    const: bool = False
    type: IntType = IntType.DATA
    dtype: DType | None = None
    element_of: Poly | None = None  # for a pointer cast to another pointer's element type
    # A join that no name of the user's holds: what to call it, and where to assign what.
    label: str = ""
    updates: list[tuple[Any, Poly]] = field(default_factory=list)  # at a `Point`, or at the end of a `Block`


class Defined(Atom):
    """A definition, with each of its axes moved to `view[axis]`."""

    def __init__(self, definition: Definition, view: tuple[int, ...] | None = None) -> None:
        shape = definition.shape
        self.definition, self.view = definition, _view(definition, view)
        self.born, self.const, self.type = definition.clock, definition.const, definition.type
        if shape is None:
            self.axes = frozenset({UNKNOWN_AXIS})
        else:
            self.axes = frozenset(axis for axis, size in zip(self.view, shape[::-1], strict=True) if size.constant != 1)

    @staticmethod
    def identity(*parts: Any) -> str:
        return f"%{parts[0].clock}{_view(*parts) or ''}"


def _view(definition: Definition, view: tuple[int, ...] | None = None) -> tuple[int, ...]:
    return tuple(range(len(definition.shape or ()))) if view is None else view


_A = TypeVar("_A", bound=Atom)


def atoms(poly: Poly) -> list[Atom]:
    return cast(list[Atom], poly.symbols())


def lone(poly: Poly, kind: type[_A]) -> _A | None:
    """The atom, if the polynomial is one atom of this class and nothing else."""
    symbol = poly.symbol
    return symbol if isinstance(symbol, kind) else None


def is_op(atom: Symbol | None, *names: Ops) -> TypeGuard[Op]:
    return isinstance(atom, Op) and atom.name in names


def is_defined(atom: Symbol | None, *kinds: Kind) -> TypeGuard[Defined]:
    return isinstance(atom, Defined) and atom.definition.kind in kinds


def deep_atoms(poly: Poly) -> Iterator[Atom]:
    """The atoms, and those inside operations."""
    for atom in atoms(poly):
        yield atom
        if isinstance(atom, Op):
            for operand in atom.operands:
                yield from deep_atoms(operand)


def axes(poly: Poly) -> frozenset[int]:
    return frozenset().union(*(atom.axes for atom in atoms(poly)))


def born(poly: Poly) -> int:
    return max((atom.born for atom in atoms(poly)), default=0)


def on_host(poly: Poly) -> bool:
    return all(atom.on_host for atom in atoms(poly))


def is_const(poly: Poly) -> bool:
    return all(atom.const for atom in atoms(poly))


def type_of(poly: Poly) -> IntType:
    return promoted(*(atom.type for atom in atoms(poly)))


def varies_by_lane(symbol: Symbol) -> bool:
    return bool(cast(Atom, symbol).axes)


def known_on_host(symbol: Symbol) -> bool:
    return cast(Atom, symbol).on_host


def only_on_device(symbol: Symbol) -> bool:
    return not known_on_host(symbol)


def born_since(clock: int) -> Callable[[Symbol], bool]:
    return lambda symbol: cast(Atom, symbol).born >= clock


def alternatives(atom: Symbol) -> list[tuple[Guards, Poly]]:
    """The values that the atom chooses between, each with what is known when it is chosen."""
    if is_defined(atom, Kind.JOIN):
        return atom.definition.alternatives
    if is_op(atom, Ops.SELECT, Ops.WHERE):
        condition, first, second = atom.operands
        return [((Guard(condition, True),), first), ((Guard(condition, False),), second)]
    return []


def behind(polys: Iterable[Poly]) -> list[Poly]:
    """These, and all that their atoms are made of: operands, the arms of joins, and the bounds of loops."""
    found, seen = list(polys), set()
    for poly in found:
        for atom in (atom for atom in atoms(poly) if atom not in seen):
            seen.add(atom)
            if isinstance(atom, Op):
                found += atom.operands
            elif isinstance(atom, Defined):
                found += [value for _, value in atom.definition.alternatives]
                found += atom.definition.operands if atom.definition.kind is Kind.ITERATION else ()
    return found


def rewrite(poly: Poly, replace: Callable[[Symbol], Poly | None]) -> Poly:
    """Substitute inside operations too."""

    def deep(atom: Symbol) -> Poly | None:
        replacement = replace(atom)
        if replacement is None and isinstance(atom, Op):
            operands = tuple(operand.substitute(deep) for operand in atom.operands)
            return Op(atom.name, operands, atom.computed_in).poly if operands != atom.operands else None
        return replacement

    return poly.substitute(deep)


def packed(poly: Poly, kept: frozenset[int]) -> Poly:
    """The same value, with the given axes moved next to each other at the end."""
    return move_axes(poly, {axis: position for position, axis in enumerate(sorted(kept))})


def move_axes(poly: Poly, moves: Mapping[int, int]) -> Poly:
    def moved(atom: Symbol) -> Poly | None:
        if isinstance(atom, Lane):
            return Lane(moves.get(atom.axis, atom.axis), atom.size).poly
        if isinstance(atom, Defined):
            return Defined(atom.definition, tuple(moves.get(axis, axis) for axis in atom.view)).poly
        return atom.poly if is_op(atom, *OVER_LANES) else None

    return rewrite(poly, moved)
