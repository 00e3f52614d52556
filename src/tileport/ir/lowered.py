"""The lowered form: what a port adds to the author's functions, as typed trees. It is validated, and then printed.

    function  ::= the author's statements, with their loops and branches, and
                  (point, order, statement)*        inserted before a statement or at the end of a block
                  (statement | expression, new)*    replaced
                  (name, term)*                     new parameters of a helper, and their arguments

    statement ::= Assign(name, term) | Increment(name, term) | Evaluate(term)
                | If(term, statement*, statement*) | Return(term?) | Comment(text) | Pass

    term      ::= Literal | Name | Builtin | Support        `1`, `x`, `tl.where`, `_store_exact`
                | Source(expression, use)                   the author's own: kept, hoisted or repeated
                | Apply(operation, term+, evidence?)        arithmetic, comparison, logic, selection
                | Cast(term, dtype)                         to a type that holds the value
                | Narrowed(term, evidence)                  to int32, for a coordinate or an extent
                | Offset(pointer, term)                     an address
                | DescriptorCall(function, (role, term)*)   make a descriptor, load, store or reduce
                | Call | Attribute | Subscript | List | Dict | Message

    evidence  ::= (range | author | as written | in bounds | required, requirement*)

Every integer term has a machine type (`dtypes.IntType`), a range, and the polynomial that it computes.
"""

import ast
import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tileport.ir.operators import Ops
from tileport.ir.terms import Apply, Term
from tileport.ir.trace import Frame, Point


@dataclass(frozen=True)
class Assign:
    target: str
    value: Term
    is_constexpr: bool = False


@dataclass(frozen=True)
class Increment:
    target: str
    value: Term
    operation: Ops = Ops.ADD


@dataclass(frozen=True)
class Evaluate:
    value: Term
    comment: str = ""


@dataclass(frozen=True)
class If:
    test: Term
    then: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


@dataclass(frozen=True)
class Return:
    value: Term | None = None
    comment: str = ""


@dataclass(frozen=True)
class Comment:
    text: str = ""  # with its `#`; none makes a blank line


@dataclass(frozen=True)
class Pass:
    pass


Statement = Assign | Increment | Evaluate | If | Return | Comment | Pass


class Stage(enum.IntEnum):
    """Of the statements at one point that need the same latest value, an earlier stage runs first."""

    VALUE = enum.auto()
    BOUND = enum.auto()
    EXIT = enum.auto()
    DESCRIPTOR = enum.auto()
    RUNNING_OFFSET = enum.auto()
    COMMENT = enum.auto()


Order = tuple[int, Stage]  # the clock of the latest value that a statement needs
FIRST, LAST = -1, 2**62  # clocks


@dataclass(eq=False)
class LoweredFunction:
    """The kernel, or the copy of a helper that one call gets."""

    frame: Frame
    inserted: dict[Point, list[tuple[Order, Statement]]] = field(default_factory=dict)
    statements: dict[ast.stmt, tuple[Point, Sequence[Statement]]] = field(default_factory=dict)  # none removes it
    expressions: dict[ast.expr, tuple[Point, Term]] = field(default_factory=dict)
    hoisted: dict[ast.expr, str] = field(default_factory=dict)  # the name that stands in each one's place
    parameters: dict[object, tuple[str, Term]] = field(default_factory=dict)  # by what each holds

    def before(self, point: Point) -> list[Statement]:
        return [statement for _, statement in sorted(self.inserted[point], key=lambda entry: entry[0])]


def flattened(statements: Sequence[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        if isinstance(statement, If):
            yield from flattened([*statement.then, *statement.otherwise])


def with_else(statements: Sequence[Statement]) -> list[Statement]:
    """`if a:` and then `if not a:` as one statement. The first must leave `a` as it is."""
    merged: list[Statement] = []
    for statement in statements:
        last = merged[-1] if merged else None
        if isinstance(last, If) and isinstance(statement, If) and not last.otherwise and not statement.otherwise:
            first, second = (statement, last) if _is_negation(last.test, statement.test) else (last, statement)
            if _is_negation(second.test, first.test):
                merged[-1] = If(first.test, first.then, second.then)
                continue
        merged.append(statement)
    return merged


def _is_negation(test: Term, of: Term) -> bool:
    if isinstance(test, Apply) and isinstance(of, Apply) and test.operation is Ops.IS_NONE:
        return of.operation is Ops.IS_NOT_NONE and test.operands == of.operands
    return isinstance(test, Apply) and test.operation is Ops.NOT and test.operands == (of,)


def term_of(statement: Statement) -> Term | None:
    if isinstance(statement, Comment | Pass):
        return None
    return statement.test if isinstance(statement, If) else statement.value
