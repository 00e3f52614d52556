"""Names in an autotuner's arguments that are no argument of its kernel. Triton 3.6 skips such a key; 3.9 raises."""

import ast
import re
from dataclasses import dataclass, field

from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import migration
from tileport.source.edits import Splice
from tileport.source.files import SourceFile
from tileport.source.modules import Function, Variable
from tileport.source.nodes import bound_arguments

_AUTOTUNE = ("triton.autotune", "triton.runtime.autotune", "triton.runtime.autotuner.autotune")
_LISTS_OF_NAMES = ("key", "reset_to_zero", "restore_value")


@dataclass
class KeyEdits:
    splices: list[Splice] = field(default_factory=list)
    removed: list[tuple[int, str]] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def mend_keys(function: Function, edits: KeyEdits, source: SourceFile | None = None) -> None:
    """`source` holds the function, if it is a rewritten one and not in its module's file."""
    source = source or function.module.source
    module, parameters = function.module, {parameter.arg for parameter in function.parameters}
    for decorator in function.decorators:
        if not isinstance(decorator, ast.Call) or decorator is function.jit_decorator:
            continue
        is_tritons = module.external_name(decorator.func) in _AUTOTUNE
        if not is_tritons and "tune" not in ast.unparse(decorator.func):
            continue
        given = bound_arguments(decorator, ("configs", "key") if is_tritons else ())
        for argument in (argument for argument in _LISTS_OF_NAMES if argument in given):
            written = given[argument]
            items = _items(function, written)
            unknown = {
                item: name for item in items if isinstance(name := _constant(item), str) and name not in parameters
            }
            if unknown and is_tritons and argument == "key" and isinstance(written, ast.List | ast.Tuple):
                edits.splices.append(_without(source, written, set(unknown)))
                edits.removed += [(item.lineno, name) for item, name in unknown.items()]
            elif unknown:
                message = (
                    f"`{argument}` has {', '.join(map(repr, unknown.values()))}, which {function.name} does not take"
                )
                edits.diagnostics.append(Diagnostic(migration.UNKNOWN_KEY, source.locate(written), message))


def _constant(node: ast.expr) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def _items(function: Function, node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return _items(function, node.left) + _items(function, node.right)
    meanings = function.module.resolve_node(node)
    value = meanings[0].value if len(meanings) == 1 and isinstance(meanings[0], Variable) else node
    return value.elts if isinstance(value, ast.List | ast.Tuple) else []


def _without(source: SourceFile, names: ast.List | ast.Tuple, unknown: set[ast.expr]) -> Splice:
    start, end = source.span(names)
    text = source.text[start:end]
    kept = [item for item in names.elts if item not in unknown]
    if "\n" not in text or any(
        text[source.span(item)[1] - start :].lstrip().startswith(")") for item in names.elts[:-1]
    ):
        inner = ", ".join(map(source.segment, kept)) + "," * (isinstance(names, ast.Tuple) and len(kept) == 1)
        return start, end, text[0] + inner + text[-1]
    for item in reversed([item for item in names.elts if item in unknown]):
        first, last = (offset - start for offset in source.span(item))
        head, tail = text[:first], re.sub(r"^\s*,[ \t]*", "", text[last:])
        if tail.startswith("\n"):  # take the spaces before it, and its line if that is now empty
            head = head.rstrip(" \t").removesuffix("\n")
        text = head + tail
    return start, end, text
