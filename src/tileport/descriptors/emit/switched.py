"""A kernel that keeps its pointers, with descriptors beside them under a constexpr switch."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tileport.codegen.printer import Binding, Printer, apply_edits
from tileport.codegen.workspace import Workspace
from tileport.descriptors.lower.host_layouts import HostParameter
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration, unsupported
from tileport.ir.lowered import FIRST, Assign, Comment, If, LoweredFunction, Stage, Statement, flattened, term_of
from tileport.ir.operators import Ops
from tileport.ir.terms import Builtin, Name, Source, Support, Term, Use, call, joined
from tileport.ir.trace import Access, Point
from tileport.source.edits import Editor
from tileport.source.indentation import reindented

SWITCH = "USE_DESCRIPTORS"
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
    shared = replace(
        function, statements={}, inserted={point: _guarded(function, point) for point in function.inserted}
    )
    if arrivals := [*_arrivals(workspace, kernel.parameters)]:
        earlier = [If(flag, arrivals), *(statement for _, statement in shared.inserted.get(frame.start, []))]
        shared.inserted[frame.start] = [((FIRST, Stage.VALUE), statement) for statement in _merged(earlier)]
    apply_edits(shared, editor, printer)
    for run in _runs(points, shared, editor):
        arms = [[_with_descriptors(point, function, printer, editor) for point in run], [_as_written(run, editor)]]
        then, otherwise = ("\n".join(lines).replace("\n", "\n\t") for lines in arms)
        first, *others = (point.statement for point in run if point.statement is not None)
        editor.replace_statement(first, f"if {printer.text(flag)}:\n\t{then}\nelse:\n\t{otherwise}")
        for statement in others:
            editor.remove(statement)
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


def _guarded(function: LoweredFunction, point: Point) -> list[tuple[tuple[int, Stage], Statement]]:
    """What is inserted there, under the switch. A value of the author's that has moved up serves both arms."""
    statements = [one for one in function.before(point) if not isinstance(one, Comment)]
    guarded = (one if _is_hoisted(one) else If(Support(SWITCH), [one]) for one in statements)
    return [((0, Stage.VALUE), statement) for statement in _merged([*guarded])]


def _is_hoisted(statement: Statement) -> bool:
    return isinstance(statement, Assign) and isinstance(value := statement.value, Source) and value.use is Use.HOISTED


def _merged(statements: list[Statement]) -> Iterator[Statement]:
    for is_guarded, run in itertools.groupby(statements, lambda one: isinstance(one, If)):
        if not is_guarded:
            yield from run
            continue
        body = [inner for one in run if isinstance(one, If) for inner in one.then]
        if len(body) == 1 and isinstance(only := body[0], If) and not only.otherwise:
            yield If(joined(Ops.AND, [Support(SWITCH), only.test]), only.then)
        else:
            yield If(Support(SWITCH), body)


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


def _runs(points: list[Point], shared: LoweredFunction, editor: Editor) -> Iterator[list[Point]]:
    """Statements on lines that follow each other share one `if`."""
    run: list[Point] = []
    for point in points:
        last, statement = run[-1] if run else None, point.statement
        assert statement is not None
        is_next = last and last.statement and last.block is point.block and last.index + 1 == point.index
        is_bare = "#" not in editor.source.lines[(statement.end_lineno or 0) - 1]
        if is_next and is_bare and not shared.inserted.get(point) and _end_line(run) + 1 == statement.lineno:
            run.append(point)
        else:
            yield from [run] if run else []
            run = [point]
        if not is_bare:  # its comment stays behind it
            yield run
            run = []
    yield from [run] if run else []


def _end_line(run: list[Point]) -> int:
    return getattr(run[-1].statement, "end_lineno", 0)


def _with_descriptors(point: Point, function: LoweredFunction, printer: Printer, editor: Editor) -> str:
    statement = point.statement
    if statement in function.statements:
        return printer.block(function.statements[statement][1])
    assert isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and statement.value is not None
    head = ast.unparse(type(statement)(**{**vars(statement), "value": ast.Name("")}))
    return head + printer.text(Source(statement.value))


def _as_written(run: list[Point], editor: Editor) -> str:
    source, texts = editor.source, []
    for statement in (point.statement for point in run if point.statement is not None):
        first, *_ = text = source.segment(statement).split("\n")
        rest = range(statement.lineno + 1, (statement.end_lineno or 0) + 1)
        dedented = reindented(source, rest, source.line_prefix(statement), "").split("\n") if rest else []
        if rest:  # without what follows it on its last line
            dedented[-1] = dedented[-1][: len(dedented[-1]) - len(source.lines[rest[-1] - 1]) + len(text[-1])]
        texts += [first, *dedented]
    return "\n".join(texts)
