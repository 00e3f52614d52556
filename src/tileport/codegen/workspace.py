"""The edits under way to one kernel and to the copies of its helpers."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from tileport.codegen.value_index import Holdings, PolyIndex
from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import unsupported
from tileport.ir.poly import Poly
from tileport.ir.trace import Block, Evaluated, Frame, Point, Trace
from tileport.ir.values import Num
from tileport.source.edits import Editor
from tileport.source.modules import External, Function


class Vocabulary:
    """The names that new code may use in one output file, kept clear of the user's."""

    def __init__(self, functions: Iterable[Function]) -> None:
        functions = list(dict.fromkeys(functions))
        self._locals = {name for function in functions for name in local_names(function.node)}
        self._modules = list(dict.fromkeys(function.module for function in functions))
        self.taken = self._locals | {name for module in self._modules for name in module.bindings}
        self.added: set[str] = set()
        self.tl = self._alias("tl", "triton.language")
        self.triton = self._alias("triton", "triton")
        self.support: dict[str, str] = {}  # the support functions in use, and what each is called here

    def fresh_global(self, wanted: str) -> str:
        name = unique(wanted, self.taken)
        self.taken.add(name)
        self.added.add(name)
        return name

    def use(self, function: str) -> str:
        if function not in self.support:
            self.support[function] = self.fresh_global(function)
        return self.support[function]

    def _alias(self, usual: str, package: str) -> str:
        """The user's own name for a package, if it means that everywhere."""
        imports = [
            name
            for name, statements in self._modules[0].bindings.items()
            if all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in statements) and name != "*"
        ]
        for name in sorted(imports, key=lambda name: name != usual):
            is_alias = (
                all(
                    module.resolve([name]) == (External(package),)
                    for module in self._modules
                    if name in module.bindings
                )
                if "triton" in ast.unparse(self._modules[0].bindings[name][0]) or name == usual
                else False
            )
            if is_alias and name not in self._locals:
                return name
        return self.fresh_global(usual)


@dataclass
class FrameEdits:
    editor: Editor
    taken: set[str]
    # What a helper needs from its caller: the new parameter's name and the argument, by what it holds.
    parameters: dict[object, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Held:
    """A variable that the port adds."""

    name: str
    point: Point  # it is set just before this


class Workspace:
    def __init__(self, trace: Trace, vocabulary: Vocabulary, keeps_pointers: bool = False) -> None:
        self.trace, self.vocabulary, self.keeps_pointers = trace, vocabulary, keeps_pointers
        self.held: dict[tuple[Frame, object], list[Held]] = {}
        self.called_as: dict[Frame, str] = {}  # the name of the copy that each call of a helper now uses
        self.holdings = Holdings()  # the speller's caches
        self._written: dict[Frame, PolyIndex] = {}
        self.is_compact: dict[Num, bool] = {}
        self.frames: dict[Frame, FrameEdits] = {}
        self.expressions: dict[Frame, dict[Poly, list[Evaluated]]] = {}
        for found in trace.expressions:
            poly = getattr(found.value, "poly", None)
            if poly is not None:
                self.expressions.setdefault(found.point.frame, {}).setdefault(poly, []).append(found)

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

    def edits(self, frame: Frame) -> FrameEdits:
        if frame not in self.frames:
            function = frame.function
            taken = local_names(function.node) | set(function.module.bindings)
            self.frames[frame] = FrameEdits(Editor(function.module.source, function.node), taken)
        return self.frames[frame]

    def fresh(self, frame: Frame, wanted: str) -> str:
        taken = self.edits(frame).taken
        taken.update((self.vocabulary.tl, self.vocabulary.triton))
        name = unique(re.sub(r"\W+", "_", wanted), taken)
        taken.add(name)
        return name

    def counter_name(self, point: Point) -> str:
        """Give `for _ in ...` a proper name, now that its counter is read."""
        frame, held = point.frame, getattr(point.names["_"], "poly", None)
        reads = (node for node in ast.walk(frame.function.node) if isinstance(node, ast.Name) and node.id == "_")
        loops = [loop for loop in point.loops() if loop.iteration is not None and loop.iteration.poly == held]
        statement = loops[0].parent.statement if loops and loops[0].parent else None
        if (
            not isinstance(statement, ast.For)
            or loops[0].frame is not frame
            or any(isinstance(n.ctx, ast.Load) for n in reads)
        ):
            return "_"
        known = self.held.setdefault((frame, statement), [])
        if not known:
            known.append(Held(self.fresh(frame, "step"), point))
            self.edits(frame).editor.replace(statement.target, known[0].name)
        return known[0].name

    def can_insert(self, point: Point) -> bool:
        """Not before an `elif`, nor before the test of a `while`."""
        statement = point.statement
        is_listed = point.index < len(point.block.points) and point.block.points[point.index] is point
        return is_listed and not (statement is not None and self.edits(point.frame).editor.is_elif(statement))

    def insert(self, point: Point, text: str, order: float) -> None:
        """Lines at one point run in the given order, which is the clock of the latest value that each needs."""
        editor, block = self.edits(point.frame).editor, point.block
        if not self.can_insert(point) or (not block.statements and block.parent is None):
            raise Refusal(
                unsupported.OUT_OF_REACH, "the port needs a new statement inside the test of an elif or a while"
            )
        if point.statement is not None:
            editor.insert_above(point.statement, text, order)
        elif block.statements:
            editor.insert_below(block.statements[-1], text, order)
        else:
            self._extend_missing_else(block, text, order)

    def _extend_missing_else(self, block: Block, text: str, order: float) -> None:
        assert block.parent is not None and block.parent.statement is not None
        editor, owner = self.edits(block.frame).editor, block.parent.statement
        if (block.frame, block) not in self.held:
            self.held[block.frame, block] = []
            editor.insert_below(owner, "else:", float("-inf"))
        editor.insert_below(owner, "\t" + text.replace("\n", "\n\t"), order - 2**40)


def unique(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def local_names(function: ast.FunctionDef) -> set[str]:
    nodes = [node for part in (function.args, *function.body) for node in ast.walk(part)]
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}
