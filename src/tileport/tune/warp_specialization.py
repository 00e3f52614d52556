"""Asks the compiler to split a kernel's loops into warps that load and warps that multiply.

Triton fails on many such loops, and that depends on the block sizes. So a new parameter switches it on, and only the
launches that it was checked with set that.
"""

import ast
import contextlib
import io
import tokenize
from collections.abc import Iterator, Sequence

from tileport.source.files import Located, SourceFile, indentation
from tileport.source.kernels import calls, jit_functions
from tileport.source.modules import TL, Function, Module
from tileport.source.nodes import child_blocks

SWITCH = "WARP_SPECIALIZE"
_RANGES = ("range", "builtins.range", f"{TL}range")


def warp_specialized(port: Module, kernel_name: str, last_own: str, *, is_on: bool) -> str | None:
    """The port's text with the switch on each outermost loop around a `tl.dot`. None if there is no such loop.

    The switch follows the original's last parameter, `last_own`, since those that the host fills in must come last.
    """
    kernel, source = _kernel(port, kernel_name), port.source
    loops, signature = list(_dot_loops(port, kernel.node.body)), kernel.node.args
    if not loops or SWITCH in source.segment(kernel.node):
        return None
    if signature.kwonlyargs or signature.vararg or signature.kwarg:
        return None
    text = source.text
    for call, language in reversed(loops):
        start, end = source.span(call.func)
        arguments: list[Located] = [*call.args, *call.keywords]
        text = _with_argument(text, source, call, arguments[-1], f"warp_specialize={SWITCH}")
        text = f"{text[:start]}{language}.range{text[end:]}"
    last = kernel.defaults.get(last_own) or next(own for own in kernel.parameters if own.arg == last_own)
    text = _with_argument(text, source, kernel.node, last, f"{SWITCH}: {loops[0][1]}.constexpr = {is_on}")
    return _without_early_returns(port.with_text(text), kernel_name)


def _kernel(port: Module, name: str) -> Function:
    return next(function for function in jit_functions(port) if function.name == name)


def _with_argument(text: str, source: SourceFile, owner: ast.Call | ast.FunctionDef, last: Located, new: str) -> str:
    """After one of a call or a signature; on a line of its own if that one is."""
    end, depth = source.span(last)[1], 0
    with contextlib.suppress(tokenize.TokenError):  # the text stops inside brackets
        for token in tokenize.generate_tokens(io.StringIO(text[source.span(owner)[0] : end]).readline):
            depth += (token.exact_type == tokenize.LPAR) - (token.exact_type == tokenize.RPAR)
    for _ in range(depth - 1):  # brackets around the argument, which its span leaves out
        end = text.index(")", end) + 1
    line = source.lines[(last.end_lineno or 1) - 1]
    line_end = text.index("\n", end)
    if text[end:line_end].partition("#")[0].strip() == "," and line.partition("#")[0].count(",") == 1:
        return f"{text[:line_end]}\n{indentation(line)}{new},{text[line_end:]}"
    return f"{text[:end]}, {new}{text[end:]}"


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


def _without_early_returns(port: Module, kernel_name: str) -> str:
    """Hopper's pass fails on a `return`. So `if test: return` becomes `if not (test):` around the rest."""
    kernel, source = _kernel(port, kernel_name).node, port.source
    lines, unit = list(source.lines), source.indent_unit(kernel)
    end = kernel.end_lineno or 0
    for guard in reversed(kernel.body[:-1]):
        if not isinstance(guard, ast.If) or guard.orelse or [type(inner) for inner in guard.body] != [ast.Return]:
            continue
        first, last = guard.lineno - 1, guard.end_lineno or 0
        header = f"{indentation(lines[first])}if not ({source.segment(guard.test)}):".split("\n")
        lines[first:end] = [*header, *(unit + line if line.strip() else line for line in lines[last:end])]
        end += len(header) - (last - first)
    return "\n".join(lines)
