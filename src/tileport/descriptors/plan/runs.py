"""Whether the elements of an access lie beside their neighbours. This only chooses code that is right either way."""

from tileport.analysis.tiles import Tile
from tileport.descriptors.plan.obligations import Obligations
from tileport.descriptors.plan.strides import MAX_INTERLEAVE, strides_of
from tileport.ir.atoms import Atom, Lane, Op, alternatives, axes, is_op, lone
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, ZERO, Poly

_SHORTEST_RUN = 8  # a shorter one costs more than its elements do one by one


def lies_in_runs(tile: Tile, obligations: Obligations) -> bool:
    """Along its last axis. A load takes whatever lies near; a store only what follows in order."""
    axis = min(axes(tile.address), default=None)
    if axis is None or (tile.size(axis).constant or _SHORTEST_RUN) < _SHORTEST_RUN:
        return False
    if tile.access.writes:
        return is_one_row(tile) and _step(tile.address, axis, is_load=False) == ONE
    step = _step(tile.address, axis, is_load=True)
    if step is None or obligations.options.architecture.has_gather:
        return False
    strides = strides_of(obligations.trace, obligations.options)
    stride = strides.argument(step)
    return strides.may_be_innermost(stride) if stride else step.constant in range(-MAX_INTERLEAVE, MAX_INTERLEAVE + 1)


def is_one_row(tile: Tile) -> bool:
    """Each further row is a run of its own."""
    return len(axes(tile.address)) == 1


def _step(index: Poly, axis: int, is_load: bool) -> Poly | None:
    """How it changes from most lanes to the next. None if that is not known."""
    total = ZERO
    for part, weight in index.collect(lambda symbol: isinstance(symbol, Atom) and axis in symbol.axes).items():
        atom = lone(part, Atom)
        step = ZERO if part == ONE else _step_of_atom(atom, axis, is_load) if atom else None
        if step is None:
            return None
        total += step * weight
    return total


def _step_of_atom(atom: Atom, axis: int, is_load: bool) -> Poly | None:
    if isinstance(atom, Lane):
        return ONE
    if not isinstance(atom, Op):
        return None
    operands = [value for _, value in alternatives(atom)] or atom.operands
    steps = {_step(operand, axis, is_load) for operand in operands if axis in axes(operand)} or {ZERO}
    step = steps.pop()
    if steps or step is None:
        return None
    if is_op(atom, Ops.MIN, Ops.MAX, Ops.SELECT) or (is_op(atom, Ops.WHERE) and is_load):
        return step
    if not is_op(atom, Ops.DIV, Ops.SHR, Ops.MOD, Ops.BIT_AND) or axis in axes(atom.operands[1]):
        return None
    is_quotient = is_op(atom, Ops.DIV, Ops.SHR)
    if step not in (ZERO, ONE) or (step and _has_short_period(atom)):
        return step if is_quotient and is_load else None  # it moves nearly as often as what it divides
    return ZERO if is_quotient else step


def _has_short_period(atom: Op) -> bool:
    constant = atom.operands[1].constant
    if constant is None:
        return False
    period = 2 ** min(constant, 64) if atom.name is Ops.SHR else constant + 1 if atom.name is Ops.BIT_AND else constant
    return bool(period < _SHORTEST_RUN)
