"""Which of a module's statements make a global what it is once the module has been imported."""

import ast
from collections.abc import Collection, Iterable, Iterator

from tileport.source.graphs import reachable
from tileport.source.nodes import bound_names, dotted_parts, global_statements


def statements_that_set(name: str, statements: Collection[ast.stmt]) -> list[ast.stmt]:
    """By binding it, by changing it under any name, or by calling a function that does."""
    is_data = any(name in bound_names(one) for one in statements if isinstance(one, ast.Assign | ast.AnnAssign))
    names = set(reachable([name], lambda known: _aliases(known, statements))) if is_data else {name}
    functions = [one for one in statements if isinstance(one, ast.FunctionDef) and is_data]
    direct = [function.name for function in functions if _changes_global(function, names)]
    setters = set(reachable(direct, lambda known: [one.name for one in functions if known in _called([one])]))
    return [
        statement
        for statement in statements
        if any(name in bound_names(inner) or _changed(inner) & names for inner in global_statements([statement]))
        or (setters and setters & _called(getattr(statement, "decorator_list", [statement]), as_decorators=True))
    ]


def _aliases(name: str, statements: Iterable[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, ast.Assign) and dotted_parts(statement.value) == [name]:
            yield from bound_names(statement)


def _changes_global(function: ast.FunctionDef, names: set[str]) -> bool:
    inside = [node for node in ast.walk(function) if isinstance(node, ast.stmt)]
    return any(names.intersection(one.names if isinstance(one, ast.Global) else _changed(one)) for one in inside)


def _changed(statement: ast.stmt) -> set[str]:
    """The names whose objects it may change in place, as `configs.append(...)` does."""
    targets: list[ast.expr] = [*getattr(statement, "targets", [])]
    targets += [statement.target] if isinstance(statement, ast.AugAssign) else []
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        targets.append(statement.value.func)
    owners = set()
    for target in (target for target in targets if isinstance(target, ast.Subscript | ast.Attribute)):
        owner: ast.expr = target
        while isinstance(owner, ast.Subscript | ast.Attribute):
            owner = owner.value
        owners.add(getattr(owner, "id", ""))
    return owners - {"torch", "triton"}


def _called(nodes: Iterable[ast.AST], as_decorators: bool = False) -> set[str]:
    """A decorator is called, with brackets or without."""
    nodes = list(nodes)
    callees = [inner.func for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Call)]
    return {callee.id for callee in (*callees, *nodes * as_decorators) if isinstance(callee, ast.Name)}
