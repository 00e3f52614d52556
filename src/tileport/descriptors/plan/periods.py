"""A block that lies within one period of a `//` or a `%`.

If the block's size divides both its start and `g`, then `(start + lane) // g` is `start // g` in every lane, and
`(start + lane) % g` is `start % g + lane`. The launch decides whether it divides `g`.
"""

from dataclasses import dataclass

from tileport.analysis.operators import apply
from tileport.analysis.signs import Prover
from tileport.analysis.tiles import Tile, prover_for
from tileport.analysis.wraparound import is_unobserved, wrapped_indices
from tileport.descriptors.plan.coordinates import passed_in
from tileport.descriptors.plan.obligations import sign_requirements
from tileport.ir.atoms import (
    Kind,
    Lane,
    Op,
    atoms,
    axes,
    is_const,
    is_defined,
    is_op,
    lone,
    on_host,
    varies_by_lane,
)
from tileport.ir.operators import Ops
from tileport.ir.poly import Poly, Symbol
from tileport.ir.requirements import Requirement
from tileport.ir.trace import Trace


@dataclass(frozen=True)
class WithinPeriods:
    tile: Tile  # with no index left that is not affine
    periods: list[tuple[Poly, Poly]]  # each must be a multiple of its block
    requirements: list[Requirement]


def within_periods(trace: Trace, tile: Tile) -> WithinPeriods | None:
    reader = _Reader(trace, tile)
    plain = tile.with_address(reader.plain(tile.address))
    if plain.indexed or not reader.unwrapped.isdisjoint(axes(plain.address)):
        return None
    return WithinPeriods(plain, list(dict.fromkeys(reader.periods)), sign_requirements(reader.prover))


class _Reader:
    def __init__(self, trace: Trace, tile: Tile) -> None:
        self._trace, self._tile = trace, tile
        self.prover: Prover = prover_for(tile.variant)
        self.periods: list[tuple[Poly, Poly]] = []
        self.unwrapped: set[int] = set()  # axes whose stray lanes are safe only at the address of the first

    def plain(self, index: Poly) -> Poly:
        return index.substitute(self._divided)

    def _divided(self, atom: Symbol) -> Poly | None:
        if not is_op(atom, Ops.DIV, Ops.MOD) or not atom.axes or axes(period := atom.operands[1]):
            return None
        if atom.name is Ops.DIV and (wrapped := self._unwrapped(atom.operands[0])):
            index, first = wrapped
        else:
            index = self.plain(atom.operands[0])
            first = index - index.having(varies_by_lane)
        lanes = index.having(varies_by_lane)
        if self._may_be_shifted_back(index - lanes):
            return None
        # Below zero, a division rounds the other way.
        if not all(map(self.prover.nonnegative, (index - lanes, first, period))):
            return None
        if not lanes:
            return apply(atom.name, first, period)
        lane = lone(lanes, Lane)
        if lane is None or not on_host(period + lane.size) or not _is_multiple(index - lanes, lane.size):
            return None
        if not _is_multiple(period, lane.size):
            if index == lanes:
                return None  # nobody divides a plain range by more than its size
            self.periods.append((period, lane.size))
        whole = apply(atom.name, first, period)
        if atom.name is Ops.DIV:
            return whole
        # In whole blocks, which shows that it is aligned.
        return lanes + (whole if is_const(period) else apply(Ops.DIV, whole, lane.size) * lane.size)

    def _may_be_shifted_back(self, start: Poly) -> bool:
        """By an offset that is passed in, which the general form takes with either sign."""
        firsts = (atom.definition.operands[0] for atom in atoms(start) if is_defined(atom, Kind.ITERATION))
        return any(map(passed_in, (start, *firsts))) and not self.prover.is_sure(start)

    def _unwrapped(self, index: Poly) -> tuple[Poly, Poly] | None:
        """`rows % M` as `rows`, and its first lane, for a load whose lanes past `M` do not matter.

        That lane is live if any is, so the original reads there too.
        """
        access, mask = self._tile.access, self._tile.mask
        for atom, rows, bound in wrapped_indices(index, self.prover) if is_op(index.symbol, Ops.MOD) else ():
            assert isinstance(atom, Op)
            axis, size = bound.lane.axis, atom.operands[1]
            if access.writes or mask.residual or mask.limits(axis, upper=False) or not self.prover.nonnegative(size):
                return None
            if bound.limit in mask.limits(axis, upper=True) or is_unobserved(self._trace, access, bound):
                self.unwrapped.add(axis)
                return rows, apply(Ops.MOD, rows - bound.lane.poly, size)
        return None


def _is_multiple(value: Poly, block: Poly) -> bool:
    """Of a block, or of a loop's counter that goes in blocks."""

    def counts_blocks(atom: Symbol) -> bool:
        return is_defined(atom, Kind.ITERATION) and all(_is_multiple(x, block) for x in atom.definition.operands[::2])

    rest = value.divmod(block)[1]
    return all(any(map(counts_blocks, atoms(term))) for term in rest.summands())
