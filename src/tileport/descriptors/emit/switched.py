"""A kernel that keeps its pointers, with descriptors beside them under a constexpr switch."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tileport.codegen.printer import Binding, Printer, apply_edits
from tileport.codegen.workspace import Workspace
from tileport.descriptors.emit.switch_layout import SWITCH, gather, shortened, take_last_body
from tileport.descriptors.lower.host_layouts import HostParameter
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.lowered import (
    Assign,
    Comment,
    If,
    LoweredFunction,
    Stage,
    Statement,
    flattened,
    term_of,
    with_else,
)
from tileport.ir.terms import Builtin, Name, Source, Support, Term, Use, call
from tileport.ir.trace import Access, Point
from tileport.source.edits import Editor
from tileport.source.indentation import reindented
from tileport.source.layout import GENERATED

_IN_THE_MODULE = {"_coordinate": "coordinate"}  # the support functions that `support.switch` has too


class _SwitchedPrinter(Printer):
    joins_lines = True

    def printed(self, term: Term) -> tuple[str, Binding]:
        if isinstance(term, Builtin) and term.name == "make_tensor_descriptor":
            term = Support(term.name)
        elif isinstance(term, Support):
            term = Support(_IN_THE_MODULE.get(term.name, term.name))
        return super().printed(term)


def switched_text(kernel: LoweredKernel, accesses: Sequence[Access]) -> str:
    """The kernel from its `def`. With the switch off, it does what it did. Raises Refusal."""
    workspace, frame = kernel.workspace, kernel.workspace.trace.kernel
    if not set(workspace.functions) <= {frame}:
        raise Refusal(migration.IN_A_HELPER, "its descriptor needs a value from inside a helper")
    function, editor = workspace.function(frame), workspace.editor(frame)
    _require_plain_code(function, accesses)
    printer, flag = _SwitchedPrinter(workspace.vocabulary.rename, editor), Support(SWITCH)
    points = list(dict.fromkeys(access.point for access in accesses))
    inserted = {point: function.before(point) for point in function.inserted}
    inserted[frame.start] = [*_arrivals(workspace, kernel.parameters), *inserted.get(frame.start, [])]
    guarded = {point: [*_guarded(own)] for point, own in inserted.items()}
    gather(guarded, points)
    guarded = {point: shortened(own, point, workspace, printer) for point, own in guarded.items()}
    runs = {run[0]: run for run in _runs(points, guarded)}
    # What comes just before an access joins its `if`.
    leading = {point: take_last_body(guarded.get(point, [])) for point in runs}
    kept = {point: [((0, Stage.VALUE), one) for one in own] for point, own in guarded.items() if own}
    apply_edits(replace(function, statements={}, inserted=kept), editor, printer)
    for first, run in runs.items():
        lines = [printer.block(leading[first]), *(_with_descriptors(point, function, printer) for point in run)]
        then = "\n".join(filter(None, lines))
        statements = [point.statement for point in run if point.statement]
        editor.replace_lines(statements[0], statements[-1], _branch(run, then, printer.text(flag), editor))
    return editor.render(frame.function.node)


def _require_plain_code(function: LoweredFunction, accesses: Sequence[Access]) -> None:
    for access in accesses:
        statement = access.point.statement
        assert statement is not None
        if not function.hoisted.keys().isdisjoint(ast.walk(statement)):
            raise Refusal(unsupported.OUT_OF_REACH, "a part of its statement would have to move", access.location)
    placed = [(point, term) for point, term in function.expressions.values()]
    blocks = [*function.statements.values(), *((point, function.before(point)) for point in function.inserted)]
    placed += [(point, term) for point, block in blocks for one in flattened(block) if (term := term_of(one))]
    for point, term in placed:
        for helper in (inner for inner in term.walk() if isinstance(inner, Support)):
            if helper.name not in _IN_THE_MODULE:
                later = [access for access in accesses if access.clock > point.clock] or accesses
                message = f"its descriptor would need more code around it (`{helper.name}`)"
                raise Refusal(migration.NOT_A_PLAIN_TILE, message, later[0].location)


def _guarded(inserted: list[Statement]) -> Iterator[Statement]:
    """Under the switch. A value of the author's that has moved up serves both arms."""
    for is_hoisted, group in itertools.groupby((one for one in inserted if not isinstance(one, Comment)), _is_hoisted):
        run = list(group)
        # Not joined to a test by `and`, of which an older Triton evaluates both sides.
        yield from run if is_hoisted else [If(Support(SWITCH), with_else(run))]


def _is_hoisted(statement: Statement) -> bool:
    return isinstance(statement, Assign) and isinstance(value := statement.value, Source) and value.use is Use.HOISTED


def _arrivals(workspace: Workspace, parameters: Sequence[HostParameter]) -> Iterator[Statement]:
    """A descriptor from the host comes in the place of its tensor, so the kernel's parameters stay as they are."""
    by_test: dict[Term | None, list[Statement]] = {}
    for parameter in parameters:
        assert parameter.plan is not None
        tensor, value = str(parameter.plan.tile.base), Name(str(parameter.plan.tile.base))
        null = Printer(workspace.vocabulary.rename).text(call(Support("null_pointer"), value))
        by_test.setdefault(parameter.test, []).append(Assign(f"{parameter.name}, {tensor}", Name(f"{tensor}, {null}")))
    for test, body in by_test.items():
        yield from body if test is None else [If(test, body)]


def _runs(points: list[Point], inserted: dict[Point, list[Statement]]) -> Iterator[list[Point]]:
    """Statements that follow each other share one `if`."""
    run: list[Point] = []
    for point in points:
        if run and (run[-1].block is not point.block or run[-1].index + 1 != point.index or inserted.get(point)):
            yield run
            run = []
        run.append(point)
    yield run


def _with_descriptors(point: Point, function: LoweredFunction, printer: Printer) -> str:
    statement = point.statement
    if statement in function.statements:
        return printer.block(function.statements[statement][1])
    assert isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and statement.value is not None
    head = ast.unparse(type(statement)(**{**vars(statement), "value": ast.Name("")}))
    return head + printer.text(Source(statement.value))


def _branch(run: list[Point], then: str, test: str, editor: Editor) -> str:
    """The author's lines, with the comments among them, become the `else`."""
    source, first, last = editor.source, run[0].statement, run[-1].statement
    assert first is not None and last is not None
    indent, rest = source.line_prefix(first), source.text[source.span(last)[1] : source.line_end(last)]
    if not indent.isspace() or rest.lstrip().startswith(";"):
        raise Refusal(unsupported.OUT_OF_REACH, "it shares its line with another statement", run[0].frame.locate(first))
    inner = indent + editor.indent_unit
    otherwise = reindented(source, range(first.lineno, (last.end_lineno or 0) + 1), indent, inner)
    lines = [f"{inner}{GENERATED}{line}" for line in then.replace("\t", editor.indent_unit).split("\n")]
    return "\n".join([f"if {test}:", *lines, f"{indent}else:", otherwise])
