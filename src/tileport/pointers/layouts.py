"""What takes the place of a group's block pointer.

The variable keeps its name and becomes the base plus every axis that never advances. An axis that advances is added at
each access, from a running scalar, as Triton itself lowers it. What an access needs and cannot compute again where it
stands travels beside the pointer, in variables, parameters and results of its own.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tileport.diagnostics.rules import migration
from tileport.pointers.flow import Origin, Place, Version
from tileport.pointers.operands import Operand, Purity, integer_literal, read_operand
from tileport.pointers.pointer_groups import PointerGroup
from tileport.pointers.syntax import BlockAccess, Make, per_axis, refusal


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
    group: PointerGroup
    rank: int
    moving: set[int]
    only_make: Make | None = None  # where every access can use the masks that are computed beside it
    repeated: set[Part] = field(default_factory=set)  # written out again at each access
    carried: list[Part] = field(default_factory=list)
    borrowed: dict[Part, tuple["Layout", str, Part]] = field(default_factory=dict)  # from another pointer, by name

    def fixed(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(axis for axis in axes if axis not in self.moving)

    def masks(self, access: BlockAccess) -> list[Part]:
        """Of the axes that stay: one for all, unless a constexpr chooses among them."""
        axes = self.fixed(access.checked)
        return [Part("mask", some) for some in ([(axis,) for axis in axes] if access.checked_by else [axes]) if some]


def lay_out(groups: Sequence[PointerGroup], pointers: set[Version]) -> dict[PointerGroup, Layout]:
    """Raises Refusal."""
    layouts = {group: _start(group) for group in groups}
    _match_namesakes(list(layouts.values()))
    for layout in layouts.values():
        _choose_parts(layout, pointers)
        if layout.carried and layout.group.needs_one_value:
            raise layout.group.needs_one_value[0]
        if layout.moving and layout.group.needs_full_shape:
            raise layout.group.needs_full_shape[0]
        if layout.moving and layout.group.meets_plain and any(one.may_be_unchecked for one in layout.group.accesses):
            raise layout.group.meets_plain[0]
    return layouts


def _start(group: PointerGroup) -> Layout:
    rank = len(group.makes[0].block)
    for make in group.makes:
        if len(make.block) != rank:
            raise refusal(migration.ESCAPES, make.place, make.node, "it meets a block pointer of another rank")
    for access in group.accesses:
        access.checked = tuple(range(rank)) if access.checked_by else access.checked
        if not all(0 <= axis < rank for axis in access.checked):
            raise refusal(migration.UNREADABLE_ARGUMENT, access.place, access.node, "it checks an axis that is missing")
    return Layout(group, rank, _advanced_axes(group, rank, kept_only=False))


def _advanced_axes(group: PointerGroup, rank: int, kept_only: bool) -> set[int]:
    return {
        axis
        for advance in group.advances
        for axis, step in enumerate(per_axis(advance.place, advance.steps, rank))
        if integer_literal(step) != 0 and (advance.is_kept or not kept_only)
    }


def _match_namesakes(layouts: list[Layout]) -> None:
    """Triton wants a name to keep its shape through a loop or a branch, even where the old value is dead."""
    families: dict[object, list[Layout]] = {}
    for layout in layouts:
        for holder in layout.group.holders:
            families.setdefault((holder.flow, holder.name or holder.position, layout.rank), []).append(layout)
    while uneven := [
        family for family in families.values() if any(other.moving != family[0].moving for other in family)
    ]:
        moving = set().union(*(layout.moving for layout in uneven[0]))
        for layout in uneven[0]:
            layout.moving = moving


def _choose_parts(layout: Layout, pointers: set[Version]) -> None:
    group = layout.group
    is_fresh = _is_fresh(group)
    first = group.makes[0]
    is_whole_value = getattr(first.place.statement, "value", None) is first.node
    if len(group.makes) == 1 and is_fresh and (is_whole_value or not group.holders or _is_movable(first, pointers)):
        layout.only_make = first
    running = _advanced_axes(group, layout.rank, kept_only=True)
    parts = []
    for axis in sorted(layout.moving):
        parts += [Part("offset", (axis,)), Part("stride", (axis,)), Part("block", (axis,))]
        parts += [Part("extent", (axis,))] * any(axis in access.checked for access in group.accesses)
    for part in parts:
        operands = [read_operand(make.place, part.written_in(make), pointers) for make in group.makes]
        if (part.kind != "offset" or part.axes[0] not in running) and _can_repeat(group, operands, is_fresh):
            layout.repeated.add(part)
        else:
            layout.carried.append(part)
    if layout.only_make is None:
        layout.carried += dict.fromkeys(part for access in group.accesses for part in layout.masks(access))


def _is_movable(make: Make, pointers: set[Version]) -> bool:
    nodes = (*make.offsets, *make.shape)
    return not make.is_conditional and all(read_operand(make.place, n, pointers).purity is Purity.PURE for n in nodes)


def _is_fresh(group: PointerGroup) -> bool:
    """Whether no read can see a pointer that an earlier pass of a loop made, once this pass has made another."""
    if len({(holder.flow, holder.name) for holder in group.holders}) > 1:
        return False
    if any(holder.origin is not Origin.ASSIGNED for holder in group.holders):
        return False

    def is_fresh_at(place: Place) -> bool:
        if any(make.place is not place and make.place.dominates(place) for make in group.makes):
            return True
        return not any(set(make.place.loops) & set(place.loops) for make in group.makes)

    return all(map(is_fresh_at, group.reads))


def _can_repeat(group: PointerGroup, operands: list[Operand], is_fresh: bool) -> bool:
    operand = operands[0]
    places = [*(make.place for make in group.makes), *(access.place for access in group.accesses), *group.reads]
    if operand.reads and len({place.flow for place in places}) > 1:
        return False
    if not is_fresh and any(version is not None and version.in_loop for _, version in operand.reads):
        return False
    return all(other.key == operand.key for other in operands) and all(
        operand.holds_at(place.names) for place in places
    )
