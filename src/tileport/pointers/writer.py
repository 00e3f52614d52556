"""The edits to one function. They are held back until its vectors have their names."""

import ast
import re
from collections.abc import Callable
from functools import cached_property, partial

from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration
from tileport.pointers.axes import AxisWriter
from tileport.pointers.flow import Flow, Site
from tileport.pointers.layouts import Layout, Part
from tileport.pointers.naming import Namer
from tileport.pointers.signs import Signs
from tileport.pointers.syntax import Make
from tileport.pointers.vectors import Vectors
from tileport.source.edits import Editor
from tileport.source.layout import LINE_WIDTH, wrap
from tileport.source.modules import External

PLUS = "\0+"  # between the summands of an address, where its line may be broken
_CHANGED = "\0changed"  # marks a line that may be wrapped
_WIDEST_LINE = 130


class Writer:
    def __init__(self, flow: Flow, makes: list[Make]) -> None:
        self._makes = makes
        self.flow, self.source = flow, flow.module.source
        self.editor = Editor(self.source, flow.function.node)
        self.namer = Namer(flow)
        self.signs = Signs(flow)
        self._vectors = Vectors(self.namer, self.editor.is_elif)
        self._variables: dict[tuple[Layout, str, Part], str] = {}
        self._embedded: list[ast.expr] = []
        self._edits: list[tuple[Callable[[str], None], str]] = []

    @cached_property
    def tl(self) -> str:
        module = self.flow.module
        for name in sorted(module.bindings, key=lambda name: name != "tl"):
            is_import = isinstance(module.bindings[name][0], ast.Import | ast.ImportFrom) or name == "tl"
            is_local = any(version.name == name for version in self.flow.versions) if is_import else True
            if not is_local and External("triton.language") in module.resolve([name]):
                return name
        if module.resolve(["triton"]) == (External("triton"),) and "triton" not in self.flow.parameters:
            return "triton.language"
        message = "the new code needs `import triton.language as tl`"
        raise Refusal(migration.UNREADABLE_ARGUMENT, message, self.source.locate(self.flow.function.node))

    @cached_property
    def axes(self) -> AxisWriter:
        return AxisWriter(self.flow, self._makes, self._vectors, self.tl)

    def variable(self, layout: Layout, pointer: str, part: Part) -> str:
        if (layout, pointer, part) not in self._variables:
            self._variables[layout, pointer, part] = self.namer.for_part(pointer, part, layout.rank)
        return self._variables[layout, pointer, part]

    def replace(self, site: Site, node: ast.expr, text: str) -> None:
        self.keep_comments(site, node)
        self._edits.append((partial(self._replace, site, *self.source.span(node)), text))

    def keep_comments(self, site: Site, node: ast.expr) -> None:
        """Those inside a node that is going are moved above its statement."""
        embedded = [inner for inner in self._embedded if inner is not node and inner in ast.walk(node)]
        for comment in self.editor.comments_lost(node, embedded[:1]):
            self.insert_above(site, comment)

    def embed(self, node: ast.expr) -> str:
        self._embedded.append(node)
        return self.editor.embed(node)

    def replace_span(self, site: Site | None, start: int, end: int, text: str) -> None:
        self._edits.append((partial(self._replace, site, start, end), text))

    def replace_statement(self, site: Site, text: str) -> None:
        self._edits.append((partial(self.editor.replace_statement, site.statement), text))

    def remove(self, site: Site) -> None:
        """Another statement of its block must stay. A comment after it takes its place."""
        after = self.source.text[self.source.span(site.statement)[1] :].partition("\n")[0].lstrip(" \t;")
        if after.startswith("#"):
            self.insert_above(site, after)
        self._edits.append((lambda _: self.editor.remove(site.statement), ""))

    def insert_above(self, site: Site, text: str) -> None:
        if not self.editor.is_elif(site.statement):
            self._edits.append((partial(self.editor.insert_above, site.statement, order=1), text))

    def insert_below(self, site: Site, text: str) -> None:
        self._edits.append((partial(self.editor.insert_below, site.statement), text))

    def render(self) -> str:
        """The function from its `def`."""
        for statement, line in self._vectors.settle(self.flow.body):
            self.editor.insert_above(statement, line)
        for apply, text in self._edits:
            apply(self._vectors.fill(text))
        lines = self.editor.render(self.flow.function.node).split("\n")
        return "\n".join(map(self._fitted, lines))

    def _replace(self, site: Site | None, start: int, end: int, text: str) -> None:
        is_one_line = site is not None and site.statement.lineno == site.statement.end_lineno
        self.editor.replace_span(start, end, _CHANGED * is_one_line + text)

    def _fitted(self, line: str) -> str:
        """An address that is too long for its line goes in brackets, and if need be one summand to a line."""
        if PLUS not in line and _CHANGED not in line:
            return line
        line = line.replace(_CHANGED, "")
        flat = line.replace(PLUS, " + ")
        if len(flat.partition("#")[0].rstrip()) <= self._width:
            return flat
        match = re.fullmatch(r"(\s*)(\w+ = )([^#]*)", line)
        if match and match.group(3).endswith(" else None") and _is_balanced([match.group(3)]):
            indent, target, choice = match.groups()
            inner, (value, _, test) = indent + self.editor.indent_unit, choice.replace(PLUS, " + ").rpartition(" if ")
            return f"{indent}{target}(\n{inner}{value}\n{inner}if {test}\n{indent})"
        if match is None or PLUS not in line or not _is_balanced(match.group(3).split(PLUS)):
            return "\n".join(wrap(flat, self.editor.indent_unit))
        indent, target, total = match.groups()
        inner = indent + self.editor.indent_unit
        joined = total.replace(PLUS, " + ")
        body = joined if len(inner + joined) <= self._width else total.replace(PLUS, f"\n{inner}+ ")
        return f"{indent}{target}(\n{inner}{body}\n{indent})"

    @cached_property
    def _width(self) -> int:
        """A file with long lines may have some more."""
        return max(LINE_WIDTH, min(max(map(len, self.source.lines)), _WIDEST_LINE))


def _is_balanced(summands: list[str]) -> bool:
    return all(sum(map(text.count, "([")) == sum(map(text.count, ")]")) for text in summands)
