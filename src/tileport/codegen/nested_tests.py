"""Joining an `if` to the one around it, where a rewrite has left nothing else there."""

import ast
from collections.abc import Collection, Iterator

from tileport.codegen.dead_code import parse_function
from tileport.source.edits import Splice, spliced
from tileport.source.files import SourceFile
from tileport.source.indentation import reindented
from tileport.source.kernels import calls
from tileport.source.layout import on_one_line, wrap
from tileport.source.nodes import bound_names, called_name, global_statements

_HARMLESS = {"cast", "to", "minimum", "maximum", "program_id", "num_programs", "_widen"}


def without_nested_tests(text: str, original: ast.FunctionDef) -> str:
    """`text` is one function, at the top level. What its author nested stays so."""
    own = {ast.dump(outer.test) for outer, _ in _nested(original)}
    constexprs = {one.arg for one in original.args.args if one.annotation and "constexpr" in ast.dump(one.annotation)}
    constexprs -= {name for statement in global_statements(original.body) for name in bound_names(statement)}
    while True:
        source, function = parse_function(text)
        splices = (
            _joined(source, outer, inner)
            for outer, inner in _nested(function)
            if ast.dump(outer.test) not in own and _can_join(outer.test, inner.test, constexprs)
        )
        if (splice := next(filter(None, splices), None)) is None:
            return text
        text = spliced(source.text, [splice]).rstrip("\n")


def _nested(function: ast.FunctionDef) -> Iterator[tuple[ast.If, ast.If]]:
    for outer in (node for node in ast.walk(function) if isinstance(node, ast.If) and not node.orelse):
        if len(outer.body) == 1 and isinstance(inner := outer.body[0], ast.If) and not inner.orelse:
            yield outer, inner


def _can_join(outer: ast.expr, inner: ast.expr, constexprs: Collection[str]) -> bool:
    """At run time, `and` computes both sides, and takes only bools."""

    def is_bool(test: ast.expr) -> bool:
        if isinstance(test, ast.BoolOp):
            return all(map(is_bool, test.values))
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return is_bool(test.operand)
        return isinstance(test, ast.Compare) or (isinstance(test, ast.Name) and test.id in constexprs)

    divides = any(isinstance(node, ast.FloorDiv | ast.Mod) for node in ast.walk(inner))
    is_harmless = not divides and _HARMLESS.issuperset(map(called_name, calls(inner)))
    return is_bool(outer) and is_bool(inner) and (is_harmless or isinstance(outer, ast.Name))


def _joined(source: SourceFile, outer: ast.If, inner: ast.If) -> Splice | None:
    start, body = source.span(outer)[0], inner.body[0]
    if "#" in source.text[start : source.span(body)[0]] or not source.line_prefix(body).isspace():
        return None
    texts = {test: on_one_line(source.segment(test)) for test in (outer.test, inner.test)}
    tests = [f"({text})" if isinstance(getattr(test, "op", None), ast.Or) else text for test, text in texts.items()]
    if "\n" in "".join(tests):
        return None
    indent, keyword = source.line_prefix(outer), "elif" if source.text.startswith("elif", start) else "if"
    head = wrap(f"{indent}{keyword} {' and '.join(tests)}:", source.indent_unit(outer))
    lines = range(body.lineno, (inner.end_lineno or 0) + 1)
    moved = reindented(source, lines, source.line_prefix(body), source.line_prefix(inner))
    return start - len(indent), source.line_end(inner), "\n".join([*head, moved])
