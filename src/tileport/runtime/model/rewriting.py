"""Turns a kernel into a Python function that follows the compiler's rules where Python's differ.

The rewritten code keeps its file and line numbers, and reaches the helpers in `language` through a closure, so the
user's module is left as it was.
"""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import triton

from tileport.runtime.model.faults import USER_CODE

_HELPERS = "_tileport_language"
_NO_PARAMETERS: dict[str, Any] = {"posonlyargs": [], "args": [], "kwonlyargs": [], "kw_defaults": [], "defaults": []}


def _helper(name: str, *arguments: ast.expr) -> ast.expr:
    call = ast.Call(ast.Attribute(ast.Name(_HELPERS, ast.Load()), name, ast.Load()), list(arguments), [])
    return ast.copy_location(call, arguments[0])


def _avoids_atomics(branch: ast.If | ast.IfExp | ast.While) -> bool:
    """Whether it only keeps the stock interpreter from atomics on descriptors."""
    asks = re.fullmatch(r"(not )?\w+\.knobs\.runtime\.interpret", ast.unparse(branch.test))
    return bool(asks) and any(getattr(node, "attr", "").startswith("atomic_") for node in ast.walk(branch))


class _CompilerRules(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        target, value = node.targets[0], self.visit(node.value)
        if isinstance(target, (ast.Tuple, ast.List)):
            node.value = _helper("unpacked", value, ast.Constant(len(target.elts)))
        else:
            node.value = _helper("assigned", value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is not None:
            is_constant = "constexpr" in ast.unparse(node.annotation)
            node.value = _helper("plain" if is_constant else "assigned", self.visit(node.value))
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not isinstance(node.target, ast.Name):
            return self.generic_visit(node)
        current = ast.copy_location(ast.Name(node.target.id, ast.Load()), node)
        value = ast.copy_location(ast.BinOp(current, node.op, node.value), node)
        return self.visit_Assign(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        if _avoids_atomics(node):  # the model has them
            node.test = ast.copy_location(ast.Constant(isinstance(node.test, ast.UnaryOp)), node.test)
        self.generic_visit(node)
        node.test = _helper("truth", node.test)
        return node

    visit_IfExp = visit_While = visit_If

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        node.left, node.right = (_helper("plain", self.visit(side)) for side in (node.left, node.right))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = [_helper("plain", self.visit(side)) for side in (node.left, *node.comparators)]
        links = [ast.Compare(left, [op], [right]) for left, op, right in zip(sides, node.ops, sides[1:], strict=False)]
        located: list[ast.expr] = [ast.copy_location(link, node) for link in links]
        return located[0] if len(links) == 1 else self._logical("both", located)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        name = "both" if isinstance(node.op, ast.And) else "either"
        return self._logical(name, [self.visit(value) for value in node.values])

    def _logical(self, name: str, operands: list[ast.expr]) -> ast.expr:
        return _helper(name, *(ast.copy_location(ast.Lambda(ast.arguments(**_NO_PARAMETERS), x), x) for x in operands))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _helper("negated", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _helper("boxed" if node.attr == "value" else "plain", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _helper("callee", node.func)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)  # the card checks it only in debug mode


def rewrite(function: Any, helpers: ModuleType) -> Callable[..., Any]:
    lines, first_line = inspect.getsourcelines(function)
    closure = {_HELPERS: helpers, **inspect.getclosurevars(function).nonlocals}
    scope: dict[str, Any] = {}
    file, indented = function.__code__.co_filename, lines[0][0].isspace()
    code = _compiled("if True:\n" * indented + "".join(lines), tuple(closure))
    exec(_moved(code, file, first_line - 1 - indented), function.__globals__, scope)
    rewritten = scope["enclose"](*closure.values())
    rewritten.__defaults__, rewritten.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    rewritten.__qualname__ = function.__qualname__
    if Path(triton.__file__).parent not in Path(file).parents:
        USER_CODE.update(_with_nested(rewritten.__code__))
    return rewritten  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=256)  # ports carry the same helpers
def _compiled(source: str, closure: tuple[str, ...]) -> CodeType:
    definition = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    definition.decorator_list, definition.returns = [], None
    parameters = definition.args
    parameters.defaults, parameters.kw_defaults = [], [None] * len(parameters.kwonlyargs)
    for parameter in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs):
        parameter.annotation = None
    definition.body = [_CompilerRules().visit(statement) for statement in definition.body]
    definition.name = f"{definition.name}_"  # so that a helper that calls itself finds the decorated function

    module = ast.parse(f"def enclose({', '.join(closure)}): return {definition.name}")
    assert isinstance(module.body[0], ast.FunctionDef)
    module.body[0].body.insert(0, definition)
    return compile(ast.fix_missing_locations(module), "", "exec")


def _moved(code: CodeType, file: str, lines: int) -> CodeType:
    constants = tuple(_moved(one, file, lines) if isinstance(one, CodeType) else one for one in code.co_consts)
    return code.replace(co_filename=file, co_firstlineno=code.co_firstlineno + lines, co_consts=constants)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
