"""Groups of the makes, advances and accesses that can meet in one variable, and so must be rewritten alike."""

import ast
from dataclasses import dataclass, field
from functools import partial

from tileport.diagnostics.messages import Refusal
from tileport.diagnostics.rules import migration
from tileport.pointers import syntax
from tileport.pointers.flow import FunctionFlow, Origin, Place, Version
from tileport.pointers.holders import Holders, Move
from tileport.pointers.operands import may_be_constant
from tileport.pointers.syntax import (
    BlockAccess,
    Make,
    advanced,
    arguments_of,
    is_literal,
    is_none,
    operation_of,
    refusal,
    user_of,
)
from tileport.source.modules import Function
from tileport.source.operations import OPERATIONS

_Member = Version | ast.expr


@dataclass(eq=False)
class Advance:
    place: Place
    steps: ast.expr
    is_kept: bool  # in a variable, and not just used for one access


@dataclass(eq=False)
class PointerGroup:
    makes: list[Make] = field(default_factory=list)
    advances: list[Advance] = field(default_factory=list)
    accesses: list[BlockAccess] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    holders: list[Version] = field(default_factory=list)
    reads: list[Place] = field(default_factory=list)
    # Places that work only while the pointer stays one value, or keeps its full shape.
    needs_one_value: list[Refusal] = field(default_factory=list)
    needs_full_shape: list[Refusal] = field(default_factory=list)
    meets_plain: list[Refusal] = field(default_factory=list)  # where plain pointers may be handed on in its place


class PointerGroups:
    """Follows every block pointer of some functions. A use that is not understood becomes a refusal."""

    def __init__(self, holders: Holders, flows: list[FunctionFlow]) -> None:
        self.holders = holders
        self.refusals: list[tuple[FunctionFlow, Refusal]] = []
        self.makes: dict[ast.expr, Make] = {}
        self.type_queries: list[tuple[Place, ast.expr, ast.expr]] = []  # the pointer, and the whole query
        self.foreign_helpers: list[Function] = []  # that are given a block pointer
        self._groups: dict[_Member, PointerGroup] = {}
        self._members: dict[PointerGroup, list[_Member]] = {}
        self._moves = {(move.value, move.position): move for move in holders.moves}
        for place in (place for flow in flows for place in flow.places):
            names = [node for node in place.reads if place.names.get(node.id) in holders.pointers]
            nodes: list[ast.Call | ast.Name] = [*place.calls, *names]
            for node in nodes:
                try:
                    self._visit(place, node)
                except Refusal as problem:
                    self.refusals.append((place.flow, problem))
        for move in holders.moves:
            if move.target in holders.pointers:
                self._add_move(move)

    def all(self) -> list[PointerGroup]:
        return list(dict.fromkeys(self._groups.values()))

    def of(self, member: _Member) -> PointerGroup:
        if member not in self._groups:
            self._groups[member] = PointerGroup(holders=[member] if isinstance(member, Version) else [])
        return self._groups[member]

    def _unite(self, first: _Member, second: _Member) -> None:
        kept, merged = self.of(first), self.of(second)
        if kept is not merged:
            for name, items in vars(merged).items():
                getattr(kept, name).extend(items)
            self._members.setdefault(kept, [first])
            for member in self._members.pop(merged, [second]):
                self._groups[member] = kept
                self._members[kept].append(member)

    def _visit(self, place: Place, node: ast.Call | ast.Name) -> None:
        if self.holders.is_pointer(place, node):
            self._follow(place, node)
            self._check_use(place, node)
        elif isinstance(node, ast.Call):
            self._check_other_call(place, node)

    def _follow(self, place: Place, node: ast.expr) -> None:
        """Join an expression to where its pointer comes from."""
        if isinstance(node, ast.Name):
            for version in place.names[node.id].definitions():
                if version in self.holders.pointers:
                    self._unite(version, node)
            self.of(node).reads.append(place)
        elif isinstance(node, ast.Call) and (result := self.holders.result_of(place, node)):
            self._unite(result, node)
        elif given := advanced(place, node):
            if "offsets" not in given:
                raise refusal(migration.UNREADABLE_ARGUMENT, place, node, "its offsets are not written out")
            self._unite(given["base"], node)
            is_kept = operation_of(place, user_of(place, node)) not in ("load", "store")
            self.of(node).advances.append(Advance(place, given["offsets"], is_kept))
        elif isinstance(node, ast.Call):
            self.makes[node] = syntax.read_make(place, node, is_conditional(place, node))
            self.of(node).makes.append(self.makes[node])

    def _check_use(self, place: Place, node: ast.expr) -> None:
        user, parent = user_of(place, node), place.parents[node]
        operation = operation_of(place, user)
        others = self._other_values(place, node)
        is_mixed, may_be_plain = not all(map(is_none, others)), not all(map(is_literal, others))
        message = "it is a block pointer on some paths only"
        mixed = [refusal(migration.ESCAPES, place, node, message)] if may_be_plain else []
        if any(isinstance(outer, ast.ListComp | ast.GeneratorExp | ast.Lambda) for outer in _ancestors(place, node)):
            raise refusal(migration.ESCAPES, place, node, "it is used in a comprehension or a lambda")
        if (node, None) in self._moves or (isinstance(parent, ast.IfExp) and node is not parent.test):
            self._include_placeholders(place, node)
            self.of(node).meets_plain += mixed
            self.of(node).needs_one_value += [] if all(map(_is_placeholder, others)) else mixed
            if isinstance(parent, ast.IfExp):
                self._unite(node, parent)
                if node is parent.body or not self.holders.is_pointer(place, parent.body):
                    self._check_use(place, parent)
        elif isinstance(user, ast.Call) and operation and _is_subject(place, user, operation, node):
            if operation in ("load", "store"):
                is_constexpr = partial(self._is_constexpr, place)
                access = syntax.read_access(place, user, operation, is_conditional(place, user), is_constexpr)
                self._add_access(access, node, mixed)
            elif operation == "make_block_ptr" and not is_mixed:
                raise refusal(migration.ESCAPES, place, node, "it is the base of another block pointer")
        elif isinstance(parent, ast.Attribute) and parent.attr in ("dtype", "type"):
            self.type_queries.append((place, node, _type_query(place, node, parent)))
        elif isinstance(parent, ast.Expr):
            self.of(node).moves.append(Move(Version("", Origin.OTHER, place.flow), node, place))
        elif not _is_harmless(parent, is_mixed):
            self.foreign_helpers += place.flow.module.functions_named(user.func) if isinstance(user, ast.Call) else []
            where = "to a function that is not among those migrated" if isinstance(user, ast.Call) else "here"
            raise refusal(migration.ESCAPES, place, node, f"it is not followed once it is passed {where}")

    def _include_placeholders(self, place: Place, node: ast.expr) -> None:
        """Where the pointer is handed on, the variables beside it must exist on every path."""
        for version in place.names[node.id].definitions() if isinstance(node, ast.Name) else []:
            if version not in self.holders.pointers and version.written and _is_placeholder(version.value):
                is_new = version not in self._groups
                self._unite(node, version)
                self.of(node).moves += [self._moves[version.written[1], None]] * is_new

    def _is_constexpr(self, place: Place, node: ast.expr) -> bool:
        """A helper's parameter is one without saying so, if its callers pass one."""
        if any(isinstance(inner, ast.Call) for inner in ast.walk(node)):
            return False
        names = [inner for inner in ast.walk(node) if isinstance(inner, ast.Name) and not may_be_constant(place, inner)]
        origins = (origin for name in names for origin in self.holders.origins(place, name))
        are_parameters = all(place.names[name.id].origin is Origin.PARAMETER for name in names)
        return are_parameters and not any(isinstance(origin, Version) for origin in origins)

    def _add_access(self, access: BlockAccess, pointer: ast.expr, mixed: list[Refusal]) -> None:
        if any(not is_none(access.arguments[name]) for name in ("mask", "other") if name in access.arguments):
            if not mixed or access.checked or access.checked_by or access.padded_by:
                raise refusal(migration.ESCAPES, access.place, pointer, "Triton takes no mask with a block pointer")
            return  # the name holds plain pointers whenever this runs
        self.of(pointer).accesses.append(access)
        self.of(pointer).needs_full_shape += [] if access.checked else mixed

    def _check_other_call(self, place: Place, call: ast.Call) -> None:
        operation = operation_of(place, call)
        if operation is None:
            return
        given = arguments_of(place, call, operation)
        pointer = given.get("pointer")
        is_known = pointer is not None and self.holders.is_pointer(place, pointer)
        if operation == "advance" or (not is_known and any(name in given for name in syntax.REMOVED_KEYWORDS)):
            raise refusal(migration.UNKNOWN_POINTER, place, call, "no `tl.make_block_ptr` is known to reach this call")

    def _add_move(self, move: Move) -> None:
        place, value = move.place, move.value
        if move.position is not None:
            self._unite(move.target, self.holders.result_of(place, value, move.position) or value)
        elif self.holders.is_pointer(place, value):
            self._unite(move.target, value)
        elif not is_literal(value):
            problem = refusal(migration.ESCAPES, place, value, "elsewhere a block pointer stands in this place")
            self.of(move.target).meets_plain.append(problem)
            self.of(move.target).needs_one_value += [] if _is_placeholder(value) else [problem]
        self.of(move.target).moves.append(move)

    def _other_values(self, place: Place, node: ast.expr) -> list[ast.expr | None]:
        """What it may be besides a block pointer; None for a value that is not written out."""
        if isinstance(node, ast.IfExp):
            return [arm for arm in (node.body, node.orelse) if not self.holders.is_pointer(place, arm)]
        versions = place.names[node.id].definitions() if isinstance(node, ast.Name) else []
        return [one.value if one.written else None for one in versions if one not in self.holders.pointers]


def _is_placeholder(node: ast.expr | None) -> bool:
    """For a value that is no block pointer: whether it can be handed on as one, with parts that nothing reads."""
    return is_literal(node) or isinstance(node, ast.Name)


def is_conditional(place: Place, node: ast.expr) -> bool:
    """Whether a line above the statement could be computed when the node is not, or less often."""
    statement = place.statement
    is_test = isinstance(statement, ast.If | ast.While)
    return is_test or any(isinstance(outer, ast.IfExp | ast.BoolOp) for outer in _ancestors(place, node))


def _ancestors(place: Place, node: ast.AST) -> list[ast.AST]:
    found = []
    while node in place.parents:
        node = place.parents[node]
        found.append(node)
    return found


def _is_subject(place: Place, call: ast.Call, operation: str, node: ast.expr) -> bool:
    return arguments_of(place, call, operation).get(OPERATIONS[operation].parameters()[0]) is node


def _is_harmless(parent: ast.AST, is_mixed: bool) -> bool:
    """Arithmetic does not compile for a block pointer, so there the name holds something else."""
    if isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.Is | ast.IsNot):
        return is_none(parent.comparators[0])
    return is_mixed and isinstance(parent, ast.BinOp | ast.Subscript | ast.AugAssign)


def _type_query(place: Place, pointer: ast.expr, attribute: ast.Attribute) -> ast.expr:
    """A block pointer's `element_ty` is the type of a whole block, which serves for a cast as its scalar type does."""
    query: ast.AST = attribute
    words = []
    while isinstance(outer := place.parents[query], ast.Attribute) and outer.attr in ("element_ty", "scalar"):
        query = outer
        words.append(outer.attr)
    is_inspected = len(words) == 1 and isinstance(outer, ast.Attribute | ast.Compare)
    if words[:1] != ["element_ty"] or is_inspected or not isinstance(pointer, ast.Name):
        raise refusal(migration.ESCAPES, place, attribute, "plain pointers would answer this question differently")
    assert isinstance(query, ast.expr)
    return query
