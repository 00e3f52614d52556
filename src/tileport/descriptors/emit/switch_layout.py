"""Keeps the constructors under a switch together, and each on one line."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

from tileport.codegen.printer import Printer
from tileport.codegen.workspace import Workspace
from tileport.ir.lowered import Assign, If, Statement, flattened, term_of
from tileport.ir.terms import Builtin, Call, DescriptorCall, Name, Source, Support, Term
from tileport.ir.trace import Point
from tileport.source.layout import LINE_WIDTH
from tileport.source.nodes import bound_names

SWITCH = "USE_DESCRIPTORS"


def take_last_body(guarded: list[Statement]) -> Sequence[Statement]:
    if not guarded or not _is_switch(last := guarded[-1]):
        return []
    guarded.pop()
    return last.then


def gather(guarded: dict[Point, list[Statement]], accesses: Sequence[Point]) -> None:
    """Constructors move down to the next `if`, past assignments to other names, such as `k += ...`."""
    for point in sorted(guarded, key=lambda point: point.clock):
        own = guarded[point]
        if point in accesses or not own or not _is_switch(last := own[-1]):
            continue
        statements = list(flattened(last.then))
        if not all(isinstance(one, If) or _constructor(one) for one in statements):
            continue
        read = {name for one in statements if (term := term_of(one)) for name in _names(term)}
        for passed, later in itertools.pairwise(point.block.points[point.index :]):
            if not isinstance(passed.statement, ast.Assign | ast.AugAssign) or read & {*bound_names(passed.statement)}:
                break
            if guarded.get(later) or later in accesses:
                first, *rest = guarded.get(later) or [If(last.test, [])]
                if _is_switch(first):
                    guarded[later] = [replace(first, then=[*take_last_body(own), *first.then]), *rest]
                break


def shortened(
    statements: Sequence[Statement], point: Point, workspace: Workspace, printer: Printer, depth: int = 0
) -> list[Statement]:
    """A constructor that is too long for its line has its base named, and the test that chooses it."""
    source, function = point.frame.function.module.source, point.frame.function.node
    indent = source.line_prefix(next(iter(point.block.statements), function)) + source.indent_unit(function) * depth
    lines: list[Statement] = []
    tests: dict[str, Name] = {}

    def named(term: Term, wanted: str) -> Name:
        lines.append(Assign(name := workspace.fresh(point.frame, wanted), term))
        return Name(name)

    def fits(line: Assign) -> bool:
        return len((indent + printer.block([line])).expandtabs(4)) <= LINE_WIDTH

    for one in statements:
        if isinstance(one, If):
            then, otherwise = (
                shortened(arm, point, workspace, printer, depth + 1) for arm in (one.then, one.otherwise)
            )
            one = replace(one, then=then, otherwise=otherwise)
        if not isinstance(one, Assign) or not (made := _constructor(one)):
            tests.clear()
            lines.append(one)
            continue
        base = made.operands[1]
        if isinstance(base, Call) and base.operands[0] == Builtin("where"):
            test = printer.text(base.operands[1])
            if test not in tests and not fits(one):
                tests[test] = named(base.operands[1], "in_range")
            base = _with_first(base, tests.get(test, base.operands[1]))
        if not isinstance(base, Name) and not fits(replace(one, value=_with_first(made, base))):
            base = named(base, one.target.replace("_desc", "_base"))
        lines.append(replace(one, value=_with_first(made, base)))
    return lines


def _with_first(call: Call, argument: Term) -> Call:
    return replace(call, operands=(call.operands[0], argument, *call.operands[2:]))


def _is_switch(statement: Statement) -> TypeGuard[If]:
    return isinstance(statement, If) and statement.test == Support(SWITCH)


def _constructor(statement: Statement) -> Call | None:
    value = statement.value if isinstance(statement, Assign) else None
    return (
        value if isinstance(value, DescriptorCall) and value.operands[0] == Builtin("make_tensor_descriptor") else None
    )


def _names(term: Term) -> Iterator[str]:
    for inner in term.walk():
        if isinstance(inner, Name):
            yield inner.id
        elif isinstance(inner, Source):
            yield from (node.id for node in ast.walk(inner.node) if isinstance(node, ast.Name))
