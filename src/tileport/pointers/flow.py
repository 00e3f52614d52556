"""Which assignment each name refers to before each statement of a function.

The abstract interpreter follows one kernel and skips the branches that it can rule out. A rewrite in place must cover
every branch, and helpers for all their callers, so it reads this plainer form.
"""

import ast
import enum
from collections.abc import Iterator
from dataclasses import dataclass, field

from tileport.source.graphs import reachable
from tileport.source.modules import Function
from tileport.source.nodes import bound_names, called_name, child_blocks, global_statements

_EXPRESSION_PARTS = (ast.expr, ast.keyword, ast.comprehension, ast.withitem)


class Origin(enum.Enum):
    PARAMETER = enum.auto()
    ASSIGNED = enum.auto()  # `value`, or its item at `position`
    COUNTER = enum.auto()  # of a loop over `value`
    MERGED = enum.auto()  # one of `sources`; None stands for a path that does not set the name
    RETURNED = enum.auto()  # a helper's result, or its item at `position`
    OTHER = enum.auto()


@dataclass(eq=False, slots=True)
class Version:
    name: str
    origin: Origin
    flow: "FunctionFlow"
    place: "Place | None" = None
    value: ast.expr | None = None
    position: int | None = None
    sources: list["Version | None"] = field(default_factory=list)
    in_loop: bool = False

    @property
    def written(self) -> "tuple[Place, ast.expr] | None":
        """The expression that is assigned to it whole, and where."""
        is_whole = self.origin is Origin.ASSIGNED and self.position is None
        return (self.place, self.value) if is_whole and self.place and self.value else None

    def definitions(self) -> list["Version"]:
        """The assignments and parameters behind any merges."""
        behind = reachable([self], lambda version: filter(None, version.sources))
        return [version for version in behind if version.origin is not Origin.MERGED]


Names = dict[str, Version]


@dataclass(eq=False, slots=True)
class Scope:
    parent: "Place | None"
    is_loop: bool = False
    always_compiled: bool = True  # whenever its parent is; not so a branch or an unrolled loop
    places: list["Place"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Place:
    """One statement."""

    flow: "FunctionFlow"
    statement: ast.stmt
    path: tuple["Place", ...]  # the statements around it, outermost first, then itself
    scope: Scope
    before: Names
    names: Names  # as its own expressions see them; the test of a `while` sees the loop's
    start: int  # in the order of the text
    end: int = 0
    scopes: list[Scope] = field(default_factory=list)
    assigned: dict[str, Version] = field(default_factory=dict)
    calls: list[ast.Call] = field(default_factory=list)  # in its own expressions, apart from any blocks
    reads: list[ast.Name] = field(default_factory=list)
    parents: dict[ast.AST, ast.AST] = field(default_factory=dict)

    @property
    def loops(self) -> list["Place"]:
        around = [place.scope.parent for place in self.path if place.scope.is_loop and place.scope.parent]
        return [*around, self] if isinstance(self.statement, ast.While) else around

    def dominates(self, other: "Place") -> bool:
        """Whether every path to the other statement comes through the start of this one."""
        depth = len(self.path) - 1
        return len(other.path) > depth and other.path[depth].scope is self.scope and self.start <= other.start

    def leads_to(self, wanted: set["Place"]) -> bool:
        """Whether compiling its block from here on is sure to compile one of those statements."""
        return _compiles_one_of(self.scope.places[self.scope.places.index(self) :], wanted)


class FunctionFlow:
    def __init__(self, function: Function) -> None:
        self.function, self.module = function, function.module
        self.language_functions: dict[ast.Call, str | None] = {}  # a cache of what each call resolves to
        self.places: list[Place] = []
        self.versions: list[Version] = []
        self.parameters = {p.arg: self._version(p.arg, Origin.PARAMETER) for p in function.parameters}
        self.body = Scope(None)
        self._run(function.node.body, self.body, dict(self.parameters))

    def _version(self, name: str, origin: Origin, place: Place | None = None, value: ast.expr | None = None) -> Version:
        in_loop = place is not None and any(outer.scope.is_loop for outer in place.path)
        self.versions.append(Version(name, origin, self, place, value, in_loop=in_loop))
        return self.versions[-1]

    def _run(self, statements: list[ast.stmt], scope: Scope, names: Names) -> Names:
        for statement in statements:
            place = Place(self, statement, (), scope, names, names, len(self.places))
            place.path = (*scope.parent.path, place) if scope.parent else (place,)
            self.places.append(place)
            scope.places.append(place)
            _index_expressions(place)
            if isinstance(statement, ast.If):
                names = self._branch(place, statement)
            elif isinstance(statement, ast.With):
                names = self._enter(place, statement.body, self._bind(place), always_compiled=True)
            elif isinstance(statement, ast.FunctionDef | ast.ClassDef) or not hasattr(statement, "body"):
                names = self._bind(place)
            else:
                names = self._loop(place)
            place.end = len(self.places) - 1
        return names

    def _enter(self, place: Place, statements: list[ast.stmt], names: Names, **traits: bool) -> Names:
        place.scopes.append(Scope(place, traits.get("is_loop", False), traits["always_compiled"]))
        return self._run(statements, place.scopes[-1], names)

    def _bind(self, place: Place) -> Names:
        statement = place.statement
        place.assigned = {name: self._version(name, Origin.OTHER, place) for name in bound_names(statement)}
        for name, value, position in _assignments(statement):
            version = place.assigned[name]
            version.origin, version.value, version.position = Origin.ASSIGNED, value, position
        return {**place.names, **place.assigned} if place.assigned else place.names

    def _branch(self, place: Place, statement: ast.If) -> Names:
        first, second = (
            self._enter(place, arm, place.names, always_compiled=False) for arm in (statement.body, statement.orelse)
        )
        merged = {**first, **second}
        for name in [name for name in merged if first.get(name) is not second.get(name)]:
            merged[name] = self._version(name, Origin.MERGED, place)
            merged[name].sources = [first.get(name), second.get(name)]
        return merged

    def _loop(self, place: Place) -> Names:
        """Also any other compound statement, whose blocks may then run in any order."""
        statement, before = place.statement, place.before
        is_unrolled = not isinstance(statement, ast.While) and not _is_over_range(statement)
        blocks = child_blocks(statement)
        changed = dict.fromkeys(name for inner in global_statements([statement]) for name in bound_names(inner))
        # What a run-time loop defines does not outlive a pass.
        carried = {name: self._version(name, Origin.MERGED, place) for name in changed if is_unrolled or name in before}
        for name, version in carried.items():
            version.sources, version.in_loop = [before.get(name)], True
        head = {**before, **carried}
        if isinstance(statement, ast.While):
            place.names = head
        counters = {}
        if isinstance(statement, ast.For):
            origin = Origin.COUNTER if isinstance(statement.target, ast.Name) else Origin.OTHER
            counters = {name: self._version(name, origin, place, statement.iter) for name in bound_names(statement)}
            for counter in counters.values():
                counter.in_loop = True
        after = dict(before)
        for name, version in carried.items():
            after[name] = self._version(name, Origin.MERGED, place)
            after[name].sources = [version]
        for block in blocks:
            end = self._enter(place, block, {**head, **counters}, is_loop=True, always_compiled=not is_unrolled)
            for name, version in carried.items():
                version.sources.append(end.get(name))
        return after


def _compiles_one_of(places: list[Place], wanted: set[Place]) -> bool:
    for place in places:
        if place in wanted:
            return True
        inside = [_compiles_one_of(scope.places, wanted) for scope in place.scopes]
        if inside and all(inside) and (isinstance(place.statement, ast.If) or place.scopes[0].always_compiled):
            return True
        if any(isinstance(inner.statement, ast.Return) for inner in place.flow.places[place.start : place.end + 1]):
            return False
    return False


def _index_expressions(place: Place) -> None:
    pending: list[ast.AST] = [place.statement]
    for parent in pending:
        for name in parent._fields:
            value = getattr(parent, name, None)
            for node in value if type(value) is list else (value,):
                if isinstance(node, _EXPRESSION_PARTS):
                    place.parents[node] = parent
                    if type(node) is not ast.Name:
                        pending.append(node)
                    elif type(node.ctx) is ast.Load or type(parent) is ast.AugAssign:
                        place.reads.append(node)
    place.calls = [node for node in pending if type(node) is ast.Call]


def _is_over_range(statement: ast.stmt) -> bool:
    call = statement.iter if isinstance(statement, ast.For) else None
    return isinstance(call, ast.Call) and called_name(call) == "range"


def _assignments(statement: ast.stmt) -> Iterator[tuple[str, ast.expr, int | None]]:
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        yield statement.target.id, ast.BinOp(statement.target, statement.op, statement.value), None
    target = sole_target(statement)
    value = getattr(statement, "value", None)
    if isinstance(target, ast.Name) and value is not None:
        yield target.id, value, None
    elif isinstance(target, ast.Tuple | ast.List) and value is not None and not has_star(target.elts):
        items = value.elts if isinstance(value, ast.Tuple | ast.List) and not has_star(value.elts) else []
        for position, element in enumerate(target.elts):
            if isinstance(element, ast.Name):
                is_paired = len(items) == len(target.elts)
                yield (element.id, items[position], None) if is_paired else (element.id, value, position)


def sole_target(statement: ast.stmt) -> ast.expr | None:
    if isinstance(statement, ast.Assign):
        return statement.targets[0] if len(statement.targets) == 1 else None
    return statement.target if isinstance(statement, ast.AnnAssign) else None


def has_star(items: list[ast.expr]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)
