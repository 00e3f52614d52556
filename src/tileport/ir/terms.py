"""The expressions of the lowered form, whose grammar is in `lowered`."""

import ast
import enum
import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tileport.ir.atoms import Defined
from tileport.ir.dtypes import DType, IntType, promoted
from tileport.ir.intervals import INT32_RANGE, INT64_RANGE, SIZE_RANGE, Range
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly
from tileport.ir.requirements import Requirement

_RING: dict[Ops, Any] = {Ops.ADD: operator.add, Ops.SUB: operator.sub, Ops.MUL: operator.mul, Ops.NEG: operator.neg}


class Reason(enum.Enum):
    """Why an integer fits its type."""

    RANGE = "range"  # of its parts
    AUTHOR = "author"  # the original computes the same value in that type, and is taken not to overflow
    AS_WRITTEN = "as written"  # it is the author's own operation, and wraps around as theirs did
    IN_BOUNDS = "in bounds"  # it is proved to lie between zero and an extent
    REQUIRED = "required"  # the launch check tests it


@dataclass(frozen=True)
class Evidence:
    reason: Reason
    requirements: tuple[Requirement, ...] = ()  # on which it rests


@dataclass(frozen=True, kw_only=True)
class Term:
    """An integer has a type, a range and an exact value. Pointers, descriptors and data have none."""

    type: IntType | None = None
    range: Range = INT64_RANGE
    value: Poly | None = None

    @property
    def children(self) -> Sequence["Term"]:
        return ()

    def walk(self) -> Iterator["Term"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Literal(Term):
    constant: object  # in a subscript, `...` stands for `:`


@dataclass(frozen=True)
class Name(Term):
    id: str
    set_at: int | None = None  # a clock, unless it is a variable of the author's

    @property
    def is_running(self) -> bool:
        """Whether the loop or branch at `set_at` moves it, so that it has its value only inside or after that."""
        atom = self.value.symbol if self.value is not None else None
        return isinstance(atom, Defined) and bool(atom.definition.updates)


class Use(enum.Enum):
    KEPT = enum.auto()  # it runs here, with its own edits, and no longer where it stood
    HOISTED = enum.auto()  # the same, and a name stands where it stood
    REPEATED = enum.auto()  # a copy of a pure expression


@dataclass(frozen=True)
class Source(Term):
    """An expression of the author's."""

    node: ast.expr
    use: Use = Use.KEPT


@dataclass(frozen=True)
class Builtin(Term):
    name: str
    package: str = "tl"


@dataclass(frozen=True)
class Support(Term):
    name: str


@dataclass(frozen=True)
class Compound(Term):
    operands: tuple[Term, ...]

    @property
    def children(self) -> Sequence[Term]:
        return self.operands


@dataclass(frozen=True)
class List(Compound):
    pass


@dataclass(frozen=True)
class Dict(Compound):
    keys: tuple[str, ...]


@dataclass(frozen=True)
class Attribute(Compound):
    name: str


@dataclass(frozen=True)
class Subscript(Compound):
    """The first operand, indexed by the others."""


@dataclass(frozen=True)
class Message(Compound):
    """A string. Each `{}` shows an operand and its value."""

    text: str


@dataclass(frozen=True)
class Call(Compound):
    """The first operand is the function. The last ones are passed by keyword."""

    keywords: tuple[str, ...] = ()


@dataclass(frozen=True)
class DescriptorCall(Call):
    """Makes a descriptor, or moves data through one. Each argument has a role, by which it is validated."""

    roles: tuple[str, ...] = ()


@dataclass(frozen=True)
class Apply(Compound):
    operation: Ops
    evidence: Evidence | None = None  # that it does not overflow, where its operands' ranges do not show that


@dataclass(frozen=True)
class Offset(Compound):
    """A pointer plus or minus each integer in turn, which is exact modulo 2**64."""

    operation: Ops


@dataclass(frozen=True)
class Cast(Compound):
    dtype: DType
    is_method: bool = False  # `x.to(...)`, which only a tensor has


@dataclass(frozen=True)
class Narrowed(Compound):
    """A value that fits int32. So its operand need only be right modulo 2**32."""

    evidence: Evidence
    is_cast: bool = True  # otherwise it is int32 already, or Triton casts it


def number(value: int) -> Literal:
    return Literal(value, type=IntType.CONSTANT, range=Range(value, value), value=Poly.of(value))


UNBOUNDED = number(2**31 - 1)  # the extent of an axis that the kernel does not bound


def call(function: Term, *arguments: Term, **keywords: Term) -> Call:
    return Call((function, *arguments, *keywords.values()), tuple(keywords))


def tl(function: str, *arguments: Term) -> Call:
    return call(Builtin(function), *arguments)


def support(function: str, *arguments: Term, **keywords: Term) -> Call:
    return call(Support(function), *arguments, **keywords)


def attribute(owner: Term, *names: str) -> Term:
    return functools.reduce(lambda inner, name: Attribute((inner,), name), names, owner)


def listed(items: Iterable[Term]) -> List:
    return List(tuple(items))


def select(test: Term, then: Term, otherwise: Term) -> Apply:
    return Apply((test, then, otherwise), Ops.SELECT)


def joined(operation: Ops, conditions: Iterable[Term]) -> Term:
    return functools.reduce(lambda a, b: Apply((a, b), operation), conditions)


def cast(term: Term, dtype: DType, is_method: bool = False) -> Cast:
    limits = INT32_RANGE if dtype.bits == 32 else INT64_RANGE
    return Cast((term,), dtype, is_method, type=dtype.int_type, range=term.range.clipped(limits), value=term.value)


def arithmetic(operation: Ops, *operands: Term, evidence: Evidence | None = None) -> Apply:
    """A sum, difference, product or negation, in the type that Triton gives it. It may overflow."""
    computed_in = common_type(operands)
    exact = _interval(operation, [operand.range for operand in operands])
    held = exact if computed_in is IntType.CONSTANT else exact.clipped(range_of_type(computed_in))
    values = [operand.value for operand in operands]
    value = None if None in values else _RING[operation](*values)
    return Apply(operands, operation, evidence, type=computed_in, range=held, value=value)


def may_overflow(operation: Ops, operands: Sequence[Term]) -> bool:
    """By ranges alone, and whether a launch makes its arguments int32 or int64."""
    computed_in = common_type(operands)
    if computed_in in (IntType.CONSTANT, IntType.DATA, IntType.UNSIGNED):
        return computed_in is not IntType.CONSTANT
    if not _interval(operation, [operand.range for operand in operands]).is_within(INT64_RANGE):
        return True
    narrow = [
        operand.range if isinstance(operand, Literal) else operand.range.clipped(INT32_RANGE) for operand in operands
    ]
    fits_int32 = all(one.is_within(INT32_RANGE) for one in (*narrow, _interval(operation, narrow)))
    return computed_in is not IntType.INT64 and not fits_int32


def common_type(operands: Iterable[Term]) -> IntType:
    return promoted(*(operand.type or IntType.DATA for operand in operands))


def range_of_type(computed_in: IntType) -> Range:
    return INT32_RANGE if computed_in is IntType.INT32 else INT64_RANGE


def _interval(operation: Ops, ranges: Sequence[Range]) -> Range:
    exact: Range = _RING[operation](*ranges)
    return exact.clipped(SIZE_RANGE) if operation is Ops.MUL else exact
