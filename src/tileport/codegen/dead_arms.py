"""Writing out only the live arm of each branch whose test is `True` or `False`."""

import ast

from tileport.codegen.dead_code import parse_function
from tileport.codegen.printer import Binding, binding_of
from tileport.source.edits import Splice, spliced
from tileport.source.files import SourceFile, indentation
from tileport.source.indentation import reindented
from tileport.source.nodes import child_blocks


def without_dead_arms(text: str) -> str:
    """`text` is one function, at the top level."""
    while True:
        source, function = parse_function(text)
        splice = next(filter(None, (_cut(source, node) for node in ast.walk(function))), None)
        if splice is None:
            return text
        text = spliced(source.text, [splice]).rstrip("\n")


def _cut(source: SourceFile, node: ast.AST) -> Splice | None:
    if isinstance(node, ast.IfExp) and isinstance(node.test, ast.Constant):
        live = node.body if node.test.value else node.orelse
        statements = (other for other in ast.walk(source.tree) if isinstance(other, ast.stmt | ast.keyword))
        stands_alone = any(getattr(s, "value", None) is node for s in statements)
        start, end = source.span(node)
        is_enclosed = source.text[:start].rstrip().endswith("(") and source.text[end:].lstrip().startswith(")")
        is_bare = is_enclosed or (live.lineno == live.end_lineno and (stands_alone or binding_of(live) is Binding.ATOM))
        return start, end, source.segment(live) if is_bare else f"({source.segment(live)})"
    for block in child_blocks(node) if isinstance(node, ast.stmt) else ():
        for position, statement in enumerate(block):
            if isinstance(statement, ast.Return) and statement is not block[-1]:
                return source.span(statement)[1], source.line_end(block[-1]), ""
            if (
                isinstance(statement, ast.Return)
                and isinstance(node, ast.FunctionDef)
                and _is_needless(source, statement)
            ):
                return source.line_end(block[position - 1]), source.line_end(statement), ""
            if isinstance(statement, ast.If) and isinstance(statement.test, ast.Constant):
                floor = (block[position - 1].end_lineno or 0) if position else node.lineno  # type: ignore[attr-defined]
                return _live_arm(source, statement, floor, is_alone=len(block) == 1)
    return None


def _live_arm(source: SourceFile, branch: ast.If, floor: int, is_alone: bool) -> Splice:
    assert isinstance(branch.test, ast.Constant)
    live, indent = branch.body if branch.test.value else branch.orelse, source.line_prefix(branch)
    first, last = branch.lineno, _last_line(source, branch, indent)
    if not live:  # the comments above it were about the dead arm
        first = source.first_comment_line(first, floor, indent)
        text = f"{indent}pass\n" * (is_alone and not _is_elif(source, branch))
        is_paragraph = not text and not "".join([source.lines[first - 2], source.lines[last]]).strip()
        first -= is_paragraph
    elif _is_elif(source, live[0]):
        text = "\n".join(source.lines[live[0].lineno - 1 : last]) + "\n"
        text = text if _is_elif(source, branch) else text.replace("elif", "if", 1)
    elif _is_elif(source, branch):
        text = f"{indent}else:\n{_arm(source, live, indent, indent + source.indent_unit(branch))}\n"
    else:
        text = _arm(source, live, indent, indent) + "\n"
    return source.line_starts[first - 1], source.line_starts[last], text


def _arm(source: SourceFile, block: list[ast.stmt], outer: str, indent: str) -> str:
    """With its comments, at another indentation."""
    first = block[0].lineno
    if not source.line_prefix(block[0]).isspace():  # it follows the colon
        return indent + source.text[source.span(block[0])[0] : source.line_end(block[-1])]
    while source.lines[first - 2].lstrip()[:1] in ("", "#"):
        first -= 1
    lines = range(first, _last_line(source, block[-1], outer) + 1)
    return reindented(source, lines, source.line_prefix(block[0]), indent)


def _last_line(source: SourceFile, statement: ast.stmt, outer: str) -> int:
    """With the comments below it that are indented further than `outer`."""
    last = statement.end_lineno or 0
    while (below := source.lines[last]).lstrip().startswith("#") and len(indentation(below)) > len(outer):
        last += 1
    return last


def _is_needless(source: SourceFile, last: ast.Return) -> bool:
    return last.value is None and source.line_prefix(last).isspace()


def _is_elif(source: SourceFile, statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and source.text.startswith("elif", source.span(statement)[0])
