"""Checks a lowered kernel before it is printed. What cannot be shown to be safe is refused.

- No integer operation overflows, unless only the low bits of its result count.
- Each coordinate is an int32, each extent fits one, and each block size is a constant.
- Each term computes the polynomial that the plan asked for, from names that hold what it takes them to.
- Each requirement on which any of that rests is tested before the launch.
- An effect of the author's runs exactly once, whatever becomes of the access around it.
"""

import ast
import math
from collections.abc import Collection, Iterator, Sequence

from tileport import support
from tileport.codegen.term_checks import TermChecker, Unsafe
from tileport.codegen.widening import is_computed_by_author
from tileport.codegen.workspace import Workspace
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir import terms
from tileport.ir.atoms import type_of
from tileport.ir.dtypes import IntType
from tileport.ir.intervals import INT32_RANGE
from tileport.ir.lowered import Assign, LoweredFunction, Statement, flattened, term_of
from tileport.ir.requirements import Requirement
from tileport.ir.terms import Reason, Term, common_type
from tileport.ir.trace import Point
from tileport.ir.values import leaves

_COORDINATES, _EXTENTS = ("offsets", "column", "rows"), ("shape", "width")
_OTHER_ROLES = frozenset({"desc", "base", "ptr", "ptrs", "stride", "strides", "value", "operand", "mask", "other"})
_OPTIONS = frozenset({"padding_option", "USE", "MAY_HAVE_TAIL"})

_Position = tuple[int, float]  # the clock of a point, and a place among the statements there


def validate(workspace: Workspace, requirements: Collection[Requirement]) -> None:
    """Raises Refusal."""
    for function in workspace.functions.values():
        _check_effects(workspace, function)
        placed = list(_placed_terms(function))
        checker = _Checker(workspace, requirements, _first_assignments(function))
        for point, position, term in placed:
            try:
                checker.check_at(point, position, term)
            except Unsafe as error:
                raise _refusal(workspace, point, str(error)) from None


def _refusal(workspace: Workspace, point: Point, message: str) -> Refusal:
    """At the access that the statement serves, so that a policy can keep just that one on pointers."""
    later = [access for access in workspace.trace.accesses if access.clock > point.clock]
    accesses = [access for access in later if access.point is point] or later
    location = accesses[0].location if accesses else point.frame.locate(point.statement or point.frame.function.node)
    return Refusal(unsupported.NOT_SHOWN_SAFE, message, location)


def _placed_terms(function: LoweredFunction) -> Iterator[tuple[Point, _Position, Term]]:
    def of(point: Point, statements: Sequence[Statement], first: float) -> Iterator[tuple[Point, _Position, Term]]:
        for index, statement in enumerate(flattened(statements)):
            if (term := term_of(statement)) is not None:
                yield point, (point.clock, first + index), term

    for point in function.inserted:
        yield from of(point, function.before(point), 0)
    for point, statements in function.statements.values():
        yield from of(point, statements, math.inf)
    yield from ((point, (point.clock, math.inf), term) for point, term in function.expressions.values())
    if (site := function.frame.site) is not None:
        yield from (
            (site, (site.frame.body.points[-1].clock, math.inf), term) for _, term in function.parameters.values()
        )


def _first_assignments(function: LoweredFunction) -> dict[str, _Position]:
    found: dict[str, _Position] = {}
    for point in sorted(function.inserted, key=lambda point: point.clock):
        for index, statement in enumerate(flattened(function.before(point))):
            if isinstance(statement, Assign):
                found.setdefault(statement.target, (point.clock, index))
    return found


def _check_effects(workspace: Workspace, function: LoweredFunction) -> None:
    replaced: list[tuple[Point, ast.AST]] = [(point, node) for node, (point, _) in function.expressions.items()]
    replaced += [(point, node) for node, (point, _) in function.statements.items()]
    for point, node in replaced:
        own = node.value if isinstance(node, ast.Expr) else node
        hoisted = {inner for outer in function.hoisted if outer is not own for inner in ast.walk(outer)}
        if any(event.node is not own and event.node not in hoisted for event in workspace.effects_in(point, node)):
            raise _refusal(workspace, point, "a call inside it has an effect, which the port might skip or repeat")


class _Checker(TermChecker):
    def __init__(
        self, workspace: Workspace, requirements: Collection[Requirement], assigned: dict[str, _Position]
    ) -> None:
        self._ranges, self._requirements, self._assigned = workspace.ranges, requirements, assigned

    def check_at(self, point: Point, position: _Position, term: Term) -> None:
        self.check(term)
        for name in (inner for inner in term.walk() if isinstance(inner, terms.Name)):
            if name.set_at is not None:
                if self._assigned.get(name.id, (-1, 0)) >= position and position[1] != math.inf:
                    raise Unsafe(name, "is not yet set")
                if name.is_running and point.clock <= name.set_at and position[1] != math.inf:
                    raise Unsafe(name, "has yet to be moved")
            elif name.id not in point.names:
                raise Unsafe(name, "is not defined there")
            elif name.value is not None and all(leaf.poly != name.value for leaf in leaves(point.names[name.id])):
                raise Unsafe(name, "holds another value there")

    def _is_authors(self, term: Term) -> bool:
        return is_computed_by_author(self._ranges, term)

    def _for_descriptor(self, term: terms.Narrowed | terms.DescriptorCall) -> None:
        if isinstance(term, terms.Narrowed):
            self._narrowed(term)
        else:
            self._roles(term)

    def _narrowed(self, term: terms.Narrowed) -> None:
        evidence, value = term.evidence, term.value
        if value is None or value != term.operands[0].value:
            raise Unsafe(term, "is not what the plan asked for")
        if not all(requirement in self._requirements for requirement in evidence.requirements):
            raise Unsafe(term, "needs a requirement that no launch check tests")
        computed_in = self._ranges.computed_in(value) or (type_of(value) if value.symbol else None)
        is_shown = {
            Reason.RANGE: self._ranges.of(value, narrow=bool(evidence.requirements)).high <= INT32_RANGE.high,
            Reason.AUTHOR: computed_in is not None and computed_in.is_narrow,
            Reason.REQUIRED: bool(evidence.requirements),
        }
        if not is_shown.get(evidence.reason, True):
            raise Unsafe(term, "may not fit int32")

    def _roles(self, term: terms.DescriptorCall) -> None:
        function, roles = term.operands[0], term.roles
        if isinstance(function, terms.Support) and roles != support.parameters(function.name)[: len(roles)]:
            raise Unsafe(term, "does not match the parameters of its function")
        # These move their last axis into the base, at any width.
        takes_wide_rows = isinstance(function, terms.Support) and function.name.endswith(("_window", "_staggered"))
        for role, argument in zip(roles, term.operands[1:], strict=True):
            items = argument.operands if isinstance(argument, terms.List) else (argument,)
            for item in items[:-1] if takes_wide_rows and role in ("shape", "offsets") else items:
                if role in _COORDINATES and not (common_type([item]).is_narrow and item.range.is_within(INT32_RANGE)):
                    raise Unsafe(item, "is a coordinate, and may not be an int32")
                if role in _EXTENTS and item.range.high > INT32_RANGE.high:
                    raise Unsafe(item, "is an extent, and may not fit int32")
                if role == "block_shape" and item.type is not IntType.CONSTANT:
                    raise Unsafe(item, "is the size of a block, and may not be a constant")
            if role not in {*_COORDINATES, *_EXTENTS, "block_shape"} | _OTHER_ROLES | _OPTIONS:
                raise Unsafe(term, f"has an argument, `{role}`, that the validator does not know")
