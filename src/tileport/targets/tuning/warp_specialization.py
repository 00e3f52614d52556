"""Asks the compiler to split a port's loops into warps that load and warps that multiply."""

import ast
from collections.abc import Iterator, Sequence

from tileport.source.kernels import calls, jit_functions
from tileport.source.modules import TL, Module, child_blocks

_RANGES = ("range", "builtins.range", f"{TL}range")


def warp_specialized(port: Module) -> str | None:
    """The port's text with `warp_specialize=True` on each outermost loop around a `tl.dot`. None if it has none."""
    source, text = port.source, port.source.text
    loops = [loop for function in jit_functions(port) for loop in _dot_loops(port, function.node.body)]
    for call, language in sorted(loops, key=lambda loop: source.span(loop[0]), reverse=True):
        start, end = source.span(call.func)
        close = source.span(call)[1] - 1
        last = max(source.span(argument)[1] for argument in [*call.args, *(word.value for word in call.keywords)])
        # The last argument may stand in brackets, which its span leaves out.
        while (after := text[last:close]).lstrip().startswith(")"):
            last += after.index(")") + 1
        text = f"{text[:start]}{language}.range{text[end:last]}, warp_specialize=True{text[last:]}"
    return text if loops else None


def _dot_loops(module: Module, block: Sequence[ast.stmt]) -> Iterator[tuple[ast.Call, str]]:
    """The `range(...)` of each, and what the port calls `triton.language`."""
    for statement in block:
        dots = [call.func for call in calls(statement) if module.external_name(call.func) == f"{TL}dot"]
        languages = [ast.unparse(dot.value) for dot in dots if isinstance(dot, ast.Attribute)]
        if languages and isinstance(statement, ast.For) and isinstance(call := statement.iter, ast.Call):
            is_range = (module.external_name(call.func) or ast.unparse(call.func)) in _RANGES
            if is_range and all(word.arg != "warp_specialize" for word in call.keywords):
                yield call, languages[0]
            if is_range:
                continue
        for child in child_blocks(statement) if languages else ():
            yield from _dot_loops(module, child)
