"""The terms for a block-pointer expression: its tile of pointers, and each part that travels beside it."""

import ast
import copy
import functools
from dataclasses import replace

from tileport.diagnostics.rules import migration
from tileport.ir import terms
from tileport.ir.dtypes import INT32, INT64, IntType
from tileport.ir.intervals import INT32_RANGE, SIZE_RANGE
from tileport.ir.operators import Ops
from tileport.ir.terms import Term
from tileport.pointers.axes import Axis, lanes_of, plus
from tileport.pointers.flow import FunctionFlow, Place
from tileport.pointers.layouts import Layout, Part
from tileport.pointers.operands import Operand, Purity, integer_literal, read_operand, running_offset
from tileport.pointers.pointer_groups import PointerGroups
from tileport.pointers.signs import may_be_unsigned
from tileport.pointers.support_functions import IS_CHECKED
from tileport.pointers.syntax import BlockAccess, Make, advanced, is_none, operation_of, per_axis, refusal
from tileport.pointers.writer import Writer


class Values:
    """For the expressions of one group."""

    def __init__(self, groups: PointerGroups, layout: Layout, writers: dict[FunctionFlow, Writer]) -> None:
        self._groups, self._layout, self._writers = groups, layout, writers
        self._operands: dict[ast.expr, Operand] = {}
        self._axes: dict[tuple[Make, int], Axis] = {}

    def is_helper_result(self, place: Place, node: ast.expr, position: int | None) -> bool:
        return self._groups.holders.result_of(place, node, position) in self._groups.holders.pointers

    def is_rewritten(self, place: Place, node: ast.expr) -> bool:
        return not isinstance(node, ast.Name) and self._groups.holders.is_pointer(place, node)

    def pointers(self, place: Place, node: ast.expr) -> Term:
        """The base, plus the axes that do not advance."""
        if make := self._groups.makes.get(node):
            self._refuse_effects(make)
            address, fixed = self._writers[place.flow].axes.address, self._layout.fixed(range(self._layout.rank))
            shares = [address(self._fixed_axis(make, axis), self._operand(place, make.strides[axis])) for axis in fixed]
            return _address(self._operand(place, make.base).term, shares)
        if given := advanced(place, node):
            for step in per_axis(place, given["offsets"], self._layout.rank):
                self._repeatable(place, step)
            return self.pointers(place, given["base"])
        if isinstance(node, ast.IfExp):
            test = self._operand(place, node.test).term
            return terms.select(test, self.pointers(place, node.body), self.pointers(place, node.orelse))
        return terms.Name(node.id) if isinstance(node, ast.Name) else self._operand(place, node).term

    def base(self, place: Place, node: ast.expr) -> Term:
        """A pointer of the same type."""
        if given := advanced(place, node):
            return self.base(place, given["base"])
        if isinstance(node, ast.IfExp):
            test = self._repeatable(place, node.test).term
            return terms.select(test, self.base(place, node.body), self.base(place, node.orelse))
        if isinstance(node, ast.Name):
            return terms.Name(node.id)
        make = self._groups.makes.get(node)
        return self._repeatable(place, make.base if make else node).term

    def carried(self, place: Place, node: ast.expr, part: Part) -> Term:
        """What to keep in the part's variable."""
        first, *steps = self._summands(place, node, part)
        term = lanes_of(first) if part.kind == "block" else first.term
        # Where two makes meet, their types must agree.
        widens = part.kind == "offset" or (part.kind in ("stride", "extent") and len(self._layout.group.makes) > 1)
        return functools.reduce(
            plus, steps, terms.cast(term, INT64) if widens and term.type is not IntType.INT64 and first.node else term
        )

    def addressed(self, access: BlockAccess) -> tuple[Term, Term | None]:
        """The pointers and the mask of an access."""
        layout, place, node = self._layout, access.place, access.arguments["pointer"]
        self._refuse_reordering(access)
        axes, pointers = self._writers[place.flow].axes, self.pointers(place, node)
        shares, masks = [], {}
        for position in sorted(layout.moving):
            axis = self._moving_axis(access, position)
            shares.append(axes.address(axis, self._summands(place, node, Part("stride", (position,)))[0]))
            masks[position] = axes.mask(axis, place) if position in access.checked else None
        checked = layout.fixed(access.checked)
        if layout.only_make is not None:
            masks |= {position: axes.mask(self._fixed_axis(layout.only_make, position), place) for position in checked}
        else:
            masks |= {part.axes[0]: self._summands(place, node, part)[0].term for part in layout.masks(access)}
        return _address(pointers, shares), _all_of([_if_checked(access, at, masks[at]) for at in sorted(masks)])

    def _summands(self, place: Place, node: ast.expr, part: Part) -> list[Operand]:
        """Only an offset has more than one."""
        layout, writer = self._layout, self._writers[place.flow]
        if given := advanced(place, node):
            step = per_axis(place, given["offsets"], layout.rank)[part.axes[0]] if part.kind == "offset" else None
            steps = [self._offset(place, step)] if step and integer_literal(step) != 0 else []
            return self._summands(place, given["base"], part) + steps
        if not self._groups.holders.is_pointer(place, node):
            return [Operand(placeholder_part(node), node)]
        if make := self._groups.makes.get(node):
            if part.kind != "mask":
                return [self._part(make, part)]
            mask = _all_of([writer.axes.mask(self._fixed_axis(make, a), place, even_if_full=True) for a in part.axes])
            assert mask is not None
            return [Operand(mask, node)]
        if isinstance(node, ast.IfExp):
            arms = [self.carried(place, arm, part) for arm in (node.body, node.orelse)]
            choice = terms.select(self._repeatable(place, node.test).term, *arms)
            choice = replace(choice, type=IntType.INT64, range=SIZE_RANGE) if part.kind == "offset" else choice
            return [Operand(choice, node, purity=Purity.READS)]
        if part in layout.repeated:
            first = layout.group.makes[0]
            operand = self._part(first, part)
            if first.place.flow.module is place.flow.module or not isinstance(operand.term, terms.Source):
                return [operand]
            constant = copy.copy(operand.term.node)
            del constant.lineno  # its text is in another file, so it is printed from its tree
            return [replace(operand, term=replace(operand.term, node=constant))]
        if not isinstance(node, ast.Name):
            raise refusal(migration.ESCAPES, place, node, "a helper's block pointer must first be assigned to a name")
        owner, pointer, owned = layout.borrowed.get(part, (layout, node.id, part))
        name = writer.variable(owner, pointer, owned)
        variable = running_offset(name) if part.kind == "offset" else terms.Name(name, type=IntType.DATA)
        return [Operand(variable, name, frozenset({(pointer, place.names[pointer])}))]

    def _fixed_axis(self, make: Make, position: int) -> Axis:
        if (make, position) not in self._axes:
            self._axes[make, position] = self._read_axis(make, position)
        return self._axes[make, position]

    def _read_axis(self, make: Make, position: int) -> Axis:
        place = make.place
        offset, block, extent = (self._part(make, Part(kind, (position,))) for kind in ("offset", "block", "extent"))
        is_pure = offset.purity is extent.purity is Purity.PURE
        may_be_named = not make.is_conditional and (is_pure or getattr(place.statement, "value", None) is make.node)
        is_nonnegative = self._is_nonnegative(place, make.offsets[position])
        rank = self._layout.rank
        return Axis(place, position, rank, [offset], block, extent, is_nonnegative, may_be_named)

    def _moving_axis(self, access: BlockAccess, position: int) -> Axis:
        place, node, group = access.place, access.arguments["pointer"], self._layout.group
        offsets, (block,) = (self._summands(place, node, Part(kind, (position,))) for kind in ("offset", "block"))
        extent = self._summands(place, node, Part("extent", (position,)))[0] if position in access.checked else None
        sources = [(make.place, make.offsets[position]) for make in group.makes]
        sources += [(a.place, per_axis(a.place, a.steps, self._layout.rank)[position]) for a in group.advances]
        is_nonnegative = all(self._is_nonnegative(where, value) for where, value in sources)
        is_pure = all(operand.purity is Purity.PURE for operand in (*offsets, block, extent or block))
        may_be_named = is_pure and not access.is_conditional
        return Axis(place, position, self._layout.rank, offsets, block, extent, is_nonnegative, may_be_named)

    def _is_nonnegative(self, place: Place, node: ast.expr) -> bool:
        is_signed = not may_be_unsigned(self._groups.holders, place, node)
        return is_signed and self._writers[place.flow].signs.is_nonnegative(place, node)

    def _operand(self, place: Place, node: ast.expr) -> Operand:
        if node not in self._operands:
            self._operands[node] = read_operand(place, node, self._groups.holders.pointers)
            self._writers[place.flow].placed(self._operands[node].term)
        return self._operands[node]

    def _part(self, make: Make, part: Part) -> Operand:
        node = part.written_in(make)
        operand = self._offset(make.place, node) if part.kind == "offset" else self._operand(make.place, node)
        if part.kind == "extent" and may_be_unsigned(self._groups.holders, make.place, node):
            return replace(operand, term=terms.cast(operand.term, INT64))  # Triton reads a uint64 as signed
        return operand

    def _offset(self, place: Place, node: ast.expr) -> Operand:
        """Triton takes only 32 bits for an offset or a step, and reads them as signed."""
        operand = self._operand(place, node)
        term = replace(operand.term, type=IntType.INT32, range=INT32_RANGE)
        is_cast = may_be_unsigned(self._groups.holders, place, node)
        return replace(operand, term=terms.cast(term, INT32) if is_cast else term)

    def _repeatable(self, place: Place, node: ast.expr) -> Operand:
        operand = self._operand(place, node)
        if operand.purity is Purity.WRITES:
            raise refusal(migration.UNREADABLE_ARGUMENT, place, node, "it may write memory; assign it to a name first")
        return operand

    def _refuse_effects(self, make: Make) -> None:
        """The arguments are no longer computed once each and in order."""
        operands = [self._repeatable(make.place, node) for node in (*make.shape, *make.strides, *make.offsets)]
        if any(operand.purity is not Purity.PURE for operand in operands):
            self._repeatable(make.place, make.base)

    def _refuse_reordering(self, access: BlockAccess) -> None:
        """A store's value is now computed between its address and its mask, whatever the order was."""
        place, value = access.place, access.arguments.get("value")
        calls = [call for call in ast.walk(access.arguments["pointer"]) if isinstance(call, ast.Call)]
        inner = [call for call in calls if operation_of(place, call) not in ("make_block_ptr", "advance")]
        purity = max((read_operand(place, call, set()).purity for call in inner), default=Purity.PURE)
        if value is not None and purity is not Purity.PURE:
            other = read_operand(place, value, set()).purity
            if other is not Purity.PURE and Purity.WRITES in (purity, other):
                message = "one argument may write what the other reads; assign one to a name first"
                raise refusal(migration.UNREADABLE_ARGUMENT, place, access.node, message)


def placeholder_part(placeholder: ast.expr) -> terms.Literal:
    """Triton carries None and a number differently through loops and results, so a part is of the same kind."""
    return terms.Literal(None if is_none(placeholder) else 0)


def _if_checked(access: BlockAccess, axis: int, mask: Term | None) -> Term | None:
    if mask is None or access.checked_by is None:
        return mask
    axes = terms.Source(access.checked_by, terms.Use.REPEATED)
    return terms.select(terms.call(terms.Name(IS_CHECKED.name), terms.number(axis), axes), mask, terms.Literal(True))


def _address(pointer: Term, shares: list[Term]) -> Term:
    """The shares are summed first, as Triton does. Tiles then have their offsets in common, and compile as they did."""
    if not shares:
        return pointer
    total, *others = shares
    for share in others:
        total = terms.arithmetic(Ops.ADD, total, share)
    return terms.Offset((pointer, total), Ops.ADD)


def _all_of(masks: list[Term | None]) -> Term | None:
    given = tuple(mask for mask in masks if mask)
    return terms.joined(Ops.BIT_AND, given) if given else None
