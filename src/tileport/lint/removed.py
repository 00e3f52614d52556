"""APIs that Triton has removed, and decorators that it has started to reject."""

import ast
import re
from collections.abc import Iterator

from tileport.backends.triton_versions import FIRST_WITHOUT_BLOCK_POINTERS, REMOVED_FUNCTIONS
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import lint
from tileport.lint.subject import Subject, for_each
from tileport.source.kernels import calls, jit_functions
from tileport.source.modules import TL, External, Function, Module, Variable

_IN_TEXT = re.compile(r"\w\.make_block_ptr\(")
_ARGUMENT_LISTS = {"key": 1, "reset_to_zero": 3, "restore_value": 4}  # by their position in triton.autotune


def lint_removed_apis(subject: Subject) -> Iterator[Diagnostic]:
    module = subject.module
    yield from for_each(jit_functions(module), _unknown_autotune_names)
    if "make_block_ptr" in module.source.text or "_experimental_" in module.source.text:
        yield from _removed_calls(module)
        yield from _generated_block_pointers(module)


def _removed_calls(module: Module) -> Iterator[Diagnostic]:
    for call in calls(module.source.tree):
        meanings = module.resolve_node(call.func)
        names = [meaning.name.removeprefix(TL) for meaning in meanings if isinstance(meaning, External)]
        if "make_block_ptr" in names:
            message = f"this call raises on Triton {FIRST_WITHOUT_BLOCK_POINTERS}"
            yield Diagnostic(lint.BLOCK_POINTER, module.source.locate(call), message)
        elif names and all(map(REMOVED_FUNCTIONS.fullmatch, names)):  # an alias with another meaning is a fallback
            yield Diagnostic(lint.EXPERIMENTAL_DESCRIPTOR, module.source.locate(call), f"`tl.{names[0]}` is gone")


def _generated_block_pointers(module: Module) -> Iterator[Diagnostic]:
    """Strings that are used as values. One that stands alone is documentation."""
    pending: list[ast.AST] = [module.source.tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant | ast.JoinedStr):
            if _IN_TEXT.search(module.source.segment(node)):
                message = "this string holds code that makes a block pointer"
                yield Diagnostic(lint.BLOCK_POINTER, module.source.locate(node), message)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            pending += ast.iter_child_nodes(node)


def _unknown_autotune_names(function: Function) -> Iterator[Diagnostic]:
    module, parameters = function.module, {parameter.arg for parameter in function.parameters}
    for decorator in function.decorators:
        if not isinstance(decorator, ast.Call):
            continue
        name = module.external_name(decorator.func) or ""
        if not (name.startswith("triton.") and name.endswith(".autotune")):
            continue
        keywords = {keyword.arg: keyword.value for keyword in decorator.keywords}
        for option, position in _ARGUMENT_LISTS.items():
            given = keywords.get(option, decorator.args[position] if position < len(decorator.args) else None)
            for node, text in _strings(module, given) if given else []:
                if text not in parameters:
                    message = f"`{option}` names `{text}`, which is no argument of `{function.name}`"
                    yield Diagnostic(lint.AUTOTUNE_NAME, module.source.locate(node), message)


def _strings(module: Module, node: ast.expr, depth: int = 0) -> list[tuple[ast.expr, str]]:
    """The entries of a list, each with the place in this module that stands for it."""
    if isinstance(node, ast.Constant):
        return [(node, node.value)] if isinstance(node.value, str) else []
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [found for entry in node.elts for found in _strings(module, entry, depth)]
    if isinstance(node, ast.Starred):
        return _strings(module, node.value, depth)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        is_text = isinstance(node.left, ast.Constant) or isinstance(node.right, ast.Constant)
        return [] if is_text else _strings(module, node.left, depth) + _strings(module, node.right, depth)
    return [
        (node, text)
        for meaning in (module.resolve_node(node) if depth < 4 else ())
        if isinstance(meaning, Variable) and meaning.value is not None
        for _, text in _strings(meaning.module, meaning.value, depth + 1)
    ]
