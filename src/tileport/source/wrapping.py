"""Decorators that are applied by a call, as in `kernel = triton.autotune(...)(triton.jit(function))`."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tileport.source.files import SourceFile
from tileport.source.nodes import bindings_of, child_blocks

_IsJit = Callable[[ast.expr], bool]
_Scope = dict[str, list[ast.stmt]]


@dataclass
class Wrapping:
    name: str  # that holds the finished kernel
    decorators: list[ast.expr] = field(default_factory=list)  # from the outside in
    statements: list[ast.stmt] = field(default_factory=list)  # that apply them


def find_wrappings(source: SourceFile, is_jit: _IsJit) -> dict[ast.FunctionDef, Wrapping]:
    """A function that is jitted twice stands for the first of its kernels."""
    if "jit" not in source.text:
        return {}
    found: dict[ast.FunctionDef, Wrapping] = {}
    for block, scopes in _blocks(source.tree.body, [bindings_of(source.tree.body)]):
        for position, statement in enumerate(block):
            if isinstance(statement, ast.FunctionDef) and any(map(is_jit, statement.decorator_list)):
                found[statement] = _continued(Wrapping(statement.name), block[position + 1 :], Counter())
            for call in _outermost_calls(statement):
                name, decorators = _peeled(call, is_jit)
                function = _definition(name, scopes, statement) if any(map(is_jit, decorators)) else None
                if function is not None and function not in found:
                    if target := _target(statement, call):
                        uses = Counter(node.id for node in ast.walk(source.tree) if isinstance(node, ast.Name))
                        wrapping = Wrapping(target, decorators, [statement])
                        found[function] = _continued(wrapping, block[position + 1 :], uses)
                    else:
                        found[function] = Wrapping(name, decorators, [statement])
    return {function: wrapping for function, wrapping in found.items() if wrapping.statements}


def _continued(wrapping: Wrapping, following: list[ast.stmt], uses: Counter[str]) -> Wrapping:
    """A wrapper counts if nothing else can launch what it wraps."""
    for statement in (one for one in following if isinstance(one, ast.Assign | ast.AnnAssign) and one.value):
        assert statement.value is not None
        (name, decorators), target = _peeled(statement.value, lambda _: False), _target(statement, statement.value)
        if decorators and target and name == wrapping.name and (target == name or uses[name] == 2):
            wrapping = Wrapping(target, [*decorators, *wrapping.decorators], [*wrapping.statements, statement])
    return wrapping


def _blocks(block: list[ast.stmt], scopes: list[_Scope]) -> Iterator[tuple[list[ast.stmt], list[_Scope]]]:
    yield block, scopes
    for statement in block:
        is_scope = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        for child in child_blocks(statement):
            parameters = ast.walk(statement.args) if isinstance(statement, ast.FunctionDef) else ()
            own: _Scope = {node.arg: [] for node in parameters if isinstance(node, ast.arg)}
            yield from _blocks(child, [own | bindings_of(child), *scopes] if is_scope else scopes)


def _outermost_calls(statement: ast.stmt) -> Iterator[ast.Call]:
    """The statement's value, or the kernel that it launches on the spot."""
    value = getattr(statement, "value", None)
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Subscript):
        value = value.func.value
    if isinstance(value, ast.Call):
        yield value


def _peeled(node: ast.expr, is_jit: _IsJit) -> tuple[str, list[ast.expr]]:
    """The name at the heart of some nested calls, and their callees."""
    decorators: list[ast.expr] = []
    while isinstance(node, ast.Call) and len(node.args) == 1 and (not node.keywords or is_jit(node.func)):
        with_options = ast.copy_location(ast.Call(node.func, [], node.keywords), node)
        decorators.append(with_options if node.keywords else node.func)
        node = node.args[0]
    return getattr(node, "id", ""), decorators


def _target(statement: ast.stmt, value: ast.expr) -> str:
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
    return getattr(targets[0], "id", "") if getattr(statement, "value", None) is value else ""


def _definition(name: str, scopes: list[_Scope], user: ast.stmt) -> ast.FunctionDef | None:
    statements = next((scope[name] for scope in scopes if name in scope), [])
    functions = [statement for statement in statements if isinstance(statement, ast.FunctionDef)]
    earlier = [function for function in functions if function.lineno < user.lineno]
    return (earlier or functions)[-1] if functions else None
