"""Names, calls and blocks, as far as the syntax alone tells."""

import ast
import itertools
from collections.abc import Iterable, Iterator, Sequence


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def dotted_parts(node: ast.expr) -> list[str] | None:
    """`a.b.c` as a list, or None for any other expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else None


def called_name(call: ast.Call) -> str:
    """The last part of it, as it is written; empty if the callee has no name."""
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def bound_arguments(call: ast.Call, parameters: Iterable[str]) -> dict[str, ast.expr]:
    """By parameter. Those behind a star are missing."""
    positional = itertools.takewhile(lambda argument: not isinstance(argument, ast.Starred), call.args)
    by_keyword = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(parameters, positional, strict=False)) | by_keyword


def child_blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The blocks directly inside a compound statement."""
    clauses = [*getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    blocks = [getattr(statement, field, None) for field in ("body", "orelse", "finalbody")]
    return [block for block in (*blocks, *(clause.body for clause in clauses)) if block]


def global_statements(block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run in the block's own scope."""
    for statement in block:
        yield statement
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            for child in child_blocks(statement):
                yield from global_statements(child)


def bindings_of(block: Sequence[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """The statements that bind each name of the block's own scope."""
    bindings: dict[str, list[ast.stmt]] = {}
    for statement in global_statements(block):
        for name in bound_names(statement):
            bindings.setdefault(name, []).append(statement)
    return bindings


def bound_names(statement: ast.stmt) -> list[str]:
    """The names that the statement itself binds, apart from any blocks inside it."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias_name(alias) for alias in statement.names]
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.AnnAssign | ast.AugAssign | ast.For):
        targets = [statement.target]
    elif isinstance(statement, ast.With):
        targets = [item.optional_vars for item in statement.items if item.optional_vars]
    elif isinstance(statement, ast.If | ast.While):
        targets = [node.target for node in ast.walk(statement.test) if isinstance(node, ast.NamedExpr)]
    else:
        return []
    return [name for target in targets for name in _target_names(target)]


def _target_names(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for element in target.elts for name in _target_names(element)]
    if isinstance(target, ast.Starred):
        return _target_names(target.value)
    return [target.id] if isinstance(target, ast.Name) else []
