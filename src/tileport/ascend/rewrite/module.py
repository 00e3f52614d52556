"""The fused module: the user's file, with the kernels and their launches rewritten and nothing else changed."""

import ast
import textwrap
from collections.abc import Sequence

from tileport.ascend.rewrite.kernel import FusedKernel
from tileport.ascend.rewrite.support import support_code
from tileport.codegen.workspace import Vocabulary
from tileport.source.files import SourceFile
from tileport.source.modules import Module


def write_module(module: Module, fused: Sequence[FusedKernel], vocabulary: Vocabulary) -> str:
    source = module.source
    edits: list[tuple[int, int, str]] = []
    for one in fused:
        node = one.kernel.node
        edits.append((_start_of(source, node), _end_of_line(source, node), one.text))
        for launch in one.launches:
            edits.append((*source.span(launch.name), f"{vocabulary.use('_OnVectorCores')}({node.name})"))
    imports, functions = support_code(vocabulary, set(module.bindings))
    first = min((one.kernel.node for one in fused), key=lambda node: node.lineno)
    line = source.lines[first.lineno - 1]
    indent = line[: len(line) - len(line.lstrip())]
    anchor = _last_triton_import(module, first.lineno)
    if anchor is None or indent:  # under `if` or `try`, the kernel may exist only where Triton does
        functions.insert(0, "\n".join(imports))
    else:
        edits.append((_end_of_line(source, anchor),) * 2 + ("".join(f"\n{line}" for line in imports),))
    start = _start_of(source, first, with_comments=True)
    edits.append((start, start, textwrap.indent("".join(f"{text}\n\n\n" for text in functions), indent)))
    text = source.text
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _start_of(source: SourceFile, function: ast.FunctionDef, with_comments: bool = False) -> int:
    line = function.decorator_list[0].lineno
    while with_comments and line > 1 and source.lines[line - 2].lstrip().startswith("#"):
        line -= 1
    return source.line_starts[line - 1]


def _end_of_line(source: SourceFile, statement: ast.stmt) -> int:
    line = (statement.end_lineno or 0) - 1
    return source.line_starts[line] + len(source.lines[line])


def _last_triton_import(module: Module, before: int) -> ast.stmt | None:
    imports = [s for s in module.source.tree.body if isinstance(s, ast.Import | ast.ImportFrom) and s.lineno < before]
    return next((statement for statement in reversed(imports) if "triton" in ast.unparse(statement)), None)
