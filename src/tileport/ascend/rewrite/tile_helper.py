"""The end of a kernel's body as a helper that the loop over tiles calls. Its lines then keep their indentation."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterable, Sequence

from tileport.codegen.dead_code import remove_assignments
from tileport.source.nodes import bindings_of, bound_names

_WIDTH = 120
_STATED = re.compile(r"#\s*tileport:\s*(compile|repeats)")


def names_read(body: str) -> set[str]:
    """Those that the statements may read before they set them."""
    return remove_assignments(f"def _():\n{body}", lambda _: False).live


def where_set(name: str, block: Sequence[ast.stmt], constants: Collection[str]) -> str | None:
    """As an argument, a name that only some compile-time branches set: `bias if HAS_BIAS else None`."""
    value = _where_set(name, block, constants)
    return None if value is None else ast.unparse(value)


def _where_set(name: str, block: Sequence[ast.stmt], constants: Collection[str]) -> ast.expr | None:
    setting = [statement for statement in block if name in bindings_of([statement])]
    if not setting:
        return ast.Constant(None)
    if any(name in bound_names(statement) and not isinstance(statement, ast.For) for statement in setting):
        return ast.Name(name)
    branch = setting[0]
    if setting[1:] or not isinstance(branch, ast.If):
        return None
    then, otherwise = (_where_set(name, arm, constants) for arm in (branch.body, branch.orelse))
    is_constant = all(node.id in constants for node in ast.walk(branch.test) if isinstance(node, ast.Name))
    return ast.IfExp(branch.test, then, otherwise) if then and otherwise and is_constant else None


def states_something(body: str) -> bool:
    """Such comments are looked for in the kernel itself."""
    return bool(_STATED.search(body))


def bracketed(indent: str, unit: str, opening: str, items: Iterable[str], closing: str) -> list[str]:
    """On one line, or else packed: a line for each name would outweigh what the helper saves."""
    items = list(items)
    if len(line := f"{indent}{opening}{', '.join(items)}{closing}") <= _WIDTH:
        return [line]
    words = " ".join(item.replace(" ", "\0") + "," for item in items)
    packed = textwrap.wrap(words, _WIDTH - len(indent + unit), break_long_words=False)
    return [indent + opening, *(indent + unit + line.replace("\0", " ") for line in packed), indent + closing]
