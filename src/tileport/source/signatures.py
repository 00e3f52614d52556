"""Adding parameters to a function, in the layout that its author chose."""

import ast

from tileport.source.edits import Splice
from tileport.source.files import Located, SourceFile
from tileport.source.layout import LINE_WIDTH


def appended_parameters(source: SourceFile, function: ast.FunctionDef, declarations: list[str]) -> Splice:
    """After the last parameter: each on a line of its own if that ends its line."""
    arguments = function.args
    parts: list[Located] = [*arguments.args, *arguments.defaults, *arguments.kwonlyargs]
    parts += filter(None, arguments.kw_defaults)
    end = max(source.span(part)[1] for part in parts)
    line_start, line_end = source.text.rfind("\n", 0, end) + 1, source.text.index("\n", end)
    line, rest = source.text[line_start:line_end], source.text[end:line_end]
    indent = line[: len(line) - len(line.lstrip())]
    if rest.partition("#")[0].strip() == ",":
        return line_end, line_end, "".join(f"\n{indent}{declaration}," for declaration in declarations)
    if line.lstrip().startswith("def "):
        indent = " " * (line.index("(") + 1)
    text, width = "", end - line_start
    for declaration in declarations:
        fits = width + len(declaration) + 4 <= LINE_WIDTH
        text += f", {declaration}" if fits else f",\n{indent}{declaration}"
        width = (width + 2 if fits else len(indent)) + len(declaration)
    return end, end, text
