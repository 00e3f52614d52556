"""Making a failing kernel smaller, one statement or operand at a time."""

import ast
import re
from collections.abc import Callable, Iterator

from benchmarks.fuzz.programs import KERNEL, Program

_Node = ast.stmt | ast.expr


def shrink(program: Program, still_fails: Callable[[Program], bool], attempts: int) -> Program:
    """Greedy. A candidate that is no longer a sound kernel does not fail, and so is passed over."""
    text = _shrink_text(program.text, lambda smaller: still_fails(Program(smaller, program.helpers)), attempts)
    tidy = _without_unused(Program(text, program.helpers))
    return tidy if still_fails(tidy) else Program(text, program.helpers)


def _without_unused(program: Program) -> Program:
    """Parameters, and the functions of the other module."""
    tree, library = ast.parse(program.text), ast.parse(program.helpers)
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            node.names = [name for name in node.names if f"{name.name}(" in program.text] or node.names[:1]
    words = re.findall(r"\w+", ast.unparse(tree))
    kernel = tree.body[-1]
    kernel.args.args = [parameter for parameter in kernel.args.args if words.count(parameter.arg) > 1]
    for helper in [node for node in reversed(library.body) if isinstance(node, ast.FunctionDef)]:
        if helper.name in words:
            words += re.findall(r"\w+", ast.unparse(helper))
        else:
            library.body.remove(helper)
    return Program(ast.unparse(tree), ast.unparse(library))


def _shrink_text(text: str, still_fails: Callable[[str], bool], attempts: int) -> str:
    seen = {text}
    for kind in (ast.stmt, ast.expr, ast.stmt):
        position = 0
        while position < len(nodes := _nodes(ast.parse(text), kind)) and len(seen) <= attempts:
            for choice in range(len(list(_simpler(nodes[position])))):
                candidate = _with_replacement(text, kind, position, choice)
                if candidate not in seen:
                    seen.add(candidate)
                    if still_fails(candidate):
                        text = candidate
                        break
            else:
                position += 1
    return text


def _nodes(tree: ast.AST, kind: type[_Node]) -> list[_Node]:
    """Outer and later ones first: nothing before them can need them."""
    found: list[_Node] = []
    for child in reversed(list(ast.iter_child_nodes(tree))):
        is_needed = isinstance(child, ast.Import) or getattr(child, "name", "") == KERNEL
        if isinstance(child, kind) and not is_needed:
            found.append(child)
        if not isinstance(child, ast.While) or kind is ast.stmt:  # a loop must still end
            found += [node for node in _nodes(child, kind) if not _counts_passes(child, node)]
    return found


def _counts_passes(loop: ast.AST, node: _Node) -> bool:
    return isinstance(loop, ast.While) and node is loop.body[-1]


def _simpler(node: _Node) -> Iterator[ast.AST | list[ast.stmt]]:
    if isinstance(node, ast.stmt):
        yield []
        if isinstance(node, ast.If):
            yield from (node.body, node.orelse)
        if isinstance(node, ast.For):
            yield [*ast.parse(f"{ast.unparse(node.target)} = 0").body, *node.body]
    elif isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
    elif isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse)
    elif isinstance(node, ast.BoolOp):
        yield from node.values
    elif isinstance(node, ast.Call):
        yield from _simpler_call(node)


def _simpler_call(call: ast.Call) -> Iterator[ast.AST | list[ast.stmt]]:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if name in ("autotune", "heuristics"):
        yield []
    elif name in ("load", "store") and call.keywords:
        needed = [keyword for keyword in call.keywords if keyword.arg in ("pointer", "value")]
        yield ast.Call(call.func, call.args, needed)
    elif name == "load" and call.args[1:]:
        yield ast.Call(call.func, call.args[:1], [])
    elif name in ("minimum", "maximum", "where", "cdiv", "min", "max"):
        yield from [*call.args, *(keyword.value for keyword in call.keywords)][-2:]
    elif name == "to":
        yield call.func.value
    elif name == "cast" or name.startswith("helper"):
        yield from call.args[:1]


def _with_replacement(text: str, kind: type[_Node], position: int, choice: int) -> str:
    tree = ast.parse(text)
    old = _nodes(tree, kind)[position]
    new = list(_simpler(old))[choice]

    class Replace(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
            if node is old:
                return new
            self.generic_visit(node)
            if isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.While) and not node.body:
                node.body = [ast.Pass()]
            return node

    Replace().visit(tree)
    return ast.unparse(tree)
