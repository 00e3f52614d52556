"""Pointers that start alike and advance together, as in the loop of a matmul, share one running offset."""

import ast
from dataclasses import dataclass

from tileport.pointers.flow import Origin, Place, Version
from tileport.pointers.layouts import Layout, Part
from tileport.pointers.operands import Operand, Purity, read_operand
from tileport.pointers.syntax import advanced, per_axis


@dataclass(frozen=True)
class _Counter:
    layout: Layout
    part: Part
    name: str
    updates: list[tuple[Place, Operand]]  # the start, then each step, in the order of the text


def share_offsets(layouts: list[Layout], pointers: set[Version]) -> None:
    counters = [
        counter
        for layout in layouts
        for part in layout.carried
        if part.kind == "offset" and (counter := _counter(layout, part, pointers))
    ]
    leaders: list[_Counter] = []
    for counter in sorted(counters, key=lambda counter: counter.updates[0][0].start):
        leader = next((leader for leader in leaders if _follows(counter, leader)), None)
        if leader is None:
            leaders.append(counter)
        else:
            counter.layout.carried.remove(counter.part)
            counter.layout.borrowed[counter.part] = leader.layout, leader.name, leader.part


def _counter(layout: Layout, part: Part, pointers: set[Version]) -> _Counter | None:
    """For a pointer with one make, and no other assignment but `p = advance(p, ...)`."""
    group, make = layout.group, layout.only_make
    holders = sorted(group.holders, key=lambda holder: holder.place.start if holder.place else -1)
    if make is None or not holders or holders[0].value is not make.node:
        return None
    updates = []
    for holder in holders:
        place, call = holder.place, holder.value
        if place is None or holder.origin is not Origin.ASSIGNED or not isinstance(call, ast.Call):
            return None
        if not isinstance(place.statement, ast.Assign) or place.statement.value is not call:
            return None
        given = advanced(place, call)
        if call is not make.node and not isinstance(given.get("base"), ast.Name):
            return None
        values = per_axis(place, given["offsets"], layout.rank) if given else make.offsets
        updates.append((place, read_operand(place, values[part.axes[0]], pointers)))
    return _Counter(layout, part, holders[0].name, updates)


def _follows(counter: _Counter, leader: _Counter) -> bool:
    if len(counter.updates) != len(leader.updates) or counter.layout is leader.layout:
        return False
    accesses = [access.place for access in counter.layout.group.accesses]
    for (place, operand), (led_place, led_operand) in zip(counter.updates, leader.updates, strict=True):
        if place.scope is not led_place.scope or operand.purity is not Purity.PURE:
            return False
        first, last = sorted((place.start, led_place.start))
        others = [other for other, _ in (*counter.updates, *leader.updates)]
        if (operand.key, operand.reads) != (led_operand.key, led_operand.reads):
            return False
        if any(first < other.start < last for other in (*accesses, *others)):
            return False
    # The leader's name tells which value of the offset an access sees, so it must still be that pointer's.
    own = set(leader.layout.group.holders)
    versions = [place.names.get(leader.name) for place in accesses]
    return all(version is not None and own.issuperset(version.definitions()) for version in versions)
