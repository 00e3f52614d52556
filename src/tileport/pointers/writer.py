"""The edits to one function. They are held back until its vectors have their names."""

import ast
from collections.abc import Callable, Sequence
from functools import cached_property

from tileport.codegen.printer import Binding
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration
from tileport.ir.lowered import Assign, Comment, Increment
from tileport.ir.terms import Source, Term, Use
from tileport.pointers.axes import AxisWriter
from tileport.pointers.flow import FunctionFlow, Place
from tileport.pointers.layouts import Layout, Part
from tileport.pointers.naming import Namer
from tileport.pointers.printing import CheckedPrinter, Item, fitted
from tileport.pointers.signs import Signs
from tileport.pointers.vectors import Vectors
from tileport.source.edits import Editor
from tileport.source.layout import MAY_WRAP
from tileport.source.modules import External


class Writer:
    def __init__(self, flow: FunctionFlow) -> None:
        self.flow, self.source = flow, flow.module.source
        self.editor = Editor(self.source, flow.function.node)
        self.namer = Namer(flow)
        self.signs = Signs(flow)
        self._vectors = Vectors(self.namer, self.editor.is_elif)
        self.axes = AxisWriter(self._vectors)
        self._variables: dict[tuple[Layout, str, Part], str] = {}
        self._edits: list[Callable[[], None]] = []
        self._kept: list[ast.expr] = []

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
    def _printer(self) -> CheckedPrinter:
        return CheckedPrinter(lambda _: self.tl, self.editor)

    def variable(self, layout: Layout, pointer: str, part: Part) -> str:
        if (layout, pointer, part) not in self._variables:
            self._variables[layout, pointer, part] = self.namer.for_part(pointer, part, layout.rank)
        return self._variables[layout, pointer, part]

    def placed(self, term: Term) -> Term:
        """Notes an expression of the author's that takes its comments along."""
        if isinstance(term, Source) and term.use is Use.KEPT:
            self._kept.append(term.node)
        return term

    def replace(self, place: Place, node: ast.expr, *items: Item) -> None:
        self.keep_comments(place, node)
        self.replace_span(place, *self.source.span(node), items)

    def replace_operand(self, place: Place, node: ast.expr, term: Term) -> None:
        """In brackets, unless it is a whole argument or a whole value."""
        is_whole = isinstance(place.parents[node], ast.Call | ast.keyword | ast.Assign | ast.AnnAssign)
        text = self._printer.text(term, Binding.CONDITIONAL if is_whole else Binding.ATOM)
        self.editor.replace_span(*self.source.span(node), _wrap_mark(place) + text)

    def keep_comments(self, place: Place, node: ast.expr) -> None:
        """Those inside a node that is going are moved above its statement."""
        kept = [inner for inner in self._kept if inner is not node and inner in ast.walk(node)]
        for comment in self.editor.comments_lost(node, kept[:1]):
            self.insert_above(place, Comment(comment))

    def replace_span(
        self, place: Place, start: int, end: int, items: Sequence[Item], separator: str = ", ", after: str = ""
    ) -> None:
        head = _wrap_mark(place) + after
        self._edits.append(lambda: self.editor.replace_span(start, end, head + self._printer.items(items, separator)))

    def replace_statement(self, place: Place, lines: Sequence[Assign | Increment]) -> None:
        self._edits.append(lambda: self.editor.replace_statement(place.statement, self._printer.lines(lines)))

    def remove(self, place: Place) -> None:
        """Another statement of its block must stay. A comment after it takes its place."""
        after = self.source.text[self.source.span(place.statement)[1] :].partition("\n")[0].lstrip(" \t;")
        if after.startswith("#"):
            self.insert_above(place, Comment(after))
        self.editor.remove(place.statement)

    def insert_above(self, place: Place, line: Assign | Increment | Comment) -> None:
        if not self.editor.is_elif(place.statement):
            self._edits.append(lambda: self.editor.insert_above(place.statement, self._printer.lines([line]), order=1))

    def insert_below(self, place: Place, line: Assign | Increment) -> None:
        self._edits.append(lambda: self.editor.insert_below(place.statement, self._printer.lines([line])))

    def insert_first(self, line: Assign, position: int) -> None:
        """Before all else but a docstring. `position` orders such lines."""
        function = self.flow.function
        body, order = function.node.body, position - len(function.parameters)
        if ast.get_docstring(function.node) is None:
            self.editor.insert_above(body[0], self._printer.lines([line]), order)
        else:
            self.editor.insert_below(body[0], self._printer.lines([line]), order)

    def render(self) -> str:
        """The function from its `def`. Raises Refusal."""
        for statement, line in self._vectors.settle(self.flow.body):
            self.editor.insert_above(statement, self._printer.lines([line]))
        for apply in self._edits:
            apply()
        return fitted(self.editor.render(self.flow.function.node), self.editor)


def _wrap_mark(place: Place) -> str:
    """A statement that its author broke into lines keeps them."""
    return MAY_WRAP if place.statement.lineno == place.statement.end_lineno else ""
