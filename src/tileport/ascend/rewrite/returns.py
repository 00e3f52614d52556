"""Triton allows no `return` in a loop. Each early return becomes a branch around the rest of the body."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tileport.analysis.integers import is_condition
from tileport.ascend.analysis.conditions import slack
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import ascend
from tileport.ir.atoms import is_const
from tileport.ir.poly import Poly
from tileport.source.files import SourceFile
from tileport.source.nodes import bound_names, global_statements
from tileport.source.operations import following

_OPPOSITES = {ast.Eq: "!=", ast.NotEq: "==", ast.Is: "is not", ast.IsNot: "is"}
_INTEGER_OPPOSITES = {ast.Lt: ">=", ast.LtE: ">", ast.Gt: "<=", ast.GtE: "<"}
_HARMLESS_CALLS = following("arange", "arithmetic", "cast", "filled", "grid", "where") - {"cdiv"}  # it divides

Tests = Mapping[str, list[Poly]]  # the values of the tests of the kernel's own branches, by `ast.dump`


@dataclass
class Exit:
    """Edits to a statement that returns. A line that they leave with only a null character is dropped."""

    edits: dict[tuple[int, int], str] = field(default_factory=dict)
    is_final: bool = False  # nothing after it runs
    is_inverted: bool = False  # the rest becomes its body
    needs_else: bool = False
    needs_flag: bool = False


def exit_of(statement: ast.stmt, rest: Sequence[ast.stmt], source: SourceFile, tests: Tests) -> Exit | None:
    returns = _returns([statement])
    if not returns:
        return None
    span = source.span(returns[0])
    if statement is returns[0]:
        return Exit({span: "pass" if source.text[span[0] - 2 : span[0]].strip() else "\0"}, is_final=True)
    if not rest:
        _check_tails([statement], [])
        return Exit({source.span(node): "pass" for node in returns})
    if isinstance(statement, ast.If) and returns == statement.body[-1:] and not statement.orelse:
        if len(statement.body) > 1:
            return Exit({span: "\0" if statement.body[-2].end_lineno != returns[0].lineno else "pass"}, needs_else=True)
        if (edits := _inverted(statement.test, source, tests.get(ast.dump(statement.test), []))) is None:
            return Exit({span: "pass"}, needs_else=True)
        # The comments in the branch were about returning, and go with it.
        start = source.text.index(":", source.span(statement.test)[1]) + 1
        return Exit({**edits, (start, source.line_starts[statement.end_lineno or 0] - 1): ""}, is_inverted=True)
    _check_tails([statement], rest)
    return Exit({source.span(node): "{flag} = False" for node in returns}, needs_flag=True)


def surely_bound(statements: Sequence[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.If):
            names |= surely_bound(statement.body) & surely_bound(statement.orelse)
        elif not isinstance(statement, ast.For):
            names.update(bound_names(statement))
    return names


def _returns(statements: Sequence[ast.stmt]) -> list[ast.stmt]:
    return [inner for inner in global_statements(statements) if isinstance(inner, ast.Return)]


def _inverted(test: ast.expr, source: SourceFile, values: list[Poly]) -> dict[tuple[int, int], str] | None:
    """None for a test that may be a number. triton-ascend 3.2 has `not` only for a bool."""
    start, end = source.span(test)
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        # With a NaN, `not a < b` is not `a >= b`.
        is_of_integers = bool(values) and all(slack(value) is not None for value in values)
        opposites = _OPPOSITES | (_INTEGER_OPPOSITES if is_of_integers else {})
        between = source.span(test.left)[1], source.span(test.comparators[0])[0]
        if type(test.ops[0]) in opposites and not set("()\n") & set(source.text[between[0] : between[1]]):
            return {between: f" {opposites[type(test.ops[0])]} "}
    if source.text[start:end].startswith("not ") and isinstance(test, ast.UnaryOp):
        return {(start, start + len("not ")): ""}
    is_bool = bool(values) and all(is_const(value) or is_condition(value) for value in values)
    return {(start, start): "not (", (end, end): ")"} if is_bool or isinstance(test, ast.Compare | ast.BoolOp) else None


def _check_tails(block: Sequence[ast.stmt], rest: Sequence[ast.stmt]) -> None:
    """A flag skips only what follows the outermost statement, so nothing inside it may depend on the return."""
    read_later = {node.id for statement in rest for node in ast.walk(statement) if isinstance(node, ast.Name)}
    for position, statement in enumerate(block):
        if not _returns([statement]):
            continue
        if not isinstance(statement, ast.If | ast.Return):
            raise Refusal(ascend.NO_TILE_LOOP, "it returns from inside a loop")
        if not all(map(_is_harmless, block[position + 1 :])):
            raise Refusal(ascend.NO_TILE_LOOP, "a branch goes on to load, store or divide after a nested return")
        if isinstance(statement, ast.If):
            for arm, other in ((statement.body, statement.orelse), (statement.orelse, statement.body)):
                _check_tails(arm, rest)
                lost = (surely_bound(other) - surely_bound(arm)) & read_later
                if lost and arm and isinstance(arm[-1], ast.Return):
                    raise Refusal(ascend.NO_TILE_LOOP, f"`{min(lost)}` is set only in the arm that does not return")


def _is_harmless(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AugAssign) and not any(
        isinstance(node, ast.FloorDiv | ast.Mod)
        or (isinstance(node, ast.Call) and getattr(node.func, "attr", "") not in _HARMLESS_CALLS)
        for node in ast.walk(statement)
    )
