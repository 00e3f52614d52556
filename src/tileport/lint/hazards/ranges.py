"""Extents must be positive, and strides and the offsets of stores must not be negative."""

import itertools
from collections.abc import Iterator

from tileport.analysis.descriptors import DescriptorAccess
from tileport.analysis.host.facts import Facts
from tileport.analysis.signs import Prover, as_inequality, direction
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import lint
from tileport.ir.atoms import (
    Atom,
    Defined,
    Guard,
    Guards,
    Kind,
    Op,
    alternatives,
    atoms,
    behind,
    deep_atoms,
    is_const,
    is_defined,
    is_op,
    on_host,
    rewrite,
)
from tileport.ir.base_pointer import find_base
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly
from tileport.ir.values import implied
from tileport.lint.hazards.kernel import Kernel, locate_offset, without_casts
from tileport.source.graphs import reachable

_MAX_SPLITS = 4


def out_of_range(kernel: Kernel) -> Iterator[Diagnostic]:
    for access in kernel.accesses:
        descriptor, signs, line = access.descriptor, _Signs(kernel, access), access.access.location.line
        guards = access.access.guards
        for axis, extent in enumerate(descriptor.shape):
            is_window = descriptor.aligns_last_axis and axis == len(descriptor.shape) - 1
            is_tile = extent.const and not _subtracts(extent.poly) and not on_host(extent.poly)
            signs.offset = access.offsets[axis].poly if axis < len(access.offsets) else ZERO
            if not is_window and not is_tile and not signs.is_positive(extent.poly, guards):
                message = f"`{kernel.show(extent.poly, access)}` may be 0 or less at the access on line {line}"
                yield Diagnostic(lint.EMPTY_EXTENT, descriptor.locate(1, axis), message)
        for axis, stride in enumerate(descriptor.strides[:-1]):
            if stride.poly and all(coefficient < 0 for coefficient in stride.poly.terms.values()):
                message = f"the stride is `{kernel.show(stride.poly, access)}`"
                yield Diagnostic(lint.NEGATIVE_STRIDE, descriptor.locate(2, axis), message)
        offsets = access.offsets[:-1] if descriptor.aligns_last_axis else access.offsets
        for axis, offset in enumerate(offsets if access.writes else ()):
            if signs.may_be_negative(offset.poly, guards):
                message = f"nothing shows that the offset `{kernel.show(offset.poly, access)}` is at least 0"
                yield Diagnostic(lint.NEGATIVE_STORE, locate_offset(access, axis), message)


class _Signs:
    """Arguments and loaded indices are taken not to be negative. Differences of them need a proof."""

    def __init__(self, kernel: Kernel, access: DescriptorAccess) -> None:
        self.kernel, self.point = kernel, access.access.point
        self.blocks = [size.poly for size in access.descriptor.block]
        self.offset = ZERO  # along the axis whose extent is in question

    def is_positive(self, extent: Poly, guards: Guards, splits: int = _MAX_SPLITS) -> bool:
        extent = rewrite(extent, lambda atom: atom.operands[0] if is_op(atom, Ops.ROUND_UP) else None)
        if (known := self.kernel.always.translate(extent).constant) is not None:
            return known > 0
        if self._is_proved(extent - 1, guards) or self._has_a_listed_chunk(extent):
            return True
        if splits and (size := _size_less_whole_blocks(extent)) is not None:
            return self.is_positive(size, guards, splits - 1)
        lengths, plain = self._lengths_in_use(guards), without_casts(extent)
        margins = (plain - length for length in lengths if set(atoms(length)) & set(atoms(plain)))
        if plain in lengths or any(self._is_proved(margin, guards) for margin in margins):
            return True
        if all(coefficient > 0 for coefficient in extent.terms.values()) and extent.symbol is None and extent:
            return splits > 0 and any(
                all(self.is_positive(atom.poly, guards, splits - 1) for atom in atoms(term))
                and self._is_proved(extent - term, guards)
                for term in extent.summands()
            )
        atom = extent.symbol
        if not isinstance(atom, Atom) or not splits:
            return False
        if is_op(atom, Ops.MIN, Ops.CDIV, Ops.NEXT_POWER_OF_2):
            return all(self.is_positive(operand, guards, splits - 1) for operand in atom.operands)
        if is_op(atom, Ops.DIV) and self.is_positive(atom.operands[0] - atom.operands[1] + 1, guards, splits - 1):
            return True
        if options := alternatives(atom):
            return all(self.is_positive(option, guards + implied(*more), splits - 1) for more, option in options)
        # A plain size of 0 mostly leaves the grid or the loop empty. A generated check says so if it does not.
        is_size = atom.const or is_op(atom, Ops.NUM_PROGRAMS) or not self.kernel.always.is_complete
        return is_size and (atom.on_host or atom.const or is_op(atom, Ops.NUM_PROGRAMS)) and not _subtracts(extent)

    def may_be_negative(self, offset: Poly, guards: Guards, seen: frozenset[Atom] = frozenset()) -> bool:
        """Only where something is subtracted: most indices are made in ways that no proof follows."""
        if len(seen) > 12 or self._is_proved(offset, guards):
            return False
        taken = Poly.total(term for term in offset.summands() if min(term.terms.values()) < 0)
        if taken == -ONE and offset != taken and on_host(offset):
            return False  # the last index of a size that is passed in
        if taken:
            # Counting programs from the end, as in `blocks - 1 - pid`, is bounded by a grid that is not seen here.
            from_end = any(is_op(atom, Ops.PROGRAM_ID) for atom in deep_atoms(taken))
            return not (from_end and (offset - taken).constant is None and not is_const(offset - taken))
        return any(
            self.may_be_negative(source, guards + implied(*more), seen | {atom})
            for atom in atoms(offset)
            if atom not in seen and not self._is_proved(atom.poly, guards)
            for more, source in _signed_like(atom)
        )

    def _has_a_listed_chunk(self, extent: Poly) -> bool:
        """A table that gives each program a sequence and a chunk of it has no row for an empty sequence."""
        plain = without_casts(extent)
        ends = [atom for atom in atoms(plain) if is_defined(atom, Kind.LOAD) and atom.definition.operands]
        if (
            self.kernel.always.is_complete
            or len(ends) != 2
            or plain not in (ends[0].poly - ends[1].poly, ends[1].poly - ends[0].poly)
        ):
            return False
        first, last = (_loads_in(end.definition.operands[0]) for end in ends)
        table_of = {
            load: find_base(load.definition.operands[0], self.kernel.trace.arithmetic)
            for load in first | _loads_in(self.offset)
        }
        chunks = {table_of[load] for load in _loads_in(self.offset) - first}
        return any(table_of[sequence] in chunks - {None} for sequence in first & last)

    def _lengths_in_use(self, guards: Guards) -> set[Poly]:
        """Values that cannot be 0 here, since a test or a loop has found something in them. No length is below 0."""
        guards = _uncast(guards)
        slacks = [slack for guard in guards if (slack := as_inequality(guard, of_integers=True)) is not None]
        for loop in self.point.loops():
            if is_defined(loop.iteration, Kind.ITERATION) and (sign := direction(loop.iteration)):
                start, stop, _ = loop.iteration.definition.operands
                slacks.append(without_casts(stop - start) * sign - 1)
        # `low <= i < low + n` shows that `n` is positive only as a sum.
        positive = [total + 1 for total in (*slacks, *(a + b for a, b in itertools.combinations(slacks, 2)))]
        positive += [value for guard in guards for value in _not_zero(guard)]

        def causes(value: Poly) -> Iterator[Poly]:
            gains = [term for term in value.summands() if min(term.terms.values()) > 0]
            for atom in atoms(gains[0]) if len(gains) == 1 else ():
                yield from [atom.poly, *(atom.operands[:1] if is_op(atom, Ops.CDIV, Ops.DIV) else ())]
                yield from atom.operands if is_op(atom, Ops.MIN) else ()
                yield from (option for more, option in alternatives(atom) if more and set(more) <= set(guards))

        return set(reachable(positive, causes))

    def _is_proved(self, value: Poly, guards: Guards) -> bool:
        programs = (one for guard in guards for one in _not_zero(guard) if is_op(one.symbol, Ops.PROGRAM_ID))
        known = (*_bounds(self.kernel.always, guards), *(Guard(Op(Ops.LE, (ONE, one)).poly, True) for one in programs))
        readings = dict.fromkeys([(value, guards), (without_casts(value), _uncast(guards))])
        if any(_nonnegative(goal, (*where, *known), self, self.blocks) for goal, where in readings):
            return True

        def by_the_host(facts: Facts) -> bool:
            bounds = _bounds(facts, guards)
            return bool(bounds or facts.arguments) and _nonnegative(facts.translate(value), bounds, None, [])

        return on_host(value) and self.kernel.is_ensured(by_the_host, guards)


def _size_less_whole_blocks(extent: Poly) -> Poly | None:
    """The `N` of `N - pid % cdiv(N, B) * B`, which leaves at least one element of it."""
    for tile in (atom for atom in atoms(extent) if is_op(atom, Ops.MOD)):
        if is_op(count := tile.operands[1].symbol, Ops.CDIV):
            size, block = count.operands
            if extent == size - tile.poly * block:
                return size
    return None


def _loads_in(value: Poly) -> set[Defined]:
    """Through casts and branches, but not through the addresses of those loads."""

    def parts(atom: Atom) -> list[Atom]:
        sources = atom.definition.operands if is_defined(atom, Kind.CAST) else [one for _, one in alternatives(atom)]
        return [inner for source in sources for inner in deep_atoms(source)]

    found = reachable(deep_atoms(value), parts)
    return {atom for atom in found if is_defined(atom, Kind.LOAD) and atom.definition.operands}


def _bounds(facts: Facts, guards: Guards) -> Guards:
    return tuple(Guard(Op(Ops.LE, (ZERO, bound)).poly, True) for bound in facts.lower_bounds(guards))


def _nonnegative(value: Poly, guards: Guards, signs: _Signs | None, sizes: list[Poly]) -> bool:
    parts = [*behind([value]), *(guard.condition for guard in guards)]
    mentioned = [atom for part in parts for atom in deep_atoms(part)]
    trusted = [atom for atom in mentioned if _is_loaded(atom) or (signs is None and is_op(atom, Ops.ITEM, Ops.ROWS))]
    return Prover(guards, signs.point if signs else None, sizes).nonnegative(value, trusted)


def _is_loaded(atom: Atom) -> bool:
    if is_defined(atom, Kind.CAST):
        return not _subtracts(atom.definition.operands[0])
    if is_defined(atom, Kind.JOIN):
        return all(option.symbol is not None and not _subtracts(option) for _, option in alternatives(atom))
    return isinstance(atom, Defined) and atom.definition.kind is not Kind.ITERATION


def _subtracts(value: Poly) -> bool:
    parts = [value, *(operand for atom in deep_atoms(value) if isinstance(atom, Op) for operand in atom.operands[:1])]
    return any(coefficient < 0 for part in parts for monomial, coefficient in part.terms.items() if monomial)


def _signed_like(atom: Atom) -> list[tuple[Guards, Poly]]:
    """The values that make an atom negative if one of them is."""
    if is_op(atom, Ops.DIV, Ops.MOD, Ops.CDIV, Ops.SHR, Ops.SHL) or is_defined(atom, Kind.CAST, Kind.ITERATION):
        return [((), (atom.operands if isinstance(atom, Op) else atom.definition.operands)[0])]
    return [((), operand) for operand in atom.operands] if is_op(atom, Ops.MIN) else alternatives(atom)


def _uncast(guards: Guards) -> Guards:
    return tuple(Guard(without_casts(guard.condition), guard.holds) for guard in guards)


def _not_zero(guard: Guard) -> list[Poly]:
    atom = guard.condition.symbol
    if is_op(atom, Ops.NE if guard.holds else Ops.EQ):
        return [atom.operands[0] - atom.operands[1], atom.operands[1] - atom.operands[0]]
    return [guard.condition] if guard.holds else []
