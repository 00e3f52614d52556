"""The fused module: the user's file, with the kernels and their launches rewritten and nothing else changed."""

import ast
import textwrap
from collections.abc import Sequence
from pathlib import Path

from tileport.ascend.rewrite.kernel import FusedKernel
from tileport.codegen.pasting import paste
from tileport.codegen.vocabulary import Vocabulary
from tileport.source.edits import Splice, function_splice, spliced
from tileport.source.modules import Module
from tileport.support import support_templates
from tileport.support.reading import read_definitions


def write_module(module: Module, fused: Sequence[FusedKernel], vocabulary: Vocabulary) -> str:
    source = module.source
    edits: list[Splice] = []
    for one in fused:
        node = one.kernel.node
        edits.append(function_splice(one.kernel, one.text, node.decorator_list[0].lineno))
        edits += [(*source.span(literal), str(value)) for literal, value in one.numbers.items()]
        for launch in one.launches:
            edits.append((*source.span(launch.name), f"{vocabulary.use('_OnVectorCores')}({node.name})"))
    imports, functions = _support_code(vocabulary, set(module.bindings))
    first = min((one.kernel.node for one in fused), key=lambda node: node.lineno)
    indent = source.line_prefix(first)
    anchor = _last_triton_import(module, first.lineno)
    if anchor is None or indent:  # under `if` or `try`, the kernel may exist only where Triton does
        functions.insert(0, "\n".join(imports))
    else:
        edits.append((source.line_end(anchor), source.line_end(anchor), "".join(f"\n{line}" for line in imports)))
    start = source.line_starts[source.first_comment_line(source.decorator_line(first.decorator_list[0])) - 1]
    edits.append((start, start, textwrap.indent("".join(f"{text}\n\n\n" for text in functions), indent)))
    return spliced(source.text, edits)


def _support_code(vocabulary: Vocabulary, bound: set[str]) -> tuple[list[str], list[str]]:
    """The imports that a module with these names lacks, and the text of each function in use."""
    extension = vocabulary.fresh_global("extension")
    lines = {vocabulary.triton: "import triton", vocabulary.tl: "import triton.language"}
    imports = [
        line if line.endswith(f" {name}") else f"{line} as {name}" for name, line in lines.items() if name not in bound
    ]
    imports += [
        "try:",
        "    from triton.language.extra.cann import extension" + f" as {extension}" * (extension != "extension"),
        "except ImportError:  # triton-ascend 3.2.0 has the slice operations in triton.language",
        f"    import triton.language as {extension}",
    ]
    return imports, paste(support_texts(), vocabulary, {"extension": extension})


def support_texts() -> dict[str, str]:
    own = read_definitions(Path(__file__).with_name("support.py"))
    return {**support_templates(), **{name: found.text for name, found in own.items()}}


def _last_triton_import(module: Module, before: int) -> ast.stmt | None:
    imports = [s for s in module.source.tree.body if isinstance(s, ast.Import | ast.ImportFrom) and s.lineno < before]
    return next((statement for statement in reversed(imports) if "triton" in ast.unparse(statement)), None)
