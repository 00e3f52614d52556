"""Making a failing kernel smaller, one statement or operand at a time."""

import ast
from collections.abc import Callable, Iterator

from benchmarks.fuzz.inputs import KERNEL

_Node = ast.stmt | ast.expr


def shrink(text: str, still_fails: Callable[[str], bool], attempts: int) -> str:
    """Greedy. A candidate that is no longer a sound kernel does not fail, and so is passed over."""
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
    elif isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in ("tl.load", "tl.store") and node.keywords:
        yield ast.Call(node.func, node.args, [])
    elif isinstance(node, ast.Call) and name in ("tl.minimum", "tl.maximum", "tl.where", "tl.cdiv", "min"):
        yield from node.args[-2:]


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
