"""Puts a file's kernels before everything that Python does not need in order to define them."""

import ast
from collections.abc import Sequence

from tileport.source.nodes import bindings_of


def kernels_first(kernels: Sequence[str], others: Sequence[str], authors: int) -> list[str]:
    """Each text is one statement. The first `authors` of the others are the author's, and may have effects."""
    nodes = [ast.parse(text).body[0] for text in others]
    bindings = bindings_of(nodes)
    early = [
        node
        for node in nodes[:authors]
        if not isinstance(node, ast.FunctionDef) or len(bindings[node.name]) > 1 or _has_other_decorators(node)
    ]
    pending: list[ast.AST] = [*early]
    for kernel in (ast.parse(text).body[0] for text in kernels):
        assert isinstance(kernel, ast.FunctionDef)
        pending += [*kernel.decorator_list, kernel.args]
    while pending:
        for name in (node.id for node in ast.walk(pending.pop()) if isinstance(node, ast.Name)):
            needed = [node for node in bindings.get(name, []) if node in nodes and node not in early]
            early += needed
            # Ours run nothing as they are defined, and a wrapper calls nothing before a launch.
            pending += [node for node in needed if nodes.index(node) < authors]
    before = [text for text, node in zip(others, nodes, strict=True) if node in early]
    return [*before, *kernels, *(text for text, node in zip(others, nodes, strict=True) if node not in early)]


def _has_other_decorators(function: ast.FunctionDef) -> bool:
    """One may register it somewhere."""
    return any("jit" not in ast.unparse(getattr(node, "func", node)) for node in function.decorator_list)
