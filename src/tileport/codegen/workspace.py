"""One kernel on its way to the lowered form, with the copies of its helpers."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tileport.analysis.ranges import ranges_of
from tileport.codegen.printer import Printer, apply_edits
from tileport.codegen.value_index import PolyIndex, ValueIndex
from tileport.codegen.vocabulary import Vocabulary, local_names, unique
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.atoms import Guards, born
from tileport.ir.dtypes import IntType
from tileport.ir.intervals import INT64_RANGE, Range
from tileport.ir.lowered import Assign, LoweredFunction, Order, Stage, Statement
from tileport.ir.poly import Poly
from tileport.ir.requirements import Requirement
from tileport.ir.terms import Name, Source, Term, Use, range_of_type
from tileport.ir.trace import Evaluated, Frame, Point, Trace
from tileport.ir.values import Num, leaves
from tileport.source.edits import Editor


@dataclass(frozen=True)
class Held:
    """A variable that the port adds."""

    name: str
    point: Point  # it is set just before this
    type: IntType = IntType.INT32
    range: Range = INT64_RANGE


@dataclass(frozen=True)
class Event:
    """A call that touches memory or has another effect, itself or in a helper."""

    node: ast.expr
    clock: int  # at its end
    guards: Guards
    has_effect: bool  # it does more than read


class Workspace:
    def __init__(self, trace: Trace, vocabulary: Vocabulary, keeps_pointers: bool = False) -> None:
        self.trace, self.vocabulary, self.keeps_pointers = trace, vocabulary, keeps_pointers
        self.ranges = ranges_of(trace)
        self.functions: dict[Frame, LoweredFunction] = {}
        self.requirements: list[Requirement] = []
        self.host_flags: set[str] = set()  # the constexprs among the next
        self.host_values: dict[Term, str] = {}  # the kernel's new parameters, by what each launch gives them
        self.held: dict[tuple[Frame, object], list[Held]] = {}
        self.called_as: dict[Frame, str] = {}  # the name of the copy that each call of a helper now uses
        self.with_dead_arms: set[Frame] = set()  # whose tests have become `True` or `False`
        self._taken: dict[Frame, set[str]] = {}
        self._editors: dict[Frame, Editor] = {}
        # Indices of the author's values.
        self.values = ValueIndex()
        self.is_compact: dict[Num, bool] = {}
        self._written: dict[Frame, PolyIndex] = {}
        self.expressions: dict[Frame, dict[Poly, list[Evaluated]]] = {}
        for found in trace.expressions:
            if isinstance(found.value, Num):
                self.expressions.setdefault(found.point.frame, {}).setdefault(found.value.poly, []).append(found)

    def written(self, frame: Frame) -> PolyIndex:
        """The keys of `expressions`."""
        if frame not in self._written:
            self._written[frame] = PolyIndex(self.expressions.get(frame, {}))
        return self._written[frame]

    @cached_property
    def frames_with_effects(self) -> set[Frame]:
        """Those that write, wait or print, themselves or in a helper."""
        points = [access.point for access in self.trace.accesses if access.writes]
        points += [event.point for _, event in self.trace.effects]
        return {frame for point in points for frame in point.frame.callers()}

    @cached_property
    def events(self) -> dict[Point, list[Event]]:
        """Those of each statement, in their order."""
        found = [(a.point, Event(a.node, a.clock, a.guards, a.writes)) for a in self.trace.accesses]
        for _, effect in self.trace.effects:
            clock = max(effect.point.clock, *(born(leaf.poly) for leaf in leaves(effect.value)))
            found.append((effect.point, Event(effect.node, clock, effect.point.guards, True)))
        readers = {frame for access in self.trace.accesses for frame in access.point.frame.callers()}
        for frame in readers | self.frames_with_effects:
            if frame.site is not None and frame.call is not None:
                end = frame.body.points[-1].clock
                found.append((frame.site, Event(frame.call, end, frame.guards, frame in self.frames_with_effects)))
        events: dict[Point, list[Event]] = {}
        for point, event in sorted(found, key=lambda item: item[1].clock):
            events.setdefault(point, []).append(event)
        return events

    @cached_property
    def calls_with_accesses(self) -> set[ast.expr]:
        return {event.node for events in self.events.values() for event in events}

    def effects_in(self, point: Point, node: ast.AST) -> list[Event]:
        effects = [event for event in self.events.get(point, ()) if event.has_effect]
        inside = set(ast.walk(node)) if effects else ()
        return [event for event in effects if event.node in inside]

    def typed(self, term: Term, value: Poly, held_in: IntType) -> Term:
        exact = self.ranges.of(value)
        limits = exact if held_in is IntType.CONSTANT else exact.clipped(range_of_type(held_in)).clipped(term.range)
        return replace(term, type=held_in, range=limits, value=value)

    def function(self, frame: Frame) -> LoweredFunction:
        if frame not in self.functions:
            self.functions[frame] = LoweredFunction(frame)
        return self.functions[frame]

    def editor(self, frame: Frame) -> Editor:
        if frame not in self._editors:
            self._editors[frame] = Editor(frame.function.module.source, frame.function.node)
        return self._editors[frame]

    def printed(self, frame: Frame) -> Editor:
        """Its editor, with all that was lowered applied."""
        printer = Printer(self.vocabulary.rename, self.editor(frame))
        printer.joins_lines = True
        apply_edits(self.function(frame), self.editor(frame), printer)
        return self.editor(frame)

    def fresh(self, frame: Frame, wanted: str) -> str:
        if frame not in self._taken:
            globals_ = {*frame.function.module.bindings, self.vocabulary.tl, self.vocabulary.triton}
            self._taken[frame] = local_names(frame.function.node) - self._only_in_dead_arms(frame) | globals_
        name = unique(re.sub(r"\W+", "_", wanted), self._taken[frame])
        self._taken[frame].add(name)
        return name

    def _only_in_dead_arms(self, frame: Frame) -> set[str]:
        """The names that go when constexprs are fixed."""
        if not self.trace.fixed:
            return set()
        dead = {node for owner, root in self.trace.unreachable if owner is frame for node in ast.walk(root)}
        names = [node for node in ast.walk(frame.function.node) if isinstance(node, ast.Name)]
        live = {name.id for name in names if name not in dead} | {one.arg for one in frame.function.parameters}
        return {name.id for name in names} - live

    def from_host(self, wanted: str, value: Term) -> str:
        """Give the kernel one more parameter, and return its name."""
        if value not in self.host_values:
            self.host_values[value] = self.fresh(self.trace.kernel, wanted)
        return self.host_values[value]

    def pass_down(self, frame: Frame, key: object, wanted: str, argument: Term) -> str:
        """Give a helper one more parameter, and return its name."""
        parameters = self.function(frame).parameters
        if key not in parameters:
            parameters[key] = self.fresh(frame, wanted), argument
        return parameters[key][0]

    def counter_name(self, point: Point) -> str | None:
        """Give `for _ in ...` a proper name, now that its counter is read."""
        frame, held = point.frame, getattr(point.names["_"], "poly", None)
        reads = (node for node in ast.walk(frame.function.node) if isinstance(node, ast.Name) and node.id == "_")
        loops = (loop for loop in point.loops() if loop.iteration is not None and loop.iteration.poly == held)
        header = next((loop.parent for loop in loops if loop.frame is frame), None)
        if (
            header is None
            or not isinstance(header.statement, ast.For)
            or any(isinstance(n.ctx, ast.Load) for n in reads)
        ):
            return None
        known = self.held.setdefault((frame, header.statement), [])
        if not known:
            known.append(Held(self.fresh(frame, "step"), point))
            self.replace(header, header.statement.target, Name(known[0].name, set_at=0))
        return known[0].name

    def can_insert(self, point: Point) -> bool:
        """Not before an `elif`, nor before the test of a `while`."""
        statement = point.statement
        is_listed = point.index < len(point.block.points) and point.block.points[point.index] is point
        return is_listed and not (statement is not None and self.editor(point.frame).is_elif(statement))

    def insert(self, point: Point, order: Order, *statements: Statement) -> None:
        if not self.can_insert(point):
            message = "the port needs a new statement inside the test of an elif or a while"
            raise Refusal(unsupported.OUT_OF_REACH, message)
        self.function(point.frame).inserted.setdefault(point, []).extend((order, new) for new in statements)

    def replace(self, point: Point, node: ast.expr, term: Term) -> None:
        self.function(point.frame).expressions[node] = point, term

    def replace_statement(self, point: Point, statements: Sequence[Statement]) -> None:
        assert point.statement is not None
        self.function(point.frame).statements[point.statement] = point, statements

    def hoist(self, point: Point, node: ast.expr, clock: int, is_constexpr: bool = False) -> str:
        """Compute an expression just before its statement, and return the name that stands in its place."""
        hoisted = self.function(point.frame).hoisted
        if node not in hoisted:
            name = self.fresh(point.frame, _name_for(node))
            self.insert(point, (clock, Stage.VALUE), Assign(name, Source(node, Use.HOISTED), is_constexpr))
            hoisted[node] = name
        return hoisted[node]


def stem_of(pointer: str) -> str:
    return re.sub(r"(?i)_?(ptrs?|pointer|base)$|^(ptr|p)_", "", pointer)


def _name_for(node: ast.expr) -> str:
    names = [inner for inner in ast.walk(node) if isinstance(inner, ast.Name)]
    called = {inner.value for inner in ast.walk(node) if isinstance(inner, ast.Attribute)}
    first = min((name for name in names if name not in called), key=lambda n: (n.lineno, n.col_offset), default=None)
    return f"{first.id.removesuffix('_ptr')}_value" if first else "index"
