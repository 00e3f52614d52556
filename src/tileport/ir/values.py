"""What a name can hold while a kernel is interpreted."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tileport.ir.atoms import Constant, Global, Guard, Guards, Op, Param, Shape, alternatives, is_const, is_op, lone
from tileport.ir.dtypes import INT1, SOME_FLOAT, DType, IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.source.graphs import reachable
from tileport.source.modules import Module


class Flow(enum.Enum):
    """How the lanes of a result depend on those of its inputs."""

    LANEWISE = enum.auto()
    DOT = enum.auto()
    MIXED = enum.auto()


@dataclass(eq=False)
class Num:
    """A scalar or a tensor: an integer, a float, a condition or a raw pointer, whose base is one of its atoms."""

    poly: Poly
    shape: Shape | None = ()
    inputs: list["Num"] = field(default_factory=list)  # the data-flow graph
    type: IntType = IntType.INT32
    const: bool = False
    dtype: DType | None = None  # where it is known
    flow: Flow | Mapping[int, int] = Flow.LANEWISE  # a mapping moves axes, and mixes the lanes of those it omits
    carried_by: int = 0  # the clock of the loop whose passes it joins
    may_be_tensor: bool = False  # though it is `const`, and its polynomial may be a plain number

    @property
    def is_float(self) -> bool:
        """Surely. Arguments and loaded data may be floats too."""
        return self.dtype is not None and self.dtype.is_float


@dataclass(frozen=True, eq=False)
class BlockPtr:
    base: Num
    shape: tuple[Poly, ...]
    strides: tuple[Poly, ...]
    offsets: tuple[Poly, ...]
    block: Shape
    fastest: int | None = None  # the position that `order` names first

    @property
    def view(self) -> tuple[object, ...]:
        """Everything that `advance` leaves alone."""
        return self.base.poly, self.shape, self.strides, self.block


@dataclass(frozen=True, eq=False)
class Items:
    items: tuple["Value", ...]


@dataclass(frozen=True, eq=False)
class Choice:
    """Values of different structure that met after a branch."""

    condition: Poly
    then: "Value"
    otherwise: "Value"


@dataclass(frozen=True)
class Reference:
    """A global that is no number: a module, a function or a dtype."""

    module: Module
    parts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class TypeOf:
    """`value.dtype`, or `value.dtype.element_ty` when `pointee` is set."""

    value: "Value"
    pointee: bool = False


Value = Num | BlockPtr | Items | Choice | Reference | TypeOf


def integer(value: int) -> Num:
    return Num(Poly.of(value), type=IntType.CONSTANT, const=True)


def constant(value: object) -> Num:
    if isinstance(value, bool):
        return Num(Poly.of(int(value)), type=IntType.CONSTANT, const=True, dtype=INT1)
    if isinstance(value, int):
        return integer(value)
    dtype = SOME_FLOAT if isinstance(value, float) else None
    return Num(Constant(value).poly, type=IntType.CONSTANT, const=True, dtype=dtype)


def literal(value: Value | None) -> object:
    """The Python value of a literal; Ellipsis for anything else."""
    if not isinstance(value, Num) or value.shape != ():
        return ...
    if (atom := lone(value.poly, Constant)) is not None:
        return atom.value
    return ... if value.poly.constant is None else value.poly.constant


def is_absent(value: Value | None) -> bool:
    return value is None or literal(value) is None


def may_be_none(value: Poly, seen: frozenset[Symbol] = frozenset()) -> bool:
    """An argument or a global as it came, or a choice among such."""
    atom = value.symbol
    if atom is None or atom in seen:
        return False
    choices = atom.operands[1:] if is_op(atom, Ops.SELECT) else [choice for _, choice in alternatives(atom)]
    is_given = isinstance(atom, Param) or is_op(atom, Ops.ITEM) or (isinstance(atom, Global) and atom.literal is None)
    return is_given or any(may_be_none(choice, seen | {atom}) for choice in choices)


def is_block_pointer(value: Value) -> bool:
    if isinstance(value, Choice):
        return is_block_pointer(value.then) or is_block_pointer(value.otherwise)
    return isinstance(value, BlockPtr)


def is_zero_fill(value: Value | None) -> bool:
    """Whether a descriptor's padding gives the same bits. It does not for -0.0."""
    return value is None or (literal(value) == 0 and repr(literal(value)) != "-0.0")


def implied(*guards: Guard) -> Guards:
    """Each guard, and the simpler guards that follow from it."""
    found: list[Guard] = []
    for guard in guards:
        atom = guard.condition.symbol
        if is_op(atom, Ops.NOT):
            found += implied(Guard(atom.operands[0], not guard.holds))
        elif is_op(atom, *((Ops.AND, Ops.BIT_AND) if guard.holds else (Ops.OR, Ops.BIT_OR))):
            found += guard, *implied(*(Guard(operand, guard.holds) for operand in atom.operands))
        else:
            found.append(guard)
    return tuple(found)


def decide(condition: Poly, guards: Guards) -> bool | None:
    """Which way a condition goes, where a literal or an earlier test settles it."""
    if condition.constant is not None:
        return bool(condition.constant)
    if (atom := lone(condition, Constant)) is not None:
        return bool(atom.value)
    if is_op(logic := condition.symbol, Ops.AND, Ops.OR, Ops.NOT):
        by_literals = {decide(operand, ()) for operand in logic.operands}
        if logic.name is Ops.NOT and None not in by_literals:
            return not by_literals.pop()
        if logic.name is not Ops.NOT and (logic.name is Ops.OR) in by_literals:
            return logic.name is Ops.OR
    guard = implied(Guard(condition, True))[0]
    return True if guard in guards else False if guard.negated() in guards else None


def settle(value: Value, guards: Guards) -> Value:
    while isinstance(value, Choice) and (taken := decide(value.condition, guards)) is not None:
        value = value.then if taken else value.otherwise
    return value


def settle_shape(shape: Shape, guards: Guards) -> Shape:
    """Sizes that a compile-time branch chose, where it is known which way that went."""

    def chosen(atom: Symbol) -> Poly | None:
        taken = decide(atom.operands[0], guards) if is_op(atom, Ops.SELECT) else None
        return (
            atom.operands[1 if taken else 2].substitute(chosen)
            if is_op(atom, Ops.SELECT) and taken is not None
            else None
        )

    return tuple(size.substitute(chosen) for size in shape)


def leaves(value: Value | None) -> list[Num]:
    """Every number inside a value."""
    if isinstance(value, Choice):
        return leaves(value.then) + leaves(value.otherwise)
    if isinstance(value, Items):
        return [leaf for item in value.items for leaf in leaves(item)]
    if isinstance(value, BlockPtr):
        return [value.base]
    return [value] if isinstance(value, Num) else []


def with_inputs(numbers: Iterable[Num]) -> list[Num]:
    """These, and all that they are computed from."""
    return reachable(numbers, lambda number: number.inputs)


def users_of(numbers: Iterable[Num]) -> dict[Num, list[Num]]:
    """For each value that goes into these, the values that are computed from it."""
    users: dict[Num, list[Num]] = {number: [] for number in with_inputs(numbers)}
    for number in users:
        for operand in number.inputs:
            users[operand].append(number)
    return users


def broadcast(*shapes: Shape | None) -> Shape | None:
    result: list[Poly] = []
    for shape in shapes:
        if shape is None:
            return None
        for axis, size in enumerate(reversed(shape)):
            if axis == len(result):
                result.append(size)
            elif result[axis].constant == 1:
                result[axis] = size
    return tuple(reversed(result))


def join_shapes(condition: Poly, a: Shape | None, b: Shape | None) -> Shape | None:
    if a == b or a is None or b is None or len(a) != len(b) or not is_const(condition):
        return a if a == b else None
    first, second = (settle_shape(shape, implied(Guard(condition, holds))) for shape, holds in ((a, True), (b, False)))
    return tuple(x if x == y else Op(Ops.SELECT, (condition, x, y)).poly for x, y in zip(first, second, strict=True))


def shape_of(value: Value) -> Shape | None:
    if isinstance(value, Choice):
        return join_shapes(value.condition, shape_of(value.then), shape_of(value.otherwise))
    if isinstance(value, BlockPtr):
        return value.block
    return value.shape if isinstance(value, Num) else None
