"""Pointers that start alike and advance together, as in the loop of a matmul, share one running offset."""

import ast
from dataclasses import dataclass

from tileport.pointers.flow import Origin, Site, Version
from tileport.pointers.layouts import Layout, Part
from tileport.pointers.syntax import arguments_of, operation_of, per_axis
from tileport.pointers.terms import Purity, Term, read_term


@dataclass(frozen=True)
class _Counter:
    layout: Layout
    part: Part
    name: str
    updates: list[tuple[Site, Term]]  # the start, then each step, in the order of the text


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
    web, make = layout.web, layout.only_make
    holders = sorted(web.holders, key=lambda holder: holder.site.start if holder.site else -1)
    if make is None or not holders or holders[0].value is not make.node:
        return None
    updates = []
    for holder in holders:
        site, call = holder.site, holder.value
        if site is None or holder.origin is not Origin.ASSIGNED or not isinstance(call, ast.Call):
            return None
        if not isinstance(site.statement, ast.Assign) or site.statement.value is not call:
            return None
        if call is make.node:
            updates.append((site, read_term(site, part.written_in(make), pointers)))
            continue
        given = arguments_of(site, call, "advance") if operation_of(site, call) == "advance" else {}
        if not isinstance(given.get("base"), ast.Name):
            return None
        updates.append((site, read_term(site, per_axis(site, given["offsets"], layout.rank)[part.axes[0]], pointers)))
    return _Counter(layout, part, holders[0].name, updates)


def _follows(counter: _Counter, leader: _Counter) -> bool:
    if len(counter.updates) != len(leader.updates) or counter.layout is leader.layout:
        return False
    accesses = [access.site for access in counter.layout.web.accesses]
    for (site, term), (led_site, led_term) in zip(counter.updates, leader.updates, strict=True):
        if site.scope is not led_site.scope or term.purity is not Purity.PURE:
            return False
        first, last = sorted((site.start, led_site.start))
        others = [other for other, _ in (*counter.updates, *leader.updates)]
        if (term.key, term.reads) != (led_term.key, led_term.reads):
            return False
        if any(first < other.start < last for other in (*accesses, *others)):
            return False
    # The leader's name tells which value of the offset an access sees, so it must still be that pointer's.
    own = set(leader.layout.web.holders)
    versions = [site.names.get(leader.name) for site in accesses]
    return all(version is not None and own.issuperset(version.definitions()) for version in versions)
