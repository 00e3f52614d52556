"""Which variables, parameters and results hold a block pointer, across a set of functions."""

import ast
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tileport.pointers.flow import FunctionFlow, Origin, Place, Version
from tileport.pointers.syntax import advanced, is_unpacked, operation_of
from tileport.source.modules import Function
from tileport.source.nodes import bound_arguments, dotted_parts

Source = tuple[Place, ast.expr] | Version  # a version, where its value is not written out


@dataclass(frozen=True, eq=False)
class Move:
    """A value on its way into a variable, a helper's parameter or a helper's result."""

    target: Version
    value: ast.expr
    place: Place
    position: int | None = None  # the item of the value that moves, where a call's result is unpacked


class Holders:
    def __init__(self, flows: Sequence[FunctionFlow]) -> None:
        self._flows = {_identity(flow.function): flow for flow in flows}
        self._names = {flow.function.name for flow in flows}
        self._candidates: dict[ast.Call, list[FunctionFlow | None]] = {}
        self.results: dict[tuple[FunctionFlow, int | None], Version] = {}
        self.moves = [move for flow in flows for move in self._moves(flow)]
        self.pointers: set[Version] = set()
        self._spread([version for flow in flows for version in flow.versions if version.sources])

    def candidates(self, place: Place, call: ast.Call) -> list[FunctionFlow | None]:
        """What may be called; None for anything but our functions."""
        if call not in self._candidates:
            parts = dotted_parts(call.func)
            meanings = place.flow.module.resolve(parts) if parts and parts[0] not in place.names else ()
            self._candidates[call] = [
                self._flows.get(_identity(meaning))
                if isinstance(meaning, Function) and meaning.name in self._names
                else None
                for meaning in meanings
            ]
        return self._candidates[call]

    def callee(self, place: Place, call: ast.Call) -> FunctionFlow | None:
        """The helper that is called, if it is one of our functions and surely that one."""
        candidates = self.candidates(place, call)
        return candidates[0] if len(candidates) == 1 else None

    def result_of(self, place: Place, node: ast.expr, position: int | None = None) -> Version | None:
        helper = self.callee(place, node) if isinstance(node, ast.Call) else None
        return self.results.get((helper, position)) if helper else None

    def is_pointer(self, place: Place, node: ast.expr, position: int | None = None) -> bool:
        """Whether the expression is a block pointer on some path."""
        if isinstance(node, ast.Call) and (position is not None or self.callee(place, node)):
            return self.result_of(place, node, position) in self.pointers
        if base := advanced(place, node).get("base"):
            return self.is_pointer(place, base)
        if isinstance(node, ast.IfExp) and position is None:
            return self.is_pointer(place, node.body) or self.is_pointer(place, node.orelse)
        if isinstance(node, ast.Name):
            return place.names.get(node.id) in self.pointers
        return operation_of(place, node) == "make_block_ptr"

    def origins(self, place: Place, node: ast.expr) -> list[Source]:
        """What a name or a helper's call may stand for."""
        version = place.names.get(node.id) if isinstance(node, ast.Name) else self.result_of(place, node)
        return [origin for one in (version.definitions() if version else []) for origin in self._origins_of(one)]

    def _origins_of(self, version: Version) -> list[Source]:
        if version.place and version.value and version.position is not None:
            version = self.result_of(version.place, version.value, version.position) or version
        if version.place and version.value:
            return [(version.place, version.value) if version.position is None else version]
        return [(move.place, move.value) for move in self._moves_into.get(version, [])] or [version]

    @cached_property
    def _moves_into(self) -> dict[Version, list[Move]]:
        found: dict[Version, list[Move]] = {}
        for move in self.moves:
            found.setdefault(move.target, []).append(move)
        return found

    def _spread(self, merges: list[Version]) -> None:
        moves = [move for move in self.moves if isinstance(move.value, ast.Call | ast.Name | ast.IfExp)]
        known = -1
        while known != len(self.pointers):
            known = len(self.pointers)
            self.pointers.update(m.target for m in moves if self.is_pointer(m.place, m.value, m.position))
            for merge in merges:
                if not self.pointers.isdisjoint(merge.sources):
                    self.pointers.add(merge)
            # Only these can still become pointers, by way of another one.
            moves = [m for m in moves if m.target not in self.pointers and self._may_forward(m.place, m.value)]

    def _may_forward(self, place: Place, node: ast.expr) -> bool:
        if not isinstance(node, ast.Call):
            return True
        return operation_of(place, node) == "advance" or self.callee(place, node) is not None

    def _moves(self, flow: FunctionFlow) -> Iterator[Move]:
        for place in flow.places:
            statement = place.statement
            for version in place.assigned.values():
                if version.value is not None:
                    yield Move(version, version.value, place, version.position)
            if isinstance(statement, ast.Return) and statement.value is not None:
                items = statement.value.elts if isinstance(statement.value, ast.Tuple) else None
                for position, item in enumerate(items) if items else [(None, statement.value)]:
                    result = Version("", Origin.RETURNED, flow, position=position)
                    yield Move(self.results.setdefault((flow, position), result), item, place)
            for call in place.calls:
                if (helper := self.callee(place, call)) and not is_unpacked(call):
                    given = bound_arguments(call, helper.parameters)
                    yield from (Move(helper.parameters[x], given[x], place) for x in given if x in helper.parameters)


def _identity(function: Function) -> tuple[str, int]:
    """A module that was reached through an import is parsed apart from the one being rewritten."""
    return os.path.realpath(function.module.source.path), function.node.lineno
