"""What takes the place of a web's block pointer.

The variable keeps its name and becomes the base plus every axis that never advances. An axis that advances is added at
each access, from a running scalar, as Triton itself lowers it. What an access needs and cannot compute again where it
stands travels beside the pointer, in variables, parameters and results of its own.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tileport.diagnostics.rules import migration
from tileport.pointers.flow import Origin, Site, Version
from tileport.pointers.pointer_groups import Web
from tileport.pointers.syntax import Make, per_axis, refusal
from tileport.pointers.terms import Purity, Term, integer_literal, read_term


@dataclass(frozen=True)
class Part:
    """A property of one advancing axis, or the mask of some axes that stay."""

    kind: Literal["offset", "stride", "extent", "block", "mask"]
    axes: tuple[int, ...]

    def written_in(self, make: Make) -> ast.expr:
        lists = {"offset": make.offsets, "stride": make.strides, "extent": make.shape, "block": make.block}
        return lists[self.kind][self.axes[0]]


@dataclass(eq=False)
class Layout:
    web: Web
    rank: int
    moving: set[int]
    only_make: Make | None = None  # where every access can use the masks that are computed beside it
    repeated: dict[Part, Term] = field(default_factory=dict)  # written out again at each access
    carried: list[Part] = field(default_factory=list)
    borrowed: dict[Part, tuple["Layout", str, Part]] = field(default_factory=dict)  # from another pointer, by name

    def fixed(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(axis for axis in axes if axis not in self.moving)


def lay_out(webs: Sequence[Web], pointers: set[Version]) -> dict[Web, Layout]:
    """Raises Refusal."""
    layouts = {web: _start(web) for web in webs}
    _match_namesakes(list(layouts.values()))
    for layout in layouts.values():
        _choose_parts(layout, pointers)
        problems = layout.web.needs_one_value * bool(layout.carried) + layout.web.needs_full_shape * bool(layout.moving)
        if problems:
            raise problems[0]
    return layouts


def _start(web: Web) -> Layout:
    rank = len(web.makes[0].block)
    for make in web.makes:
        if len(make.block) != rank:
            raise refusal(migration.ESCAPES, make.site, make.node, "it meets a block pointer of another rank")
    for access in web.accesses:
        if not all(0 <= axis < rank for axis in access.checked):
            raise refusal(migration.UNREADABLE_ARGUMENT, access.site, access.node, "it checks an axis that is missing")
    return Layout(web, rank, _advanced_axes(web, rank, kept_only=False))


def _advanced_axes(web: Web, rank: int, kept_only: bool) -> set[int]:
    return {
        axis
        for advance in web.advances
        for axis, step in enumerate(per_axis(advance.site, advance.steps, rank))
        if integer_literal(step) != 0 and (advance.is_kept or not kept_only)
    }


def _match_namesakes(layouts: list[Layout]) -> None:
    """Triton wants a name to keep its shape through a loop or a branch, even where the old value is dead."""
    groups: dict[object, list[Layout]] = {}
    for layout in layouts:
        for holder in layout.web.holders:
            groups.setdefault((holder.flow, holder.name or holder.position, layout.rank), []).append(layout)
    while uneven := [group for group in groups.values() if any(other.moving != group[0].moving for other in group)]:
        moving = set().union(*(layout.moving for layout in uneven[0]))
        for layout in uneven[0]:
            layout.moving = moving


def _choose_parts(layout: Layout, pointers: set[Version]) -> None:
    web = layout.web
    is_fresh = _is_fresh(web)
    first = web.makes[0]
    is_whole_value = getattr(first.site.statement, "value", None) is first.node
    if len(web.makes) == 1 and is_fresh and (is_whole_value or not web.holders or _is_movable(first, pointers)):
        layout.only_make = first
    running = _advanced_axes(web, layout.rank, kept_only=True)
    parts = []
    for axis in sorted(layout.moving):
        parts += [Part("offset", (axis,)), Part("stride", (axis,)), Part("block", (axis,))]
        parts += [Part("extent", (axis,))] * any(axis in access.checked for access in web.accesses)
    for part in parts:
        terms = [read_term(make.site, part.written_in(make), pointers) for make in web.makes]
        if (part.kind != "offset" or part.axes[0] not in running) and _can_repeat(web, terms, is_fresh):
            layout.repeated[part] = terms[0]
        else:
            layout.carried.append(part)
    if layout.only_make is None:
        masks = dict.fromkeys(layout.fixed(access.checked) for access in web.accesses)
        layout.carried += [Part("mask", axes) for axes in masks if axes]


def _is_movable(make: Make, pointers: set[Version]) -> bool:
    nodes = (*make.offsets, *make.shape)
    return not make.is_conditional and all(read_term(make.site, n, pointers).purity is Purity.PURE for n in nodes)


def _is_fresh(web: Web) -> bool:
    """Whether no read can see a pointer that an earlier pass of a loop made, once this pass has made another."""
    if len({(holder.flow, holder.name) for holder in web.holders}) > 1:
        return False
    if any(holder.origin is not Origin.ASSIGNED for holder in web.holders):
        return False

    def is_fresh_at(site: Site) -> bool:
        if any(make.site is not site and make.site.dominates(site) for make in web.makes):
            return True
        return not any(set(make.site.loops) & set(site.loops) for make in web.makes)

    return all(map(is_fresh_at, web.reads))


def _can_repeat(web: Web, terms: list[Term], is_fresh: bool) -> bool:
    term = terms[0]
    sites = [*(make.site for make in web.makes), *(access.site for access in web.accesses), *web.reads]
    if term.reads and len({site.flow for site in sites}) > 1:
        return False
    if not is_fresh and any(version is not None and version.in_loop for _, version in term.reads):
        return False
    return all(other.key == term.key for other in terms) and all(term.holds_at(site.names) for site in sites)
